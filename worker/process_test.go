package worker

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestScratchFilesOfTheDeadGoAndThoseOfTheLivingStay(t *testing.T) {
	t.Setenv("ONEROW_HOME", t.TempDir())
	home, err := OpenHome()
	require.NoError(t, err)
	enter := func(queue string) *process {
		p, err := home.enter()
		require.NoError(t, err)
		require.NoError(t, p.announce(queue))
		require.NoError(t, os.WriteFile(filepath.Join(p.scratchDir(), "keys"), nil, 0o600))
		return p
	}
	living, dead := enter("a/b"), enter("c")
	require.NoError(t, dead.lock.Close())
	assert.True(t, home.served("a/b"))
	assert.False(t, home.served("c"))

	enter("d").leave()
	assert.NoDirExists(t, dead.dir)
	assert.FileExists(t, filepath.Join(living.scratchDir(), "keys"))
	living.leave()
	left, err := os.ReadDir(home.processesDir())
	require.NoError(t, err)
	assert.Empty(t, left)
}
