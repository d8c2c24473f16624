package kafka

import (
	"context"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// changes is what the group's callbacks have to tell the member, which takes it between batches.
type changes struct {
	mutex    sync.Mutex
	assigned map[int32]assignment
	// revoked means that the session will abort its next transaction.
	revoked bool
}

type assignment struct {
	checkpoint

	// stale means that the group's offset or its copy is missing, or in an older format.
	stale bool
}

func (c *changes) take() (assigned map[int32]assignment, revoked bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	assigned, revoked = c.assigned, c.revoked
	c.assigned, c.revoked = nil, false
	return assigned, revoked
}

func (c *changes) pending() bool {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.revoked || len(c.assigned) > 0
}

func (c *changes) assign(partition int32, to assignment) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.assigned == nil {
		c.assigned = map[int32]assignment{}
	}
	c.assigned[partition] = to
}

func (c *changes) onRevoked(_ context.Context, _ *kgo.Client, revoked map[string][]int32) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.revoked = c.revoked || len(revoked) > 0
}

// onAssigned comes only when no earlier owner's commit is pending, so what that wrote is then whole.
func (m *member) onAssigned(ctx context.Context, client *kgo.Client, response *kmsg.OffsetFetchResponse) error {
	unstamped := map[int32]checkpoint{}
	for _, topic := range response.Topics {
		for _, fetched := range topic.Partitions {
			var stamp string
			if fetched.Metadata != nil {
				stamp = *fetched.Metadata
			}
			open, isCurrent, err := m.readStamp(stamp)
			if err != nil {
				return err
			}
			if isCurrent {
				m.changes.assign(fetched.Partition, assignment{checkpoint: checkpoint{kgo.EpochOffset{Epoch: fetched.LeaderEpoch, Offset: fetched.Offset}, open}})
			} else {
				unstamped[fetched.Partition] = checkpointAt(-1, max(fetched.Offset, noOffset))
			}
		}
	}
	if len(unstamped) == 0 {
		return nil
	}
	copies, err := m.readCopies(ctx, &m.read)
	if err != nil {
		return err
	}
	extent, err := m.admin.extent(ctx, m.read.name)
	if err != nil {
		return err
	}
	expired := map[int32]kgo.EpochOffset{}
	for partition, c := range unstamped {
		if copied, found := copies[partition]; found && c.Offset == noOffset {
			c, expired[partition] = copied, copied.EpochOffset
			m.reportDeleted(m.read.name, partition, c.Offset, extent[partition].committed)
		} else if found {
			c.round = copied.round
		}
		m.changes.assign(partition, assignment{checkpoint: c, stale: c.Offset != noOffset})
	}
	client.SetOffsets(map[string]map[int32]kgo.EpochOffset{m.read.name: expired})
	return nil
}

// positioned returns the partitions that are this member's, and in which it has an offset or has
// read a record. The callbacks cannot tell: the session skips a revocation that follows another.
func (m *member) positioned() map[int32]bool {
	partitions := map[int32]bool{}
	for _, offsets := range []map[string]map[int32]kgo.EpochOffset{m.client.CommittedOffsets(), m.client.UncommittedOffsets()} {
		for partition := range offsets[m.read.name] {
			partitions[partition] = true
		}
	}
	return partitions
}

// versionedBalancer keeps instances with different formats out of one group. Those of a newer
// release wait until the older have left, which could not finish the rounds that they open.
type versionedBalancer struct{ kgo.GroupBalancer }

func (b versionedBalancer) ProtocolName() string { return b.GroupBalancer.ProtocolName() + "-onerow-2" }
