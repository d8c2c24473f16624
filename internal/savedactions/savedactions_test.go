package savedactions_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/savedactions"
)

var savedOrders = engines.Action{Table: "dwh/sales/orders", Keys: engines.Names{"id"}, KeepRemoved: new(false)}

func TestSavedActionsAreThereForTheNextProcessAndForNoOtherUser(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "actions")
	first, err := savedactions.NewStore(dir).Add(savedOrders)
	require.NoError(t, err)
	assert.Regexp(t, `^deduplicate-orders-\w{8}$`, first.ID)
	second, err := savedactions.NewStore(dir).Add(engines.Action{Table: "dwh/sales/orders", Name: "../注文"})
	require.NoError(t, err)

	saved := savedactions.NewStore(dir)
	listed, err := saved.List()
	require.NoError(t, err)
	assert.Equal(t, []savedactions.Entry{second, first}, listed)
	for _, path := range []string{dir, filepath.Join(dir, first.ID+".json")} {
		info, err := os.Stat(path)
		require.NoError(t, err)
		assert.Zero(t, info.Mode().Perm()&0o077, path)
	}

	_, err = saved.Update(first.ID, engines.Action{Table: "orders"})
	assert.ErrorContains(t, err, "not a table name")
	require.NoError(t, saved.Delete(second.ID))
	_, err = saved.Update(second.ID, savedOrders)
	assert.ErrorContains(t, err, "no saved action")
	listed, err = saved.List()
	require.NoError(t, err)
	assert.Equal(t, []savedactions.Entry{first}, listed)
}

func TestSavedActionThatCannotBeReadIsLeftAloneAndHidesNoOther(t *testing.T) {
	for text, said := range map[string]string{
		`{"format": 2, "saved_at": 5, "action": {"table": "dwh/a/b"}}`:  "newer onerow (format 2",
		`{"format": 1, "action": {"table": "dwh/a/b", "bakcup": true}}`: `Did you mean "backup"?`,
		`{"format": 1, "act`: "Fix the file",
	} {
		dir := t.TempDir()
		path, saved := filepath.Join(dir, "odd.json"), savedactions.NewStore(dir)
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		good, err := saved.Add(savedOrders)
		require.NoError(t, err)

		listed, err := saved.List()
		require.NoError(t, err)
		require.Len(t, listed, 2)
		assert.Contains(t, listed[0].Error, said)
		assert.Equal(t, good, listed[1])
		_, err = saved.Update("odd", savedOrders)
		assert.ErrorContains(t, err, said)
		assert.ErrorContains(t, saved.Delete("odd"), said)
		kept, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.Equal(t, text, string(kept))
	}
}

func TestSavedActionIDNamesNoFileOutsideTheFolder(t *testing.T) {
	home := t.TempDir()
	outside, err := savedactions.NewStore(home).Add(savedOrders)
	require.NoError(t, err)
	assert.ErrorContains(t, savedactions.NewStore(filepath.Join(home, "actions")).Delete("../"+outside.ID), "no saved action")
}
