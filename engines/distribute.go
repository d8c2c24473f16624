package engines

import "context"

// Distributor is an engine that can distribute the work on a large table over many workers.
//
// Its Scan may return a ScanResult that holds only a Distribution. The caller then runs the ScanStages in
// order, and calls Gather. The parts of one stage can run in any order and on any worker. The caller runs the
// DeleteStages in the same way before Delete.
type Distributor interface {
	RunPart(ctx context.Context, job Job, part Part, attempt Attempt) error
	Gather(ctx context.Context, job Job, split Distribution, attempt Attempt) (ScanResult, error)
}

// Distribution is the plan for a distributed scan, and for the delete that follows it.
type Distribution struct {
	// ID names the plan, which is kept in the table's storage because it grows with the table.
	ID           string  `json:"id"`
	ScanStages   []Stage `json:"scan_stages"`
	DeleteStages []Stage `json:"delete_stages"`
}

// Stage is a set of parts that do not depend on each other.
type Stage struct {
	Name  string `json:"name"`
	Parts int    `json:"parts"`
}

// Part is one task of a stage, which a single worker runs.
type Part struct {
	Plan  string `json:"split"`
	Stage string `json:"stage"`
	Index int    `json:"index"`
}
