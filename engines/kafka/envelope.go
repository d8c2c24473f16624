package kafka

import (
	"encoding/binary"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/stream"
)

// A record in the repartition topic ends with a header that holds the format, and then one
// envelope. An event's record is otherwise the source's. News of sources is a record of its own,
// with any number of envelopes.
const (
	envelopeHeader = "onerow"
	envelopeSize   = 1 + 4 + 5*8
)

var little = binary.LittleEndian

func appendEnvelope(data []byte, event *stream.Event) []byte {
	var stamp int64
	if event.Record != nil {
		stamp = event.Record.Timestamp.UnixMilli()
	}
	data = little.AppendUint32(append(data, byte(event.Kind)), uint32(event.Source))
	for _, word := range [...]uint64{uint64(event.Offset), uint64(event.Time), event.Hash.Hi, event.Hash.Lo, uint64(stamp)} {
		data = little.AppendUint64(data, word)
	}
	return data
}

func seal(record *kgo.Record, events ...stream.Event) *kgo.Record {
	data := append(make([]byte, 0, 1+len(events)*envelopeSize), format)
	for i := range events {
		data = appendEnvelope(data, &events[i])
	}
	record.Headers = append(record.Headers, kgo.RecordHeader{Key: envelopeHeader, Value: data})
	return record
}

// unseal appends what a record of the repartition topic holds, and makes it the source's record again.
func unseal(events []stream.Event, record *kgo.Record) ([]stream.Event, error) {
	last := len(record.Headers) - 1
	if last < 0 || record.Headers[last].Key != envelopeHeader || len(record.Headers[last].Value) == 0 {
		return nil, foreignRecord(record)
	}
	data := record.Headers[last].Value
	if data[0] > format {
		return nil, newerFormat("The topic " + record.Topic)
	} else if len(data)%envelopeSize != 1 {
		return nil, foreignRecord(record)
	}
	record.Headers = record.Headers[:last]
	for data = data[1:]; len(data) > 0; data = data[envelopeSize:] {
		event := stream.Event{
			Value: record.Value, Record: record, Kind: stream.Kind(data[0]), Source: int32(little.Uint32(data[1:])),
			Offset: int64(little.Uint64(data[5:])), Time: int64(little.Uint64(data[13:])),
		}
		event.Hash.Hi, event.Hash.Lo = little.Uint64(data[21:]), little.Uint64(data[29:])
		record.Timestamp = time.UnixMilli(int64(little.Uint64(data[37:])))
		events = append(events, event)
	}
	return events, nil
}

func foreignRecord(record *kgo.Record) error {
	return engines.Refused.Errorf("%s, partition %d, offset %d: the record is not onerow's, and the topic is for the stream alone. "+
		"Give the stream another --name.", record.Topic, record.Partition, record.Offset)
}
