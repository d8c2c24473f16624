package workflows_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/activities"
	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/workflows"
	"github.com/onerow/onerow/workflows/workflowtest"
)

func (s *stage) deduplicated() workflows.UndoRequest {
	s.t.Helper()
	result, err := s.Deduplicate(s.t.Context(), byID)
	require.NoError(s.t, err)
	return workflows.UndoRequest{RunID: result.RunID}
}

func TestUndoFindsItsTableInTheRunsHistory(t *testing.T) {
	s := newStage(t)
	request := s.deduplicated()
	result, err := s.Client.Undo(t.Context(), request)
	require.NoError(t, err)
	assert.Equal(t, "Put back the 42 rows that run "+request.RunID+" removed from 'orders'.", result.Summary)

	_, err = s.Client.Undo(t.Context(), workflows.UndoRequest{RunID: result.RunID})
	requireKind(t, engines.Invalid, err, "is itself an undo")
	s.record("undone")
}

func TestUndoRefusesAnotherTableOfTheSameName(t *testing.T) {
	s := newStage(t)
	request := s.deduplicated()
	s.mutex.Lock()
	s.tableID = "another"
	s.mutex.Unlock()
	_, err := s.Client.Undo(t.Context(), request)
	requireKind(t, engines.Refused, err, "not the table that this run began with")
	assert.Zero(t, s.count("undo"))
}

func TestUndoWithoutHistoryNeedsTheTable(t *testing.T) {
	s := newStage(t)
	_, err := s.Client.Undo(t.Context(), workflows.UndoRequest{RunID: "0badc0de"})
	requireKind(t, engines.Invalid, err, "no run 0badc0de", "--table")
	result, err := s.Client.Undo(t.Context(), workflows.UndoRequest{RunID: "0BADC0DE.", Table: orders.String()})
	require.NoError(t, err)
	assert.Equal(t, "0badc0de", result.Undoes)
}

func TestUndoCancelledAfterItsCheckpointFinishes(t *testing.T) {
	s := newStage(t)
	sent := s.hang("undo", "sent")
	run, err := s.StartUndo(t.Context(), s.deduplicated())
	require.NoError(t, err)
	workflowtest.Receive(t, sent)
	require.NoError(t, run.Cancel(t.Context()))
	result, err := run.Wait(t.Context(), nil)
	require.NoError(t, err)
	assert.Equal(t, workflows.Restored, result.Outcome)
	s.record("undo-cancelled")
}

func TestTablesAreListedPageByPage(t *testing.T) {
	s := newStage(t)
	var want []string
	for i := range activities.MaxPage + 1 {
		s.tables = append(s.tables, orders.Sibling(fmt.Sprintf("t%04d", i)))
		want = append(want, s.tables[i].String())
	}
	tables, err := s.Tables(t.Context(), "dwh")
	require.NoError(t, err)
	assert.Equal(t, want, tables)
}

func TestFrontEndLearnsConnectionsAndColumnsFromTheWorker(t *testing.T) {
	s := newStage(t)
	s.tables = []engines.TableName{orders}
	connections, err := s.Connections(t.Context())
	require.NoError(t, err)
	tables, err := s.Tables(t.Context(), connections[0].Name)
	require.NoError(t, err)
	table, err := s.Client.Describe(t.Context(), tables[0])
	require.NoError(t, err)
	assert.Equal(t, "id", table.Columns[0].Name)
	s.record("browsed")
}
