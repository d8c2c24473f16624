// Package image_test checks what Docker would be given to build, without Docker.
package image_test

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/moby/patternmatcher"
	"github.com/moby/patternmatcher/ignorefile"
	"github.com/stretchr/testify/require"
)

const repository = "../.."

// dockerIgnore reads the file with Docker's own library.
func dockerIgnore(t *testing.T) (ignores func(path string) bool) {
	file, err := os.Open(filepath.Join(repository, ".dockerignore"))
	require.NoError(t, err)
	defer file.Close()
	patterns, err := ignorefile.ReadAll(file)
	require.NoError(t, err)
	matcher, err := patternmatcher.New(patterns)
	require.NoError(t, err)
	return func(path string) bool {
		ignored, err := matcher.MatchesOrParentMatches(path)
		require.NoError(t, err)
		return ignored
	}
}

func runGo(t *testing.T, dir string, args ...string) string {
	command := exec.CommandContext(t.Context(), "go", args...)
	command.Dir = dir
	output, err := command.CombinedOutput()
	require.NoError(t, err, "%s", output)
	return string(output)
}

func TestTheProgramBuildsFromDockersContext(t *testing.T) {
	ignores, context := dockerIgnore(t), t.TempDir()
	require.NoError(t, fs.WalkDir(os.DirFS(repository), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() || ignores(path) {
			return err
		}
		data, err := os.ReadFile(filepath.Join(repository, path))
		require.NoError(t, err)
		require.NoError(t, os.MkdirAll(filepath.Join(context, filepath.Dir(path)), 0o700))
		return os.WriteFile(filepath.Join(context, path), data, 0o600)
	}))
	runGo(t, context, "build", "-o", filepath.Join(t.TempDir(), "onerow"), "./cmd/onerow")

	// A build succeeds with only a part of an embedded folder.
	list := []string{
		"list", "-deps", "-f", "{{if and .Module .Module.Main}}{{.ImportPath}} {{.GoFiles}} {{.SFiles}} {{.EmbedFiles}}{{end}}", "./cmd/onerow",
	}
	require.Equal(t, runGo(t, repository, list...), runGo(t, context, list...))
}

func TestNoConfigReachesTheImage(t *testing.T) {
	ignores := dockerIgnore(t)
	for _, path := range []string{"onerow.yaml", ".env", ".pyiceberg.yaml", "examples/onerow.yaml", "schemas/credentials.json", ".git/config"} {
		require.True(t, ignores(path), path)
	}
}
