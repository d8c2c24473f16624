package deltalog

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"maps"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/storage"
)

// A commit file is newline-delimited JSON with no length or checksum, so it still parses after it has lost lines.
// This file detects that by checking the log against everything else that writers record: operation metrics,
// version checksum files, checkpoints and _last_checkpoint.

const lastCheckpointName = "_last_checkpoint"

// checksumActions computes the checksum of a commit's lines after the first. The first line, commitInfo, stores
// the result.
func checksumActions(lines []byte) string {
	var sum uint32
	for line := range bytes.Lines(lines) {
		sum = crc32.Update(sum, crc32.IEEETable, bytes.TrimSpace(line))
	}
	return fmt.Sprintf("%08x", sum)
}

// checkComplete checks a commit's actions against the checksum and the metrics in its commitInfo.
func (c Commit) checkComplete(data []byte) error {
	info := c.info()
	_, rest, _ := bytes.Cut(data, []byte("\n"))
	if recorded := info.Get("onerowChecksum"); recorded.Exists() && recorded.String() != checksumActions(rest) {
		return errors.New("its actions do not match its checksum")
	}
	// Only an append's metrics count exactly the rows of the added files, in Spark and in delta-rs.
	if info.Get("operationParameters.mode").String() != "Append" && info.Get("operationParameters.outputMode").String() != "Append" {
		return nil
	}
	var added int64
	for _, action := range c.Actions {
		if action.Add == nil {
			continue
		}
		rows, recorded := action.Add.recordedRows()
		if !recorded {
			return nil
		}
		added += rows
	}
	metrics := info.Get("operationMetrics")
	if written := max(metrics.Get("numOutputRows").Int(), metrics.Get("num_added_rows").Int()); added < written {
		return fmt.Errorf("it adds %d rows, and says that it wrote %d", added, written)
	}
	return nil
}

// isMalformed reports whether a line of a commit refers to a file but is not a valid action. Other unknown actions
// are ignored, as the protocol requires.
func (a Action) isMalformed(line []byte) bool {
	switch {
	case a.Add != nil:
		return a.Add.Path == ""
	case a.Remove != nil:
		return a.Remove.Path == ""
	case a.CDC != nil:
		return a.CDC.Path == ""
	case a.Sidecar != nil:
		return a.Sidecar.Path == ""
	}
	return a.CommitInfo == nil && gjson.GetBytes(line, "*.path").Exists()
}

// readHint reads an optional JSON file. The result is empty if the file is missing or is not valid JSON.
func (l Log) readHint(ctx context.Context, path string) (gjson.Result, error) {
	data, err := storage.Read(ctx, l.Store, path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return gjson.Result{}, err
	} else if !gjson.ValidBytes(data) {
		return gjson.Result{}, nil
	}
	return gjson.ParseBytes(data), nil
}

// checkLatestCommit detects that the newest commits are lost, when _last_checkpoint or a version checksum file
// refers to a later version.
func (l Log) checkLatestCommit(listed listing) error {
	evidence, version := l.path(lastCheckpointName), listed.lastCheckpoint.Get("version").Int()
	for checksummed := range listed.checksums {
		if checksummed > version {
			evidence, version = l.checksumPath(checksummed), checksummed
		}
	}
	if version > listed.latest {
		return fmt.Errorf("%w, although %s describes version %d", &storage.MissingError{Path: l.commitPath(listed.latest + 1)}, evidence, version)
	}
	return nil
}

// checkCheckpoint validates a state that has just been read from a checkpoint.
func (s *State) checkCheckpoint(read checkpoint) error {
	if s.Metadata.SchemaString == "" || s.Protocol.MinReaderVersion == 0 {
		return engines.Damaged(read.parts[0], errors.New("it lacks the table's protocol or schema"))
	}
	last := s.listed.lastCheckpoint
	if recorded := last.Get("numOfAddFiles").Int(); last.Get("version").Int() == read.version && int64(len(s.files)) < recorded {
		return engines.Damaged(read.parts[0], fmt.Errorf("it holds %d files, and %s says %d", len(s.files), s.Log.path(lastCheckpointName), recorded))
	}
	return nil
}

// totals holds the file count and table size that a version checksum file records.
type totals struct{ version, files, bytes int64 }

func (s *State) totals() totals { return totals{s.Version, int64(len(s.files)), s.bytes} }

func (l Log) checksumPath(version int64) string { return l.path(fmt.Sprintf("%020d.crc", version)) }

// checkTotals checks the replayed versions against their version checksum files, newest first, and stops at the
// first match. The error therefore names the version at which the mismatch began.
func (l Log) checkTotals(ctx context.Context, replayed []totals) (mismatch error) {
	for _, found := range slices.Backward(replayed) {
		recorded, err := l.readHint(ctx, l.checksumPath(found.version))
		if err != nil {
			return err
		}
		files, size := recorded.Get("numFiles"), recorded.Get("tableSizeBytes")
		if !files.Exists() || !size.Exists() {
			continue
		} else if files.Int() == found.files && size.Int() == found.bytes {
			break
		}
		mismatch = engines.Failed.Codef(engines.CodeDamagedFile, "The log up to %s leaves %d files of %d bytes, and %s says %d of %d. "+
			"One of them is damaged: restore it from a backup.",
			l.commitPath(found.version), found.files, found.bytes, l.checksumPath(found.version), files.Int(), size.Int())
	}
	return mismatch
}

// checkNoGap finds a commit that is missing between two others. Log cleanup never leaves a gap, because it removes
// the oldest commits first.
func (l Log) checkNoGap(listed listing) error {
	if len(listed.commits) == 0 {
		return nil
	}
	versions := slices.Collect(maps.Keys(listed.commits))
	if from := listed.contiguousFrom(slices.Max(versions)); from > slices.Min(versions) {
		return &storage.MissingError{Path: l.commitPath(from - 1)}
	}
	return nil
}

// addedFiles holds the files that some commits leave in the table, each with the version that added it.
type addedFiles map[string]int64

func (a addedFiles) apply(log Log, commit Commit) {
	for _, action := range commit.Actions {
		if action.Remove != nil {
			delete(a, log.Resolve(action.Remove.Path))
		}
	}
	for _, action := range commit.Actions {
		if action.Add != nil {
			a[log.Resolve(action.Add.Path)] = commit.Version
		}
	}
}

// checkPresentIn checks that the state, which may come from a checkpoint, contains every one of the files.
func (a addedFiles) checkPresentIn(state *State) error {
	for key := range state.files {
		delete(a, key.path)
	}
	for path, version := range a {
		return engines.Failed.Codef(engines.CodeDamagedFile, "%s adds %s, which no later commit removes and the checkpoint lacks. "+
			"A file in %s is damaged: restore it from a backup.", state.Log.commitPath(version), path, state.Log.path(""))
	}
	return nil
}
