// Package faults names the points at which tests stop, fail or kill a run.
// The hook travels in the context, so the shipped program has no way to turn one on.
package faults

import "context"

// Point is a place in a run where something may go wrong.
type Point string

// The points that every table engine passes.
const (
	// Scanning is inside Scan, once the table is open.
	Scanning Point = "scanning"
	// BackingUp is inside Backup, before the copy becomes visible.
	BackingUp Point = "backing-up"
	// BackedUp is inside Backup, after the copy became visible.
	BackedUp Point = "backed-up"
	// VerifyingBackup is inside VerifyBackup, before the count.
	VerifyingBackup Point = "verifying-backup"
	// Ranked is inside Delete: the losers are chosen, and nothing protects their survivors yet.
	Ranked Point = "ranked"
	// BeforeCommit is inside Delete and Undo: all checks passed and the checkpoint is saved.
	BeforeCommit Point = "before-commit"
	// AfterCommit follows the commit. An error here stands for a lost reply.
	AfterCommit Point = "after-commit"
	// Summarizing is inside the last step of a run.
	Summarizing Point = "summarizing"
)

// The points that only lakehouse engines pass.
const (
	// OpeningFile precedes each read of a data or delete file.
	OpeningFile Point = "opening-file"
	// WritingFile precedes each file written. An error here stands for a full disk.
	WritingFile Point = "writing-file"
	// RunningPart is inside one part of a distributed stage.
	RunningPart Point = "running-part"
)

// Hook is called at each point, from any goroutine. It may block, and its error fails the step.
type Hook func(Point) error

type (
	hookKey    struct{}
	collideKey struct{}
)

// With returns a context in which hook is called at every point.
func With(ctx context.Context, hook Hook) context.Context {
	return context.WithValue(ctx, hookKey{}, hook)
}

// At calls the context's hook, if it has one.
func At(ctx context.Context, point Point) error {
	if hook, ok := ctx.Value(hookKey{}).(Hook); ok {
		return hook(point)
	}
	return nil
}

// WithCollidingHashes returns a context in which every key has the same hash.
func WithCollidingHashes(ctx context.Context) context.Context {
	return context.WithValue(ctx, collideKey{}, true)
}

// HashMask is ANDed with every key's hash: all ones, or zero under WithCollidingHashes.
func HashMask(ctx context.Context) uint64 {
	if ctx.Value(collideKey{}) != nil {
		return 0
	}
	return ^uint64(0)
}
