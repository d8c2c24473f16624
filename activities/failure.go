package activities

import (
	"cmp"
	"errors"
	"slices"

	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"

	"github.com/onerow/onerow/engines"
)

// transient is the failure type of an error without a kind.
const transient = "Transient"

var knownKinds = []engines.ErrorKind{engines.Invalid, engines.Refused, engines.Failed, engines.Outdated, engines.Undecided}

// failureDetails is what a failure holds beside its kind and its message.
type failureDetails struct {
	Checkpoint string `json:"checkpoint,omitempty"`
	Code       string `json:"code,omitempty"`
	Unchanged  bool   `json:"unchanged,omitempty"`
}

// Failure converts an error to a Temporal application error. The error's kind becomes the failure type, and
// decides whether it is retried. Return the result unwrapped, because Temporal always retries a wrapped one.
func Failure(err error) error { return failure(err, "") }

func failure(err error, checkpoint string) error {
	if err == nil {
		return nil
	}
	err = engines.Classify(err)
	options := temporal.ApplicationErrorOptions{NonRetryable: !engines.IsRetryable(err)}
	known, _ := errors.AsType[*engines.Error](err)
	details := failureDetails{Checkpoint: checkpoint, Code: engines.CodeOf(err), Unchanged: known != nil && known.Unchanged}
	if details != (failureDetails{}) {
		options.Details = []any{details}
	}
	return temporal.NewApplicationErrorWithOptions(err.Error(), string(cmp.Or(engines.KindOf(err), transient)), options)
}

// IsFinal reports whether retrying the step would give the same error.
func IsFinal(err error) bool { return !engines.IsRetryable(err) }

// Cause is the reverse of Failure: the error without the layers that Temporal puts around it.
// A cancellation stays as it is.
func Cause(err error) error {
	if _, timedOut := errors.AsType[*temporal.TimeoutError](err); timedOut {
		return errors.New("The worker stopped answering")
	}
	failed, ok := errors.AsType[*temporal.ApplicationError](err)
	if !ok {
		return err
	}
	if kind := engines.ErrorKind(failed.Type()); slices.Contains(knownKinds, kind) {
		details := detailsOf(failed)
		return &engines.Error{Kind: kind, Code: details.Code, Message: failed.Message(), Unchanged: details.Unchanged}
	}
	return errors.New(failed.Message())
}

// detailsOf reads the details as they would arrive from Temporal. Asked directly, an error that was made in this
// process panics if its details have another type, as a pipeline's do.
func detailsOf(failed *temporal.ApplicationError) (details failureDetails) {
	encoded := temporal.GetDefaultFailureConverter().ErrorToFailure(failed).GetApplicationFailureInfo().GetDetails()
	_ = converter.GetDefaultDataConverter().FromPayloads(encoded, &details) // Other details leave it empty.
	return details
}

// Checkpoint returns what a failed or timed-out attempt had saved, or "".
func Checkpoint(err error) string {
	var last failureDetails
	if timeout, ok := errors.AsType[*temporal.TimeoutError](err); ok {
		_ = timeout.LastHeartbeatDetails(&last) // It fails only where there are none.
	} else if failed, ok := errors.AsType[*temporal.ApplicationError](err); ok {
		last = detailsOf(failed)
	}
	return last.Checkpoint
}
