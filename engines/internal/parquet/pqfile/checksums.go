package pqfile

import (
	"bytes"
	"context"
	"hash/crc32"
	"io"
)

// VerifyChecksums checks every page of the file that has a checksum, without decoding any.
func (f *File) VerifyChecksums() error { return f.VerifyChecksumsExcept(nil) }

// VerifyChecksumsExcept is like VerifyChecksums, but skips the physical columns whose indexes are in skipped.
func (f *File) VerifyChecksumsExcept(skipped map[int]bool) (err error) {
	defer f.AnnotateError(&err)
	for _, group := range f.RowGroups() {
		for column := range f.Parquet.MetaData().Schema.NumColumns() {
			if skipped[column] {
				continue
			}
			f.PrefetchChunks(group, column, 1)
			if err := f.verifyChunk(group, column); err != nil {
				return ClassifyReadError(err)
			}
		}
	}
	return nil
}

func (f *File) verifyChunk(group RowGroup, column int) error {
	pages, err := f.newRawPageReader(group, column, readBuffer)
	for err == nil && pages.levelsLeft > 0 {
		var header pageHeader
		if header, err = pages.nextHeader(); err != nil {
			return err
		}
		checksum := crc32.NewIEEE()
		if _, err := io.CopyN(checksum, pages.in, int64(header.storedSize)); err != nil {
			return err
		}
		if err := f.Ctx.Err(); err != nil {
			return ioError{err}
		}
		err = header.verify(checksum.Sum32())
	}
	return err
}

type memoryFile struct{ *bytes.Reader }

func (memoryFile) Close() error { return nil }

// VerifyChecksums checks a file that is held in memory, for a caller that decodes it by other means.
func VerifyChecksums(path string, data []byte) error {
	opened, err := OpenBytes(context.Background(), path, data)
	if err != nil {
		return err
	}
	return opened.VerifyChecksums()
}
