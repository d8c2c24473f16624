package engines

import "context"

// RowHasher is an engine whose tables can be profiled.
type RowHasher interface {
	// HashRows reads every row once. It calls visit, from any number of goroutines, with a batch of hashes for each of
	// Description.Columns. Equal values have equal hashes. NULL, empty text and a value that cannot be compared
	// have the hash 0.
	HashRows(ctx context.Context, run Run, attempt Attempt, visit func(columns [][]uint64)) error
}

// Profile says whether a table seems to have duplicates, and by which key.
type Profile struct {
	Table string `json:"table"`
	Rows  int64  `json:"rows"`
	// Verdict is empty if the table could not be read, and Error then says why.
	Verdict Verdict `json:"verdict,omitempty"`
	// Candidates holds the likely keys, the best first.
	Candidates []Candidate `json:"candidates"`
	Summary    string      `json:"summary,omitempty"`
	Error      string      `json:"error,omitempty"`
}

// Verdict is what a profile concludes.
type Verdict string

// The verdicts.
const (
	HasDuplicates Verdict = "duplicates"
	IsClean       Verdict = "clean"
	HasNoKey      Verdict = "no_key"
)

// Candidate is a likely key.
type Candidate struct {
	Keys   Names `json:"keys"`
	Except Names `json:"except"`
	// OrderBy is the column whose highest value marks the latest version, if the copies differ in one.
	OrderBy Names `json:"order_by"`
	// NullKeys is NullsDistinct if some rows have no key. Those are not counted as duplicates.
	NullKeys NullKeys `json:"null_keys,omitempty"`
	// RowsToRemove is exact.
	RowsToRemove int64  `json:"rows_to_remove"`
	Why          string `json:"why"`
}

// Action returns the action that deduplicates a table by this key.
func (c Candidate) Action(table string) Action {
	action := Action{Table: table, Keys: c.Keys, Except: c.Except, NullKeys: c.NullKeys}
	if len(c.OrderBy) > 0 {
		action.Survivor = Survivor{Mode: Latest, OrderBy: c.OrderBy}
	}
	return action
}
