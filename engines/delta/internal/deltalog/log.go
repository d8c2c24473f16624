// Package deltalog reads and writes the transaction log of a Delta Lake table, as its protocol
// describes it: commits, checkpoints, deletion vectors, schemas and statistics.
package deltalog

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"

	"github.com/zeebo/xxh3"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/storage"
	"github.com/onerow/onerow/internal/parallel"
)

// Folder holds the log, inside a table's own folder.
const Folder = "_delta_log"

// readConcurrency is how many small files are fetched in parallel.
const readConcurrency = 16

var (
	// ErrNoLog means that a folder holds no table.
	ErrNoLog = errors.New("no transaction log")
	// ErrCleanedUp means that a required part of the log has been removed by log cleanup.
	ErrCleanedUp = errors.New("it is not in the log")
	// ErrConflict means that the table has changed since the state on which a commit was based.
	ErrConflict = errors.New("the table has moved on")
)

// Log is the log of the table in one folder.
type Log struct {
	Store storage.Store
	// Location is an absolute path or a URL, with no slash at its end and nothing in it escaped.
	Location string
}

func (l Log) path(name string) string { return storage.Join(l.Location, Folder, name) }

func (l Log) commitPath(version int64) string { return l.path(fmt.Sprintf("%020d.json", version)) }

// Commit is one version's actions.
type Commit struct {
	Version int64
	Actions []Action
	// digest is a hash of the commit file. It detects a table that was dropped and recreated in the same location.
	digest uint64
}

// Read returns one commit.
func (l Log) Read(ctx context.Context, version int64) (Commit, error) {
	data, err := l.readCommit(ctx, version)
	if err != nil {
		return Commit{}, err
	}
	commit := Commit{Version: version, digest: xxh3.Hash(data)}
	if commit.Actions, err = decodeLines(l.commitPath(version), data); err != nil {
		return Commit{}, err
	}
	if err := commit.checkComplete(data); err != nil {
		return Commit{}, engines.Damaged(l.commitPath(version), err)
	}
	return commit, nil
}

func (l Log) readCommit(ctx context.Context, version int64) ([]byte, error) {
	data, err := storage.Read(ctx, l.Store, l.commitPath(version))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, l.missingCommit(version)
	}
	return data, err
}

// missingCommit returns the error for a commit that is not in the log.
func (l Log) missingCommit(version int64) error {
	return cleanedUpError{&storage.MissingError{Path: l.commitPath(version)}}
}

// cleanedUpError is a storage.MissingError that also matches ErrCleanedUp.
type cleanedUpError struct{ error }

func (g cleanedUpError) Unwrap() []error { return []error{g.error, ErrCleanedUp} }

func decodeLines(path string, data []byte) (actions []Action, err error) {
	number := 0
	for line := range bytes.Lines(data) {
		number++
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		var action Action
		if json.Unmarshal(line, &action) != nil || action.isMalformed(line) {
			// The decoder's own message can quote a value.
			return nil, engines.Damaged(path, fmt.Errorf("line %d is not a Delta Lake action", number))
		}
		actions = append(actions, action)
	}
	if len(actions) == 0 {
		return nil, engines.Damaged(path, errors.New("it is empty"))
	}
	return actions, nil
}

// Each visits the commits from first to last, in order.
func (l Log) Each(ctx context.Context, first, last int64, visit func(Commit)) error {
	for ; first <= last; first += readConcurrency {
		commits := make([]Commit, min(readConcurrency, last-first+1))
		err := parallel.Each(ctx, len(commits), parallel.Indexes(len(commits)), func(ctx context.Context, i int) (err error) {
			commits[i], err = l.Read(ctx, first+int64(i))
			return err
		})
		if err != nil {
			return err
		}
		for _, commit := range commits {
			visit(commit)
		}
	}
	return nil
}
