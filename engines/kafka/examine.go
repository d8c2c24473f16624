package kafka

import (
	"context"
	"fmt"

	"github.com/dustin/go-humanize/english"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/onerow/onerow/engines"
)

// Examine checks that the brokers let this client in, and that it sees the topic if one is named.
func (c *Cluster) Examine(ctx context.Context, topic *engines.TableName) ([]engines.Finding, error) {
	client, err := kgo.NewClient(c.with()...)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	var cluster kadm.Metadata
	if err = client.Ping(ctx); err == nil { // Unlike a request, it does not retry.
		cluster, err = kadm.NewClient(client).Metadata(ctx)
	}
	if err != nil {
		if err = c.explain(err); engines.KindOf(err) == "" {
			err = fmt.Errorf("%w. Check brokers, and that the worker can reach them.", err)
		}
		return []engines.Finding{{Check: "brokers", Message: err.Error()}}, ctx.Err()
	}
	findings := []engines.Finding{{Check: "brokers", OK: true, Message: fmt.Sprintf("%s, %s.",
		english.Plural(len(cluster.Brokers), "broker", ""), english.Plural(len(cluster.Topics), "topic", ""))}}
	if topic == nil {
		return findings, nil
	}
	if found, seen := cluster.Topics[topic.Path()]; seen && found.Err == nil {
		return append(findings, engines.Finding{Check: "topic", OK: true, Message: english.Plural(len(found.Partitions), "partition", "") + "."}), nil
	}
	return append(findings, engines.Finding{Check: "topic", Message: "There is no such topic, or this user may not describe it. Check its name and the ACLs."}), nil
}
