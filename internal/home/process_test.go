package home

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestScratchFilesOfTheDeadGoAndThoseOfTheLivingStay(t *testing.T) {
	t.Setenv("ONEROW_HOME", t.TempDir())
	home, err := Open()
	require.NoError(t, err)
	Enter := func(queue string) *Process {
		p, err := home.Enter()
		require.NoError(t, err)
		require.NoError(t, p.Announce(queue))
		require.NoError(t, os.WriteFile(filepath.Join(p.ScratchDir(), "keys"), nil, 0o600))
		return p
	}
	living, dead := Enter("a/b"), Enter("c")
	require.NoError(t, dead.lock.Close())
	assert.True(t, home.Served("a/b"))
	assert.False(t, home.Served("c"))

	Enter("d").Leave()
	assert.NoDirExists(t, dead.dir)
	assert.FileExists(t, filepath.Join(living.ScratchDir(), "keys"))
	living.Leave()
	left, err := os.ReadDir(home.processesDir())
	require.NoError(t, err)
	assert.Empty(t, left)
}
