package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// reply has what the benchmark reads of any result or progress.
type reply struct {
	RunID   string `json:"run_id"`
	EndedAt string `json:"ended_at"`
	Error   string
	Problem struct{ Message string }
}

// command runs a command line, and returns its run's id, if it has one.
func (b *bench) command(ctx context.Context, onCluster bool, line string) (string, error) {
	arguments := append([]string{b.rig.Onerow, "--json"}, strings.Fields(line)...)
	if !onCluster {
		arguments = append([]string{"-u", "TEMPORAL_ADDRESS"}, arguments...)
		if at := slices.Index(arguments, "report.csv"); at > 0 {
			arguments[at] = filepath.Join(b.rig.Home, "report.csv")
		}
	}
	output, _, err := b.rig.Run(ctx, "env", arguments...)
	var result reply
	_ = json.Unmarshal(output, &result) // Not every result is an object.
	return result.RunID, err
}

// request does what the console's page does: it reads a preview to its end, or polls a run until it has ended.
func (b *bench) request(ctx context.Context, path, body string) (string, error) {
	last, err := b.send(ctx, http.MethodPost, path, body)
	for err == nil && last.RunID != "" && last.EndedAt == "" {
		time.Sleep(50 * time.Millisecond)
		last, err = b.send(ctx, http.MethodGet, "runs/"+last.RunID, "")
	}
	return last.RunID, err
}

func (b *bench) send(ctx context.Context, method, path, body string) (last reply, _ error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://"+b.console+"/api/"+path, strings.NewReader(body))
	if err != nil {
		return last, err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return last, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	for line := range bytes.Lines(text) {
		_ = json.Unmarshal(line, &last) // Not every result is an object.
	}
	if err == nil && (response.StatusCode != http.StatusOK || last.Error+last.Problem.Message != "") {
		err = fmt.Errorf("%s: %s", response.Status, text)
	}
	return last, err
}
