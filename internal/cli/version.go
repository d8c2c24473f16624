package cli

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"

	"github.com/spf13/cobra"
)

// build is what the Go toolchain recorded in the program.
type build struct {
	Version string `json:"version"`
	// Commit is set for a build from a checkout. It ends in "-modified" if that had uncommitted changes.
	Commit   string `json:"commit,omitempty"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func thisBuild() build {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		info = &debug.BuildInfo{}
	}
	return buildOf(info)
}

func buildOf(info *debug.BuildInfo) build {
	described := build{Version: cmp.Or(info.Main.Version, "(devel)"), Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
	for _, setting := range info.Settings {
		if setting.Key == "vcs.revision" {
			described.Commit = fmt.Sprintf("%.12s", setting.Value)
		}
	}
	if slices.Contains(info.Settings, debug.BuildSetting{Key: "vcs.modified", Value: "true"}) {
		described.Commit += "-modified"
	}
	return described
}

func (b build) String() string {
	text := "onerow " + b.Version + " " + b.Go + " " + b.Platform
	if b.Commit != "" {
		text += " commit " + b.Commit
	}
	return text
}

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print the version", Args: cobra.NoArgs,
		Run: func(*cobra.Command, []string) { printResult(a, thisBuild(), thisBuild().String(), nil) },
	}
}
