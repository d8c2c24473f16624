package deltalog

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"path"
	"regexp"
	"strconv"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/google/uuid"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/storage"
	"github.com/onerow/onerow/internal/faults"
)

// DeletionVector is the protocol's deletion vector descriptor. It says where a data file's deletion vector is
// stored.
type DeletionVector struct {
	StorageType    string `json:"storageType"`
	PathOrInlineDV string `json:"pathOrInlineDv"`
	Offset         *int32 `json:"offset,omitzero"`
	SizeInBytes    int32  `json:"sizeInBytes"`
	Cardinality    int64  `json:"cardinality"`
}

const (
	inline, relative, absolute = "i", "u", "p"

	vectorFileVersion = 1
	vectorMagic       = 1681511377
	// A vector in a file lies between its size and its checksum, which take four bytes each.
	vectorFraming = 8
	uuidInZ85     = 20

	vectorFilePrefix, vectorFileSuffix = "deletion_vector_", ".bin"
)

// UniqueID returns the protocol's uniqueId, which distinguishes the deletion vectors of one file. It is "" for
// nil.
func (v *DeletionVector) UniqueID() string {
	switch {
	case v == nil:
		return ""
	case v.Offset == nil:
		return v.StorageType + v.PathOrInlineDV
	}
	return v.StorageType + v.PathOrInlineDV + "@" + strconv.Itoa(int(*v.Offset))
}

// VectorFile returns the file that holds a vector, or "" for one that is inline or nil.
func (l Log) VectorFile(v *DeletionVector) (string, error) {
	switch {
	case v == nil || v.StorageType == inline:
		return "", nil
	case v.StorageType == absolute:
		return l.Resolve(v.PathOrInlineDV), nil
	case v.StorageType == relative && len(v.PathOrInlineDV) >= uuidInZ85:
		split := len(v.PathOrInlineDV) - uuidInZ85
		if id, err := decodeZ85(v.PathOrInlineDV[split:]); err == nil {
			return storage.Join(l.Location, path.Join(v.PathOrInlineDV[:split], vectorFileName(uuid.UUID(id)))), nil
		}
	}
	return "", engines.Damaged(l.path(""), errors.New("it does not say where a deletion vector is"))
}

func vectorFileName(id uuid.UUID) string { return vectorFilePrefix + id.String() + vectorFileSuffix }

// Deleted returns the positions of a file's deleted rows. rows is the file's total row count, and is used to
// validate them.
func (l Log) Deleted(ctx context.Context, file *File, rows int64) (*roaring.Bitmap, error) {
	if file.DeletionVector == nil {
		return roaring.New(), nil
	}
	stored, err := l.fetchVector(ctx, file.DeletionVector)
	if err != nil {
		return nil, err
	}
	deleted, err := file.DeletionVector.decode(stored)
	if err == nil && !deleted.IsEmpty() && int64(deleted.Maximum()) >= rows {
		err = errors.New("it names a row that the file does not have")
	}
	if err != nil {
		holder, _ := l.VectorFile(file.DeletionVector) // fetchVector has already resolved this path.
		return nil, engines.Damaged(cmp.Or(holder, l.path("")), fmt.Errorf("the deletion vector of %s cannot be used, since %w", file.Location, err))
	}
	return deleted, nil
}

// fetchVector returns nothing for an inline vector, or for one that lies outside its file.
func (l Log) fetchVector(ctx context.Context, v *DeletionVector) ([]byte, error) {
	location, err := l.VectorFile(v)
	if location == "" {
		return nil, err
	}
	if err := faults.At(ctx, faults.OpeningFile); err != nil {
		return nil, err
	}
	file, err := l.Store.Open(ctx, location)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	offset, length := int64(1), int64(v.SizeInBytes)+vectorFraming // The first byte is the file's version.
	if v.Offset != nil {
		offset = max(offset, int64(*v.Offset))
	}
	if v.SizeInBytes < 0 || offset+length > file.Size() {
		return nil, nil
	}
	return storage.ReadRange(file, offset, length)
}

func (v *DeletionVector) decode(framed []byte) (*roaring.Bitmap, error) {
	var data []byte
	var err error
	switch {
	case v.StorageType == inline:
		if data, err = decodeZ85(v.PathOrInlineDV); err != nil {
			return nil, err
		}
	case framed == nil:
		return nil, errors.New("its file is too short")
	default:
		data = framed[4 : len(framed)-4]
		if !bytes.Equal(frame(nil, data), framed) {
			return nil, errors.New("its size or checksum is wrong")
		}
	}
	deleted, err := decodeBitmap(data)
	if err == nil && int64(deleted.GetCardinality()) != v.Cardinality {
		return nil, fmt.Errorf("it holds %d rows, and the log says %d", deleted.GetCardinality(), v.Cardinality)
	}
	return deleted, err
}

