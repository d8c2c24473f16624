package cli

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/streams"
)

// streamView is a running stream on stderr: a line of counts on a terminal, and what it says.
type streamView struct {
	screen *screen
	meter  *streams.Meter
	asJSON bool
	// live means that the counts are kept on the last line. Events on the same terminal would garble it.
	live   bool
	hasLag bool

	mutex  sync.Mutex
	drawn  bool
	notice string
}

func (a *app) newStreamView(action streams.Action) *streamView {
	shared := action.To == "" && a.out.terminal || action.From == "" && term.IsTerminal(int(a.in.Fd()))
	return &streamView{
		screen: a.err, meter: &streams.Meter{}, asJSON: a.settings.JSON,
		live: a.err.coloured && !a.settings.JSON && !shared, hasLag: action.From != "",
	}
}

func (v *streamView) watcher() streams.Watcher {
	return streams.Watcher{Meter: v.meter, Say: v.say, Log: v.log}
}

// during keeps the view up to date while the work goes on.
func (v *streamView) during(work func() error) error {
	ended := make(chan error)
	go func() { ended <- work() }()
	ticker := time.NewTicker(500 * time.Millisecond)
	defer ticker.Stop()
	for {
		select {
		case err := <-ended:
			v.print("")
			return err
		case <-ticker.C:
			v.refresh(v.meter.Status())
		}
	}
}

func (v *streamView) refresh(status streams.Stats) {
	if status.Notice != v.notice && status.Notice != "" {
		v.say(asSentence(status.Notice))
	}
	v.notice = status.Notice
	if !v.live {
		return
	}
	line := countsLine(status.Counts)
	if v.hasLag {
		line += " · lag " + humanize.Comma(status.Lag)
	}
	line += " · state " + stateSize(status)
	v.mutex.Lock()
	defer v.mutex.Unlock()
	v.screen.printf("\r%s\x1b[K", truncate(line, v.screen.columns()-1))
	v.drawn = true
}

// print writes lines in the place of the counts, which the next refresh brings back.
func (v *streamView) print(lines string) {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	if v.drawn {
		lines, v.drawn = "\r\x1b[K"+lines, false
	}
	v.screen.printf("%s", lines)
}

func (v *streamView) say(sentence string) {
	if v.asJSON {
		v.print(jsonLine(map[string]string{"notice": sentence}) + "\n")
	} else {
		v.print(printable(sentence) + "\n")
	}
}

func (v *streamView) log(decisions []streams.Decision) {
	var lines strings.Builder
	for _, decision := range decisions {
		if v.asJSON {
			lines.WriteString(jsonLine(decision) + "\n")
			continue
		}
		fmt.Fprintf(&lines, "%-7s %s", decision.Decision, decision.Event)
		if decision.KeyHash != "" {
			lines.WriteString(", key hash " + decision.KeyHash)
		}
		if decision.Reason != "" {
			lines.WriteString(": " + oneLine(decision.Reason))
		}
		lines.WriteByte('\n')
	}
	v.print(lines.String())
}

func jsonLine[T any](value T) string {
	line, _ := json.Marshal(value) // These are plain numbers and text.
	return string(line)
}

func countsLine(counts streams.Counts) string {
	return fmt.Sprintf("%s ingested, %s processed, %s dropped, %s late, %s invalid", humanize.Comma(counts.Ingested),
		humanize.Comma(counts.Processed), humanize.Comma(counts.Dropped), humanize.Comma(counts.Late), humanize.Comma(counts.Invalid))
}

func stateSize(status streams.Stats) string {
	size := fmt.Sprintf("%s keys, %s", humanize.Comma(status.StateKeys), humanize.Bytes(uint64(status.StateBytes)))
	if status.StateDiskBytes > 0 {
		size += " + " + humanize.Bytes(uint64(status.StateDiskBytes)) + " on disk"
	}
	return size
}

func printStreamReport(s *screen, counts streams.Counts) {
	s.printf("%s.\n", countsLine(counts))
	if slices.Max(counts.Delays.Counts[:]) > 0 {
		longest := time.Duration(counts.Delays.LongestSeconds * float64(time.Second))
		s.printf("Duplicates came up to %s after the first event:\n", longest.Round(time.Millisecond))
		s.printTable("  ", delayRows(counts))
	}
	if counts.AfterTTL > 0 {
		s.printf("Passed again after the TTL: %s. If such events are duplicates, raise --ttl.\n", humanize.Comma(counts.AfterTTL))
	}
	if counts.Ahead > 0 {
		s.printf("Dated ahead of this machine's clock: %s. A time without a zone is read as UTC.\n", humanize.Comma(counts.Ahead))
	}
	if counts.Late > 0 {
		s.printf("Late events passed unchecked, being older than the state that is kept. To check them, raise --lateness.\n")
	}
}

// delayRows has a row for each bucket from the first that is used to the last, with the share so far.
func delayRows(counts streams.Counts) (rows [][]cell) {
	const barWidth = 20
	buckets := counts.Delays.Counts[:]
	maxCount, sum := slices.Max(buckets), int64(0)
	for i, count := range buckets {
		if count == 0 && (sum == 0 || sum == counts.Dropped) {
			continue
		}
		label := "later"
		if i == 0 {
			label = "within " + streams.DelayBounds[i].String()
		} else if i < len(streams.DelayBounds) {
			label = "within " + engines.FormatDuration(streams.DelayBounds[i])
		}
		sum += count
		rows = append(rows, []cell{
			{text: label},
			{text: fmt.Sprintf("%5.1f%%", float64(1000*sum/counts.Dropped)/10)},
			{text: strings.Repeat("█", int((count*barWidth+maxCount-1)/maxCount)), style: faint},
			{text: humanize.Comma(count)},
		})
	}
	return rows
}
