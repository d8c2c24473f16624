package iceberg

import (
	"context"
	"io"
	"maps"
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
	entries, err := t.entryChangesFor(change, current)
	if err != nil {
		return nil, err
	}
	return t.prepare(ctx, change, current, entries, t.metadata.NextRowID())
}

// pendingSnapshot is a snapshot whose manifests are being written.
type pendingSnapshot struct {
	table.Snapshot
	table      *loadedTable
	namePrefix string
	manifests  []iceberg.ManifestFile
}

// prepare writes the manifests and the manifest list, and returns the function that commits them. In a table with
// row lineage, new row ids start at firstRowID.
func (t *loadedTable) prepare(ctx context.Context, change lake.Change, current *snapshot, entries entryChanges, firstRowID int64) (lake.Send, error) {
	next := &pendingSnapshot{table: t, namePrefix: change.NamePrefix, Snapshot: table.Snapshot{
		SnapshotID: t.snapshotIDFor(change.NamePrefix), TimestampMs: time.Now().UnixMilli(), SchemaID: new(t.schema.ID),
		Summary: summarize(change, current, entries),
	}}
	parent := t.metadata.CurrentSnapshot()
	if parent != nil {
		next.ParentSnapshotID = &parent.SnapshotID
		// Time travel uses snapshot timestamps, so ours must be later than the parent's even if the clocks
		// disagree.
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
	if err := next.writeManifestList(ctx, firstRowID); err != nil {
		return nil, err
	}

	required := []table.Requirement{
		table.AssertTableUUID(t.metadata.TableUUID()),
		table.AssertRefSnapshotID(table.MainBranch, next.ParentSnapshotID),
		table.AssertCurrentSchemaID(t.schema.ID),
	}
	updates := []table.Update{table.NewAddSnapshotUpdate(&next.Snapshot), t.setMainBranch(next.SnapshotID)}
	if change.Undoes != "" {
		updates = append(updates, t.dropTagsOf(change.Undoes)...)
	}
	return func(ctx context.Context) error {
		return t.connection.catalog.commit(ctx, identifierOf(t.name), required, updates)
	}, nil
}

// setMainBranch returns the update that points main at a snapshot. It repeats the branch's retention settings,
// which the update would otherwise clear.
func (t *loadedTable) setMainBranch(to int64) table.Update {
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

func (d *pendingSnapshot) writeManifestList(ctx context.Context, firstRowID int64) error {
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
