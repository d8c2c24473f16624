package engines

import "context"

// FailureExplainer is an engine that can inspect a table after a step has failed, to find out whether the
// failure is transient.
type FailureExplainer interface {
	// ExplainFailure returns the error as it is, or with a kind if no retry can fix it.
	ExplainFailure(ctx context.Context, table TableName, err error) error
}

// ExplainFailure classifies a step's error, with the engine's help if it is a FailureExplainer. Call it before
// IsRetryable.
func ExplainFailure(ctx context.Context, engine Engine, table TableName, err error) error {
	if explainer, ok := engine.(FailureExplainer); ok && err != nil && KindOf(err) == "" {
		err = explainer.ExplainFailure(ctx, table, err)
	}
	return Classify(err)
}

type retryListenerKey struct{}

// WithRetryListener returns a context in which NoteRetry calls listen, possibly from several goroutines.
func WithRetryListener(ctx context.Context, listen func(reason string)) context.Context {
	return context.WithValue(ctx, retryListenerKey{}, listen)
}

// NoteRetry tells the user why a request within a step is about to be retried. The reason is stored in
// Temporal's history and in logs, so it must not contain secrets or row values.
func NoteRetry(ctx context.Context, reason string) {
	if listen, ok := ctx.Value(retryListenerKey{}).(func(string)); ok {
		listen(reason)
	}
}
