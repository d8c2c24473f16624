package lake

import (
	"context"
	"fmt"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/parallel"
)

func partResultName(planID, stage string, index int) string {
	return fmt.Sprintf("%s-%s-%d", planID, stage, index)
}

// SavePartResult saves the result of one part of a distributed step to scratch. It first checks that the attempt
// is still current. If it is not, it removes the files under the leftovers prefixes instead, so that a stalled
// attempt that resumes after its run has ended leaves nothing behind.
func SavePartResult[T any](ctx context.Context, s *Step, part engines.Part, result T, leftovers ...string) error {
	if err := s.Attempt.Save(ctx, s.Attempt.Checkpoint()); err != nil {
		_ = removeAll(context.WithoutCancel(ctx), s.Info.Store, leftovers...) // Report the Save error, not this one.
		return err
	}
	return SaveScratch(ctx, s.Scratch, partResultName(part.Plan, part.Stage, part.Index), result)
}

// LoadPartResults loads the results of all the parts of one stage, in the order of the parts.
func LoadPartResults[T any](ctx context.Context, s *Step, planID, stage string, parts int) ([]T, error) {
	all := make([]T, parts)
	return all, parallel.ForIO(ctx, parallel.Indexes(parts), func(ctx context.Context, index int) (err error) {
		all[index], err = LoadScratch[T](ctx, s.Scratch, partResultName(planID, stage, index))
		return err
	})
}
