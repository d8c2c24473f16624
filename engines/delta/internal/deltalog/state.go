package deltalog

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"maps"
	"sync/atomic"

	"github.com/tidwall/gjson"
	"github.com/zeebo/xxh3"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/storage"
)

// State is an immutable snapshot of a table at one version.
type State struct {
	Log      Log
	Version  int64
	Protocol Protocol
	Metadata Metadata

	files      map[fileKey]*File
	tombstones map[fileKey]*Remove
	txns       map[string]*Txn
	domains    map[string]*DomainMetadata
	// bytes is the size of all the files.
	bytes int64

	// digest and timestamp come from the version's commit file. They are zero if only a checkpoint is left.
	digest    uint64
	timestamp int64
	// listed is the log as it was at the last full load.
	listed listing
	order  atomic.Pointer[orderIndex]
}

// fileKey identifies a logical file: a data file's path and its deletion vector's unique id.
type fileKey struct{ path, vector string }

// File is a live data file.
type File struct {
	Add
	// Location is the resolved path.
	Location string
	// rows caches the row count plus one. Zero means unknown.
	rows atomic.Int64
}

// Latest returns the newest state. Given an earlier one, it reads only what has been committed since.
func (l Log) Latest(ctx context.Context, earlier *State) (*State, error) {
	if earlier != nil {
		if state, err := earlier.catchUp(ctx); state != nil || err != nil {
			return state, err
		}
	}
	state, err := l.load(ctx)
	if missing := storage.MissingPath(err); missing != "" {
		// A listing can miss a file that is being written, and hold one that is being cleaned up.
		state, err = l.load(ctx)
		if storage.MissingPath(err) == missing {
			return nil, engines.Failed.Codef(engines.CodeMissingFile, "The log is not whole: %v. Restore the file from a backup.", err) // Do not wrap: for the latest state, a missing file is damage and must not match ErrCleanedUp.
		}
	}
	if errors.Is(err, ErrCleanedUp) {
		return nil, &storage.MissingError{Path: storage.MissingPath(err)}
	}
	return state, err
}

func (l Log) load(ctx context.Context) (*State, error) {
	// Read _last_checkpoint before listing, so that the listing includes any version that it names.
	lastCheckpoint, err := l.readHint(ctx, l.path(lastCheckpointName))
	if err != nil {
		return nil, err
	}
	listed, err := l.list(ctx)
	if err != nil {
		return nil, err
	}
	listed.lastCheckpoint = lastCheckpoint
	if err := l.checkLatestCommit(listed); err != nil {
		return nil, err
	}
	return l.replay(ctx, listed, listed.latest)
}

// At returns an earlier state of the same table.
func (s *State) At(ctx context.Context, version int64) (*State, error) {
	if version == s.Version {
		return s, nil
	}
	listed, err := s.Log.list(ctx)
	if err != nil {
		return nil, err
	}
	return s.Log.replay(ctx, listed, version)
}

// catchUp applies the commits made since this state. It returns nil if a full load is required or would be faster.
func (s *State) catchUp(ctx context.Context) (*State, error) {
	const maxCommits = 32
	state := s
	for range maxCommits {
		commit, err := s.Log.Read(ctx, state.Version+1)
		if errors.Is(err, ErrCleanedUp) {
			// Log cleanup removes the oldest commits first. If this state's commit still exists, the missing one
			// has not been written yet.
			if unchanged, err := s.commitUnchanged(ctx); !unchanged {
				return nil, err
			}
			return state, nil
		} else if err != nil {
			return nil, err
		}
		if state == s {
			state = s.clone()
		}
		state.applyCommit(commit)
	}
	return nil, nil
}

// commitUnchanged reports whether the log still holds the exact commit file that produced this state.
func (s *State) commitUnchanged(ctx context.Context) (bool, error) {
	data, err := s.Log.readCommit(ctx, s.Version)
	if errors.Is(err, ErrCleanedUp) {
		return false, nil
	}
	return err == nil && xxh3.Hash(data) == s.digest, err
}

func (s *State) clone() *State {
	next := &State{
		Log: s.Log, Version: s.Version, Protocol: s.Protocol, Metadata: s.Metadata, listed: s.listed, bytes: s.bytes,
		files: maps.Clone(s.files), tombstones: maps.Clone(s.tombstones), txns: maps.Clone(s.txns), domains: maps.Clone(s.domains),
	}
	next.order.Store(s.order.Load())
	return next
}

