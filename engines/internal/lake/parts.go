package lake

import (
	"context"
	"fmt"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/parallel"
)

func partResultName(split, stage string, index int) string {
	return fmt.Sprintf("%s-%s-%d", split, stage, index)
}

// SavePartResult first makes sure that the attempt is still wanted, so that one that wakes up after
// its run has ended leaves nothing behind.
func SavePartResult[T any](ctx context.Context, s *Step, part engines.Part, receipt T, leftovers ...string) error {
	if err := s.Attempt.Save(ctx, s.Attempt.Checkpoint()); err != nil {
		_ = removeAll(context.WithoutCancel(ctx), s.Info.Store, leftovers...) // The error to report is the first.
		return err
	}
	return SaveScratch(ctx, s.Scratch, partResultName(part.Plan, part.Stage, part.Index), receipt)
}

func LoadPartResults[T any](ctx context.Context, s *Step, split, stage string, parts int) ([]T, error) {
	all := make([]T, parts)
	return all, parallel.ForIO(ctx, parallel.Indexes(parts), func(ctx context.Context, index int) (err error) {
		all[index], err = LoadScratch[T](ctx, s.Scratch, partResultName(split, stage, index))
		return err
	})
}
