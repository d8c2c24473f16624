package kafkatest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/onerow/onerow/internal/testbed"
)

// Options describe a cluster.
type Options struct {
	// Brokers is also the number of replicas of each topic.
	Brokers int
	// Settings are written name=value, and override the test defaults.
	Settings []string
	// FullSpeed lets the JVMs optimize, which pays only in a long run.
	FullSpeed bool
}

// Cluster is Apache Kafka in KRaft mode. Each node is a broker and a controller, and is numbered from 0.
// It ends with this process at the latest.
type Cluster struct {
	options Options
	dir     string
	nodes   []*node
	cleaner *childShell
}

type node struct {
	port, controllerPort, oauthPort int

	process *childShell
}

// quickStart suits a JVM that runs for seconds.
var quickStart = []string{"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-Xms256m", "-Xmx1g"}

// Java returns the arguments that run a class or a source file with Kafka's jars, the program first.
func Java(quick bool, arguments ...string) ([]string, error) {
	jars, err := testbed.FindInstalled("kafka/jars")
	if err != nil {
		return nil, err
	}
	java, err := testbed.FindTool("java", "java")
	if err != nil {
		return nil, err
	}
	command := []string{java, "-cp", filepath.Join(jars, "*"), "-Dorg.slf4j.simpleLogger.defaultLogLevel=error"}
	if quick {
		command = append(command, quickStart...)
	}
	return append(command, arguments...), nil
}

// Start starts a cluster and waits until all brokers answer.
func Start(ctx context.Context, options Options) (_ *Cluster, err error) {
	c := &Cluster{options: options}
	if c.dir, err = os.MkdirTemp("", "onerow-kafka-"); err != nil {
		return nil, err
	}
	// A broker that is being killed may still make a file, hence the second try.
	if c.cleaner, err = startChildShell(nil, `read -r _; rm -rf "$1" || { sleep 1; rm -rf "$1"; }`, c.dir); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			c.Close()
		}
	}()
	ports, err := testbed.FreePorts(ctx, 3*options.Brokers)
	if err != nil {
		return nil, err
	}
	for own := range slices.Chunk(ports, 3) {
		c.nodes = append(c.nodes, &node{port: own[0], controllerPort: own[1], oauthPort: own[2]})
	}
	var starting errgroup.Group
	clusterID := rand.Text()[:21] + "A" // 16 bytes in base64.
	for id := range c.nodes {
		starting.Go(func() error {
			if err := c.format(ctx, id, clusterID); err != nil {
				return err
			}
			return c.launch(id)
		})
	}
	if err := starting.Wait(); err != nil {
		return nil, err
	}
	return c, c.AwaitHealthy(ctx)
}

func (c *Cluster) path(id int, name string) string {
	return filepath.Join(c.dir, fmt.Sprint(id, "-", name))
}

func (c *Cluster) format(ctx context.Context, id int, clusterID string) error {
	if err := os.WriteFile(c.path(id, "properties"), []byte(c.settings(id)), 0o600); err != nil {
		return err
	}
	command, err := Java(true, "kafka.tools.StorageTool", "format", "--cluster-id", clusterID, "--config", c.path(id, "properties"))
	if err != nil {
		return err
	}
	if output, err := exec.CommandContext(ctx, command[0], command[1:]...).CombinedOutput(); err != nil {
		return fmt.Errorf("formatting Kafka's storage: %w\n%s", err, output)
	}
	return nil
}

func (c *Cluster) settings(id int) string {
	var voters []string
	for other, n := range c.nodes {
		voters = append(voters, fmt.Sprintf("%d@127.0.0.1:%d", other, n.controllerPort))
	}
	n, replicas, inSync := c.nodes[id], len(c.nodes), len(c.nodes)/2+1
	failover := 6 * time.Second
	if replicas == 1 {
		failover = time.Minute // A single broker has no failover, and must not be fenced just because the machine is busy.
	}
	clients := fmt.Sprintf("PLAINTEXT://127.0.0.1:%d,OAUTH://127.0.0.1:%d", n.port, n.oauthPort)
	return strings.Join(append([]string{
		"process.roles=broker,controller",
		fmt.Sprint("node.id=", id),
		"log.dirs=" + c.path(id, "data"),
		"controller.quorum.voters=" + strings.Join(voters, ","),
		"controller.listener.names=CONTROLLER",
		fmt.Sprintf("listeners=%s,CONTROLLER://127.0.0.1:%d", clients, n.controllerPort),
		"advertised.listeners=" + clients,
		"listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,OAUTH:SASL_PLAINTEXT",
		"listener.name.oauth.sasl.enabled.mechanisms=OAUTHBEARER",
		"listener.name.oauth.oauthbearer.sasl.jaas.config=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule " +
			`required unsecuredLoginStringClaim_sub="broker";`,
		"auto.create.topics.enable=false",

		fmt.Sprint("default.replication.factor=", replicas),
		fmt.Sprint("offsets.topic.replication.factor=", replicas),
		fmt.Sprint("transaction.state.log.replication.factor=", replicas),
		fmt.Sprint("min.insync.replicas=", inSync),
		fmt.Sprint("transaction.state.log.min.isr=", inSync),
		fmt.Sprint("offsets.topic.num.partitions=", replicas),
		fmt.Sprint("transaction.state.log.num.partitions=", replicas),

		// What takes minutes by default happens within seconds.
		"group.initial.rebalance.delay.ms=0",
		"group.min.session.timeout.ms=1000",
		"broker.heartbeat.interval.ms=500",
		fmt.Sprint("broker.session.timeout.ms=", failover.Milliseconds()),
		fmt.Sprint("controller.quorum.fetch.timeout.ms=", failover.Milliseconds()*2/3),
		"transaction.abort.timed.out.transaction.cleanup.interval.ms=500",
		"log.cleaner.backoff.ms=500",
		"log.retention.check.interval.ms=1000",
		"log.initial.task.delay.ms=1000",
		"leader.imbalance.check.interval.seconds=5",
		"log.cleaner.dedupe.buffer.size=4000000",
		"log.index.size.max.bytes=1048576",
	}, c.options.Settings...), "\n")
}

