package activities

import (
	"errors"
	"slices"

	"go.temporal.io/sdk/temporal"

	"github.com/onerow/onerow/engines"
)

// passing is the failure type of an error without a kind.
const passing = "Transient"

var finalKinds = []engines.ErrorKind{engines.Invalid, engines.Refused, engines.Failed, engines.Outdated}

// Failure turns an error into the form in which it crosses Temporal: its kind is the failure's
// type, and decides whether it is retried. Return the result as it is: wrapped, it is always retried.
func Failure(err error) error { return failure(err, Heartbeat{}) }

func failure(err error, last Heartbeat) error {
	if err == nil {
		return nil
	}
	kind := engines.KindOf(err)
	options := temporal.ApplicationErrorOptions{NonRetryable: IsFinal(err)}
	if last.Checkpoint != "" {
		options.Details = []any{last}
	}
	if kind == "" {
		kind = passing
	}
	return temporal.NewApplicationErrorWithOptions(err.Error(), string(kind), options)
}

// IsFinal reports whether another attempt at the same step would end in the same way.
func IsFinal(err error) bool { return slices.Contains(finalKinds, engines.KindOf(err)) }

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
	if kind := engines.ErrorKind(failed.Type()); kind == engines.Undecided || slices.Contains(finalKinds, kind) {
		return &engines.Error{Kind: kind, Message: failed.Message()}
	}
	return errors.New(failed.Message())
}

// Checkpoint returns what a failed or timed-out attempt had saved, or "".
func Checkpoint(err error) string {
	var last Heartbeat
	// Both calls fail only where there are no details.
	if timeout, ok := errors.AsType[*temporal.TimeoutError](err); ok {
		_ = timeout.LastHeartbeatDetails(&last)
	} else if failed, ok := errors.AsType[*temporal.ApplicationError](err); ok {
		_ = failed.Details(&last)
	}
	return last.Checkpoint
}
