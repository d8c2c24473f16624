// Package testbed finds the programs and data that tests run against.
package testbed

import (
	"errors"
	"fmt"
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

// ErrNotInstalled is wrapped by the error for a program that a test needs and this machine lacks.
var ErrNotInstalled = errors.New(`is not installed; "make tools" installs it`)

// FindInstalled returns the path of a file or folder in ToolsDir.
func FindInstalled(path string) (string, error) {
	root, err := ToolsDir()
	if err == nil {
		_, err = os.Stat(filepath.Join(root, path))
	}
	if err != nil {
		return "", fmt.Errorf("%s %w", path, ErrNotInstalled)
	}
	return filepath.Join(root, path), nil
}

// FindTool returns the path of a program in one of the environments in ToolsDir, or else on PATH.
// Python is never taken from PATH, since only the environment's own has the libraries.
func FindTool(environment, program string) (string, error) {
	path, err := FindInstalled(filepath.Join(environment, "bin", program))
	if err == nil || program == "python" {
		return path, err
	}
	if path, err = exec.LookPath(program); err != nil {
		return "", fmt.Errorf("%s %w", program, ErrNotInstalled)
	}
	return path, nil
}

// Require skips the test if the error is about a program that is not installed, and fails it for any other.
func Require(t testing.TB, err error) {
	t.Helper()
	if errors.Is(err, ErrNotInstalled) {
		t.Skip(err)
	}
	require.NoError(t, err)
}

// Tool is FindTool for a test, which is skipped without the program.
func Tool(t testing.TB, environment, program string) string {
	t.Helper()
	path, err := FindTool(environment, program)
	Require(t, err)
	return path
}

// Installed is FindInstalled for a test, which is skipped without the file.
func Installed(t testing.TB, path string) string {
	t.Helper()
	full, err := FindInstalled(path)
	Require(t, err)
	return full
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
