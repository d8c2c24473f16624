package delta

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/delta/internal/deltalog"
	"github.com/onerow/onerow/engines/internal/lake"
	"github.com/onerow/onerow/engines/internal/storage"
)

// backupProperty marks a table as a backup. Its value names the original table and the run.
const backupProperty = "onerow.backup-of"

// inheritedProperties are the prefixes of the table properties that a backup copies: those that affect how data
// files are read or described.
var inheritedProperties = []string{"delta.columnmapping.", "delta.dataskipping", "delta.parquet.", "delta.enablevariantshredding"}

func (t *table) OpenBackup(ctx context.Context, name engines.TableName, runID string) (lake.Table, error) {
	mark := t.state.Metadata.ID + " by run " + runID
	backup, err := t.catalog.load(ctx, name)
	if errors.Is(err, lake.ErrNoTable) {
		if err = t.createBackup(ctx, name, mark); err == nil || errors.Is(err, deltalog.ErrConflict) {
			backup, err = t.catalog.load(ctx, name)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("making %s: %w", name, err)
	}
	if backup.state.Property(backupProperty) != mark {
		return nil, engines.Refused.Errorf("%s exists, and is not this run's backup. Start a new run, which gets another name.", name)
	}
	return backup, nil
}

func (t *table) createBackup(ctx context.Context, name engines.TableName, mark string) error {
	log, err := t.catalog.logOf(name)
	if err != nil {
		return err
	}
	if storage.IsLocal(log.Location) {
		if err := mkdirWithSameMode(t.info.Location, log.Location); err != nil {
			return err
		}
	}
	own := deltalog.Metadata{ID: uuid.NewString(), CreatedTime: new(time.Now().UnixMilli()), Configuration: map[string]string{backupProperty: mark}}
	return log.Create(ctx, t.state.Protocol.ForCopy(), backupMetadata(t.state.Metadata, own))
}

// mkdirWithSameMode creates the backup's folder with the original's permissions, so that users who cannot read the
// table cannot read its backup.
func mkdirWithSameMode(original, folder string) error {
	info, err := os.Stat(original)
	if err != nil {
		return err
	}
	if err := os.Mkdir(folder, info.Mode().Perm()|0o700); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// backupMetadata returns the backup's metadata with the original's schema, partition columns and inherited
// properties.
func backupMetadata(original, backup deltalog.Metadata) deltalog.Metadata {
	backup.Format = deltalog.Format{Provider: original.Format.Provider, Options: map[string]string{}}
	backup.SchemaString, backup.PartitionColumns = original.SchemaString, append([]string{}, original.PartitionColumns...)
	backup.Configuration = map[string]string{backupProperty: backup.Configuration[backupProperty]}
	for key, value := range original.Configuration {
		if slices.ContainsFunc(inheritedProperties, func(start string) bool { return strings.HasPrefix(strings.ToLower(key), start) }) {
			backup.Configuration[key] = value
		}
	}
	return backup
}

func (t *table) PrepareBackup(ctx context.Context, change lake.Change) (lake.Send, error) {
	from := change.From.(*snapshot)
	commit := deltalog.Transaction{Operation: "WRITE", Key: change.Key, Record: change.Record}
	// The original's schema may have changed since the backup was created.
	protocol, metadata := from.state.Protocol.ForCopy(), backupMetadata(from.state.Metadata, t.state.Metadata)
	if !reflect.DeepEqual(protocol, t.state.Protocol) || !reflect.DeepEqual(metadata, t.state.Metadata) {
		commit.Actions = []deltalog.Action{{Protocol: &protocol}, {Metadata: &metadata}}
	}
	current, err := t.snapshot(ctx, t.info.Current)
	if err != nil {
		return nil, err
	}
	stale := maps.Clone(current.filesByPath)
	for _, edit := range change.Edits {
		if edit.Added == nil {
			continue
		} else if existing := stale[edit.Added.Path]; existing != nil && existing.DeletionVector == nil {
			delete(stale, edit.Added.Path)
			continue
		}
		source := from.filesByPath[edit.Source]
		add := t.newFile(edit.Added, source.PartitionValues, source.ModificationTime)
		add.Stats = from.schema.Stats(edit.Added)
		if edit.Verbatim {
			add.Stats = from.schema.CopiedStats(source.Add)
		}
		commit.Actions = append(commit.Actions, deltalog.Action{Add: add})
	}
	for _, file := range stale {
		commit.Actions = append(commit.Actions, deltalog.Action{Remove: file.ToRemove(time.Now().UnixMilli(), true)})
	}
	return t.sender(ctx, commit)
}
