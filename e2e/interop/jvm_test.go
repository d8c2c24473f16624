package interop

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/internal/testbed"
)

// shortRunOptions trade peak speed for less compiling, which is most of the cost of small queries.
var shortRunOptions = []string{
	"-XX:TieredStopAtLevel=1", "-XX:ReservedCodeCacheSize=400m", "-XX:+UseSerialGC", "-Xms1g", "-Xmx3g", "-Xss4m",
	"-XX:-UsePerfData", "-Duser.timezone=UTC", "-Dfile.encoding=UTF-8",
}

// untilStdinCloses runs its arguments, and kills them when the tests end, however they do.
const untilStdinCloses = `exec 3<&0; "$@" & server=$!; { read -r _ <&3; kill -9 $server; } & wait $server`

// jvm is a Java server that all tests share.
type jvm struct {
	name string
	// arguments returns java's arguments. The server runs in folder, and listens on the loopback port.
	arguments func(t *testing.T, folder, port string) []string
	// prepare is repeated until it works, which shows that the server is up.
	prepare func(ctx context.Context, url string) error

	once    sync.Once
	address string
	stop    func()
}

func stopJVMs() {
	for _, server := range []*jvm{sparkServer, trinoServer, oldIceberg, hiveServer} {
		if server.stop != nil {
			server.stop()
		}
	}
}

// url starts the server unless it is running.
func (j *jvm) url(t *testing.T) string {
	t.Helper()
	// A test is skipped here and not within once, which only the first test runs.
	for _, needed := range []string{"trino/bin/java", "spark/bin/python", "spark-formats/jars", "iceberg-1.8/jars"} {
		testbed.Installed(t, needed)
	}
	database(t)
	j.once.Do(func() { j.start(t) })
	require.NotEmpty(t, j.address, "%s did not start", j.name)
	return j.address
}

func (j *jvm) start(t *testing.T) {
	folder, port := filepath.Join(home, j.name), strconv.Itoa(testbed.FreePort(t))
	require.NoError(t, os.MkdirAll(folder, 0o755))
	output, err := os.Create(filepath.Join(folder, "output.log"))
	require.NoError(t, err)
	defer output.Close()

	java := []string{"-c", untilStdinCloses, "sh", testbed.Tool(t, "trino", "java"), "-Djava.io.tmpdir=" + folder}
	command := exec.Command("sh", slices.Concat(java, shortRunOptions, j.arguments(t, folder, port))...)
	command.Dir, command.Stdout, command.Stderr = folder, output, output
	command.Env = append(os.Environ(), "AWS_EC2_METADATA_DISABLED=true", "SPARK_LOCAL_IP=127.0.0.1", "LC_ALL=C.UTF-8")
	stdin, err := command.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, command.Start())

	running, ended := context.WithCancel(context.Background())
	go func() {
		_ = command.Wait() // It only ends by being killed, or by a failure that its log explains.
		ended()
	}()
	j.stop = func() {
		stdin.Close()
		<-running.Done()
	}
	url := "http://127.0.0.1:" + port
	if err := testbed.Await(running, 10*time.Minute, func() error { return j.prepare(running, url) }); err != nil {
		log, readErr := os.ReadFile(output.Name())
		t.Fatalf("%s did not start: %v\n%s", j.name, errors.Join(err, readErr), log)
	}
	j.address = url
}

func javaSource(name string) string {
	return filepath.Join(testbed.Root(), "e2e", "interop", "testdata", name)
}

// call sends a request, and decodes the JSON of a successful reply.
func call[Reply any](ctx context.Context, method, url, body string, header http.Header) (Reply, error) {
	var reply Reply
	request, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return reply, err
	}
	request.Header = header.Clone()
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return reply, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return reply, err
	}
	if response.StatusCode != http.StatusOK {
		return reply, fmt.Errorf("%s: %.6000s", response.Status, strings.NewReplacer(`\n`, "\n", `\t`, "\t").Replace(string(text)))
	}
	return reply, json.Unmarshal(text, &reply)
}
