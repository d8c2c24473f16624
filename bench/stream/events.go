package main

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"time"
)

const (
	// eventsPerSecond is the rate in event time. A TTL and the lateness then hold about a million keys.
	eventsPerSecond   = 2000
	duplicateFraction = 0.1
	// copiesWithin is how many events later a copy may come.
	copiesWithin = 20_000
)

var (
	rule  = []string{"stream", "--key", "event_id", "--time", "timestamp", "--ttl", "5m"}
	start = time.Date(2025, 8, 5, 0, 0, 0, 0, time.UTC)
)

// generator makes the same events each time.
type generator struct {
	random *rand.Rand
	recent [copiesWithin][]byte
	// generated and unique count the events so far.
	generated, unique int
	// items is text from which each event takes about padding bytes.
	items   [][]byte
	padding int
}

func newGenerator() *generator { return &generator{random: rand.New(rand.NewPCG(1, 1))} }

// pad makes the events about this much larger, with a list of small objects, which compress as real ones do.
func (g *generator) pad(bytes int) {
	g.padding = bytes
	for range 100_000 {
		g.items = append(g.items, fmt.Appendf(nil, `{"sku":"%010x","title":"item %d of aisle %d","price":%d.%02d,"quantity":%d,"in_stock":true},`,
			g.random.Uint64()>>24, g.random.IntN(100_000), g.random.IntN(50), g.random.IntN(500), g.random.IntN(100), 1+g.random.IntN(9)))
	}
}

// next returns an event, and its number among the unique ones.
func (g *generator) next() (event []byte, number int) {
	g.generated++
	if g.unique > 0 && g.random.Float64() < duplicateFraction {
		number = g.unique - 1 - g.random.IntN(min(g.unique, copiesWithin))
		return g.recent[number%copiesWithin], number
	}
	a, b, at := g.random.Uint64(), g.random.Uint64(), start.Add(time.Duration(g.generated)*time.Second/eventsPerSecond)
	event = fmt.Appendf(make([]byte, 0, 128+g.padding*9/8), `{"event_id":"%08x-%04x-%04x-%04x-%012x","timestamp":"%s","user_id":"u%d","action":"click"}`,
		a>>32, a>>16&0xffff, a&0xffff, b>>48, b<<16>>16, at.Format("2006-01-02T15:04:05.000Z"), a%10_000)
	if g.padding > 0 {
		event = append(event[:len(event)-1], `,"items":[`...)
		for len(event) < g.padding {
			event = append(event, g.items[g.random.IntN(len(g.items))]...)
		}
		event = append(event[:len(event)-1], "]}"...)
	}
	g.recent[g.unique%copiesWithin] = event
	g.unique++
	return event, g.unique - 1
}

func (g *generator) writeLines(to io.WriteCloser, events int) error {
	defer to.Close()
	out := bufio.NewWriterSize(to, 1<<20)
	for range events {
		event, _ := g.next()
		_, _ = out.Write(event) // Flush returns the first error.
		_ = out.WriteByte('\n')
	}
	return out.Flush()
}
