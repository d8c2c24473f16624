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

// backupProperty marks a table as the backup that one run made of another.
const backupProperty = "onerow.backup-of"

// inheritedProperties start the names of the settings that say how to read or describe the files.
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
		if err := makeFolderLike(t.info.Location, log.Location); err != nil {
			return err
		}
	}
	own := deltalog.Metadata{ID: uuid.NewString(), CreatedTime: new(time.Now().UnixMilli()), Configuration: map[string]string{backupProperty: mark}}
	return log.Create(ctx, t.state.Protocol.ForCopy(), definedLike(t.state.Metadata, own))
}

// makeFolderLike keeps whoever cannot enter a table's folder out of its backup too.
func makeFolderLike(original, folder string) error {
	info, err := os.Stat(original)
	if err != nil {
		return err
	}
	if err := os.Mkdir(folder, info.Mode().Perm()|0o700); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// definedLike gives a backup the columns and partitions of the original.
func definedLike(original, backup deltalog.Metadata) deltalog.Metadata {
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
	// The original may have been given other columns since the backup was begun.
	protocol, metadata := from.state.Protocol.ForCopy(), definedLike(from.state.Metadata, t.state.Metadata)
	if !reflect.DeepEqual(protocol, t.state.Protocol) || !reflect.DeepEqual(metadata, t.state.Metadata) {
		commit.Actions = []deltalog.Action{{Protocol: &protocol}, {Metadata: &metadata}}
	}
	current, err := t.snapshot(ctx, t.info.Current)
	if err != nil {
		return nil, err
	}
	stale := maps.Clone(current.logged)
	for _, edit := range change.Edits {
		if edit.Added == nil {
			continue
		} else if held := stale[edit.Added.Path]; held != nil && held.Vector == nil {
			delete(stale, edit.Added.Path)
			continue
		}
		source := from.logged[edit.Source]
		add := t.newFile(edit.Added, source.PartitionValues, source.ModificationTime)
		if add.Stats = from.schema.Stats(edit.Added); edit.Verbatim {
			add.Stats = from.schema.CopiedStats(source.Add)
		}
		commit.Actions = append(commit.Actions, deltalog.Action{Add: add})
	}
	for _, file := range stale {
		commit.Actions = append(commit.Actions, deltalog.Action{Remove: file.Removal(time.Now().UnixMilli(), true)})
	}
	return t.sender(ctx, commit)
}