func (c *Cluster) launch(id int) error {
	command, err := Java(!c.options.FullSpeed, "kafka.Kafka", c.path(id, "properties"))
	if err != nil {
		return err
	}
	log, err := os.OpenFile(c.path(id, "log"), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	c.nodes[id].process, err = startChildShell(log, `"$@" & read -r _; kill -9 $!; wait`, command...)
	return err
}

// Addresses are joined by commas.
func (c *Cluster) Addresses() string {
	var addresses []string
	for _, n := range c.nodes {
		addresses = append(addresses, fmt.Sprint("127.0.0.1:", n.port))
	}
	return strings.Join(addresses, ",")
}

// OAuthAddress takes SASL OAUTHBEARER without TLS, and any unsigned JWT that has not expired.
func (c *Cluster) OAuthAddress() string { return fmt.Sprint("127.0.0.1:", c.nodes[0].oauthPort) }

// Kill ends a node with SIGKILL.
func (c *Cluster) Kill(id int) { c.nodes[id].process.stop() }

// Restart starts a node that was killed, and returns when it has caught up.
func (c *Cluster) Restart(ctx context.Context, id int) error {
	if err := c.launch(id); err != nil {
		return err
	}
	return c.AwaitHealthy(ctx)
}

// AwaitHealthy returns when each broker knows all others, and all replicas are in sync.
func (c *Cluster) AwaitHealthy(ctx context.Context) error {
	for id, address := range strings.Split(c.Addresses(), ",") {
		if err := testbed.Await(ctx, WaitTimeout, func() error { return c.checkHealth(ctx, address) }); err != nil {
			log, _ := os.ReadFile(c.path(id, "log")) // It only helps the message.
			return fmt.Errorf("broker %d: %w\n%s", id, err, log[max(len(log)-4000, 0):])
		}
	}
	return nil
}

func (c *Cluster) checkHealth(ctx context.Context, address string) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(address), kgo.DisableClientMetrics(), kgo.RequestRetries(0))
	if err != nil {
		return err
	}
	defer client.Close()
	cluster, err := kadm.NewClient(client).Metadata(ctx)
	if err == nil && len(cluster.Brokers) < len(c.nodes) {
		err = errors.New("some brokers are missing")
	}
	cluster.Topics.EachPartition(func(partition kadm.PartitionDetail) {
		if len(partition.ISR) < len(partition.Replicas) {
			err = fmt.Errorf("%s, partition %d, has a replica that is behind", partition.Topic, partition.Partition)
		}
	})
	return err
}

// Close kills the nodes, and removes their data.
func (c *Cluster) Close() {
	for _, n := range c.nodes {
		if n.process != nil {
			n.process.stop()
		}
	}
	c.cleaner.stop()
}

// childShell is a shell that waits for its stdin to close, which also happens if this process dies.
type childShell struct {
	shell *exec.Cmd
	stdin io.Closer
}

func startChildShell(output *os.File, script string, arguments ...string) (*childShell, error) {
	shell := exec.Command("sh", append([]string{"-c", `trap "" INT; ` + script, "sh"}, arguments...)...)
	if output != nil {
		shell.Stdout, shell.Stderr = output, output
	}
	stdin, err := shell.StdinPipe()
	if err != nil {
		return nil, err
	}
	return &childShell{shell: shell, stdin: stdin}, shell.Start()
}

func (l *childShell) stop() {
	_ = l.stdin.Close() // It may have been stopped before.
	_ = l.shell.Wait()
}
