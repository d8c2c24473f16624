// Package testbed finds the programs and data that tests run against.
package testbed

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"
)

// ToolsDir is where "make tools" installs: ONEROW_TOOLS, or else a folder in the user's cache.
func ToolsDir() (string, error) {
	if root := os.Getenv("ONEROW_TOOLS"); root != "" {
		return root, nil
	}
	cache, err := os.UserCacheDir()
	return filepath.Join(cache, "onerow", "tools"), err
}

// FindTool returns the path of a program in one of the environments in ToolsDir, or else on PATH.
func FindTool(environment, program string) (string, error) {
	root, err := ToolsDir()
	if err != nil {
		return "", err
	}
	if path, err := exec.LookPath(filepath.Join(root, environment, "bin", program)); err == nil {
		return path, nil
	}
	return exec.LookPath(program)
}

// Tool is FindTool for a test.
func Tool(t testing.TB, environment, program string) string {
	t.Helper()
	path, err := FindTool(environment, program)
	require.NoError(t, err, `run "make test", which installs what the tests need`)
	return path
}

// Root is the top folder of the checkout.
func Root() string {
	_, thisFile, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(thisFile), "..", "..")
}

// SharedData returns a path under ../shared/data, which holds public data that is not ours to
// ship. Without it the test is skipped. The data may be read-only, so tests change a copy.
func SharedData(t testing.TB, path string) string {
	t.Helper()
	full := filepath.Join(Root(), "..", "shared", "data", path)
	if _, err := os.Stat(full); err != nil {
		t.Skipf("%s is not beside the checkout", filepath.Join("shared", "data", path))
	}
	return full
}

// FreePort returns a loopback port that nothing listens on.
func FreePort(t testing.TB) int {
	t.Helper()
	ports, err := FreePorts(t.Context(), 1)
	require.NoError(t, err)
	return ports[0]
}
