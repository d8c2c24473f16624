package pqfile

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"strings"

	"github.com/onerow/onerow/engines/internal/storage"
)

// AttachmentKey is the key-value metadata entry that locates a file's attachment: extra bytes that onerow stores
// right after the last row group, where other Parquet readers never look.
const AttachmentKey = MetadataKeyPrefix + "v1.attachment"

// attachmentLocation is the decoded value of the AttachmentKey entry.
type attachmentLocation struct {
	offset, length int64
	checksum       uint32
}

// String appends a checksum of the text itself. Without it, a damaged offset would look the same as an entry
// that was copied from another file.
func (p attachmentLocation) String() string {
	text := fmt.Sprintf("%d %d %d", p.offset, p.length, p.checksum)
	return fmt.Sprintf("%s %d", text, crc32.ChecksumIEEE([]byte(text)))
}

// EncodeAttachmentLocation returns the value of the AttachmentKey entry for data written at the offset.
func EncodeAttachmentLocation(offset int64, data []byte) string {
	return attachmentLocation{offset, int64(len(data)), crc32.ChecksumIEEE(data)}.String()
}

// Attachment returns the bytes that onerow attached to the file, or nil. Another engine that rewrites a file may
// copy its key-value metadata but never its attachment, so such a file has none.
func (f *File) Attachment(ctx context.Context) (_ []byte, err error) {
	defer f.AnnotateError(&err)
	note := f.MetadataValue(AttachmentKey)
	if note == "" || !strings.HasPrefix(f.Parquet.MetaData().GetCreatedBy(), "parquet-go ") {
		return nil, nil
	}
	damaged := damageError{errors.New("the data that onerow keeps before its footer fails its checksum")}
	var location attachmentLocation
	if _, err := fmt.Sscan(note, &location.offset, &location.length, &location.checksum); err != nil || location.String() != note {
		return nil, damaged
	}
	if location.offset != f.endOfRowGroups() {
		return nil, nil
	}
	if location.length > f.Stored.Size()-location.offset {
		return nil, damaged
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	data, err := storage.ReadRange(f.Stored, location.offset, location.length)
	if err == nil && crc32.ChecksumIEEE(data) != location.checksum {
		return nil, damaged
	}
	return data, err
}

// endOfRowGroups returns the offset at which the column chunks end, assuming that they are contiguous, as they
// are in onerow's files. In files from arrow-go's own writer, each chunk is followed by its metadata.
func (f *File) endOfRowGroups() int64 {
	end := int64(len(Magic))
	for _, group := range f.Parquet.MetaData().RowGroups {
		for _, chunk := range group.Columns {
			end += chunk.GetMetaData().GetTotalCompressedSize()
		}
	}
	return end
}
