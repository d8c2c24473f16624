package iceberg

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"strconv"
	"strings"
	"syscall"

	"github.com/apache/iceberg-go/table"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/lake"
	"github.com/onerow/onerow/engines/internal/lake/folders"
	"github.com/onerow/onerow/engines/internal/storage"
)

// hadoopPointerStore is Iceberg's Hadoop catalog. A table is a folder, and a commit creates its next metadata/vN file.
type hadoopPointerStore struct{ root *folders.Root }

var hadoopMetadataName = regexp.MustCompile(`^v(\d{1,9})(\.gz)?\.metadata\.json(\.gz)?$`)

func (h *hadoopPointerStore) close() error { return nil }

func (h *hadoopPointerStore) list(ctx context.Context) ([]table.Identifier, error) {
	return h.root.Tables(ctx, "metadata")
}

// find lists the metadata files, since version-hint.text may lag behind.
func (h *hadoopPointerStore) find(ctx context.Context, id table.Identifier) (found metadataPointer, _ error) {
	folder, err := h.root.Folder(id)
	if err != nil {
		return found, err
	}
	var files []storage.Object
	for _, prefix := range []string{"0", "v"} {
		listed, err := h.root.Store.List(ctx, storage.Join(folder, "metadata", prefix))
		if err != nil && !errors.Is(err, syscall.ENOTDIR) {
			return found, err
		}
		files = append(files, listed...)
	}
	version := 0
	for _, file := range files {
		if _, isCatalogs := metadataVersion(file.Path); isCatalogs {
			return found, engines.Refused.Errorf("%s is an Iceberg table that a catalog keeps, and only that catalog knows its current "+
				"version. Add the catalog as a connection, and name the table through it.", folder)
		} else if match := hadoopMetadataName.FindStringSubmatch(storage.Base(file.Path)); match != nil {
			if number, _ := strconv.Atoi(match[1]); number > version { // The pattern admits only digits.
				version, found.path = number, file.Path
			}
		}
	}
	if version == 0 {
		return found, lake.ErrNoTable
	}
	found.swap = func(ctx context.Context, _, to catalogEntry) error { return h.write(ctx, folder, version+1, to) }
	return found, nil
}

// checkLocation refuses a folder that was copied or moved. Its metadata names the original's files, which a run would change.
func (h *hadoopPointerStore) checkLocation(entry catalogEntry) error {
	folder, stated := entry.path[:strings.LastIndex(entry.path, "/metadata/")], strings.TrimRight(entry.metadata.Location(), "/")
	_, here, _ := strings.Cut(folder, "://")
	_, there, _ := strings.Cut(stated, "://")
	isSame := here == there
	if storage.IsLocal(folder) {
		found, _ := os.Stat(storage.LocalPath(folder))
		named, _ := os.Stat(storage.LocalPath(stated))
		isSame = os.SameFile(found, named)
	}
	if !isSame {
		return engines.Refused.Errorf("The Iceberg table in %s says that its files are in %s. Name it there, or rewrite its paths "+
			"with Spark's rewrite_table_path.", folder, stated)
	}
	return nil
}

func (h *hadoopPointerStore) insert(ctx context.Context, id table.Identifier, first catalogEntry) error {
	folder, err := h.root.Folder(id)
	if err == nil {
		err = h.write(ctx, folder, 1, first)
	}
	if errors.Is(err, lake.ErrConflict) {
		return nil
	}
	return err
}

// write gives the file the name that another writer would give it, so that only one of them succeeds.
func (h *hadoopPointerStore) write(ctx context.Context, folder string, version int, entry catalogEntry) error {
	if len(h.root.Guards) > 0 {
		return fmt.Errorf("%w: %w", lake.ErrNotSent, engines.Refused.Errorf("%s", h.root.Guards[0].Message))
	} else if err := h.root.CheckConditionalWrites(ctx, folder); err != nil {
		return fmt.Errorf("%w: %w", lake.ErrNotSent, err)
	}
	name, content := fmt.Sprintf("v%d.metadata.json", version), entry.rawJSON
	if strings.EqualFold(entry.metadata.Properties()["write.metadata.compression-codec"], "gzip") {
		var compressed bytes.Buffer
		writer := gzip.NewWriter(&compressed)
		_, _ = writer.Write(content) // Writing to memory does not fail.
		_ = writer.Close()
		name, content = fmt.Sprintf("v%d.gz.metadata.json", version), compressed.Bytes()
	}
	store := h.root.Store
	switch err := store.WriteNew(ctx, storage.Join(folder, "metadata", name), content); {
	case errors.Is(err, fs.ErrExist):
		return lake.ErrConflict
	case err != nil && storage.IsLocal(folder):
		return fmt.Errorf("%w: %w", lake.ErrNotSent, err)
	case err != nil:
		return err
	}
	// The commit stands without the hint. Hadoop's checksum of the old hint would make the new one unreadable.
	_ = store.Remove(ctx, storage.Join(folder, "metadata", ".version-hint.text.crc"))
	_ = storage.CreateFrom(ctx, store, storage.Join(folder, "metadata", "version-hint.text"), []byte(strconv.Itoa(version)))
	return nil
}
