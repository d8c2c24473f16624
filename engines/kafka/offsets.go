package kafka

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// position is a consumer group's committed offset in a partition, and the partition's end offset.
// committed is never below the log start offset.
type position struct {
	committed, end int64
	// missed is the number of offsets before committed that the broker deleted unread.
	missed int64
}

func (a *admin) committed(ctx context.Context, group string) (kadm.OffsetResponses, error) {
	committed, err := a.FetchOffsets(ctx, group)
	if errors.Is(err, kerr.GroupIDNotFound) {
		return nil, nil
	}
	if err != nil {
		// franz-go keeps sending this request to a coordinator that is down. It looks for the new one only after
		// another kind of request fails there, and a heartbeat from no member changes nothing.
		_, _ = (&kmsg.HeartbeatRequest{Group: group}).RequestWith(ctx, a.client)
	}
	return committed, errors.Join(err, committed.Error())
}

func (a *admin) positions(ctx context.Context, group *consumerGroup) (map[int32]position, error) {
	ctx, cancel := context.WithTimeout(ctx, a.cluster.sessionTimeout)
	defer cancel()
	committed, err := a.committed(ctx, group.name)
	if err != nil {
		return nil, err
	}
	positions, err := a.offsetRanges(ctx, group.topic.name)
	for partition, at := range positions {
		if offset, found := committed[group.topic.name][partition]; found && offset.At >= 0 {
			at.committed, at.missed = max(at.committed, offset.At), max(at.committed-offset.At, 0)
		}
		positions[partition] = at
	}
	return positions, err
}

// offsetRanges returns each partition's start and end offsets, as the position of a group that has
// read nothing.
func (a *admin) offsetRanges(ctx context.Context, name string) (map[int32]position, error) {
	starts, err := a.ListStartOffsets(ctx, name)
	if err != nil {
		return nil, err
	}
	ends, err := a.ListEndOffsets(ctx, name)
	positions := map[int32]position{}
	for partition, end := range ends[name] {
		positions[partition] = position{committed: starts[name][partition].Offset, end: end.Offset}
	}
	if err = errors.Join(err, starts.Error(), ends.Error()); err == nil && len(positions) == 0 {
		err = fmt.Errorf("topic %s: %w", name, kerr.UnknownTopicOrPartition)
	}
	return positions, err
}