// replay reconstructs the state at a version. If a checkpoint is unreadable, it falls back to an older one or to
// the start of the log, provided that the commits in between still exist.
func (l Log) replay(ctx context.Context, listed listing, version int64) (*State, error) {
	var first error
	for _, start := range listed.replayStarts(version) {
		state := l.empty()
		state.listed, state.Version = listed, start.version
		err := l.readCheckpoint(ctx, start, state.apply)
		if err == nil && start.version >= 0 {
			err = state.checkCheckpoint(start)
		}
		if err != nil {
			first = cmp.Or(first, err)
			continue
		}
		if err := state.advance(ctx, version); err != nil {
			return nil, err
		}
		return state, state.checkDefined()
	}
	return nil, cmp.Or(first, l.missingCommit(listed.contiguousFrom(version)-1))
}

func (l Log) empty() *State {
	return &State{
		Log: l, Version: -1,
		files: map[fileKey]*File{}, tombstones: map[fileKey]*Remove{}, txns: map[string]*Txn{}, domains: map[string]*DomainMetadata{},
	}
}

// advance applies the commits from the state's checkpoint up to a version.
func (s *State) advance(ctx context.Context, version int64) (err error) {
	var checksummed []totals
	recordTotals := func() {
		if s.listed.checksums[s.Version] {
			checksummed = append(checksummed, s.totals())
		}
	}
	recordTotals()
	if s.Version == version {
		err = s.identifyCommit(ctx)
	} else {
		err = s.Log.Each(ctx, s.Version+1, version, func(commit Commit) {
			s.applyCommit(commit)
			recordTotals()
		})
	}
	if err != nil {
		return err
	}
	return s.Log.checkTotals(ctx, checksummed)
}

// identifyCommit sets digest and timestamp for a state that was read entirely from a checkpoint.
func (s *State) identifyCommit(ctx context.Context) error {
	data, err := s.Log.readCommit(ctx, s.Version)
	if errors.Is(err, ErrCleanedUp) {
		return nil
	}
	// Only the first line is parsed: the protocol requires the in-commit timestamp to be there, and the checkpoint
	// has everything else.
	first, _, _ := bytes.Cut(data, []byte("\n"))
	s.digest, s.timestamp = xxh3.Hash(data), gjson.GetBytes(first, "commitInfo.inCommitTimestamp").Int()
	return err
}

func (s *State) checkDefined() error {
	if s.Metadata.SchemaString == "" || s.Protocol.MinReaderVersion == 0 {
		return engines.Damaged(s.Log.commitPath(0), errors.New("neither it nor a later commit has the table's protocol and schema"))
	}
	return nil
}

func (s *State) applyCommit(commit Commit) {
	for _, action := range commit.Actions {
		s.apply(action)
	}
	s.Version, s.digest, s.timestamp = commit.Version, commit.digest, commit.info().Get("inCommitTimestamp").Int()
}

func (c Commit) info() gjson.Result {
	for _, action := range c.Actions {
		if info := gjson.ParseBytes(action.CommitInfo); info.IsObject() {
			return info
		}
	}
	return gjson.Result{}
}

func (s *State) apply(action Action) {
	switch {
	case action.Add != nil:
		file := &File{Add: *action.Add, Location: s.Log.Resolve(action.Add.Path)}
		if file.PartitionValues == nil {
			file.PartitionValues = StringMap{}
		}
		key := fileKey{file.Location, file.DeletionVector.UniqueID()}
		s.drop(key)
		s.files[key], s.bytes = file, s.bytes+file.Size
		delete(s.tombstones, key)
	case action.Remove != nil:
		key := fileKey{s.Log.Resolve(action.Remove.Path), action.Remove.DeletionVector.UniqueID()}
		s.tombstones[key] = action.Remove
		s.drop(key)
	case action.Metadata != nil:
		s.Metadata = *action.Metadata
	case action.Protocol != nil:
		s.Protocol = *action.Protocol
	case action.Txn != nil:
		s.txns[action.Txn.AppID] = action.Txn
	case action.DomainMetadata != nil && action.DomainMetadata.Removed:
		delete(s.domains, action.DomainMetadata.Domain)
	case action.DomainMetadata != nil:
		s.domains[action.DomainMetadata.Domain] = action.DomainMetadata
	}
}

func (s *State) drop(key fileKey) {
	if file := s.files[key]; file != nil {
		s.bytes -= file.Size
		delete(s.files, key)
	}
}
