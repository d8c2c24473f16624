package memory_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/enginetest"
	"github.com/onerow/onerow/internal/faults"
)

func TestConformance(t *testing.T) { enginetest.Run(t, newStore()) }

func TestRandomTablesAgreeWithTheModel(t *testing.T) { enginetest.RunProperty(t, newStore(), 100, 30) }

func TestAnAttemptThatWakesAfterItsRunEndedDoesNotCommit(t *testing.T) {
	store, rows := newStore(), enginetest.Rows("1", "1")
	name := engines.TableName{Connection: "test", Namespace: []string{"shop"}, Name: "orders"}
	store.Create(t, name, enginetest.Columns("id int"))
	store.Append(t, name, rows)
	run, err := enginetest.Start(t.Context(), store.Engine(t), engines.Action{Table: name.String(), Keys: engines.Names{"id"}})
	require.NoError(t, err)
	require.NoError(t, run.Scan(t.Context()))
	wake := enginetest.Freeze(t, faults.BeforeCommit, func(ctx context.Context) error {
		_, err := run.Engine.Delete(ctx, run.Job, run.Found, run.Journal.Attempt())
		return err
	})

	require.NoError(t, run.Resolve(t.Context()))
	require.Nil(t, run.Removal)
	enginetest.RequireKind(t, engines.Refused, wake(), "the run has ended")
	require.Equal(t, rows, store.Rows(t, name))
}
