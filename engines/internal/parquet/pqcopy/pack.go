package pqcopy

import (
	"cmp"
	"context"
	"io"
	"maps"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/onerow/onerow/engines/internal/columns"
	"github.com/onerow/onerow/engines/internal/parquet/pqfile"
	"github.com/onerow/onerow/engines/internal/parquet/pqwrite"
)

const (
	// The most that a row group is given, as stored and in rows. For read order both are doubled.
	rowGroupBytes = 128 << 20
	rowGroupRows  = 1 << 20
	// mostHeldRows keeps a row's index within 32 bits.
	mostHeldRows = 1 << 30
	// sortingBytesPerRow is a guess at what an Order takes, for rows that are not yet held.
	sortingBytesPerRow = 48
	// footerBytesPerChunk is about what the footer's entry for a column chunk takes in memory.
	footerBytesPerChunk = 1 << 10
)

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

// Packer merges files of one shape into few. Values pass through as they are stored,
// except in a column that the files store in different types.
type Packer struct {
	Packing

	shape     *Shape
	inherited []columns.Inherited
	root      *schema.GroupNode

	inputs  []Input
	reading *openInput
	opened  int

	held []held
	// whole is the rows that every held column has, and limits those of the inputs.
	whole  heldRows
	limits pqfile.Limits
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

// NewPacker takes inputs that were all joined into the shape. It must be closed.
func NewPacker(shape *Shape, inputs []Input, packing Packing) (*Packer, error) {
	p := &Packer{Packing: packing, shape: shape, inputs: inputs}
	fields, err := shape.root.buildChildren()
	if err != nil {
		return nil, err
	}
	for _, input := range inputs {
		if len(input.Inherited) > 0 {
			p.inherited = input.Inherited
		}
	}
	for _, inherited := range p.inherited {
		fields = append(fields, inheritedNode(inherited))
	}
	if p.root, err = schema.NewGroupNode("schema", parquet.Repetitions.Required, fields, -1); err != nil {
		return nil, err
	}
	for _, column := range schema.NewSchema(p.root).Columns() {
		p.held = append(p.held, newHeld(column))
	}
	p.whole.byID = map[int]held{}
	p.indexFields(shape.root, p.held)
	return p, nil
}

// indexFields finds the plain fields under a struct, whose first physical column is given.
func (p *Packer) indexFields(parent *part, buffers []held) {
	for _, child := range parent.children {
		if child.kind == columns.Struct {
			p.indexFields(child, buffers)
		} else if len(child.stored.Children) == 0 && buffers[0].Descr().MaxRepetitionLevel() == 0 {
			p.whole.byID[child.field.ID] = buffers[0]
		}
		buffers = buffers[child.leaves():]
	}
}

// Close closes the input that is being read.
func (p *Packer) Close() {
	if p.reading != nil {
		p.reading.close()
		p.reading = nil
	}
}

// More reports whether there are rows for another file, and reads them in if need be.
func (p *Packer) More(ctx context.Context) (bool, error) {
	if len(p.waiting) > 0 {
		return true, nil
	}
	for _, column := range p.held {
		column.discard(p.whole.count)
	}
	p.whole.count, p.storedBytes, p.origins = 0, 0, p.origins[:0]
	for !p.isFull() && (p.reading != nil || len(p.inputs) > 0) {
		if err := p.takeSome(ctx); err != nil {
			return false, err
		}
	}
	if p.whole.count == 0 {
		return false, nil
	}
	p.waiting = make([]int32, p.whole.count)
	for row := range p.waiting {
		p.waiting[row] = int32(row)
	}
	for _, order := range p.Orders {
		if err := order.sort(p.waiting, p.whole); err != nil {
			return false, err
		}
	}
	p.rowBytes = max(float64(p.storedBytes), 1) / float64(p.whole.count)
	return true, nil
}

func (p *Packer) rowGroupLimits() (bytes int64, rows int) {
	scale := 1 + int(columns.BoolAsInt(p.ForReading))
	return min(int64(scale)*rowGroupBytes, p.FileBytes), scale * rowGroupRows
}

// Room is the memory that is left for rows.
func (p *Packer) Room() int64 {
	const indexSize = 4
	room := p.MemoryBytes - originSize*int64(len(p.origins)) - indexSize*int64(p.whole.count)
	for _, column := range p.held {
		room -= column.bytes()
	}
	for _, order := range p.Orders {
		room -= order.workingBytes(p.whole)
	}
	return room
}

// leastRoom keeps the last steps from being tiny.
func (p *Packer) leastRoom() int64 { return p.MemoryBytes / 16 }

func (p *Packer) isFull() bool {
	groupBytes, groupRows := p.rowGroupLimits()
	rows := p.whole.count
	// A row group of the input is split only for lack of memory, or if it is far too large.
	isWithinGroup := p.reading != nil && p.reading.group != nil && rows < 2*groupRows
	oneGroupIsEnough := len(p.Orders) == 0 && !isWithinGroup && (p.storedBytes >= groupBytes || rows >= groupRows)
	return rows > 0 && (oneGroupIsEnough || p.Room() < p.leastRoom() || rows >= mostHeldRows)
}

// takeSome holds more rows, or moves on to the next input.
func (p *Packer) takeSome(ctx context.Context) (err error) {
	if p.reading == nil {
		input := p.inputs[0]
		p.inputs, p.opened = p.inputs[1:], p.opened+1
		return p.openInput(ctx, input)
	}
	from, room := p.reading, max(p.Room(), p.leastRoom())
	defer from.Explain(&err)
	if from.group == nil && !from.nextGroup(p.held, room, sortingBytesPerRow*int64(len(p.Orders))+originSize) {
		p.Close()
		return nil
	}
	rows, err := from.take(p.held, room)
	if err != nil {
		return err
	}
	p.whole.count += int(rows)
	p.storedBytes += int64(float64(from.group.storedBytes) * float64(rows) / float64(from.group.Rows))
	for ; p.Tracker != nil && rows > 0; rows-- {
		p.origins = append(p.origins, origin{uint32(p.opened - 1), from.positions.Next()})
	}
	if from.group.taken == from.group.count {
		from.closeGroup()
	}
	return nil
}

// WriteFile writes the next file, and returns how many rows it has. More must have said that there are some.
func (p *Packer) WriteFile(ctx context.Context, out io.Writer) (rows int64, err error) {
	writer, err := pqwrite.NewWriter(out, p.root, p.properties()...)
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
		isFooterFull := int64(writer.Groups*len(p.held))*footerBytesPerChunk >= max(p.MemoryBytes/2, 16<<20)
		if writer.Out.Offset >= p.FileBytes*9/10 || isFooterFull && len(p.waiting) == 0 || len(p.Orders) > 0 && len(p.waiting) == 0 {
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

func (p *Packer) writeRowGroup(ctx context.Context, writer *pqwrite.Writer) (rows int, err error) {
	var longest int64
	for _, column := range p.held {
		longest = max(longest, column.longest())
	}
	release, err := p.limits.ReserveForWriting(ctx, longest)
	if err != nil {
		return 0, err
	}
	defer release()
	groupBytes, groupRows := p.rowGroupLimits()
	before := writer.Out.Offset
	rows = min(max(int(float64(min(groupBytes, p.FileBytes-before))/p.rowBytes), 1), groupRows)
	if len(p.waiting) < rows+rows/4 {
		rows = len(p.waiting) // Rather one large row group than a tiny one after it.
	}
	err = writer.WriteRowGroup(func(column int, to *pqwrite.ChunkWriter) error {
		return cmp.Or(p.held[column].writeRows(to, p.waiting[:rows]), ctx.Err())
	})
	p.track(p.waiting[:rows])
	p.waiting = p.waiting[rows:]
	p.rowBytes = float64(writer.Out.Offset-before+1) / float64(rows)
	return rows, err
}

var codecs = map[string]compress.Compression{
	"snappy": compress.Codecs.Snappy, "gzip": compress.Codecs.Gzip, "brotli": compress.Codecs.Brotli,
	"uncompressed": compress.Codecs.Uncompressed,
}

func (p *Packer) properties() []parquet.WriterProperty {
	properties := []parquet.WriterProperty{parquet.WithCompression(compress.Codecs.Zstd)}
	if codec, known := codecs[p.Codec]; known {
		properties = append(properties, parquet.WithCompression(codec))
	}
	if p.ForReading {
		properties = append(properties, parquet.WithPageIndexEnabled(true), parquet.WithDictionaryPageSizeLimit(4<<20))
	}
	return properties
}
