package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"os/signal"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/onerow/onerow/client"
	"github.com/onerow/onerow/engines"
)

// watch starts a run and shows its progress until it ends. The first Ctrl-C ends ctx and cancels the run. A
// second one stops waiting for the run to report whether it changed the table.
func watch[T any](ctx context.Context, a *app, ask bool, start func(context.Context) (*client.Run[T], error)) (result T, err error) {
	if ctx.Err() != nil {
		return result, ctx.Err()
	}
	waiting, leave := context.WithCancelCause(context.WithoutCancel(ctx))
	defer leave(nil)
	run, err := start(waiting)
	if err != nil {
		return result, err
	}
	display := newDisplay(a.err)
	defer display.close()
	if run.Resumed {
		display.say(fmt.Sprintf("Resuming run %s, which had not finished.", run.ID))
	}

	defer context.AfterFunc(ctx, func() {
		again, stop := signal.NotifyContext(waiting, stopSignals...)
		defer stop()
		display.interrupt("Cancelling. Press Ctrl-C again to leave without hearing what was changed.")
		if err := run.Cancel(again); err != nil {
			display.say("The cancel did not reach Temporal: " + err.Error())
		}
		<-again.Done()
		leave(engines.Failed.Errorf("Left run %[1]s before it ended. To hear what it did: onerow runs cancel %[1]s", run.ID))
	})()

	var asked sync.Once
	return run.Wait(waiting, func(progress client.Progress) {
		display.show(progress)
		if progress.Question != "" && ctx.Err() == nil {
			asked.Do(func() {
				go func() {
					if err := run.Answer(waiting, !ask || display.confirm(a, progress.Question)); err != nil {
						display.say("The answer did not reach Temporal: " + err.Error())
					}
				}()
			})
		}
	})
}

// display shows a run's progress on stderr: a bar on a terminal, and a line for each reason that the run
// waits.
type display struct {
	screen *screen
	began  time.Time

	mutex sync.Mutex
	said  map[string]bool
	last  client.Progress
	// drawn means that the cursor's line holds the bar.
	drawn, asking, closed bool
}

func newDisplay(screen *screen) *display {
	return &display{screen: screen, began: time.Now(), said: map[string]bool{}}
}

// stepNames are what the steps are called in the bar.
var stepNames = map[string]string{
	"Prepare": "Checking", "DescribeTable": "Checking", "FindRun": "Checking", "AwaitTurn": "Waiting",
	"Scan": "Scanning", "Gather": "Scanning", "RunStage": "On the workers", "Backup": "Backing up", "VerifyBackup": "Verifying the backup",
	"WriteReport": "Reporting", "Profile": "Profiling", "Tables": "Running", "ExpandPattern": "Listing tables", "Notify": "Notifying",
	"Delete": "Removing", "Undo": "Restoring", "Settle": "Cleaning up", "Summarize": "Cleaning up",
	"PlanOptimize": "Choosing files", "CommitOptimize": "Committing", "Vacuum": "Vacuuming", "ExamineFiles": "Checking", "Workflow": "Running",
}

func (d *display) show(progress client.Progress) {
	if progress.Notice != "" {
		d.say(asSentence(progress.Notice))
	} else if strings.HasPrefix(progress.Doing, "waiting") && !d.screen.terminal {
		d.say(asSentence(progress.Doing))
	}
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if d.screen.progressAsJSON {
		if line, _ := json.Marshal(map[string]client.Progress{"progress": progress}); progress != d.last && !d.closed { // It is plain data.
			d.last = progress
			d.screen.printf("%s\n", line)
		}
	} else if d.screen.coloured && progress.Step != "" && !d.asking && !d.closed {
		d.screen.printf("\r%s\x1b[K", truncate(progressLine(progress, time.Since(d.began)), d.screen.columns()-1))
		d.drawn = true
	}
}

func progressLine(progress client.Progress, elapsed time.Duration) string {
	const barWidth = 20
	parts := []string{fmt.Sprintf("%d:%02d", int(elapsed.Minutes()), int(elapsed.Seconds())%60), stepNames[progress.Step]}
	if progress.PipelineSteps > 0 {
		parts[0] += fmt.Sprintf("  %d/%d", progress.PipelineStep, progress.PipelineSteps)
	}
	done := shortCount(progress.Done)
	switch {
	case progress.Total > 0:
		share := min(max(float64(progress.Done)/float64(progress.Total), 0), 1)
		full := int(share * barWidth)
		parts = append(parts, fmt.Sprintf("%s%s %3d%%", strings.Repeat("█", full), strings.Repeat("░", barWidth-full), int(100*share)),
			fmt.Sprintf("%s of %s %s", done, shortCount(progress.Total), progress.Unit))
	case progress.Done > 0:
		parts = append(parts, done+" "+progress.Unit)
	}
	return oneLine(strings.Join(append(parts, progress.Doing), "  "))
}

// shortCount abbreviates millions, to keep the progress line within 80 columns.
func shortCount(count int64) string {
	if count < 1_000_000 {
		return humanize.Comma(count)
	}
	return humanize.CommafWithDigits(float64(count)/1e6, 1) + "M"
}

func asSentence(phrase string) string {
	return strings.ToUpper(phrase[:1]) + strings.TrimSuffix(phrase[1:], ".") + "."
}

// say prints a line above the bar, unless it was printed before.
func (d *display) say(line string) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if !d.said[line] && !d.closed {
		d.said[line] = true
		d.erase()
		d.screen.printf("%s\n", printable(line))
	}
}

// interrupt is say after a Ctrl-C, which the terminal has echoed in the middle of a line.
func (d *display) interrupt(line string) {
	d.mutex.Lock()
	d.drawn = d.screen.coloured
	d.mutex.Unlock()
	d.say(line)
}

func (d *display) confirm(a *app, question string) bool {
	d.mutex.Lock()
	d.asking = true
	d.erase()
	d.screen.printf("%s\nRemove them? [y/N] ", d.screen.styled(yellow, printable(d.screen.wrap(question, ""))))
	d.mutex.Unlock()

	answer, _ := bufio.NewReader(a.in).ReadString('\n') // The end of the input is a no.

	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.asking = false
	answer = strings.ToLower(strings.TrimSpace(answer))
	return answer == "y" || answer == "yes"
}

func (d *display) close() {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.erase()
	d.closed = true
}

func (d *display) erase() {
	if d.drawn {
		d.screen.printf("\r\x1b[K")
		d.drawn = false
	}
}
