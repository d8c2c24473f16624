package iceberg

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/iceberg-go"

	"github.com/onerow/onerow/engines/internal/lake"
)

// deletesDigest identifies a set of delete files. It is the sum of their hashes, so it stays cheap to compute for
// a data file with thousands of delete files.
type deletesDigest [2]uint64

func digestOf(name string) deletesDigest {
	sum := sha256.Sum256([]byte(name))
	return deletesDigest{binary.BigEndian.Uint64(sum[:]), binary.BigEndian.Uint64(sum[8:])}
}

func (d deletesDigest) plus(other deletesDigest) deletesDigest {
	return deletesDigest{d[0] + other[0], d[1] + other[1]}
}

// deleteIndex finds the deletes that apply to a data file, by the rules of the specification's
// "Scan Planning".
type deleteIndex struct {
	vectors     map[string]iceberg.ManifestEntry
	forFile     map[string][]*positionDeletes
	inPartition map[*lake.Partition]*partitionPositions
	// The nil key holds the global equality deletes, which apply to every partition.
	equality map[*lake.Partition][]*equalityDeletes
	memory   *equalityMemory
}

func newDeleteIndex() *deleteIndex {
	return &deleteIndex{
		vectors: map[string]iceberg.ManifestEntry{}, forFile: map[string][]*positionDeletes{},
		inPartition: map[*lake.Partition]*partitionPositions{}, equality: map[*lake.Partition][]*equalityDeletes{},
		memory: new(equalityMemory),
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
			ManifestEntry: entry, sequence: entry.SequenceNum(), digest: digestOf(stored.FilePath()),
			firstPath: stored.LowerBoundValues()[pathField], lastPath: stored.UpperBoundValues()[pathField],
		}
		if referenced != nil {
			file.referencedFile = *referenced
		} else if bytes.Equal(file.firstPath, file.lastPath) {
			file.referencedFile = string(file.firstPath)
		}
		if file.referencedFile != "" {
			x.forFile[file.referencedFile] = append(x.forFile[file.referencedFile], file)
			return
		}
		if x.inPartition[partition] == nil {
			x.inPartition[partition] = &partitionPositions{byPath: map[string][]*dataFile{}, deleted: map[*dataFile]*roaring.Bitmap{}}
		}
		file.partition = x.inPartition[partition]
		file.partition.files = append(file.partition.files, file)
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
		x.equality[scope] = append(x.equality[scope], &equalityDeletes{fields: fields, partition: partition, memory: x.memory})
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
			group.digests = make([]deletesDigest, len(group.files)+1)
			for i, file := range slices.Backward(group.files) {
				group.digests[i] = group.digests[i+1].plus(digestOf(file.DataFile().FilePath()))
			}
		}
	}
}

// attach records which deletes apply to a data file, and returns their digest for lake.File.Deletes.
func (x *deleteIndex) attach(file *lake.File, data *dataFile) string {
	var digest deletesDigest
	sequence := data.SequenceNum()
	if vector := x.vectors[file.Path]; vector != nil && vector.SequenceNum() >= sequence {
		data.vector = vector
		digest = digestOf(fmt.Sprint(vector.DataFile().FilePath(), "@", *cmp.Or(vector.DataFile().ContentOffset(), new(int64))))
	}
	var shared []*positionDeletes
	if partition := x.inPartition[file.Partition]; partition != nil {
		shared, partition.byPath[file.Path] = partition.files, append(partition.byPath[file.Path], data)
	}
	for _, candidates := range [][]*positionDeletes{x.forFile[file.Path], shared} {
		for _, deletes := range candidates {
			if deletes.appliesTo(file.Path, sequence) {
				data.positions, digest = append(data.positions, deletes), digest.plus(deletes.digest)
			}
		}
	}
	for _, group := range slices.Concat(x.equality[nil], x.equality[file.Partition]) {
		later := group.firstAfter(sequence)
		if later < len(group.files) {
			data.equality, group.targets = append(data.equality, group), append(group.targets, file)
			digest = digest.plus(group.digests[later])
		}
	}
	if digest == (deletesDigest{}) {
		return ""
	}
	return fmt.Sprintf("%016x%016x", digest[0], digest[1])
}
