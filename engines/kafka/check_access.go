package kafka

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/onerow/onerow/engines"
)

// CheckAccess checks that the brokers let this client in, and that it sees the topic if one is named.
func (c *Cluster) CheckAccess(ctx context.Context, topic *engines.TableName) ([]engines.Check, error) {
	admin, err := c.newAdmin(func(string) {})
	if err != nil {
		return nil, err
	}
	defer admin.Close()
	var cluster kadm.Metadata
	if err = admin.client.Ping(ctx); err == nil { // Unlike a request, it does not retry.
		cluster, err = admin.Metadata(ctx)
	}
	if err != nil {
		if err = c.explain(err); engines.KindOf(err) == "" {
			err = fmt.Errorf("%w. Check brokers, and that the worker can reach them.", err)
		}
		return []engines.Check{{Name: "brokers", Message: err.Error()}}, ctx.Err()
	}
	checks := []engines.Check{{Name: "brokers", OK: true, Message: fmt.Sprintf("%s, %s.",
		english.Plural(len(cluster.Brokers), "broker", ""), english.Plural(len(cluster.Topics), "topic", ""))}}
	if problem := admin.coordinatorProblem(ctx, true); problem != "" {
		checks = append(checks, engines.Check{Name: "coordinators", Message: problem})
	}
	if topic == nil {
		return checks, nil
	}
	if found, seen := cluster.Topics[topic.Path()]; seen && found.Err == nil {
		return append(checks, engines.Check{Name: "topic", OK: true, Message: english.Plural(len(found.Partitions), "partition", "") + "."}), nil
	}
	return append(checks, engines.Check{Name: "topic", Message: "There is no such topic, or this user may not describe it. Check its name and the ACLs."}), nil
}

// The broker settings that govern __consumer_offsets and __transaction_state.
const (
	offsetsReplicas     = "offsets.topic.replication.factor"
	transactionReplicas = "transaction.state.log.replication.factor"
	transactionInSync   = "transaction.state.log.min.isr"
)

// coordinatorProblem names the settings that keep the cluster from having a coordinator for groups
// or transactions, as the defaults do on a single broker. It returns "" if it cannot tell.
func (a *admin) coordinatorProblem(ctx context.Context, needsTransactions bool) string {
	cluster, err := a.Metadata(ctx, "__consumer_offsets", "__transaction_state")
	if err != nil || len(cluster.Brokers) == 0 {
		return ""
	}
	described, _ := a.DescribeBrokerConfigs(ctx, cluster.Brokers[0].NodeID) // Not every user may.
	var changes []string
	checkMax := func(setting string, limit int) {
		for _, broker := range described {
			for _, config := range broker.Configs {
				if value, _ := strconv.Atoi(config.MaybeValue()); config.Key == setting && value > limit {
					changes = append(changes, fmt.Sprintf("%s=%d (it is %d)", setting, limit, value))
				}
			}
		}
	}
	brokers, transactions := len(cluster.Brokers), cluster.Topics["__transaction_state"].Partitions
	if len(cluster.Topics["__consumer_offsets"].Partitions) == 0 {
		checkMax(offsetsReplicas, brokers)
	}
	if needsTransactions && len(transactions) == 0 {
		checkMax(transactionReplicas, brokers)
		checkMax(transactionInSync, brokers)
	}
	if len(changes) == 0 {
		return ""
	}
	return fmt.Sprintf("The cluster has %s, too few for the topics in which it keeps offsets and transactions. Start more, or set %s on the brokers.",
		english.Plural(brokers, "broker", ""), strings.Join(changes, ", "))
}
