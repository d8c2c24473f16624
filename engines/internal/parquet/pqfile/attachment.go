package pqfile

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"strings"

	"github.com/onerow/onerow/engines/internal/storage"
)

// AttachmentNote locates bytes that lie right after the last row group, where no other reader looks.
const AttachmentNote = NotePrefix + "v1.attachment"

// attachmentPlace is the content of AttachmentNote.
type attachmentPlace struct {
	offset, length int64
	checksum       uint32
}

// String ends with a checksum of the text itself, since a damaged offset would otherwise pass for
// that of a note copied from another file.
func (p attachmentPlace) String() string {
	text := fmt.Sprintf("%d %d %d", p.offset, p.length, p.checksum)
	return fmt.Sprintf("%s %d", text, crc32.ChecksumIEEE([]byte(text)))
}

// LocateAttachment returns the value of AttachmentNote for data that is written at the offset.
func LocateAttachment(offset int64, data []byte) string {
	return attachmentPlace{offset, int64(len(data)), crc32.ChecksumIEEE(data)}.String()
}

// Attachment returns the bytes that were attached to the file when we wrote it, or nil.
// An engine that rewrites a file may keep its notes but never its attachment, so such a file has none.
func (f *File) Attachment(ctx context.Context) (_ []byte, err error) {
	defer f.Explain(&err)
	note := f.Note(AttachmentNote)
	if note == "" || !strings.HasPrefix(f.Parquet.MetaData().GetCreatedBy(), "parquet-go ") {
		return nil, nil
	}
	damaged := damageError{errors.New("the data that onerow keeps before its footer fails its checksum")}
	var place attachmentPlace
	if _, err := fmt.Sscan(note, &place.offset, &place.length, &place.checksum); err != nil || place.String() != note {
		return nil, damaged
	}
	if place.offset != f.endOfRowGroups() {
		return nil, nil
	}
	if place.length > f.Stored.Size()-place.offset {
		return nil, damaged
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	data, err := storage.ReadRange(f.Stored, place.offset, place.length)
	if err == nil && crc32.ChecksumIEEE(data) != place.checksum {
		return nil, damaged
	}
	return data, err
}

// endOfRowGroups is where the column chunks end if nothing lies between them, as in our files.
// In arrow-go's own files, each chunk is followed by its metadata.
func (f *File) endOfRowGroups() int64 {
	end := int64(len(ParquetMagic))
	for _, group := range f.Parquet.MetaData().RowGroups {
		for _, chunk := range group.Columns {
			end += chunk.GetMetaData().GetTotalCompressedSize()
		}
	}
	return end
}
