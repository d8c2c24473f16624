package streams

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	eventsPerBurst  = 40
	burstEvery      = 500 * time.Millisecond
	eventsPerSecond = 20
	// copiesWithin is how many events later a copy may come. In event time that is within the stream's lateness.
	copiesWithin = 100
)

// sent is a record of the feed. Its number is its place in the feed, and is in a header.
type sent struct {
	id         int
	partition  int32
	key, value string
}

// tombstone is how the Java reader prints a record with no value.
const tombstone = "null"

// feed sends events, copies of them and tombstones. A record key stays in one partition, and a copy
// may have any key, so neither the key nor the partition finds duplicates.
type feed struct {
	random *rand.Rand
	// partitioned keeps copies in the partition of their original.
	partitioned bool

	mutex      sync.Mutex
	partitions int32
	// timePaused keeps event time from moving on.
	timePaused bool
	ticks      int
	sent       []sent
}

func (f *feed) change(change func()) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	change()
}

// run returns when stop is closed and the brokers have all that was sent.
func (f *feed) run(ctx context.Context, client *kgo.Client, stop <-chan struct{}) error {
	for {
		if err := client.ProduceSync(ctx, f.burst()...).FirstErr(); err != nil {
			return err
		}
		select {
		case <-stop:
			return nil
		case <-time.After(burstEvery):
		}
	}
}

func (f *feed) burst() (records []*kgo.Record) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	for range eventsPerBurst {
		number := len(f.sent)
		next := f.next(number)
		record := &kgo.Record{Partition: next.partition, Key: []byte(next.key), Headers: []kgo.RecordHeader{{Key: "n", Value: []byte(strconv.Itoa(number))}}}
		if next.value != tombstone {
			record.Value = []byte(next.value)
		}
		f.sent, records = append(f.sent, next), append(records, record)
	}
	return records
}

func (f *feed) next(number int) sent {
	if !f.timePaused {
		f.ticks++
	}
	next := sent{id: number, partition: f.random.Int32N(f.partitions), value: fmt.Sprintf(`{"id":%d,"at":%d}`, number, f.ticks/eventsPerSecond)}
	switch chance := f.random.Float64(); {
	case chance < 0.05:
		next.value = tombstone
	case chance < 0.4 && number > 0:
		original := f.sent[number-1-f.random.IntN(min(number, copiesWithin))]
		if original.value == tombstone || number-original.id > copiesWithin {
			break
		}
		next.id, next.value = original.id, original.value
		if f.partitioned {
			next.partition = original.partition
		}
	}
	next.key = fmt.Sprintf("entity-%d-%d", next.partition, f.random.IntN(3))
	return next
}

// outcome counts the ways in which an output is wrong.
type outcome struct{ Lost, Repeated, OutOfOrder, Changed int }

// compare takes the Java reader's lines. Of an id's copies any one may pass.
func (f *feed) compare(lines []string) (wrong outcome) {
	passed, latest := map[int]bool{}, map[string]int{}
	for _, line := range lines {
		fields := strings.SplitN(line, " ", 3)
		number, err := strconv.Atoi(fields[1])
		if err != nil || number >= len(f.sent) || f.sent[number].key != fields[0] || f.sent[number].value != fields[2] {
			wrong.Changed++
			continue
		}
		event := f.sent[number]
		if passed[event.id] {
			wrong.Repeated++
		} else if number < latest[event.key] {
			wrong.OutOfOrder++
		}
		passed[event.id], latest[event.key] = true, number
	}
	for number, event := range f.sent {
		if event.id == number && !passed[event.id] {
			wrong.Lost++
		}
	}
	return wrong
}
