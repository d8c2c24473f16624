package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/onerow/onerow/client"
)

const runTimeLayout = "Mon 2006-01-02 15:04:05 MST"

func (a *app) listSchedules(ctx context.Context, c *client.Client) error {
	schedules, err := c.Schedules(ctx)
	switch {
	case err != nil:
		return err
	case a.settings.JSON:
		printJSON(a.out, schedules)
	case len(schedules) == 0:
		a.err.printf("There are no schedules. Make one with: onerow schedule create NAME --cron '0 4 * * *' -f action.json\n")
	default:
		rows := [][]cell{heading("NAME", "CRON", "NEXT", "RUNS", "LAST RUN")}
		for _, schedule := range schedules {
			row := []cell{{text: schedule.Name}, {text: schedule.Cron}, nextRunTimes(schedule)[0], {text: workOf(schedule.Schedule)}}
			if len(schedule.RecentRuns) > 0 {
				row = append(row, cell{text: schedule.RecentRuns[0].RunID}, statusCell(schedule.LastStatus))
			}
			rows = append(rows, row)
		}
		a.out.printTable("", rows)
		for _, schedule := range schedules {
			a.printNotice(schedule)
		}
	}
	return nil
}

func nextRunTimes(schedule client.ScheduleInfo) (cells []cell) {
	for _, at := range schedule.NextTimes {
		cells = append(cells, cell{text: at.Format(runTimeLayout)})
	}
	if schedule.Paused {
		return []cell{{"paused", yellow}}
	} else if len(cells) == 0 {
		return []cell{{"never", yellow}}
	}
	return cells
}

func workOf(schedule client.Schedule) string {
	if schedule.Pipeline == nil {
		return "dedup " + schedule.Table()
	}
	return strings.TrimSpace("pipeline " + cmp.Or(schedule.Pipeline.Name, schedule.Table()))
}

func (a *app) printSchedule(schedule client.ScheduleInfo) {
	defer a.printNotice(schedule)
	if a.settings.JSON {
		printJSON(a.out, schedule)
		return
	}
	var facts [][]cell
	add := func(label string, values ...cell) {
		for _, value := range values {
			facts, label = append(facts, []cell{{label, faint}, value}), ""
		}
	}
	add("Schedule", cell{text: schedule.Name})
	add("Runs", cell{text: workOf(schedule.Schedule)})
	add("When", cell{text: fmt.Sprintf("%s (%s)", schedule.Cron, schedule.TimeZone)})
	next := nextRunTimes(schedule)
	add("Next", next[:min(len(next), 3)]...)
	var runs []cell
	for _, run := range schedule.RecentRuns {
		runs = append(runs, cell{text: run.RunID + "  " + run.At.Local().Format(runTimeLayout)})
	}
	if len(runs) > 0 {
		runs[0].text += "  " + string(schedule.LastStatus)
	}
	add("Last runs", runs...)
	if schedule.Skipped+schedule.Missed > 0 {
		add("Not fired", cell{text: fmt.Sprintf("%d while a run went on, %d too late", schedule.Skipped, schedule.Missed)})
	}
	a.out.printTable("", facts)
}

func (a *app) printNotice(schedule client.ScheduleInfo) {
	if schedule.Notice != "" {
		a.err.printf("%s\n", oneLine(schedule.Name+": "+schedule.Notice))
	}
}
