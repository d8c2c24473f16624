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

// State is a table at one version. It never changes.
type State struct {
	Log      Log
	Version  int64
	Protocol Protocol
	Metadata Metadata

	files      map[fileKey]*File
	tombstones map[fileKey]*Remove
	txns       map[string]*Txn
	domains    map[string]*Domain
	// bytes is the size of all the files.
	bytes int64

	// digest and timestamp are those of the version's commit, or zero where only a checkpoint is left.
	digest    uint64
	timestamp int64
	// listed is the log as it was at the last full load.
	listed listing
	order  atomic.Pointer[order]
}

// fileKey is a data file with one set of dead rows.
type fileKey struct{ path, vector string }

// File is a live data file.
type File struct {
	Add
	// Location is the resolved path.
	Location string
	// rows is one more than the number of rows, once that is known.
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
		if state, err = l.load(ctx); storage.MissingPath(err) == missing {
			return nil, engines.Failed.Codef(engines.CodeMissingFile, "The log is not whole: %v. Restore the file from a backup.", err) //nolint:errorlint // The newest state is never merely gone.
		}
	}
	if errors.Is(err, ErrGone) {
		return nil, &storage.MissingError{Path: storage.MissingPath(err)}
	}
	return state, err
}

func (l Log) load(ctx context.Context) (*State, error) {
	// This comes first, so that the listing has every version that it can name.
	lastCheckpoint, err := l.readHint(ctx, l.path(lastCheckpointName))
	if err != nil {
		return nil, err
	}
	listed, err := l.list(ctx)
	if err != nil {
		return nil, err
	}
	listed.lastCheckpoint = lastCheckpoint
	if err := l.checkEnd(listed); err != nil {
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

// catchUp returns nil where a full load is needed, or is quicker.
func (s *State) catchUp(ctx context.Context) (*State, error) {
	const mostCommits = 32
	state := s
	for range mostCommits {
		commit, err := s.Log.Read(ctx, state.Version+1)
		if errors.Is(err, ErrGone) {
			// A log is cleaned up from its old end, so with our commit there the next one never was.
			if stands, err := s.stands(ctx); !stands {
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

// stands reports whether the log still holds the very commit that made this state.
func (s *State) stands(ctx context.Context) (bool, error) {
	data, err := s.Log.readCommit(ctx, s.Version)
	if errors.Is(err, ErrGone) {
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

// replay passes over a checkpoint that it cannot read, if the log still has what went into it.
func (l Log) replay(ctx context.Context, listed listing, version int64) (*State, error) {
	var first error
	for _, start := range listed.starts(version) {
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
	return nil, cmp.Or(first, l.gone(listed.unbrokenFrom(version)-1))
}

func (l Log) empty() *State {
	return &State{
		Log: l, Version: -1,
		files: map[fileKey]*File{}, tombstones: map[fileKey]*Remove{}, txns: map[string]*Txn{}, domains: map[string]*Domain{},
	}
}

// advance takes a state from its checkpoint to a version.
func (s *State) advance(ctx context.Context, version int64) (err error) {
	var checksummed []totals
	noteTotals := func() {
		if s.listed.checksums[s.Version] {
			checksummed = append(checksummed, s.totals())
		}
	}
	noteTotals()
	if s.Version == version {
		err = s.identifyCommit(ctx)
	} else {
		err = s.Log.Each(ctx, s.Version+1, version, func(commit Commit) {
			s.applyCommit(commit)
			noteTotals()
		})
	}
	if err != nil {
		return err
	}
	return s.Log.checkTotals(ctx, checksummed)
}

// identifyCommit is for a state that is all from a checkpoint.
func (s *State) identifyCommit(ctx context.Context) error {
	data, err := s.Log.readCommit(ctx, s.Version)
	if errors.Is(err, ErrGone) {
		return nil
	}
	// The checkpoint has all else, and a commit's timestamp must be on its first line.
	first, _, _ := bytes.Cut(data, []byte("\n"))
	s.digest, s.timestamp = xxh3.Hash(data), gjson.GetBytes(first, "commitInfo.inCommitTimestamp").Int()
	return err
}

func (s *State) checkDefined() error {
	if s.Metadata.SchemaString == "" || s.Protocol.Reader == 0 {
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
		if info := gjson.ParseBytes(action.Info); info.IsObject() {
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
			file.PartitionValues = Strings{}
		}
		key := fileKey{file.Location, file.Vector.ID()}
		s.drop(key)
		s.files[key], s.bytes = file, s.bytes+file.Size
		delete(s.tombstones, key)
	case action.Remove != nil:
		key := fileKey{s.Log.Resolve(action.Remove.Path), action.Remove.Vector.ID()}
		s.tombstones[key] = action.Remove
		s.drop(key)
	case action.Metadata != nil:
		s.Metadata = *action.Metadata
	case action.Protocol != nil:
		s.Protocol = *action.Protocol
	case action.Txn != nil:
		s.txns[action.Txn.AppID] = action.Txn
	case action.Domain != nil && action.Domain.Removed:
		delete(s.domains, action.Domain.Domain)
	case action.Domain != nil:
		s.domains[action.Domain.Domain] = action.Domain
	}
}

func (s *State) drop(key fileKey) {
	if file := s.files[key]; file != nil {
		s.bytes -= file.Size
		delete(s.files, key)
	}
}
