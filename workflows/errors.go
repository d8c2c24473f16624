package workflows

import (
	"strings"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/onerow/onerow/activities"
	"github.com/onerow/onerow/engines"
)

const unchanged = "Nothing was changed."

// abortError returns the error of a failed or cancelled run that is known to have changed nothing.
func abortError(ctx workflow.Context, cause error, more ...string) error {
	if ctx.Err() != nil {
		return temporal.NewCanceledError(strings.Join(append([]string{unchanged}, more...), "\n"))
	}
	lines := []string{sentence(cause)}
	if !strings.Contains(lines[0], unchanged) {
		lines = append(lines, unchanged)
	}
	return unchangedError(cause, append(lines, more...)...)
}

// workflowError returns the error of a failed workflow that may have changed something.
func workflowError(kind engines.ErrorKind, lines ...string) error {
	return activities.Failure(userError(kind, lines))
}

// unchangedError returns the error of a failed workflow that has changed nothing.
func unchangedError(cause error, lines ...string) error {
	err := userError(engines.KindOf(cause), lines)
	err.Code, err.Unchanged = engines.CodeOf(cause), true
	return activities.Failure(err)
}

// userError reports an error with no kind, or with the internal kind Outdated, as Failed.
func userError(kind engines.ErrorKind, lines []string) *engines.Error {
	if kind == "" || kind == engines.Outdated {
		kind = engines.Failed
	}
	return &engines.Error{Kind: kind, Message: strings.Join(lines, "\n")}
}

// readFailure returns the error of a read-only workflow, or nil if cause is nil.
func readFailure(ctx workflow.Context, cause error) error {
	switch {
	case cause == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	}
	return unchangedError(cause, sentence(cause))
}

func sentence(err error) string {
	text := strings.TrimSpace(err.Error())
	if strings.HasSuffix(text, ".") || strings.HasSuffix(text, "?") || strings.HasSuffix(text, ";") {
		return text
	}
	return text + "."
}
