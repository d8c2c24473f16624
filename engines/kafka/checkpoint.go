package kafka

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/onerow/onerow/engines"
)

// format is the version of all that a stream stores in Kafka: the stamp on its offsets, and the
// records of its own topics. Format 1 had no verdicts, and kept no copy of the offsets.
const format = 2

// noOffset is the position of a group that has committed nothing in a partition.
const noOffset = -1

// checkpoint is what a group has committed in one partition. The broker keeps it as an offset with
// a stamp, and forgets it once the stream has been stopped for a week, so each commit also writes
// it to the stream's offsets topic.
type checkpoint struct {
	kgo.EpochOffset
	round
}

// round is the range of a source's offsets whose claims have been sent, and whose events have not.
// It starts at the checkpoint's offset, unless a user has moved that.
type round struct {
	from, until int64
	// verdicts is the offset in the verdicts topic before which none is for this round.
	verdicts int64
}

// checkpointAt has no open round.
func checkpointAt(epoch int32, offset int64) checkpoint {
	return checkpoint{kgo.EpochOffset{Epoch: epoch, Offset: offset}, round{from: offset, until: offset}}
}

const stampLayout = "onerow %d %016x %d %d %d"

func (r *run) stamp(c checkpoint) string {
	return fmt.Sprintf(stampLayout, format, r.job.Fingerprint(), c.from, c.until, c.verdicts)
}

// readStamp reports false unless the stamp is in the present format. It keeps a stream from being
// taken over by other settings, under which it would drop other events.
func (r *run) readStamp(stamp string) (open round, isCurrent bool, err error) {
	var version int
	var fingerprint uint64
	fields, _ := fmt.Sscanf(stamp, stampLayout, &version, &fingerprint, &open.from, &open.until, &open.verdicts)
	switch {
	case version > format:
		return open, false, newerFormat("The stream " + r.name)
	case fields >= 2 && fingerprint != r.job.Fingerprint():
		return open, false, r.settingsChanged()
	}
	return open, fields == 5, nil
}

func (r *run) settingsChanged() error {
	return engines.Refused.Errorf("The stream %s has run with another source, key, time field, window or --partitioned. Nothing was changed.\n"+
		"Use the settings that it had, or start a new stream, from the topic's beginning, with another --name.", r.name)
}

// A record of the offsets topic has the topic and partition as its key. Its value is the topic's
// id and the offset, and the stamp is a header.
const (
	copyKeyLayout   = "%s %d"
	copyValueLayout = "%s %d"
	stampHeader     = "onerow"
)

// copyOf returns the record of the offsets topic for a checkpoint.
func (r *run) copyOf(read *topic, partition int32, c checkpoint) outgoing {
	return r.offsets.outgoing(&kgo.Record{
		Key:     fmt.Appendf(nil, copyKeyLayout, read.name, partition),
		Value:   fmt.Appendf(nil, copyValueLayout, read.id, c.Offset),
		Headers: []kgo.RecordHeader{{Key: stampHeader, Value: []byte(r.stamp(c))}},
	})
}

// readCopies returns the latest checkpoints that the offsets topic has for a topic's partitions.
func (r *run) readCopies(ctx context.Context, read *topic) (map[int32]checkpoint, error) {
	copies := map[int32]checkpoint{}
	return copies, r.replay(ctx, r.offsets.name, []int32{0}, func(record *kgo.Record) error {
		var name, id string
		var partition int32
		c := checkpointAt(-1, noOffset)
		_, keyErr := fmt.Sscanf(string(record.Key), copyKeyLayout, &name, &partition)
		_, err := fmt.Sscanf(string(record.Value), copyValueLayout, &id, &c.Offset)
		if keyErr != nil || err != nil || len(record.Headers) == 0 {
			return foreignRecord(record)
		}
		if c.round, _, err = r.readStamp(string(record.Headers[0].Value)); err != nil {
			return err
		}
		if id != read.id.String() {
			c.Offset = noOffset // It was in an earlier topic of this name.
		}
		if name == read.name {
			copies[partition] = c
		} else if name != r.source().name && name != r.deciding().topic.name {
			return r.settingsChanged()
		}
		return nil
	})
}

// checkStamps refuses a change of settings before any topic is made.
func (r *run) checkStamps(ctx context.Context) error {
	committed, err := r.admin.committed(ctx, r.name)
	for _, offset := range committed.Sorted() {
		if _, _, err := r.readStamp(offset.Metadata); err != nil {
			return err
		}
		if offset.Metadata != "" && offset.Topic != r.source().name {
			return r.settingsChanged()
		}
	}
	return err
}

// checkPast notes whether the stream has run before. It refuses one that format 1 left with state
// and the broker without offsets, since starting from the beginning would repeat the whole topic.
func (r *run) checkPast(ctx context.Context) error {
	extent, err := r.admin.extent(ctx, r.name+changelogSuffix)
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		return nil
	}
	for _, at := range extent {
		r.job.Resumed = r.job.Resumed || at.end > 0
	}
	if err != nil || !r.job.Resumed {
		return err
	}
	if _, err := r.admin.describe(ctx, r.name+offsetsSuffix); !errors.Is(err, kerr.UnknownTopicOrPartition) {
		return err
	}
	for _, group := range []string{r.name, r.name + repartitionSuffix} {
		if committed, err := r.admin.committed(ctx, group); err != nil || len(committed) > 0 {
			return err
		}
	}
	return engines.Refused.Errorf("The broker has forgotten where the stream %s was, and the earlier onerow that ran it kept no copy. Nothing was changed.\n"+
		"Set the offsets of the group %[1]s with kafka-consumer-groups --reset-offsets, or start from the topic's beginning with another --name.", r.name)
}
