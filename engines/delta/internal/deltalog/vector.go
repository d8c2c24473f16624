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

// Vector says where a data file's deletion vector is.
type Vector struct {
	Storage string `json:"storageType"`
	Place   string `json:"pathOrInlineDv"`
	Offset  *int32 `json:"offset,omitzero"`
	Size    int32  `json:"sizeInBytes"`
	Rows    int64  `json:"cardinality"`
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

// ID tells a file's vectors apart. It is "" for none.
func (v *Vector) ID() string {
	switch {
	case v == nil:
		return ""
	case v.Offset == nil:
		return v.Storage + v.Place
	}
	return v.Storage + v.Place + "@" + strconv.Itoa(int(*v.Offset))
}

// VectorFile returns the file that holds a vector, or "" for one that is inline or nil.
func (l Log) VectorFile(v *Vector) (string, error) {
	switch {
	case v == nil || v.Storage == inline:
		return "", nil
	case v.Storage == absolute:
		return l.Resolve(v.Place), nil
	case v.Storage == relative && len(v.Place) >= uuidInZ85:
		split := len(v.Place) - uuidInZ85
		if id, err := decodeZ85(v.Place[split:]); err == nil {
			return storage.Join(l.Location, path.Join(v.Place[:split], vectorFileName(uuid.UUID(id)))), nil
		}
	}
	return "", engines.Damaged(l.path(""), errors.New("it does not say where a deletion vector is"))
}

func vectorFileName(id uuid.UUID) string { return vectorFilePrefix + id.String() + vectorFileSuffix }

// Deleted returns the positions of the dead rows in a file that holds so many rows in all.
func (l Log) Deleted(ctx context.Context, file *File, rows int64) (*roaring.Bitmap, error) {
	if file.Vector == nil {
		return roaring.New(), nil
	}
	stored, err := l.fetchVector(ctx, file.Vector)
	if err != nil {
		return nil, err
	}
	dead, err := file.Vector.decode(stored)
	if err == nil && !dead.IsEmpty() && int64(dead.Maximum()) >= rows {
		err = errors.New("it names a row that the file does not have")
	}
	if err != nil {
		holder, _ := l.VectorFile(file.Vector) // It has been found once already.
		return nil, engines.Damaged(cmp.Or(holder, l.path("")), fmt.Errorf("the deletion vector of %s cannot be used, since %w", file.Location, err))
	}
	return dead, nil
}

// fetchVector returns nothing for an inline vector, or for one that lies outside its file.
func (l Log) fetchVector(ctx context.Context, v *Vector) ([]byte, error) {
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
	offset, length := int64(1), int64(v.Size)+vectorFraming // The first byte is the file's version.
	if v.Offset != nil {
		offset = max(offset, int64(*v.Offset))
	}
	if v.Size < 0 || offset+length > file.Size() {
		return nil, nil
	}
	return storage.ReadRange(file, offset, length)
}

func (v *Vector) decode(framed []byte) (*roaring.Bitmap, error) {
	var data []byte
	var err error
	switch {
	case v.Storage == inline:
		if data, err = decodeZ85(v.Place); err != nil {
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
	dead, err := decodeBitmap(data)
	if err == nil && int64(dead.GetCardinality()) != v.Rows {
		return nil, fmt.Errorf("it holds %d rows, and the log says %d", dead.GetCardinality(), v.Rows)
	}
	return dead, err
}

// bitmapHead starts a 64-bit Roaring bitmap whose positions all fit in 32 bits.
type bitmapHead struct {
	Magic   uint32
	Buckets uint64
}

func decodeBitmap(data []byte) (*roaring.Bitmap, error) {
	in, dead := bytes.NewReader(data), roaring.New()
	var head bitmapHead
	if binary.Read(in, binary.LittleEndian, &head) != nil || head.Magic != vectorMagic {
		return nil, errors.New("it is in an unknown format")
	} else if head.Buckets == 0 {
		return dead, nil
	}
	var highBits uint32
	if binary.Read(in, binary.LittleEndian, &highBits) != nil || head.Buckets > 1 || highBits > 0 {
		return nil, errors.New("it names rows beyond 2^32")
	}
	_, err := dead.ReadFrom(in)
	return dead, err
}

func encodeBitmap(dead *roaring.Bitmap) ([]byte, error) {
	dead.RunOptimize()
	positions, err := dead.ToBytes()
	if err != nil {
		return nil, err
	}
	head, err := binary.Append(nil, binary.LittleEndian, bitmapHead{Magic: vectorMagic, Buckets: 1})
	return append(binary.LittleEndian.AppendUint32(head, 0), positions...), err
}

func frame(to, data []byte) []byte {
	to = append(binary.BigEndian.AppendUint32(to, uint32(len(data))), data...)
	return binary.BigEndian.AppendUint32(to, crc32.ChecksumIEEE(data))
}

// StoredVector is a vector that has been written, and that no action names yet.
type StoredVector struct {
	Path                       string
	Size, Offset, Length, Rows int64
}

// VectorFolder turns a name into one that a folder of vectors may have: Trino cannot read a table
// in which it holds anything but letters and digits. A prefix of a name becomes a prefix of the result.
func VectorFolder(name string) string { return notAlphanumeric.ReplaceAllString(name, "x") }

var notAlphanumeric = regexp.MustCompile(`[^A-Za-z0-9]`)

// WriteVectors writes one file of vectors, in a folder directly under the table's.
func (l Log) WriteVectors(ctx context.Context, folder string, dead []*roaring.Bitmap) ([]StoredVector, error) {
	location, contents := storage.Join(folder, vectorFileName(uuid.New())), []byte{vectorFileVersion}
	stored := make([]StoredVector, len(dead))
	for i, positions := range dead {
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

// Describe names a vector by a relative path, so that the table can be moved.
func (l Log) Describe(stored StoredVector) (*Vector, error) {
	folder, name := path.Split(l.inside(stored.Path))
	id, err := uuid.Parse(strings.TrimSuffix(strings.TrimPrefix(name, vectorFilePrefix), vectorFileSuffix))
	return &Vector{
		Storage: relative, Place: strings.TrimSuffix(folder, "/") + encodeZ85(id[:]),
		Offset: new(int32(stored.Offset)), Size: int32(stored.Length), Rows: stored.Rows,
	}, err
}
