package keyscan

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"runtime"
	"slices"
	"sync"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/zeebo/xxh3"

	"github.com/onerow/onerow/engines/internal/lake"
	"github.com/onerow/onerow/engines/internal/rank"
	"github.com/onerow/onerow/internal/parallel"
)

const (
	// Opening a data file costs about as much as looking up this many keys.
	lookupsPerOpen = 10_000
	// memoryPerLookup keeps the new keys' hashes to a sixteenth of the memory limit.
	memoryPerLookup = 128
)

var errRowsCameBack = errors.New("rows that the index leaves out are no longer deleted")

// SplitByIndex separates the clean files in which it is quicker to look up the new files' keys from those to read.
func (s *Scanner) SplitByIndex(folder *IndexFolder, files []*FileScan) (toLookUp, toRead []*FileScan) {
	var newRows int64
	for _, file := range files {
		if !file.IsClean {
			newRows += file.TotalRows
		}
	}
	fits := folder != nil && newRows <= max(s.Resources.Memory.Limit()/memoryPerLookup, lookupsPerOpen)
	for _, file := range files {
		if fits && file.IsClean && newRows <= file.TotalRows+lookupsPerOpen {
			toLookUp = append(toLookUp, file)
		} else {
			toRead = append(toRead, file)
		}
	}
	return toLookUp, toRead
}

// FeedIncrementally is Feed, except that of a clean file it may add only the rows that have a new file's key. It finds
// those in the file's index, which it makes if there is none.
func (s *Scanner) FeedIncrementally(
	ctx context.Context, ranker *rank.Ranker, folder *IndexFolder, files []*FileScan, skip skipFunc, progress *lake.ProgressMeter,
) error {
	toLookUp, toRead := s.SplitByIndex(folder, files)
	if len(toLookUp) == 0 {
		return s.Feed(ctx, ranker, files, skip, progress)
	}
	newFiles := slices.DeleteFunc(slices.Clone(toRead), func(file *FileScan) bool { return file.IsClean })
	toRead = slices.DeleteFunc(toRead, func(file *FileScan) bool { return !file.IsClean })
	if err := s.Feed(ctx, ranker, newFiles, skip, progress); err != nil {
		return err
	}
	probes, err := ranker.Probes()
	if err != nil {
		return err
	}
	var mutex sync.Mutex
	err = parallel.WithState(ctx, runtime.GOMAXPROCS(0), toLookUp, func() func(context.Context, *FileScan) error {
		writer := ranker.NewWriter()
		return func(ctx context.Context, file *FileScan) error {
			deleted := sync.OnceValues(func() (*roaring.Bitmap, error) { return skip(ctx, file.file) })
			found, err := folder.find(file, probes, deleted)
			if err != nil && s.buildIndex(ctx, folder, file, deleted) == nil {
				found, err = folder.find(file, probes, deleted)
			}
			if err == nil {
				progress.Add(file.TotalRows)
				return s.addRecords(ctx, writer, file, found)
			}
			// If the fault is in the data file, reading it reports that.
			mutex.Lock()
			defer mutex.Unlock()
			toRead = append(toRead, file)
			return nil
		}
	})
	if err != nil {
		return err
	}
	return s.Feed(ctx, ranker, toRead, skip, progress)
}

// find returns the live rows of a file that may have one of the keys.
func (f *IndexFolder) find(file *FileScan, probes rank.Probes, deleted func() (*roaring.Bitmap, error)) ([]rank.Record, error) {
	stored, err := os.Open(f.pathOf(file))
	if err != nil {
		return nil, err
	}
	defer stored.Close()
	size, err := stored.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, err
	}
	index, err := rank.OpenIndex(stored, size, xxh3.HashString(f.pathOf(file)))
	if err != nil {
		return nil, err
	}
	leftOut := roaring.New()
	found, err := index.Find(probes)
	if err = cmp.Or(err, leftOut.UnmarshalBinary(index.Note)); err != nil || len(found) == 0 && leftOut.IsEmpty() {
		return nil, err
	}
	gone, err := deleted()
	if err != nil {
		return nil, err
	} else if gone.AndCardinality(leftOut) < leftOut.GetCardinality() {
		return nil, errRowsCameBack
	}
	return slices.DeleteFunc(found, func(record rank.Record) bool { return gone.Contains(uint32(record.Number())) }), nil
}

// buildIndex indexes the rows that are live now, by their positions, and notes which it has left out.
func (s *Scanner) buildIndex(ctx context.Context, folder *IndexFolder, file *FileScan, deleted func() (*roaring.Bitmap, error)) error {
	return folder.create(file, func(out io.Writer) error {
		leftOut, err := deleted()
		if err != nil {
			return err
		}
		note, err := leftOut.ToBytes()
		if err != nil {
			return err
		}
		alone := *s
		alone.Rule.UseWriteOrder(nil)
		indexer := rank.NewIndexer(ctx, alone.Rule.Layout, file.Rows, s.Resources)
		defer indexer.Close()
		skip := func(context.Context, *lake.File) (*roaring.Bitmap, error) { return leftOut, nil }
		progress := lake.NewProgressMeter(s.Attempt, "indexing keys", file.TotalRows, "rows")
		if err := alone.Feed(ctx, indexer, []*FileScan{NewFileScan(file.file)}, skip, progress); err != nil {
			return err
		}
		return indexer.WriteIndex(out, xxh3.HashString(folder.pathOf(file)), file.Rows, note)
	})
}

func (s *Scanner) addRecords(ctx context.Context, writer *rank.Writer, file *FileScan, records []rank.Record) error {
	if len(records) == 0 {
		return nil
	}
	// The index may have outlived its file. No row must lose to one in a file that is missing or cut short.
	source, err := lake.OpenFile(ctx, s.Info, file.file)
	if err != nil {
		return err
	}
	defer source.Close()
	var origins *lake.OriginReader
	if len(file.OriginRanks) > 0 {
		if origins, err = lake.ReadOrigins(ctx, file.file, source); err != nil {
			return err
		}
		slices.SortFunc(records, func(a, b rank.Record) int { return cmp.Compare(a.Number(), b.Number()) })
	}
	var origin []lake.RowOrigin
	for _, record := range records {
		var sequence uint64
		if origins != nil {
			if origin, err = origins.AppendRows(origin[:0], record.Number(), 1); err != nil {
				return err
			}
			sequence = file.sequenceOf(origin[0])
		}
		if err := writer.AddRecord(record, file.FirstRow, sequence); err != nil {
			return err
		}
	}
	return nil
}
