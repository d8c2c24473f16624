package console

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	"github.com/onerow/onerow/client"
	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/strictjson"
	"github.com/onerow/onerow/workflows"
)

// checkResult is the result of parsing and validating an action's JSON.
type checkResult struct {
	// Action is nil if the text cannot be parsed. An action that parses but is invalid has both fields.
	Action  *engines.Action `json:"action,omitempty"`
	Problem *problem        `json:"problem,omitempty"`
}

func (c *Console) checkAction(r *http.Request) (checkResult, error) {
	text, err := readBody(r)
	if err != nil {
		return checkResult{}, err
	}
	problemAt := func(offset int, message string) *problem {
		return &problem{Kind: engines.Invalid, Message: message, Line: 1 + bytes.Count(text[:max(offset, 0)], []byte("\n"))}
	}
	var action engines.Action
	err = strictjson.Unmarshal(text, &action)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return checkResult{Problem: problemAt(int(syntax.Offset)-1, "not valid JSON: "+err.Error())}, nil
	} else if field, ok := errors.AsType[*strictjson.FieldError](err); ok {
		return checkResult{Problem: problemAt(field.Offset, err.Error())}, nil
	} else if err != nil {
		return checkResult{Problem: problemAt(0, err.Error())}, nil
	}

	err = action.Validate()
	if table, known := c.described.get(action.Table); known && err == nil {
		err = bind(action, table)
	}
	if err == nil {
		return checkResult{Action: &action}, nil
	}
	message := strings.TrimPrefix(err.Error(), action.Table+": ")
	return checkResult{Action: &action, Problem: problemAt(strictjson.Locate(text, message), message)}, nil
}

// update is a line of the reply to a preview. The last has its result or its problem.
type update[T any] struct {
	Progress *client.Progress `json:"progress,omitempty"`
	Result   *T               `json:"result,omitempty"`
	Problem  *problem         `json:"problem,omitempty"`
}

// preview makes a handler of a run that changes nothing, and is cancelled when its page stops listening.
func preview[In, Out any](start func(context.Context, In) (*client.Run[Out], error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		send := lines[update[Out]](w)
		// A cancelled start request could still succeed, and leave a run that nobody can cancel.
		uncancellable := context.WithoutCancel(r.Context())
		var run *client.Run[Out]
		input, err := decode[In](r)
		if err == nil {
			run, err = start(uncancellable, input)
		}
		if err != nil {
			send(update[Out]{Problem: problemOf(err)})
			return
		}
		result, err := run.Wait(r.Context(), func(progress client.Progress) { send(update[Out]{Progress: &progress}) })
		switch {
		case r.Context().Err() != nil:
			_ = run.Cancel(uncancellable) // If this fails, the read-only run ends by itself.
		case err != nil:
			send(update[Out]{Problem: problemOf(err)})
		default:
			send(update[Out]{Result: &result})
		}
	}
}

func (c *Console) startVacuumPreview(ctx context.Context, request engines.Vacuum) (*client.Run[workflows.VacuumResult], error) {
	request.DryRun = true
	return c.client.StartVacuum(ctx, request)
}
