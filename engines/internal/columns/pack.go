package columns

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/schema"
)

const (
	// The most that a row group is given, as stored and in rows. For read order both are doubled.
	rowGroupBytes = 128 << 20
	rowGroupRows  = 1 << 20
	// mostHeldRows keeps a row's index within 32 bits.
	mostHeldRows = 1 << 30
)

// Input is a file to pack. Open returns it with the positions of the rows to take.
type Input struct {
	Open      func(context.Context) (Source, *roaring.Bitmap, error)
	Inherited []Inherited
}

// Packing says how to merge files.
type Packing struct {
	// FileBytes is the size at which a file is ended.
	FileBytes int64
	// MemoryBytes bounds the rows that are held at once. Only those are sorted together, and a
	// sorted file ends with them.
	MemoryBytes int64
	// Codec is zstd unless it is the name of another.
	Codec string
	// Orders are applied in turn, each keeping the order of the rows that it finds equal.
	Orders []Order
	// ForReading asks for larger dictionaries and row groups, and for page indexes.
	ForReading bool
	// Tracker may be nil.
	Tracker Tracker
}

// Tracker learns where the rows of each packed file came from.
type Tracker interface {
	// Add is called for each run of consecutive rows of an input, in the order in which they are written.
	Add(input int, first, rows int64)
	// Finish is called as each file ends, and returns its attachment.
	Finish() ([]byte, error)
}

// Packer merges files of one shape into few. Values pass through as they are stored.
type Packer struct {
	Packing

	shape     *Shape
	inherited []Inherited
	root      *schema.GroupNode

	inputs  []Input
	reading *openInput
	opened  int

	held []held
	// origins has an entry for each held row, if there is a Tracker.
	origins []origin
	// waiting holds the indexes of the held rows that are not yet written, in their order.
	waiting []int32
	// storedBytes is what the held rows took in their old files, and rowBytes what a row is expected to.
	storedBytes int64
	rowBytes    float64
}

// origin is a row's input and its position there.
type origin struct{ input, position uint32 }

const originSize = 8

// openInput is a file of which some row groups are still to be taken.
type openInput struct {
	Source
	inherited []Inherited
	// left holds the positions not yet taken.
	left   *roaring.Bitmap
	groups []RowGroup
}

// NewPacker takes inputs that were all joined into the shape. It must be closed.
func NewPacker(shape *Shape, inputs []Input, packing Packing) (*Packer, error) {
	p := &Packer{Packing: packing, shape: shape, inputs: inputs}
	var fields schema.FieldList
	for _, column := range shape.columns {
		if column.stored != nil {
			fields = append(fields, column.stored.Node)
		}
	}
	for _, input := range inputs {
		if len(input.Inherited) > 0 {
			p.inherited = input.Inherited
		}
	}
	for _, inherited := range p.inherited {
		fields = append(fields, inherited.node())
	}
	var err error
	if p.root, err = schema.NewGroupNode("schema", parquet.Repetitions.Required, fields, -1); err != nil {
		return nil, err
	}
	for _, column := range schema.NewSchema(p.root).Columns() {
		p.held = append(p.held, newHeld(column))
	}
	return p, nil
}

// Close closes the input that is being read.
func (p *Packer) Close() {
	if p.reading != nil {
		_ = p.reading.Close() // It was only read.
		p.reading = nil
	}
}

// More reports whether there are rows for another file, and reads them in if need be.
func (p *Packer) More(ctx context.Context) (bool, error) {
	if len(p.waiting) > 0 {
		return true, nil
	}
	for _, column := range p.held {
		column.reset()
	}
	p.origins = p.origins[:0]
	rows := 0
	for p.storedBytes = 0; !p.isFull(rows) && (p.reading != nil || len(p.inputs) > 0); {
		taken, err := p.takeSome(ctx)
		if err != nil {
			return false, err
		}
		rows += taken
	}
	p.waiting = make([]int32, rows)
	for row := range p.waiting {
		p.waiting[row] = int32(row)
	}
	for _, order := range p.Orders {
		order.sort(p.waiting)
	}
	p.rowBytes = max(float64(p.storedBytes), 1) / float64(max(rows, 1))
	return rows > 0, nil
}

func (p *Packer) rowGroupLimits() (bytes int64, rows int) {
	scale := 1 + int(boolAsInt(p.ForReading))
	return min(int64(scale)*rowGroupBytes, p.FileBytes), scale * rowGroupRows
}

func (p *Packer) isFull(rows int) bool {
	bytes := originSize * int64(len(p.origins))
	for _, column := range p.held {
		bytes += column.bytes()
	}
	for _, order := range p.Orders {
		bytes += order.bytesPerRow() * int64(rows)
	}
	groupBytes, groupRows := p.rowGroupLimits()
	oneGroupIsEnough := len(p.Orders) == 0 && (p.storedBytes >= groupBytes || rows >= groupRows)
	return rows > 0 && (oneGroupIsEnough || bytes >= p.MemoryBytes || rows >= mostHeldRows)
}

