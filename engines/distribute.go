package engines

import "context"

// Distributor is an engine that can spread a large table over many workers.
//
// Its Scan may return Findings that hold only a Split. The caller runs each of ScanStages in
// turn, the parts of one stage in any order and anywhere, and then calls Gather. It does the
// same with DeleteStages before Delete.
type Distributor interface {
	RunPart(ctx context.Context, job Job, part Part, attempt Attempt) error
	Gather(ctx context.Context, job Job, split Distribution, attempt Attempt) (ScanResult, error)
}

// Distribution is the plan for spreading one scan, and the removal that follows it.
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

// Part is one worker's share of a stage.
type Part struct {
	Plan  string `json:"split"`
	Stage string `json:"stage"`
	Index int    `json:"index"`
}
