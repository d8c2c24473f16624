package iceberg

import (
	"context"
	"io"
	"maps"
	"math/rand/v2"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/onerow/onerow/engines/internal/lake"
	"github.com/onerow/onerow/engines/internal/storage"
)

func (t *loadedTable) Prepare(ctx context.Context, change lake.Change) (lake.Send, error) {
	current, err := t.snapshot(ctx, t.info.Current)
	if err != nil {
		return nil, err
	}
	entries, err := t.differenceOf(change, current)
	if err != nil {
		return nil, err
	}
	return t.prepare(ctx, change, current, entries, t.metadata.NextRowID())
}

// draft is a snapshot that is being written.
type draft struct {
	table.Snapshot
	table      *loadedTable
	namePrefix string
	manifests  []iceberg.ManifestFile
}

// prepare numbers new rows from firstRowID, in a table that tracks them.
func (t *loadedTable) prepare(ctx context.Context, change lake.Change, current *snapshot, entries difference, firstRowID int64) (lake.Send, error) {
	next := &draft{table: t, namePrefix: change.NamePrefix, Snapshot: table.Snapshot{
		SnapshotID: rand.Int64(), TimestampMs: time.Now().UnixMilli(), SchemaID: new(t.schema.ID),
		Summary: summarize(change, current, entries),
	}}
	parent := t.metadata.CurrentSnapshot()
	if parent != nil {
		next.ParentSnapshotID = &parent.SnapshotID
		// Time travel goes by these, so ours is the later one even if the clocks disagree.
		next.TimestampMs = max(next.TimestampMs, parent.TimestampMs+1)
	}
	if t.metadata.Version() > 1 {
		next.SequenceNumber = t.metadata.LastSequenceNumber() + 1
	}
	if err := next.addEntries(ctx, entries.added); err != nil {
		return nil, err
	}
	if err := next.carryOver(ctx, current.manifests, entries.removed); err != nil {
		return nil, err
	}
	if err := next.writeList(ctx, firstRowID); err != nil {
		return nil, err
	}

	required := []table.Requirement{
		table.AssertTableUUID(t.metadata.TableUUID()),
		table.AssertRefSnapshotID(table.MainBranch, next.ParentSnapshotID),
		table.AssertCurrentSchemaID(t.schema.ID),
	}
	updates := []table.Update{table.NewAddSnapshotUpdate(&next.Snapshot), t.moveMain(next.SnapshotID)}
	if change.Undoes != "" {
		updates = append(updates, t.dropTagsOf(change.Undoes)...)
	}
	return func(ctx context.Context) error {
		return t.connection.catalog.commit(ctx, identifierOf(t.name), required, updates)
	}, nil
}

// moveMain repeats the branch's retention settings, which an update would otherwise clear.
func (t *loadedTable) moveMain(to int64) table.Update {
	main := maps.Collect(t.metadata.Refs())[table.MainBranch]
	return table.NewSetSnapshotRefUpdate(table.MainBranch, to, table.BranchRef,
		orZero(main.MaxRefAgeMs), orZero(main.MaxSnapshotAgeMs), orZero(main.MinSnapshotsToKeep))
}

func orZero[T any](value *T) (zero T) {
	if value == nil {
		return zero
	}
	return *value
}

func (d *draft) writeList(ctx context.Context, firstRowID int64) error {
	d.ManifestList = d.newPath("")
	_, err := storage.Create(ctx, d.table.info.Store, d.ManifestList, func(out io.Writer) error {
		if version := d.table.metadata.Version(); version < 3 {
			return iceberg.WriteManifestList(version, out, d.SnapshotID, d.ParentSnapshotID, &d.SequenceNumber, 0, d.manifests)
		}
		writer, err := iceberg.NewManifestListWriterV3(out, d.SnapshotID, d.SequenceNumber, firstRowID, d.ParentSnapshotID)
		if err == nil {
			err = writer.AddManifests(d.manifests)
		}
		if err != nil {
			return err
		}
		d.FirstRowID = new(d.table.metadata.NextRowID())
		d.AddedRows = new(*writer.NextRowID() - *d.FirstRowID)
		return writer.Close()
	})
	return err
}
