package kafka

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/onerow/onerow/engines"
)

// format is the version of everything that a stream stores in Kafka: the metadata of its committed
// offsets, and the records of its internal topics. Format 1 had no verdicts topic and no offsets
// topic.
const format = 2

// noOffset is the position of a group that has committed nothing in a partition.
const noOffset = -1

// checkpoint is what a consumer group has committed in one partition. The broker stores it as an
// offset with metadata, and expires it once the stream has been stopped for a week, so each commit
// also writes it to the stream's offsets topic.
type checkpoint struct {
	kgo.EpochOffset
	round
}

// round is the range of source offsets whose claims have been sent but whose events have not been
// written yet. It starts at the checkpoint's offset, unless a user has reset that offset.
type round struct {
	from, until int64
	// verdictOffset is where to start reading the verdicts topic. No earlier verdict belongs to this
	// round.
	verdictOffset int64
}

// checkpointAt has no open round.
func checkpointAt(epoch int32, offset int64) checkpoint {
	return checkpoint{kgo.EpochOffset{Epoch: epoch, Offset: offset}, round{from: offset, until: offset}}
}

const metadataLayout = "onerow %d %016x %d %d %d"

func (r *run) encodeMetadata(c checkpoint) string {
	return fmt.Sprintf(metadataLayout, format, r.job.Fingerprint(), c.from, c.until, c.verdictOffset)
}

// decodeMetadata parses the metadata of a committed offset. isCurrent is false unless it is in the
// current format. It fails if the stream ran with different settings, since those would drop different
// events.
func (r *run) decodeMetadata(metadata string) (open round, isCurrent bool, err error) {
	var version int
	var fingerprint uint64
	fields, _ := fmt.Sscanf(metadata, metadataLayout, &version, &fingerprint, &open.from, &open.until, &open.verdictOffset)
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

// A record of the offsets topic has the topic and partition as its key, the topic ID and offset as its
// value, and the offset metadata in a header.
const (
	checkpointKeyLayout   = "%s %d"
	checkpointValueLayout = "%s %d"
	metadataHeader        = "onerow"
)

// checkpointRecord returns the record of the offsets topic for a checkpoint.
func (r *run) checkpointRecord(read *topic, partition int32, c checkpoint) outgoing {
	return r.offsets.outgoing(&kgo.Record{
		Key:     fmt.Appendf(nil, checkpointKeyLayout, read.name, partition),
		Value:   fmt.Appendf(nil, checkpointValueLayout, read.id, c.Offset),
		Headers: []kgo.RecordHeader{{Key: metadataHeader, Value: []byte(r.encodeMetadata(c))}},
	})
}

// readCheckpointRecords returns the latest checkpoints that the offsets topic has for a topic's partitions.
func (r *run) readCheckpointRecords(ctx context.Context, read *topic) (map[int32]checkpoint, error) {
	copies := map[int32]checkpoint{}
	return copies, r.replay(ctx, r.offsets.name, []int32{0}, func(record *kgo.Record) error {
		var name, id string
		var partition int32
		c := checkpointAt(-1, noOffset)
		_, keyErr := fmt.Sscanf(string(record.Key), checkpointKeyLayout, &name, &partition)
		_, err := fmt.Sscanf(string(record.Value), checkpointValueLayout, &id, &c.Offset)
		if keyErr != nil || err != nil || len(record.Headers) == 0 {
			return foreignRecord(record)
		}
		if c.round, _, err = r.decodeMetadata(string(record.Headers[0].Value)); err != nil {
			return err
		}
		if id != read.id.String() {
			c.Offset = noOffset // It was in an earlier topic of this name.
		}
		if name == read.name {
			copies[partition] = c
		} else if name != r.source().name && name != r.stateGroup().topic.name {
			return r.settingsChanged()
		}
		return nil
	})
}

// checkOffsetMetadata refuses a change of settings before any topic is made.
func (r *run) checkOffsetMetadata(ctx context.Context) error {
	committed, err := r.admin.committed(ctx, r.name)
	for _, offset := range committed.Sorted() {
		if _, _, err := r.decodeMetadata(offset.Metadata); err != nil {
			return err
		}
		if offset.Metadata != "" && offset.Topic != r.source().name {
			return r.settingsChanged()
		}
	}
	return err
}

// checkPreviousRuns records whether the stream has run before. It refuses a format 1 stream that has
// state but whose offsets have expired on the broker, since starting from the beginning would repeat
// the whole topic.
func (r *run) checkPreviousRuns(ctx context.Context) error {
	ranges, err := r.admin.offsetRanges(ctx, r.name+changelogSuffix)
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		return nil
	}
	for _, at := range ranges {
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
