package pqfile

import (
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"

	"github.com/onerow/onerow/engines/internal/columns"
)

// StoredPage is a version 1 data page as a file stores it.
type StoredPage struct {
	Stored []byte
	// Size is that of the page when it is decompressed.
	Size, Levels int
}

// Bypass lets a reader of a column that is not repeated deal with whole pages, without decoding them.
type Bypass interface {
	// Skip reports whether the next rows are all unwanted, and if so counts them as read.
	Skip(rows int) bool
	// CanCopy reports whether Copy may be called for the next rows, which are stored in one page of PLAIN values.
	CanCopy(rows int) bool
	Copy(page StoredPage) error
}

// nextToDecode reads the header of the next page that is not bypassed, and reports whether there is one.
func (c *ChunkPages) nextToDecode() (found bool, err error) {
	for c.raw.levelsLeft > 0 {
		if c.header, err = c.raw.nextHeader(); err != nil {
			return false, err
		}
		switch rows := int(c.header.numValues); {
		case c.Bypass == nil || !c.header.isData():
			return true, nil
		case c.Bypass.Skip(rows):
			_, err = c.raw.in.Discard(int(c.header.storedSize))
		case c.isCopyable() && c.Bypass.CanCopy(rows):
			c.Body = columns.Resize(c.Body[:0], int(c.header.storedSize))
			if err = c.raw.readStored(c.header, c.Body); err == nil {
				err = asIOError(c.Bypass.Copy(StoredPage{Stored: c.Body, Size: int(c.header.size), Levels: rows}))
			}
		default:
			return true, nil
		}
		if err != nil {
			return false, err
		}
		c.levels += int64(c.header.numValues)
	}
	return false, nil
}

func (c *ChunkPages) isCopyable() bool {
	return c.header.kind == file.PageTypeDataPage && c.header.encoding == parquet.Encodings.Plain && int64(c.header.storedSize) <= c.MemoryBudget &&
		(c.column.MaxDefinitionLevel() == 0 || c.header.defLevelEncoding == parquet.Encodings.RLE)
}

// asIOError keeps a failure to write from being taken for damage in the file that is read.
func asIOError(err error) error {
	if err == nil {
		return nil
	}
	return ioError{err}
}
