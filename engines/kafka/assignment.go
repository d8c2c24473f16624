package kafka

import (
	"context"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// rebalanceEvents collects what the consumer group's callbacks report. The member takes it between
// batches.
type rebalanceEvents struct {
	mutex    sync.Mutex
	assigned map[int32]assignment
	// revoked means that the session will abort its next transaction.
	revoked bool
}

type assignment struct {
	checkpoint

	// stale means that the committed offset or its record in the offsets topic is missing or in an older
	// format, so it must be committed again.
	stale bool
}

func (c *rebalanceEvents) take() (assigned map[int32]assignment, revoked bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	assigned, revoked = c.assigned, c.revoked
	c.assigned, c.revoked = nil, false
	return assigned, revoked
}

func (c *rebalanceEvents) pending() bool {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.revoked || len(c.assigned) > 0
}

func (c *rebalanceEvents) assign(partition int32, to assignment) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.assigned == nil {
		c.assigned = map[int32]assignment{}
	}
	c.assigned[partition] = to
}

func (c *rebalanceEvents) onRevoked(_ context.Context, _ *kgo.Client, revoked map[string][]int32) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.revoked = c.revoked || len(revoked) > 0
}

// onAssigned loads the checkpoints of newly assigned partitions. It is called only when no previous
// owner has a commit pending, so everything that owner wrote is complete.
func (m *member) onAssigned(ctx context.Context, client *kgo.Client, response *kmsg.OffsetFetchResponse) error {
	withoutMetadata := map[int32]checkpoint{}
	for _, topic := range response.Topics {
		for _, fetched := range topic.Partitions {
			var metadata string
			if fetched.Metadata != nil {
				metadata = *fetched.Metadata
			}
			open, isCurrent, err := m.decodeMetadata(metadata)
			if err != nil {
				return err
			}
			if isCurrent {
				m.rebalances.assign(fetched.Partition, assignment{checkpoint: checkpoint{kgo.EpochOffset{Epoch: fetched.LeaderEpoch, Offset: fetched.Offset}, open}})
			} else {
				withoutMetadata[fetched.Partition] = checkpointAt(-1, max(fetched.Offset, noOffset))
			}
		}
	}
	if len(withoutMetadata) == 0 {
		return nil
	}
	copies, err := m.readCheckpointRecords(ctx, &m.input)
	if err != nil {
		return err
	}
	ranges, err := m.admin.offsetRanges(ctx, m.input.name)
	if err != nil {
		return err
	}
	expired := map[int32]kgo.EpochOffset{}
	for partition, c := range withoutMetadata {
		if copied, found := copies[partition]; found && c.Offset == noOffset {
			c, expired[partition] = copied, copied.EpochOffset
			m.reportDeleted(m.input.name, partition, c.Offset, ranges[partition].committed)
		} else if found {
			c.round = copied.round
		}
		m.rebalances.assign(partition, assignment{checkpoint: c, stale: c.Offset != noOffset})
	}
	client.SetOffsets(map[string]map[int32]kgo.EpochOffset{m.input.name: expired})
	return nil
}

// ownedPartitions returns this member's partitions in which it has a committed offset or has read a
// record. The rebalance callbacks are not enough, because the transact session skips a revocation that
// directly follows another.
func (m *member) ownedPartitions() map[int32]bool {
	partitions := map[int32]bool{}
	for _, offsets := range []map[string]map[int32]kgo.EpochOffset{m.client.CommittedOffsets(), m.client.UncommittedOffsets()} {
		for partition := range offsets[m.input.name] {
			partitions[partition] = true
		}
	}
	return partitions
}

// versionedBalancer keeps instances with different storage formats out of the same consumer group.
// Newer instances wait until the older ones have left, because those could not finish a round that a
// newer one opens.
type versionedBalancer struct{ kgo.GroupBalancer }

func (b versionedBalancer) ProtocolName() string { return b.GroupBalancer.ProtocolName() + "-onerow-2" }
