package kafka

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/stream"
)

// An envelope is the fixed-size encoding of what the rule needs to know about an event: its kind,
// verdict, source, offset, time and hash, and one extra 64-bit word at the end. The repartition and
// verdicts topics hold two kinds of record:
//
//   - A page has the format and any number of envelopes as its value, and no headers. The last
//     word is a verdict's delay.
//   - A forwarded event is the source's record, and ends with a header that holds the format and
//     an envelope. The last word is the record's timestamp. Format 1 had only this kind, with
//     progress as a record whose header has many envelopes.
const (
	envelopeHeader   = "onerow"
	envelopeSize     = 1 + 4 + 5*8
	envelopesPerPage = 4096
)

var littleEndian = binary.LittleEndian

func appendEnvelope(data []byte, event *stream.Event, last int64) []byte {
	data = littleEndian.AppendUint32(append(data, byte(event.Kind)|byte(event.Verdict)<<4), uint32(event.Source))
	for _, word := range [...]uint64{uint64(event.Offset), uint64(event.Time), event.Hash.Hi, event.Hash.Lo, uint64(last)} {
		data = littleEndian.AppendUint64(data, word)
	}
	return data
}

func decodeEnvelope(data []byte) (event stream.Event, last int64) {
	event = stream.Event{
		Kind: stream.Kind(data[0] & 0xF), Verdict: stream.Verdict(data[0] >> 4), Source: int32(littleEndian.Uint32(data[1:])),
		Offset: int64(littleEndian.Uint64(data[5:])), Time: int64(littleEndian.Uint64(data[13:])),
	}
	event.Hash.Hi, event.Hash.Lo = littleEndian.Uint64(data[21:]), littleEndian.Uint64(data[29:])
	return event, int64(littleEndian.Uint64(data[37:]))
}

// envelopeBuffer collects envelopes for the partitions of a topic. It keeps its memory from one batch to the next.
type envelopeBuffer struct{ envelopes [][]byte }

func (p *envelopeBuffer) add(partition int32, event *stream.Event) {
	for int(partition) >= len(p.envelopes) {
		p.envelopes = append(p.envelopes, nil)
	}
	p.envelopes[partition] = appendEnvelope(p.envelopes[partition], event, event.Delay)
}

// drain appends the pages as records, and leaves p empty.
func (p *envelopeBuffer) drain(records []outgoing, to *topic) []outgoing {
	for partition, envelopes := range p.envelopes {
		for page := range slices.Chunk(envelopes, envelopesPerPage*envelopeSize) {
			records = append(records, to.outgoing(&kgo.Record{Partition: int32(partition), Value: slices.Concat([]byte{format}, page)}))
		}
		p.envelopes[partition] = envelopes[:0]
	}
	return records
}

// forwardedRecord returns the record that carries a whole event to a partition of the repartition topic.
func forwardedRecord(event *stream.Event, partition int32) *kgo.Record {
	envelope := appendEnvelope(append(make([]byte, 0, 1+envelopeSize), format), event, event.Record.Timestamp.UnixMilli())
	record := recordOf(event)
	record.Partition, record.Headers = partition, append(record.Headers, kgo.RecordHeader{Key: envelopeHeader, Value: envelope})
	return &record
}

// appendEvents appends what a record holds. A forwarded event becomes the source's record again.
func appendEvents(events []stream.Event, record *kgo.Record) ([]stream.Event, error) {
	data, last := record.Value, len(record.Headers)-1
	isPage := last < 0
	if !isPage {
		if record.Headers[last].Key != envelopeHeader {
			return nil, foreignRecord(record)
		}
		data, record.Headers = record.Headers[last].Value, record.Headers[:last]
	}
	if err := checkFormat(record, data); err != nil {
		return nil, err
	} else if len(data)%envelopeSize != 1 {
		return nil, foreignRecord(record)
	}
	for data = data[1:]; len(data) > 0; data = data[envelopeSize:] {
		event, lastWord := decodeEnvelope(data)
		if isPage {
			event.IsClaim, event.Delay = true, lastWord
		} else {
			event.Value, event.Record, record.Timestamp = record.Value, record, time.UnixMilli(lastWord)
		}
		events = append(events, event)
	}
	return events, nil
}

// checkFormat looks at the first byte of what a record of the stream's own topics holds.
func checkFormat(record *kgo.Record, data []byte) error {
	switch {
	case len(data) == 0 || data[0] == 0 || data[0] >= ' ':
		return foreignRecord(record)
	case data[0] > format:
		return newerFormat("The topic " + record.Topic)
	}
	return nil
}

func foreignRecord(record *kgo.Record) error {
	return engines.Refused.Errorf("%s, partition %d, offset %d: the record is not onerow's, and the topic is for the stream alone. "+
		"Give the stream another --name.", record.Topic, record.Partition, record.Offset)
}
