package iceberg

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/google/uuid"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/lake"
	"github.com/onerow/onerow/engines/internal/storage"
)

// pointerStore stores each table's metadata pointer: the location of its current metadata file.
type pointerStore interface {
	list(ctx context.Context) ([]table.Identifier, error)
	// find returns lake.ErrNoTable for a table that does not exist.
	find(ctx context.Context, id table.Identifier) (metadataPointer, error)
	// insert adds a table if it does not exist.
	insert(ctx context.Context, id table.Identifier, first catalogEntry) error
	close() error
}

// The parameters by which Glue and a Hive Metastore mark a table as Iceberg, and locate its metadata file.
const (
	tableTypeParameter        = "table_type"
	metadataParameter         = "metadata_location"
	previousMetadataParameter = "previous_metadata_location"
)

func isIceberg(parameters map[string]string) bool {
	return strings.EqualFold(parameters[tableTypeParameter], "iceberg") && parameters[metadataParameter] != ""
}

type metadataPointer struct {
	path string
	// swap is a compare-and-swap: it fails if the pointer has changed since find read it. It returns the same
	// errors as a lake.Send.
	swap func(ctx context.Context, from, to catalogEntry) error
}

// pointerCatalog is a catalog whose clients write the metadata themselves. iceberg-go has such
// catalogs too, but they read locations as URLs: they cannot load a table with a "%" in its path,
// and commit one with a space into a folder that has "%20" instead.
type pointerCatalog struct {
	pointerStore
	stores   *storage.Opener
	settings storage.Settings
	// hadoop is the pointerStore, if that is a Hadoop catalog.
	hadoop *hadoopPointerStore
}

func (c *pointerCatalog) load(ctx context.Context, id table.Identifier) (catalogEntry, error) {
	found, err := c.find(ctx, id)
	if err != nil {
		return catalogEntry{}, err
	}
	return c.read(ctx, found.path)
}

func (c *pointerCatalog) read(ctx context.Context, path string) (entry catalogEntry, err error) {
	entry.path = path
	if entry.store, err = c.stores.At(path, c.settings, nil); err != nil {
		return entry, err
	}
	if entry.rawJSON, err = storage.ReadMaybeCompressed(ctx, entry.store, path); err != nil {
		return entry, err
	}
	if entry.metadata, err = table.ParseMetadataBytes(entry.rawJSON); err != nil {
		return entry, engines.Failed.Codef(engines.CodeDamagedFile, "%s is damaged, or is not table metadata that onerow can read: %v.", path, err)
	}
	if c.hadoop != nil {
		return entry, c.hadoop.checkLocation(entry)
	}
	entry.store, err = c.stores.At(entry.metadata.Location(), c.settings, nil)
	return entry, err
}

// writeMetadata writes a metadata file whose version number is one more than the previous file's, as other writers
// do. In a Hadoop catalog it only encodes the file, since writing it is the commit.
func (c *pointerCatalog) writeMetadata(ctx context.Context, next *catalogEntry, previous catalogEntry) (err error) {
	version, isNumbered := metadataVersion(previous.path)
	if isNumbered {
		version++
	}
	if next.rawJSON, err = json.Marshal(next.metadata); err == nil && previous.rawJSON != nil {
		next.rawJSON, err = preserveSchemas(next.rawJSON, previous.rawJSON)
	}
	if err != nil || c.hadoop != nil {
		return err
	}
	next.path = storage.Join(metadataFolder(next.metadata), fmt.Sprintf("%05d-%s.metadata.json", version, uuid.New()))
	return storage.CreateFrom(ctx, next.store, next.path, next.rawJSON)
}

// metadataVersion returns the number that starts the name of a table metadata file.
func metadataVersion(path string) (version int, isNumbered bool) {
	number, _, _ := strings.Cut(storage.Base(path), "-")
	version, err := strconv.Atoi(number)
	return version, err == nil && strings.Contains(storage.Base(path), ".metadata.json")
}

func (c *pointerCatalog) create(ctx context.Context, id table.Identifier, schema *iceberg.Schema, properties iceberg.Properties, location string) (err error) {
	var first catalogEntry
	if first.metadata, err = table.NewMetadata(schema, iceberg.UnpartitionedSpec, table.UnsortedSortOrder, location, properties); err != nil {
		return err
	}
	if first.store, err = c.stores.At(location, c.settings, nil); err != nil {
		return err
	}
	if err = c.writeMetadata(ctx, &first, catalogEntry{}); err != nil {
		return err
	}
	return c.insert(ctx, id, first)
}

func (c *pointerCatalog) commit(ctx context.Context, id table.Identifier, required []table.Requirement, updates []table.Update) error {
	var current catalogEntry
	found, err := c.find(ctx, id)
	if err == nil {
		current, err = c.read(ctx, found.path)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", lake.ErrNotSent, err)
	}
	for _, requirement := range required {
		if err := requirement.Validate(current.metadata); err != nil {
			return fmt.Errorf("%w: %w", lake.ErrConflict, err)
		}
	}
	if removesReferencedSnapshot(current.metadata, updates) {
		return lake.ErrConflict
	}
	next := catalogEntry{store: current.store}
	if next.metadata, err = table.UpdateTableMetadata(current.metadata, updates, current.path); err == nil {
		err = c.writeMetadata(ctx, &next, current)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", lake.ErrNotSent, err)
	}
	return found.swap(ctx, current, next)
}

// removesReferencedSnapshot reports whether the updates expire a snapshot that was given a tag or branch after the
// expiry was planned. Iceberg has no table requirement that asserts "no new refs".
func removesReferencedSnapshot(current table.Metadata, updates []table.Update) bool {
	if !slices.ContainsFunc(updates, func(update table.Update) bool { return update.Action() == table.UpdateRemoveSnapshots }) {
		return false
	}
	onlyRefs := slices.DeleteFunc(slices.Clone(updates), func(update table.Update) bool { return update.Action() == table.UpdateRemoveSnapshots })
	before, beforeErr := table.UpdateTableMetadata(current, onlyRefs, "")
	after, afterErr := table.UpdateTableMetadata(current, updates, "")
	return beforeErr != nil || afterErr != nil || len(maps.Collect(before.Refs())) != len(maps.Collect(after.Refs()))
}
