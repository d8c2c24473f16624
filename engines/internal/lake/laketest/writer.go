package laketest

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/enginetest"
	"github.com/onerow/onerow/engines/internal/lake"
	"github.com/onerow/onerow/engines/internal/storage"
)

// Append implements enginetest.Store. It writes one file for each partition.
func (s *Store) Append(t testing.TB, name engines.TableName, rows []enginetest.Row) {
	t.Helper()
	loaded := s.load(t, name)
	files := slices.Concat(loaded.current().files, writeRows(t, loaded, rows))
	require.NoError(t, s.catalog.swap(loaded.with(state{files: files})))
}

// DeleteWhere implements enginetest.Store, with position deletes.
func (s *Store) DeleteWhere(t testing.TB, name engines.TableName, match enginetest.Cell) {
	t.Helper()
	loaded := s.load(t, name)
	files, _ := deleteRows(t, loaded, match)
	require.NoError(t, s.catalog.swap(loaded.with(state{files: files, changesRows: true})))
}

// UpdateWhere implements enginetest.Store, as a delete and an append in one commit.
func (s *Store) UpdateWhere(t testing.TB, name engines.TableName, match, set enginetest.Cell) {
	t.Helper()
	loaded := s.load(t, name)
	files, rows := deleteRows(t, loaded, match)
	for _, row := range rows {
		row[columnIndex(loaded.layout, set.Column)] = set.Value
	}
	files = append(files, writeRows(t, loaded, rows)...)
	require.NoError(t, s.catalog.swap(loaded.with(state{files: files, changesRows: true})))
}

// Compact implements enginetest.Store. Like another engine's, it loses the order in which rows were written.
func (s *Store) Compact(t testing.TB, name engines.TableName) {
	t.Helper()
	loaded := s.load(t, name)
	files := writeRows(t, loaded, s.Rows(t, name))
	for at := range files {
		files[at].Unordered = true
	}
	require.NoError(t, s.catalog.swap(loaded.with(state{files: files})))
}

// RollBack commits a state with the files that the table had at an earlier Version.
func (s *Store) RollBack(t testing.TB, name engines.TableName, version string) {
	t.Helper()
	loaded := s.load(t, name)
	earlier := loaded.states[loaded.indexOf(version)]
	require.NoError(t, s.catalog.swap(loaded.with(state{files: earlier.files, changesRows: true, restores: &earlier.number})))
}

// RecordBoundsOf gives a data file the bounds of other rows than its own, as a faulty writer might.
func (s *Store) RecordBoundsOf(t testing.TB, name engines.TableName, path string, rows []enginetest.Row) {
	t.Helper()
	loaded := s.load(t, name)
	files := slices.Clone(loaded.current().files)
	at := slices.IndexFunc(files, func(file dataFile) bool { return file.Path == path })
	files[at].bounds = boundsOf(int64(len(rows)), summarize(schemaOf(loaded.layout), rows))
	require.NoError(t, s.catalog.swap(loaded.with(state{files: files})))
}

// writeRows writes the data files for the table's next commit.
func writeRows(t testing.TB, loaded metadata, rows []enginetest.Row) (files []dataFile) {
	t.Helper()
	partitions, partitionColumn := map[string][]enginetest.Row{}, columnIndex(loaded.layout, loaded.layout.PartitionBy)
	for _, row := range rows {
		var partition string
		if partitionColumn >= 0 {
			partition = row[partitionColumn]
		}
		partitions[partition] = append(partitions[partition], row)
	}
	for i, partition := range slices.Sorted(maps.Keys(partitions)) {
		own := partitions[partition]
		path := storage.Join(loaded.dataFolder(), fmt.Sprintf("part-%d-%d.parquet", loaded.nextNumber(), i))
		data := encodeParquet(t, loaded.layout, own)
		require.NoError(t, writeFile(path, data))
		files = append(files, dataFile{
			File:      lake.File{Path: path, Rows: int64(len(own)), Size: int64(len(data)), Written: loaded.nextNumber()},
			partition: partition, bounds: boundsOf(int64(len(own)), summarize(schemaOf(loaded.layout), own)),
		})
	}
	return files
}

// deleteRows writes the deletes for the table's next commit, and returns its files and the rows that go.
func deleteRows(t testing.TB, loaded metadata, match enginetest.Cell) (files []dataFile, deleted []enginetest.Row) {
	t.Helper()
	for i, file := range loaded.current().files {
		dead, err := readDeletes(file.Deletes)
		require.NoError(t, err)
		for position, row := range liveRows(t, loaded.layout, file) {
			if row[columnIndex(loaded.layout, match.Column)] == match.Value {
				dead.Add(position)
				deleted = append(deleted, row)
			}
		}
		if count := int64(dead.GetCardinality()); count > file.deadRows {
			file.Deletes = storage.Join(loaded.dataFolder(), fmt.Sprintf("part-%d-%d.deletes", loaded.nextNumber(), i))
			file.deadRows = count
			data, err := dead.ToBytes()
			require.NoError(t, err)
			require.NoError(t, writeFile(file.Deletes, data))
		}
		files = append(files, file)
	}
	return files, deleted
}

// liveRows yields the rows of a file that are not deleted, with their positions.
func liveRows(t testing.TB, layout enginetest.Layout, file dataFile) iter.Seq2[uint32, enginetest.Row] {
	t.Helper()
	dead, err := readDeletes(file.Deletes)
	require.NoError(t, err)
	rows := readParquet(t, layout, file.Path)
	require.EqualValues(t, len(rows), file.Rows, "the recorded number of rows in %s", file.Path)
	return func(yield func(uint32, enginetest.Row) bool) {
		for position, row := range rows {
			if !dead.ContainsInt(position) && !yield(uint32(position), row) {
				return
			}
		}
	}
}

func columnIndex(layout enginetest.Layout, name string) int {
	return slices.IndexFunc(layout.Columns, func(column enginetest.Column) bool { return column.Name == name })
}
