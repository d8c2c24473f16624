package engines

import "context"

// FailureExplainer is an engine that can look at a table again after a step has failed, to learn whether
// the cause will pass.
type FailureExplainer interface {
	// ExplainFailure returns the error as it is, or with a kind if no retry can fix it.
	ExplainFailure(ctx context.Context, table TableName, err error) error
}

// ExplainFailure gives a step's error its final form, in which IsRetryable can judge it.
func ExplainFailure(ctx context.Context, engine Engine, table TableName, err error) error {
	if explainer, ok := engine.(FailureExplainer); ok && err != nil && KindOf(err) == "" {
		err = explainer.ExplainFailure(ctx, table, err)
	}
	return Classify(err)
}

type retryListenerKey struct{}

// WithRetryListener returns a context under which listen hears of each NoteRetry, on any goroutine.
func WithRetryListener(ctx context.Context, listen func(reason string)) context.Context {
	return context.WithValue(ctx, retryListenerKey{}, listen)
}

// NoteRetry tells the user why a request within a step is about to be repeated. The reason reaches
// history and logs, so it holds no secret and no row value.
func NoteRetry(ctx context.Context, reason string) {
	if listen, ok := ctx.Value(retryListenerKey{}).(func(string)); ok {
		listen(reason)
	}
}
