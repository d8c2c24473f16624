// Command soak runs "onerow follow --maintain" beside a writer for thousands of commits, and prints a Markdown table of
// what would grow if anything leaked.
package main

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"strings"
	"time"

	"github.com/onerow/onerow/bench/internal/rig"
	"github.com/onerow/onerow/client"
	"github.com/onerow/onerow/internal/testbed"
)

//go:embed feed.py
var script string

const table = "lake/bench/changes"

// connections have the folder as their argument. Their keys are also the names of the Python environments.
var connections = map[string]string{
	"iceberg": "lake: {engine: iceberg, catalog: {type: sql, uri: 'sqlite:///%s/catalog.db'}}",
	"delta":   "lake: {engine: delta, root: %q}",
}

// sample is a line that feed.py prints.
type sample struct {
	Commits       int   `json:"commits"`
	Versions      int   `json:"versions"`
	DataFiles     int   `json:"data_files"`
	DeleteFiles   int   `json:"delete_files"`
	MetadataBytes int64 `json:"metadata_bytes"`
	Bytes         int64 `json:"bytes"`
}

type soak struct {
	onerow  string
	commits int
	rig     *rig.Rig
	worker  *rig.Process
}

func main() {
	s := &soak{}
	flag.StringVar(&s.onerow, "onerow", "bin/onerow", "the onerow `program`")
	flag.IntVar(&s.commits, "commits", 2000, "how many commits the writer makes")
	formats := flag.String("formats", "iceberg,delta", "the table `formats`")
	flag.Parse()
	for format := range strings.SplitSeq(*formats, ",") {
		if err := s.run(format); err != nil {
			log.Fatalf("%s: %v", format, err)
		}
	}
}

func (s *soak) run(format string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	python, err := testbed.FindTool(format, "python")
	if err != nil {
		return err
	}
	folder, err := os.MkdirTemp("", "onerow-soak-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	if s.rig, err = rig.Start(ctx, s.onerow, fmt.Sprintf(connections[format], folder)); err != nil {
		return err
	}
	defer s.rig.Close()

	writer := exec.CommandContext(ctx, python, "-c", script, format, folder, strconv.Itoa(s.commits))
	writer.Stderr = os.Stderr
	proceed, inputErr := writer.StdinPipe()
	lines, outputErr := writer.StdoutPipe()
	if err := errors.Join(inputErr, outputErr, writer.Start()); err != nil {
		return err
	}
	fmt.Printf("\n%s\n\n", format)
	if err := s.follow(ctx, json.NewDecoder(lines), proceed); err != nil {
		return err
	}
	return writer.Wait()
}

// follow writes a line to proceed whenever the writer is to go on.
func (s *soak) follow(ctx context.Context, samples *json.Decoder, proceed io.Writer) (err error) {
	var now sample
	if err := samples.Decode(&now); err != nil {
		return err
	}
	if s.worker, err = s.rig.Worker(ctx); err != nil {
		return err
	}
	defer s.worker.Stop()
	if _, _, err := s.rig.Run(ctx, s.onerow, "follow", table, "--keys=id", "--latest=lsn", "--delete-when=op = 'd'",
		"--every=1s", "--maintain", "--undo-for=1m", "--remember-deletes=1m", "--detach"); err != nil {
		return err
	}
	fmt.Fprintln(proceed)
	fmt.Println("| commits | versions | data files | delete files | metadata | all files | worker's peak memory | worker's CPU per commit | lag |")
	fmt.Println(strings.Repeat("|--:", 9) + "|")
	for spent := s.worker.CPUTime(); now.Commits < s.commits; {
		before, spentBefore := now, spent
		if err := samples.Decode(&now); err != nil {
			return err
		}
		spent = s.worker.CPUTime()
		info, err := s.status(ctx)
		if err != nil {
			return err
		}
		fmt.Printf("| %d | %d | %d | %d | %.0f MiB | %.0f MiB | %d MiB | %d ms | %.1f s |\n", now.Commits, now.Versions, now.DataFiles, now.DeleteFiles,
			float64(now.MetadataBytes)/(1<<20), float64(now.Bytes)/(1<<20), s.worker.PeakMiB(),
			(spent-spentBefore).Milliseconds()/int64(now.Commits-before.Commits), info.LagSeconds)
	}
	defer fmt.Fprintln(proceed)
	return s.awaitCaughtUp(ctx)
}

func (s *soak) status(ctx context.Context) (info client.FollowInfo, err error) {
	printed, _, err := s.rig.Run(ctx, s.onerow, "follows", table, "--json")
	if err == nil {
		err = json.Unmarshal(printed, &info)
	}
	if trouble := info.Paused + info.Failing; trouble != "" {
		err = errors.New(trouble)
	}
	return info, err
}

func (s *soak) awaitCaughtUp(ctx context.Context) error {
	since := time.Now()
	return testbed.Await(ctx, 2*time.Minute, func() error {
		info, err := s.status(ctx)
		if err == nil && !info.CaughtUpAt.After(since) {
			return errors.New("the follow has not caught up")
		} else if err == nil {
			fmt.Printf("\n%d runs, %d optimizes and %d vacuums\n", info.Runs, info.Optimized, info.Vacuumed)
		}
		return err
	})
}
