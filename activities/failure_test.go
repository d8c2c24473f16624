package activities

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"go.temporal.io/sdk/temporal"

	"github.com/onerow/onerow/engines"
)

func TestCauseReversesFailure(t *testing.T) {
	cause := &engines.Error{Kind: engines.Failed, Code: engines.CodeDiskFull, Message: "The disk is full.", Unchanged: true}
	failed := failure(cause, "saved")

	assert.Equal(t, cause, Cause(failed))
	assert.Equal(t, "saved", Checkpoint(failed))
}

func TestCauseIgnoresDetailsOfAnotherType(t *testing.T) {
	failed := temporal.NewApplicationError("It stopped at step 2.", string(engines.Refused), []string{"done", "refused"})

	assert.Equal(t, &engines.Error{Kind: engines.Refused, Message: "It stopped at step 2."}, Cause(failed))
	assert.Empty(t, Checkpoint(failed))
}
