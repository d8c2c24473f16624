package cli

import (
	"runtime/debug"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestVersionNamesTheCommitOfABuildFromACheckout(t *testing.T) {
	info := &debug.BuildInfo{Main: debug.Module{Version: "v1.2.0"}}
	require.NotContains(t, buildOf(info).String(), "commit")
	info.Settings = []debug.BuildSetting{{Key: "vcs.revision", Value: "0123456789abcdef0123"}, {Key: "vcs.modified", Value: "true"}}
	require.Regexp(t, `^onerow v1.2.0 go.* commit 0123456789ab-modified$`, buildOf(info).String())
}
