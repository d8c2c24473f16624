package client

import (
	"context"
	"slices"

	"github.com/onerow/onerow/activities"
	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/workflows"
)

// Optimize compacts a lakehouse table. If ctx ends first, the run goes on.
func (c *Client) Optimize(ctx context.Context, request engines.Optimize) (workflows.OptimizeResult, error) {
	return wait[workflows.OptimizeResult](ctx)(c.StartOptimize(ctx, request))
}

// StartOptimize starts an optimize, or resumes it if it has not finished.
func (c *Client) StartOptimize(ctx context.Context, request engines.Optimize) (*Run[workflows.OptimizeResult], error) {
	if err := request.Validate(); err != nil {
		return nil, err
	}
	return startChange[workflows.OptimizeResult](ctx, c, "Optimize", request, activities.Note{Table: request.Table})
}

// Vacuum deletes the files that a lakehouse table no longer needs. If ctx ends first, the run goes on.
func (c *Client) Vacuum(ctx context.Context, request engines.Vacuum) (workflows.VacuumResult, error) {
	return wait[workflows.VacuumResult](ctx)(c.StartVacuum(ctx, request))
}

// StartVacuum starts a vacuum, or resumes it if it has not finished.
func (c *Client) StartVacuum(ctx context.Context, request engines.Vacuum) (*Run[workflows.VacuumResult], error) {
	if err := request.Validate(); err != nil {
		return nil, err
	}
	if request.DryRun {
		return startRead[workflows.VacuumResult](ctx, c, "Vacuum", request)
	}
	return startChange[workflows.VacuumResult](ctx, c, "Vacuum", request, activities.Note{Table: request.Table})
}

// Health returns the state of each table's files, in the order of the names.
func (c *Client) Health(ctx context.Context, tables []string) ([]activities.TableHealth, error) {
	var checked []activities.TableHealth
	for page := range slices.Chunk(tables, activities.MaxHealthPage) {
		more, err := read[[]activities.TableHealth](ctx, c, "CheckHealth", workflows.HealthRequest{Tables: page})
		checked = append(checked, more...)
		if err != nil {
			return checked, err
		}
	}
	return checked, nil
}
