package deltalog

import (
	"cmp"
	"context"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// entryPattern matches commits, version checksum files, and classic, multi-part and UUID-named checkpoints. Log
// compaction files only repeat commits, so they are never read.
var entryPattern = regexp.MustCompile(
	`^(\d{20})\.(?:json|crc|(checkpoint)\.(?:parquet|\d{10}\.(\d{10})\.parquet|([^.]+\.(?:json|parquet))))$`)

// listing is what the log's folder holds.
type listing struct {
	oldest, latest int64
	// commits holds each commit's size.
	commits map[int64]int64
	// checkpoints are the complete ones, newest first.
	checkpoints []checkpoint
	// checksums holds the versions that have a checksum file.
	checksums map[int64]bool
	// lastCheckpoint is the content of _last_checkpoint, if it has been read.
	lastCheckpoint gjson.Result
}

type checkpoint struct {
	version int64
	parts   []string
}

// list lists the whole log. It does not start from _last_checkpoint, which is only a hint and says nothing about
// older versions.
func (l Log) list(ctx context.Context) (listing, error) {
	objects, err := l.Store.List(ctx, l.path("0"))
	if err != nil {
		return listing{}, err
	}
	type identity struct {
		version int64
		parts   int
		unique  string
	}
	found := listing{oldest: math.MaxInt64, latest: -1, commits: map[int64]int64{}, checksums: map[int64]bool{}}
	parts := map[identity][]string{}
	for _, object := range objects {
		match := entryPattern.FindStringSubmatch(strings.TrimPrefix(object.Path, l.path("")))
		if match == nil {
			continue
		}
		version, err := strconv.ParseInt(match[1], 10, 64)
		if err != nil {
			continue
		}
		if strings.HasSuffix(object.Path, ".crc") {
			found.checksums[version] = true
			continue
		}
		found.oldest, found.latest = min(found.oldest, version), max(found.latest, version)
		if match[2] == "" {
			found.commits[version] = object.Size
			continue
		}
		count, _ := strconv.Atoi(cmp.Or(match[3], "1")) // The pattern admits only digits.
		id := identity{version, count, match[4]}
		parts[id] = append(parts[id], object.Path)
		if len(parts[id]) == count {
			found.checkpoints = append(found.checkpoints, checkpoint{version, parts[id]})
		}
	}
	if found.latest < 0 {
		return listing{}, ErrNoLog
	}
	slices.SortStableFunc(found.checkpoints, func(a, b checkpoint) int { return cmp.Compare(b.version, a.version) })
	return found, nil
}

// contiguousFrom returns the oldest version from which every commit up to the given one exists.
func (f listing) contiguousFrom(version int64) int64 {
	for {
		if _, listed := f.commits[version]; !listed {
			return version + 1
		}
		version--
	}
}

// hasGapAt reports whether a commit is missing although the previous one exists. Log cleanup never causes that.
func (f listing) hasGapAt(version int64) bool {
	_, listed := f.commits[version]
	_, hasParent := f.commits[version-1]
	return !listed && hasParent && version <= f.latest
}

// replayStarts returns the checkpoints from which a version can be replayed, newest first. The beginning of the
// log is represented as a checkpoint with no parts.
func (f listing) replayStarts(version int64) []checkpoint {
	oldest := f.contiguousFrom(version)
	return slices.DeleteFunc(append(slices.Clone(f.checkpoints), checkpoint{version: -1}), func(start checkpoint) bool {
		return start.version > version || start.version < oldest-1
	})
}
