package deltalog

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/storage"
)

// versionedFile matches every file that belongs to one version, or starts at one, and Hadoop's hidden checksum of it.
var versionedFile = regexp.MustCompile(`^\.?(\d{20})\.(json|crc|checkpoint\.|\d{20}\.compacted\.json)`)

// ExpiredLog returns the files of the log that its retention no longer covers. They must be deleted in this order, so
// that the log never has a gap. What stays starts with a checkpoint that has been read, and holds every version since
// keepSince and every one that an undo still needs.
func (s *State) ExpiredLog(ctx context.Context, now, keepSince time.Time, isWindowOpen func(until time.Time) bool) ([]storage.Object, error) {
	retention, err := s.LogRetention()
	// Checkpoint protection allows a clean-up only of all that it protects, by an engine that knows the dropped features.
	if err != nil || s.isOff("delta.enableExpiredLogCleanup") || s.Protocol.HasFeature("checkpointProtection") {
		return nil, err
	}
	files, err := s.Log.Store.List(ctx, s.Log.path(""))
	if err != nil {
		return nil, err
	}
	files = slices.DeleteFunc(files, func(file storage.Object) bool { return s.Log.versionOf(file) < 0 })
	slices.SortFunc(files, func(a, b storage.Object) int { return cmp.Compare(s.Log.versionOf(a), s.Log.versionOf(b)) })
	// The last commit before the cutoff stays, since it is the table as it was at the cutoff.
	oldestNeeded := int64(-1)
	for _, file := range files {
		if version := s.Log.versionOf(file); file.Path == s.Log.commitPath(version) {
			if !file.Modified.Before(now.Add(-retention)) || !file.Modified.Before(keepSince) || version > s.Version {
				break
			}
			oldestNeeded = version
		}
	}
	start, err := s.checkpointBefore(ctx, oldestNeeded, isWindowOpen)
	return slices.DeleteFunc(files, func(file storage.Object) bool { return s.Log.versionOf(file) >= start }), err
}

// versionOf returns -1 for a file that belongs to no version.
func (l Log) versionOf(file storage.Object) int64 {
	if match := versionedFile.FindStringSubmatch(strings.TrimPrefix(file.Path, l.path(""))); match != nil {
		if version, err := strconv.ParseInt(match[1], 10, 64); err == nil {
			return version
		}
	}
	return -1
}

// checkpointBefore returns the newest readable checkpoint from which this version, and the parent of every commit that can
// still be undone, can be replayed. It returns 0 if there is none.
func (s *State) checkpointBefore(ctx context.Context, version int64, isWindowOpen func(until time.Time) bool) (int64, error) {
	if version <= 0 {
		return 0, nil
	}
	listed, err := s.Log.list(ctx)
	if err != nil {
		return 0, err
	}
	err = s.Log.Each(ctx, listed.contiguousFrom(s.Version), version, func(commit Commit) {
		if until, hasWindow := commit.undoWindow(); hasWindow && isWindowOpen(until) {
			version = min(version, commit.Version-1)
		}
	})
	starts := listed.replayStarts(version)
	if err != nil || len(starts) == 0 || starts[0].version <= slices.Min(slices.Collect(maps.Keys(listed.commits))) {
		return 0, err
	}
	// Without the commits that are to go, a damaged checkpoint would be the end of the table.
	listed.checkpoints, listed.lastCheckpoint = starts[:1], s.listed.lastCheckpoint
	maps.DeleteFunc(listed.commits, func(commit, _ int64) bool { return commit < starts[0].version })
	remaining, err := s.Log.replay(ctx, listed, s.Version)
	if err == nil && remaining.totals() != s.totals() {
		err = engines.Damaged(starts[0].parts[0], errors.New("it does not lead to the table's present files"))
	}
	if err != nil {
		return 0, err
	}
	return starts[0].version, nil
}
