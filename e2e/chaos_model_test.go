package e2e

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines/enginetest"
	"github.com/onerow/onerow/workflows"
)

// record is a row of a chaos table. Its uid never changes, and no two records share a version.
type record struct{ uid, id, version int }

var recordLayout = enginetest.Columns("uid int, id int, version int, shard int")

func (r record) row() enginetest.Row {
	return enginetest.Row{strconv.Itoa(r.uid), strconv.Itoa(r.id), strconv.Itoa(r.version), strconv.Itoa(r.uid % 2)}
}

// state is a table's records by their uid.
type state map[int]record

func stateOf(rows []enginetest.Row) (state, error) {
	read := state{}
	for _, row := range rows {
		var r record
		if _, err := fmt.Sscan(row[0]+" "+row[1]+" "+row[2], &r.uid, &r.id, &r.version); err != nil {
			return nil, err
		}
		if _, twice := read[r.uid]; twice {
			return nil, fmt.Errorf("%v is in the table twice", r)
		}
		read[r.uid] = r
	}
	return read, nil
}

// where returns the records that pass, in the order of their uids.
func (s state) where(passes func(record) bool) (records []record) {
	for _, uid := range slices.Sorted(maps.Keys(s)) {
		if passes(s[uid]) {
			records = append(records, s[uid])
		}
	}
	return records
}

func (s state) has(r record) bool { return s[r.uid] == r }

// beats reports whether the state has a later version of the record's key.
func (s state) beats(r record) bool {
	return len(s.where(func(other record) bool { return other.id == r.id && other.version > r.version })) > 0
}

func (s state) without(records []record) state {
	left := maps.Clone(s)
	for _, r := range records {
		delete(left, r.uid)
	}
	return left
}

// pick prefers the survivor of a key with duplicates, since that is the row whose loss hurts,
// and among those the newer records, which have the lower uids.
func (s state) pick(random *rand.Rand) record {
	choices := s.where(func(r record) bool {
		return !s.beats(r) && len(s.where(func(other record) bool { return other.id == r.id })) > 1
	})
	if len(choices) == 0 || random.IntN(3) == 0 {
		choices = s.where(func(record) bool { return true })
	}
	return choices[random.IntN(1+random.IntN(len(choices)))]
}

// timeline is what the table would have held, had there been no run: at the run's start, and
// after each of the other writer's commits. Those act on single rows, so the table itself must
// always be the last state without the rows that the run removed.
type timeline struct {
	states []state
	// sentAfter is how many of the writer's commits are known to have come before the run's.
	sentAfter int
}

func (l *timeline) last() state { return l.states[len(l.states)-1] }

// check says what is wrong with a run that left these rows. A cancelled run has no result.
func (l *timeline) check(left state, result *workflows.Result) error {
	if strange := left.where(func(r record) bool { return !l.last().has(r) }); len(strange) > 0 {
		return fmt.Errorf("deleted or outdated rows came back: %v", strange)
	}
	removed := l.last().where(func(r record) bool { return !left.has(r) })
	if result == nil {
		if len(removed) > 0 {
			return fmt.Errorf("the run said that it changed nothing, and removed %v", removed)
		}
		return nil
	}

	untouched := l.states[0]
	for _, later := range l.states {
		untouched = untouched.without(untouched.where(func(r record) bool { return !later.has(r) }))
	}
	if wrong := untouched.where(func(r record) bool { return left.has(r) && untouched.beats(r) }); countKeys(wrong) > int(result.KeysLeft) {
		return fmt.Errorf("rows survived although they had a later version all along: %v", wrong)
	}

	var err error
	for commit := l.sentAfter; commit < len(l.states); commit++ {
		if err = l.checkCommitAt(commit, removed, *result); err == nil {
			break
		}
	}
	return err
}

func countKeys(records []record) int {
	keys := map[int]bool{}
	for _, r := range records {
		keys[r.id] = true
	}
	return len(keys)
}

// checkCommitAt supposes that the run committed when the table was in this state.
func (l *timeline) checkCommitAt(commit int, removed []record, result workflows.Result) error {
	then := l.states[commit]
	kept := then.without(removed)
	for _, r := range removed {
		if was, there := then[r.uid]; !there || !kept.beats(was) {
			return fmt.Errorf("%v was removed, and no later version of its key was kept", r)
		}
	}
	// Whether the run removed a loser that the writer went on to delete cannot be seen.
	unseen := len(then.where(func(r record) bool { _, there := l.last()[r.uid]; return !there && then.beats(r) }))
	keys := map[int]bool{}
	for _, r := range removed {
		keys[then[r.uid].id] = true
	}
	within := func(reported int64, seen int) bool { return int64(seen) <= reported && reported <= int64(seen+unseen) }
	// The count is that of a state that was scanned, and perhaps of rows written since then for keys that were rechecked.
	scanned := slices.ContainsFunc(l.states[:commit+1], func(s state) bool {
		newer := then.where(func(r record) bool { return !s.has(r) })
		return int64(len(s)) <= result.RowsBefore && result.RowsBefore <= int64(len(s)+len(newer))
	})
	if !within(result.RowsRemoved, len(removed)) || !within(result.DuplicateKeys, len(keys)) ||
		!scanned || result.RowsAfter != result.RowsBefore-result.RowsRemoved {
		return fmt.Errorf("%d rows of %d keys were removed, and the run says: %s", len(removed), len(keys), result.Summary)
	}
	return nil
}

func TestModelOfChaosSeesEachKindOfFault(t *testing.T) {
	old, latest, single := record{1, 10, 1}, record{2, 10, 2}, record{3, 20, 3}
	all := state{1: old, 2: latest, 3: single}
	right := workflows.Result{RowsBefore: 3, RowsAfter: 2, RowsRemoved: 1, DuplicateKeys: 1}
	quiet := &timeline{states: []state{all}}
	require.NoError(t, quiet.check(all.without([]record{old}), &right))
	assert.ErrorContains(t, quiet.check(all.without([]record{latest}), &right), "survived")
	assert.ErrorContains(t, quiet.check(all.without([]record{old, single}), &right), "no later version")
	assert.ErrorContains(t, quiet.check(all.without([]record{old}), &workflows.Result{RowsBefore: 3, RowsAfter: 3}), "the run says")
	assert.ErrorContains(t, quiet.check(all.without([]record{old}), nil), "changed nothing")

	erased := &timeline{states: []state{all, all.without([]record{latest})}}
	require.NoError(t, erased.check(state{3: single}, &right), "the writer may delete a survivor after the commit")
	assert.ErrorContains(t, erased.check(all.without([]record{old}), &right), "came back")
	erased.sentAfter = 1
	assert.ErrorContains(t, erased.check(state{3: single}, &right), "no later version")
}