// takeSome holds the next row group's rows, or as many of them as surely fit.
func (p *Packer) takeSome(ctx context.Context) (rows int, err error) {
	if p.reading == nil {
		source, positions, err := p.inputs[0].Open(ctx)
		if err != nil {
			return 0, err
		}
		p.reading = &openInput{Source: source, inherited: p.inputs[0].Inherited, left: positions, groups: source.RowGroups()}
		p.inputs = p.inputs[1:]
		p.opened++
	}
	from := p.reading
	if from.left.IsEmpty() {
		p.Close()
		return 0, nil
	}
	defer from.explain(&err)
	for int64(from.left.Minimum()) >= from.groups[0].First+from.groups[0].Rows {
		from.groups = from.groups[1:]
	}
	group := from.groups[0]
	stored, decoded := from.weigh(group)
	// A dictionary can hide how large the values are, which is why only half of the memory is counted on.
	end := min(int64(from.left.Minimum())+max(group.Rows*(p.MemoryBytes/2)/decoded, 1), group.First+group.Rows)
	taken := from.left.Clone()
	taken.RemoveRange(uint64(end), 1<<32)
	from.left.RemoveRange(0, uint64(end))

	if p.Tracker != nil {
		for position := range roaring.Values(taken) {
			p.origins = append(p.origins, origin{uint32(p.opened - 1), position})
		}
	}
	chosen := newSelection(taken, group)
	p.storedBytes += stored * int64(chosen.count) / group.Rows
	if err := p.holdColumns(ctx, group, chosen); err != nil {
		return 0, err
	}
	for _, order := range p.Orders {
		if err := from.Each(ctx, group, order.columns(), func(batch Batch) error {
			order.add(batch.Vectors, chosen.wanted[batch.First-group.First:][:batch.Rows])
			return nil
		}); err != nil {
			return 0, err
		}
	}
	return chosen.count, nil
}

// weigh returns a row group's size in its file, and about what it would take to hold.
func (f *File) weigh(group RowGroup) (stored, decoded int64) {
	const bytesPerLevel = 20
	for _, chunk := range f.parquet.MetaData().RowGroups[group.index].Columns {
		stored += chunk.GetMetaData().GetTotalCompressedSize()
		decoded += chunk.GetMetaData().GetTotalUncompressedSize() + bytesPerLevel*chunk.GetMetaData().GetNumValues()
	}
	return stored, max(decoded, 1)
}

func (p *Packer) holdColumns(ctx context.Context, group RowGroup, chosen selection) error {
	from, into := p.reading, p.held
	from.expectAll(group)
	chunks := from.parquet.RowGroup(group.index)
	for i, column := range p.shape.columns {
		if column.stored == nil {
			continue
		}
		stored, _ := from.child(from.root, from.Schema.Fields[i])
		for leaf := range column.stored.leaves() {
			if stored == nil {
				into[0].addNulls(chosen.count)
			} else if err := copyChunk(ctx, chunks, stored.column+leaf, into[0], chosen.wanted); err != nil {
				return err
			}
			into = into[1:]
		}
	}
	for i := range p.inherited {
		if len(from.inherited) == 0 {
			into[i].addNulls(chosen.count)
		} else if err := from.writeInherited(ctx, group, from.inherited[i], into[i], chosen.wanted); err != nil {
			return err
		}
	}
	return nil
}

// WriteFile writes the next file, and returns how many rows it has. More must have said that there are some.
func (p *Packer) WriteFile(ctx context.Context, out io.Writer) (rows int64, err error) {
	writer, err := NewWriter(out, p.root, p.properties()...)
	if err != nil {
		return 0, err
	}
	maps.Copy(writer.Notes, p.shape.notes)
	for more := true; more; {
		written, err := p.writeRowGroup(ctx, writer)
		if err != nil {
			return 0, err
		}
		rows += int64(written)
		if writer.out.offset >= p.FileBytes*9/10 || len(p.Orders) > 0 && len(p.waiting) == 0 {
			break
		}
		if more, err = p.More(ctx); err != nil {
			return 0, err
		}
	}
	if p.Tracker != nil {
		if writer.Attachment, err = p.Tracker.Finish(); err != nil {
			return 0, err
		}
	}
	return rows, writer.Close()
}

// track tells the Tracker of these held rows.
func (p *Packer) track(rows []int32) {
	for p.Tracker != nil && len(rows) > 0 {
		first, run := p.origins[rows[0]], 1
		for run < len(rows) && p.origins[rows[run]] == (origin{first.input, first.position + uint32(run)}) {
			run++
		}
		p.Tracker.Add(int(first.input), int64(first.position), int64(run))
		rows = rows[run:]
	}
}

func (p *Packer) writeRowGroup(ctx context.Context, writer *Writer) (rows int, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("encoding Parquet: %v", cause)
		}
	}()
	groupBytes, groupRows := p.rowGroupLimits()
	before := writer.out.offset
	rows = min(max(int(float64(min(groupBytes, p.FileBytes-before))/p.rowBytes), 1), groupRows)
	if len(p.waiting) < rows+rows/4 {
		rows = len(p.waiting) // Rather one large row group than a tiny one after it.
	}
	err = writer.WriteRowGroup(func(column int, to *ChunkWriter) error {
		return cmp.Or(p.held[column].writeRows(to, p.waiting[:rows]), ctx.Err())
	})
	p.track(p.waiting[:rows])
	p.waiting = p.waiting[rows:]
	p.rowBytes = float64(writer.out.offset-before+1) / float64(rows)
	return rows, err
}

var codecs = map[string]compress.Compression{
	"snappy": compress.Codecs.Snappy, "gzip": compress.Codecs.Gzip, "brotli": compress.Codecs.Brotli,
	"uncompressed": compress.Codecs.Uncompressed,
}

func (p *Packer) properties() []parquet.WriterProperty {
	properties := []parquet.WriterProperty{parquet.WithCompression(compress.Codecs.Zstd), parquet.WithBatchSize(4096)}
	if codec, known := codecs[p.Codec]; known {
		properties = append(properties, parquet.WithCompression(codec))
	}
	if p.ForReading {
		properties = append(properties, parquet.WithPageIndexEnabled(true), parquet.WithDictionaryPageSizeLimit(4<<20))
	}
	return properties
}
