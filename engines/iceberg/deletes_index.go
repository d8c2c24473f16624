package iceberg

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"sync"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/iceberg-go"

	"github.com/onerow/onerow/engines/internal/lake"
)

// The reserved columns of a position delete file.
const (
	pathField     = 2147483546
	positionField = 2147483545
)

// positionDeletes is a position delete file.
type positionDeletes struct {
	iceberg.ManifestEntry
	// The paths that it names lie between these, where they are known.
	firstPath, lastPath []byte
	// only is the data file that it is for, if it is for one alone.
	only string

	loading sync.Mutex
	byPath  map[string]*roaring.Bitmap
}

// equalityDeletes is the equality delete files on the same fields, in one partition or in all.
type equalityDeletes struct {
	fields    []int
	partition *lake.Partition
	// files are in the order of their sequence numbers, and digests[i] stands for files[i:].
	files   []iceberg.ManifestEntry
	digests [][]byte

	loading sync.Mutex
	// deletedAt holds the highest sequence number at which each key was deleted.
	deletedAt map[string]int64
}

// deleteIndex finds the deletes that apply to a data file, by the rules of the specification's
// "Scan Planning".
type deleteIndex struct {
	vectors     map[string]iceberg.ManifestEntry
	forFile     map[string][]*positionDeletes
	inPartition map[*lake.Partition][]*positionDeletes
	// The nil partition holds the equality deletes that apply to all.
	equality map[*lake.Partition][]*equalityDeletes
}

func newDeleteIndex() *deleteIndex {
	return &deleteIndex{
		vectors: map[string]iceberg.ManifestEntry{}, forFile: map[string][]*positionDeletes{},
		inPartition: map[*lake.Partition][]*positionDeletes{}, equality: map[*lake.Partition][]*equalityDeletes{},
	}
}

func (x *deleteIndex) add(entry iceberg.ManifestEntry, partition *lake.Partition) {
	stored := entry.DataFile()
	referenced := stored.ReferencedDataFile()
	switch {
	case stored.ContentType() == iceberg.EntryContentEqDeletes:
		x.addEquality(entry, partition)
	case stored.FileFormat() == iceberg.PuffinFile && referenced != nil:
		x.vectors[*referenced] = entry
	default:
		file := &positionDeletes{
			ManifestEntry: entry, firstPath: stored.LowerBoundValues()[pathField], lastPath: stored.UpperBoundValues()[pathField],
		}
		if referenced != nil {
			file.only = *referenced
		} else if bytes.Equal(file.firstPath, file.lastPath) {
			file.only = string(file.firstPath)
		}
		if file.only != "" {
			x.forFile[file.only] = append(x.forFile[file.only], file)
		} else {
			x.inPartition[partition] = append(x.inPartition[partition], file)
		}
	}
}

func (x *deleteIndex) addEquality(entry iceberg.ManifestEntry, partition *lake.Partition) {
	scope := partition
	if len(partition.Sources) == 0 {
		scope = nil
	}
	fields := slices.Sorted(slices.Values(entry.DataFile().EqualityFieldIDs()))
	at := slices.IndexFunc(x.equality[scope], func(group *equalityDeletes) bool { return slices.Equal(group.fields, fields) })
	if at < 0 {
		at = len(x.equality[scope])
		x.equality[scope] = append(x.equality[scope], &equalityDeletes{fields: fields, partition: partition})
	}
	group := x.equality[scope][at]
	group.files = append(group.files, entry)
}

func (x *deleteIndex) finish() {
	for _, groups := range x.equality {
		for _, group := range groups {
			slices.SortFunc(group.files, func(a, b iceberg.ManifestEntry) int {
				return cmp.Or(cmp.Compare(a.SequenceNum(), b.SequenceNum()), cmp.Compare(a.DataFile().FilePath(), b.DataFile().FilePath()))
			})
			group.digests = make([][]byte, len(group.files)+1)
			for i, file := range slices.Backward(group.files) {
				sum := sha256.Sum256(slices.Concat(group.digests[i+1], []byte(file.DataFile().FilePath())))
				group.digests[i] = sum[:]
			}
		}
	}
}

// attach gives a data file its deletes, and returns what lake.File.Deletes asks for.
func (x *deleteIndex) attach(file *lake.File, data *dataFile) string {
	var names []string
	sequence := data.SequenceNum()
	if vector := x.vectors[file.Path]; vector != nil && vector.SequenceNum() >= sequence {
		data.vector = vector
		names = append(names, fmt.Sprint(vector.DataFile().FilePath(), "@", *cmp.Or(vector.DataFile().ContentOffset(), new(int64))))
	}
	for _, candidates := range [][]*positionDeletes{x.forFile[file.Path], x.inPartition[file.Partition]} {
		for _, deletes := range candidates {
			if deletes.SequenceNum() >= sequence && deletes.mayName(file.Path) {
				data.positions = append(data.positions, deletes)
				names = append(names, deletes.DataFile().FilePath())
			}
		}
	}
	for _, group := range slices.Concat(x.equality[nil], x.equality[file.Partition]) {
		later, _ := slices.BinarySearchFunc(group.files, sequence+1, func(each iceberg.ManifestEntry, sequence int64) int {
			return cmp.Compare(each.SequenceNum(), sequence)
		})
		if later < len(group.files) {
			data.equality = append(data.equality, group)
			names = append(names, string(group.digests[later]))
		}
	}
	if len(names) == 0 {
		return ""
	}
	slices.Sort(names)
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", names))
	return hex.EncodeToString(sum[:16])
}

func (d *positionDeletes) mayName(path string) bool {
	return d.only != "" || (d.firstPath == nil || string(d.firstPath) <= path) && (d.lastPath == nil || path <= string(d.lastPath))
}
