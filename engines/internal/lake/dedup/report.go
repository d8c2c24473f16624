package dedup

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"strings"
	"sync"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/columns"
	"github.com/onerow/onerow/engines/internal/extsort"
	"github.com/onerow/onerow/engines/internal/lake"
	"github.com/onerow/onerow/engines/internal/lake/keyscan"
	"github.com/onerow/onerow/engines/internal/rank"
	"github.com/onerow/onerow/engines/internal/report"
	"github.com/onerow/onerow/engines/internal/storage"
)

// WriteReport lists every row of the keys that lose rows in a snapshot. It ranks all of the files on this worker, since
// an incremental or a distributed scan does not keep which rows share a key.
func WriteReport(ctx context.Context, base *lake.Step, job engines.Job, snapshotID, path string) (int64, error) {
	s, err := newStep(base, job)
	if err != nil {
		return 0, err
	}
	if strings.HasPrefix(storage.LocalPath(path), strings.TrimSuffix(storage.LocalPath(s.Info.Location), "/")+"/") {
		return 0, engines.Invalid.Errorf("%s: the report %s is inside the table's own folder. Put it elsewhere.", job.Table, path)
	}
	snapshot, err := s.Table.Snapshot(ctx, snapshotID)
	if err != nil {
		return 0, err
	}
	plan, err := s.planScan(snapshot)
	if err != nil {
		return 0, err
	}
	// Each sorter gets a quarter of this: two hold records at once, and their buffers grow by copying.
	sortMemory := s.Resources.Memory.Limit() / 4
	if s.Resources.Memory.TryAcquire(sortMemory) {
		defer s.Resources.Memory.Release(sortMemory)
	}
	byRow, byGroup := extsort.New(sortMemory/4, s.Resources.ScratchDir), extsort.New(sortMemory/4, s.Resources.ScratchDir)
	defer byRow.Close()
	defer byGroup.Close()
	if err := s.listGroups(ctx, snapshot, plan.Files, byRow); err != nil {
		return 0, err
	}
	shown := s.Info.Schema.Readable()
	if err := s.readGroupedRows(ctx, plan.Files, shown, byRow, byGroup); err != nil {
		return 0, err
	}
	var fields columns.Schema
	for _, column := range shown {
		fields.Fields = append(fields.Fields, column.Path.Leaf())
	}
	s.Attempt.Report(engines.Progress{Doing: "writing the report"})
	return report.Write(ctx, path, fields.Describe(), s.Resources, func(add func(report.Row) error) error { return addGroups(ctx, byGroup, add) })
}

// listGroups adds a record for each row to list. Its key is the row's number, and its value the row's place in the
// report: its group, and then 0 if it is kept or 1 if not.
func (s *step) listGroups(ctx context.Context, snapshot lake.Snapshot, files []*keyscan.FileScan, byRow *extsort.Sorter) error {
	order, err := s.ReadWriteOrder(ctx, files)
	if err != nil {
		return err
	}
	s.Rule.UseWriteOrder(order)
	rows := keyscan.NumberRows(files)
	ranker := s.newRanker(ctx, rows)
	defer ranker.Close()
	if err := s.Feed(ctx, ranker, files, snapshot.Deleted, lake.NewProgressMeter(s.Attempt, "reading keys", rows, "rows")); err != nil {
		return err
	}
	if err := s.feedTombstones(ctx, ranker); err != nil {
		return err
	}
	var mutex sync.Mutex
	var record []byte
	return ranker.ListGroups(ctx, func(grouped []rank.GroupedRow) (err error) {
		mutex.Lock()
		defer mutex.Unlock()
		for i := 0; err == nil && i < len(grouped); i++ {
			record = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(record[:0], uint64(grouped[i].Row)), uint64(grouped[i].Group))
			record = append(record, byte(columns.BoolAsInt(!grouped[i].IsKept)))
			err = byRow.Add(record[:8], record[8:])
		}
		return err
	})
}

// rowReader formats the listed rows of one file after another.
type rowReader struct {
	listed *extsort.Reader
	// row is the number of the next listed row, and place its place in the report. After the last, row is the greatest
	// number.
	row          int64
	place, texts []byte
}

func (r *rowReader) advance() error {
	key, place, err := r.listed.Next()
	if errors.Is(err, io.EOF) {
		r.row = math.MaxInt64
		return nil
	} else if err == nil {
		r.row, r.place = int64(binary.BigEndian.Uint64(key)), place
	}
	return err
}

// addBatch adds each listed row of a batch that starts at this number. A value is its length plus one and its text, or 0
// for NULL.
func (r *rowReader) addBatch(batch columns.Batch, first int64, shown []columns.Column, byGroup *extsort.Sorter) error {
	for r.row < first+int64(batch.Rows) {
		r.texts = r.texts[:0]
		for _, text := range formatRow(shown, batch, int(r.row-first)) {
			if text == nil {
				r.texts = append(r.texts, 0)
			} else {
				r.texts = append(binary.AppendUvarint(r.texts, uint64(len(*text))+1), *text...)
			}
		}
		if err := cmp.Or(byGroup.Add(r.place, r.texts), r.advance()); err != nil {
			return err
		}
	}
	return nil
}

func (s *step) readGroupedRows(ctx context.Context, files []*keyscan.FileScan, shown []columns.Column, byRow, byGroup *extsort.Sorter) error {
	listed, err := byRow.Sorted()
	if err != nil {
		return err
	}
	reader, progress := &rowReader{listed: listed}, lake.NewProgressMeter(s.Attempt, "reading the duplicated rows", int64(len(files)), "files")
	if err := reader.advance(); err != nil {
		return err
	}
	for _, file := range files {
		if progress.Add(1); reader.row >= file.FirstRow+file.TotalRows {
			continue
		}
		source, err := lake.OpenFile(ctx, s.Info, file.File())
		if err != nil {
			return err
		}
		for _, group := range source.RowGroups() {
			if err == nil && reader.row < file.FirstRow+group.First+group.Rows {
				err = source.Each(ctx, group, shown, func(batch columns.Batch) error {
					return reader.addBatch(batch, file.FirstRow+batch.First, shown, byGroup)
				})
			}
		}
		if err := errors.Join(err, source.Close()); err != nil {
			return err
		}
	}
	return nil
}

// addGroups numbers the groups from 1.
func addGroups(ctx context.Context, byGroup *extsort.Sorter, add func(report.Row) error) error {
	sorted, err := byGroup.Sorted()
	var row report.Row
	for last := uint64(math.MaxUint64); err == nil; err = cmp.Or(add(row), ctx.Err()) {
		place, texts, err := sorted.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if group := binary.BigEndian.Uint64(place); group != last {
			row.Group, last = row.Group+1, group
		}
		for row.IsKept, row.Values = place[8] == 0, row.Values[:0]; len(texts) > 0; {
			length, size := binary.Uvarint(texts)
			var value []byte
			if length > 0 {
				value = texts[size:][:length-1]
			}
			row.Values, texts = append(row.Values, value), texts[size+len(value):]
		}
	}
	return err
}
