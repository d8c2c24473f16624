package activities

import (
	"context"
	"encoding/json"
)

// Notify posts a JSON document to a webhook connection. Only the worker knows its URL.
func (a *Activities) Notify(ctx context.Context, connection string, document json.RawMessage) error {
	_, err := runAttempt(ctx, "", func(ctx context.Context, _ *attempt) (struct{}, error) {
		return struct{}{}, a.Post(ctx, connection, document)
	})
	return err
}