// bitmapHeader is the header of a 64-bit Roaring bitmap. onerow supports only positions that fit in 32 bits.
type bitmapHeader struct {
	Magic   uint32
	Buckets uint64
}

func decodeBitmap(data []byte) (*roaring.Bitmap, error) {
	in, deleted := bytes.NewReader(data), roaring.New()
	var head bitmapHeader
	if binary.Read(in, binary.LittleEndian, &head) != nil || head.Magic != vectorMagic {
		return nil, errors.New("it is in an unknown format")
	} else if head.Buckets == 0 {
		return deleted, nil
	}
	var highBits uint32
	if binary.Read(in, binary.LittleEndian, &highBits) != nil || head.Buckets > 1 || highBits > 0 {
		return nil, errors.New("it names rows beyond 2^32")
	}
	if _, err := deleted.ReadFrom(in); err != nil {
		return nil, err
	}
	return rebuild(deleted)
}

// rebuild copies a bitmap's positions, because ReadFrom accepts malformed containers on which other methods panic.
// Bitmap.Validate would also refuse valid bitmaps that are not as small as they could be.
func rebuild(decoded *roaring.Bitmap) (*roaring.Bitmap, error) {
	rebuilt, positions, buffer, last := roaring.New(), decoded.ManyIterator(), make([]uint32, 512), int64(-1)
	for count := positions.NextMany(buffer); count > 0; count = positions.NextMany(buffer) {
		for _, position := range buffer[:count] {
			if int64(position) <= last {
				return nil, errors.New("its positions are out of order")
			}
			last = int64(position)
		}
		rebuilt.AddMany(buffer[:count])
	}
	return rebuilt, nil
}

func encodeBitmap(deleted *roaring.Bitmap) ([]byte, error) {
	deleted.RunOptimize()
	positions, err := deleted.ToBytes()
	if err != nil {
		return nil, err
	}
	head, err := binary.Append(nil, binary.LittleEndian, bitmapHeader{Magic: vectorMagic, Buckets: 1})
	return append(binary.LittleEndian.AppendUint32(head, 0), positions...), err
}

func frame(to, data []byte) []byte {
	to = append(binary.BigEndian.AppendUint32(to, uint32(len(data))), data...)
	return binary.BigEndian.AppendUint32(to, crc32.ChecksumIEEE(data))
}

// StoredVector is a deletion vector that has been written but is not yet referenced by an action.
type StoredVector struct {
	Path                       string
	Size, Offset, Length, Rows int64
}

// VectorFolder replaces every character other than a letter or a digit, because Trino cannot read a table whose
// deletion vector folder contains one. It preserves prefixes: a prefix of a name maps to a prefix of the result.
func VectorFolder(name string) string { return notAlphanumeric.ReplaceAllString(name, "x") }

var notAlphanumeric = regexp.MustCompile(`[^A-Za-z0-9]`)

// WriteVectors writes one file of vectors, in a folder directly under the table's.
func (l Log) WriteVectors(ctx context.Context, folder string, deleted []*roaring.Bitmap) ([]StoredVector, error) {
	location, contents := storage.Join(folder, vectorFileName(uuid.New())), []byte{vectorFileVersion}
	stored := make([]StoredVector, len(deleted))
	for i, positions := range deleted {
		data, err := encodeBitmap(positions)
		if err != nil {
			return nil, err
		}
		stored[i] = StoredVector{Path: location, Offset: int64(len(contents)), Length: int64(len(data)), Rows: int64(positions.GetCardinality())}
		contents = frame(contents, data)
	}
	for i := range stored {
		stored[i].Size = int64(len(contents))
	}
	return stored, storage.CreateFrom(ctx, l.Store, location, contents)
}

// Descriptor returns the descriptor of a stored vector. It uses a relative path, so that the table can be moved.
func (l Log) Descriptor(stored StoredVector) (*DeletionVector, error) {
	folder, name := path.Split(l.inside(stored.Path))
	id, err := uuid.Parse(strings.TrimSuffix(strings.TrimPrefix(name, vectorFilePrefix), vectorFileSuffix))
	return &DeletionVector{
		StorageType: relative, PathOrInlineDV: strings.TrimSuffix(folder, "/") + encodeZ85(id[:]),
		Offset: new(int32(stored.Offset)), SizeInBytes: int32(stored.Length), Cardinality: stored.Rows,
	}, err
}
