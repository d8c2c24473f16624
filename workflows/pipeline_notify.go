package workflows

import (
	"fmt"
	"slices"
	"strings"

	"go.temporal.io/sdk/workflow"

	"github.com/onerow/onerow/engines"
)

// WarnNotNotified is the code of the warning that a pipeline's webhook did not take its notification.
const WarnNotNotified = "not_notified"

const (
	maxTablesInNotification = 20
	// notifyAttempts adds up to about a minute of backoff.
	notifyAttempts attempts = 10
)

// Notification is what a pipeline posts to its webhook. A chat service shows the text, and ignores the rest.
type Notification struct {
	Text   string     `json:"text"`
	Name   string     `json:"name"`
	RunID  string     `json:"run_id"`
	Status StepStatus `json:"status"`
	// Counts counts the tables by their status.
	Counts map[StepStatus]int `json:"counts"`
	// Tables holds the first few of those that had a problem, or in which rows were found or removed.
	Tables []TableResult `json:"tables"`
}

// escapeForChat keeps a name such as <!channel> from being read as markup.
var escapeForChat = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

// notify cannot fail the run, whose tables are as its result says either way.
func notify(ctx workflow.Context, report *pipelineReport) {
	message := Notification{Name: report.Name, RunID: report.RunID, Status: report.Status(), Counts: map[StepStatus]int{}}
	for _, line := range report.Tables {
		message.Counts[line.Status]++
	}
	notable := slices.DeleteFunc(worstFirst(report.Tables), func(line TableResult) bool {
		return line.Status.severity() < StepNotRun.severity() && line.RowsRemoved+line.DuplicateRows == 0
	})
	message.Tables = notable[:min(len(notable), maxTablesInNotification)]
	headline := fmt.Sprintf("onerow: %s (run %s): %s.", report.Name, report.RunID, message.Status.words())
	if len(report.Tables) > 0 {
		headline += " Tables: " + describeCounts(message.Counts) + "."
	}
	//workflowcheck:ignore Replacing is deterministic, although it is set up lazily.
	message.Text = escapeForChat.Replace(strings.Join(append([]string{headline}, describeTables(notable, maxTablesInNotification)...), "\n"))
	ctx, _ = workflow.NewDisconnectedContext(ctx)
	if _, err := call[struct{}](ctx, notifyAttempts, steps.Notify, report.request.Notify, message); err != nil {
		warning := engines.Warning{Code: WarnNotNotified, Message: "The notification was not delivered: " + sentence(err)}
		if report.Warnings = append(report.Warnings, warning); report.Status().IsProblem() {
			report.Summary += "\n" + warning.Message // Only the summary is shown of a pipeline that failed.
		}
	}
}
