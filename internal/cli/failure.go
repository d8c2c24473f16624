package cli

import (
	"cmp"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/onerow/onerow/client"
	"github.com/onerow/onerow/engines"
)

// failure is what --json prints in the place of a result.
type failure struct {
	Kind    engines.ErrorKind `json:"kind"`
	Code    string            `json:"code"`
	Message string            `json:"message"`
	// Changed is false where nothing was changed for certain, and true where something may have been.
	Changed bool `json:"changed"`
}

func (a *app) printFailure(command *cobra.Command, err error) {
	a.err.printf("%s\n", printable(err.Error()))
	// Stdout holds one JSON value, and a stream's stdout holds its events and nothing else.
	if a.settings.JSON && !a.out.used && command.Name() != "stream" {
		printJSON(a.out, map[string]failure{"error": describeFailure(err, a.reachedBackend)})
	}
}

func describeFailure(err error, reachedBackend bool) failure {
	kind := cmp.Or(engines.KindOf(err), engines.Failed)
	described := failure{
		Kind: kind, Code: cmp.Or(engines.CodeOf(err), strings.ToLower(string(kind))), Message: err.Error(),
		Changed: reachedBackend && !engines.LeftUnchanged(err),
	}
	if errors.Is(err, client.ErrCancelled) {
		described.Code, described.Changed = "cancelled", false
	}
	return described
}
