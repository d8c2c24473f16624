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
	// The target size of a row group, in stored bytes and in rows. PackOptions.OptimizeForReads doubles both.
	rowGroupBytes = 128 << 20
	rowGroupRows  = 1 << 20
	// maxBufferedRows keeps a row's index within 32 bits.
	maxBufferedRows = 1 << 30
	// sortingBytesPerRow estimates the memory that an Order will need for a row that is not buffered yet.
	sortingBytesPerRow = 64
	memoryPerCore      = 64 << 20
	// footerBytesPerChunk is about what the footer's entry for a column chunk takes in memory.
	footerBytesPerChunk = 1 << 10
)

// PackOptions says how to merge files.
type PackOptions struct {
	// FileBytes is the size at which a file is ended.
	FileBytes int64
	// MemoryBytes limits the rows that are buffered at once. A sort of more rows than that spills to ScratchDir.
	MemoryBytes int64
	ScratchDir  string
	// Codec is "snappy", "gzip", "brotli" or "uncompressed". Anything else means zstd.
	Codec string
	// ZstdLevel is as in pqwrite.Writer.
	ZstdLevel int
	// Orders sort all rows, stably. The last takes precedence, and earlier ones break its ties.
	Orders []Order
	// OptimizeForReads asks for larger dictionaries and row groups, and for page indexes.
	OptimizeForReads bool
	// Cores is how many columns may be read or written at once, if there is memory for it.
	Cores int
	// Tracker may be nil.
	Tracker Tracker
}

// Tracker is told which input rows went into each output file.
type Tracker interface {
	// Origins appends a number that identifies each of some consecutive rows of the input that was opened last.
	Origins(to []uint64, first, rows int64) ([]uint64, error)
	// Add is called with those numbers in the order in which their rows are written.
	Add(origins []uint64)
	// Finish is called as each file ends, and returns its attachment.
	Finish() []byte
}

// Packer merges files of one shape into few. Values pass through as they are stored,
// except in a column that the files store in different types.
type Packer struct {
	PackOptions

	shape     *Shape
	inherited []columns.Inherited
	root      *schema.GroupNode

	inputs  []Input
	reading *openInput
	opened  int
	// spilled is nil unless a sort has outgrown the buffers.
	spilled *spilledSort

	// buffers has one entry for each physical column.
	buffers []*columnBuffer
	// complete is the rows that every buffer has in full. limits are the memory limits of the input files.
	complete bufferedRows
	limits   pqfile.Limits
	// origins has an entry for each buffered row, if there is a Tracker.
	origins []uint64
	// unwritten holds the indexes of the buffered rows that are not written yet, in output order.
	unwritten []int32
	// storedBytes is the size of the buffered rows in their input files. rowBytes estimates one row's size in
	// the output.
	storedBytes int64
	rowBytes    float64
}

const originSize = 8

// NewPacker returns a Packer, which must be closed. Every input's shape must have been joined into shape.
func NewPacker(shape *Shape, inputs []Input, packing PackOptions) (*Packer, error) {
	p := &Packer{PackOptions: packing, shape: shape, inputs: inputs}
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
		p.buffers = append(p.buffers, newColumnBuffer(column))
	}
	p.complete.byID = map[int]*columnBuffer{}
	p.indexFields(shape.root, p.buffers)
	return p, nil
}

// indexFields records the buffers of the primitive fields under a struct. buffers starts at the struct's first
// physical column.
func (p *Packer) indexFields(parent *shapeNode, buffers []*columnBuffer) {
	for _, child := range parent.children {
		if child.kind == columns.Struct {
			p.indexFields(child, buffers)
		} else if len(child.stored.Children) == 0 && buffers[0].Descr().MaxRepetitionLevel() == 0 {
			p.complete.byID[child.field.ID] = buffers[0]
		}
		buffers = buffers[child.numLeaves():]
	}
}

// Close closes the input that is being read, and removes what was spilled.
func (p *Packer) Close() {
	if p.spilled != nil {
		p.spilled.sorter.Close()
	}
	if p.reading != nil {
		p.reading.close()
		p.reading = nil
	}
}

// More reports whether there are rows for another file, and reads them in if need be.
func (p *Packer) More(ctx context.Context) (bool, error) {
	if len(p.unwritten) > 0 {
		return true, nil
	}
	err := p.fill(ctx)
	if err == nil && len(p.Orders) > 0 && p.hasInput() {
		if err = p.sortOnDisk(ctx); err == nil {
			err = p.fill(ctx)
		}
	}
	if err != nil || p.complete.count == 0 {
		return false, err
	}
	p.unwritten, p.rowBytes = make([]int32, p.complete.count), max(float64(p.storedBytes), 1)/float64(p.complete.count)
	for row := range p.unwritten {
		p.unwritten[row] = int32(row)
	}
	if len(p.Orders) == 0 || p.spilled != nil {
		return true, nil
	}
	makers, err := fitAll(p.Orders, p.complete, int64(p.complete.count))
	if err != nil {
		return false, err
	}
	keys, err := keysOf(p.complete, makers)
	if err == nil {
		sortByKeys(p.unwritten, keys)
	}
	return true, err
}

func (p *Packer) hasInput() bool { return p.reading != nil || p.opened < len(p.inputs) }

// fill replaces the buffered rows with the next ones.
func (p *Packer) fill(ctx context.Context) (err error) {
	for _, column := range p.buffers {
		column.discard(p.complete.count)
	}
	p.complete.count, p.storedBytes, p.origins = 0, 0, p.origins[:0]
	if p.spilled != nil {
		return p.fillFromDisk()
	}
	for err == nil && !p.isFull() && p.hasInput() {
		err = p.bufferMore(ctx)
	}
	return err
}

func (p *Packer) rowGroupLimits() (bytes int64, rows int) {
	scale := 1 + int(columns.BoolAsInt(p.OptimizeForReads))
	return min(int64(scale)*rowGroupBytes, p.FileBytes), scale * rowGroupRows
}

// cores is more than one only if an encoded row group, and each core's pages, are small beside the memory for rows.
func (p *Packer) cores() int {
	groupBytes, _ := p.rowGroupLimits()
	return int(max(min(int64(p.Cores), (p.MemoryBytes-groupBytes)/memoryPerCore), 1))
}

// FreeBytes returns how much of MemoryBytes is left for more rows.
func (p *Packer) FreeBytes() int64 {
	const indexSize = 4
	freeBytes := p.MemoryBytes - originSize*int64(len(p.origins)) - indexSize*int64(p.complete.count)
	for _, column := range p.buffers {
		freeBytes -= column.bytes()
	}
	for _, order := range p.Orders {
		freeBytes -= order.workingBytes(p.complete) + sortBytesPerRow*int64(p.complete.count/len(p.Orders))
	}
	return freeBytes
}

// minFreeBytes is the free memory below which the buffers count as full, to avoid ending with many tiny reads.
func (p *Packer) minFreeBytes() int64 { return p.MemoryBytes / 16 }

func (p *Packer) isFull() bool {
	groupBytes, groupRows := p.rowGroupLimits()
	rows := p.complete.count
	// A row group of the input is split only for lack of memory, or if it is far too large.
	isWithinGroup := p.reading != nil && p.reading.group != nil && rows < 2*groupRows
	oneGroupIsEnough := len(p.Orders) == 0 && !isWithinGroup && (p.storedBytes >= groupBytes || rows >= groupRows)
	return rows > 0 && (oneGroupIsEnough || p.FreeBytes() < p.minFreeBytes() || rows >= maxBufferedRows)
}

// bufferMore buffers more rows, or moves on to the next input.
func (p *Packer) bufferMore(ctx context.Context) (err error) {
	if p.reading == nil {
		p.opened++
		return p.openInput(ctx, p.inputs[p.opened-1])
	}
	from, freeBytes := p.reading, max(p.FreeBytes(), p.minFreeBytes())
	defer from.AnnotateError(&err)
	if from.group == nil && !from.nextGroup(p.buffers, freeBytes, sortingBytesPerRow*int64(len(p.Orders))+originSize) {
		p.Close()
		return nil
	}
	rows, err := from.take(ctx, p.buffers, freeBytes, p.cores())
	if err != nil {
		return err
	}
	p.complete.count += int(rows)
	p.storedBytes += int64(float64(from.group.storedBytes) * float64(rows) / float64(from.group.Rows))
	for p.Tracker != nil && rows > 0 {
		first, run := int64(from.positions.Next()), int64(1)
		for ; run < rows && int64(from.positions.PeekNext()) == first+run; run++ {
			from.positions.Next()
		}
		if p.origins, err = p.Tracker.Origins(p.origins, first, run); err != nil {
			return err
		}
		rows -= run
	}
	if from.group.taken == from.group.count {
		from.closeGroup()
	}
	return nil
}

// WriteFile writes the next file, and returns its row count. Call it only after More has returned true.
func (p *Packer) WriteFile(ctx context.Context, out io.Writer) (rows int64, err error) {
	writer, err := pqwrite.NewWriter(out, p.root, p.properties()...)
	if err != nil {
		return 0, err
	}
	writer.ZstdLevel = p.ZstdLevel
	maps.Copy(writer.KeyValueMetadata, p.shape.keyValues)
	for more := true; more; {
		written, err := p.writeRowGroup(ctx, writer)
		if err != nil {
			return 0, err
		}
		rows += int64(written)
		isFooterFull := int64(writer.RowGroups*len(p.buffers))*footerBytesPerChunk >= max(p.MemoryBytes/2, 16<<20)
		if writer.BytesWritten() >= p.FileBytes*9/10 || isFooterFull && len(p.unwritten) == 0 {
			break
		}
		if more, err = p.More(ctx); err != nil {
			return 0, err
		}
	}
	if p.Tracker != nil {
		writer.Attachment = p.Tracker.Finish()
	}
	return rows, writer.Close()
}

// track reports the origins of these buffered rows to the Tracker.
func (p *Packer) track(rows []int32) {
	var origins []uint64
	for p.Tracker != nil && len(rows) > 0 {
		some := rows[:min(len(rows), levelsPerBatch)]
		origins, rows = origins[:0], rows[len(some):]
		for _, row := range some {
			origins = append(origins, p.origins[row])
		}
		p.Tracker.Add(origins)
	}
}

func (p *Packer) writeRowGroup(ctx context.Context, writer *pqwrite.Writer) (rows int, err error) {
	var longest int64
	var sizes []int64
	for _, column := range p.buffers {
		longest, sizes = max(longest, column.longest), append(sizes, column.bytes())
	}
	release, err := p.limits.ReserveForWriting(ctx, longest)
	if err != nil {
		return 0, err
	}
	defer release()
	groupBytes, groupRows := p.rowGroupLimits()
	before := writer.BytesWritten()
	rows = min(max(int(float64(min(groupBytes, p.FileBytes-before))/p.rowBytes), 1), groupRows)
	if len(p.unwritten) < rows+rows/4 {
		rows = len(p.unwritten) // Make this row group a little larger, to avoid a tiny one after it.
	}
	fill := func(column int, to *pqwrite.ChunkWriter) error {
		return cmp.Or(p.buffers[column].writeRows(to, p.unwritten[:rows]), ctx.Err())
	}
	if p.cores() > 1 && longest < pqwrite.PageBytes {
		err = writer.WriteRowGroupOn(ctx, p.cores(), largestFirst(sizes), fill)
	} else {
		err = writer.WriteRowGroup(fill)
	}
	p.track(p.unwritten[:rows])
	p.unwritten = p.unwritten[rows:]
	p.rowBytes = float64(writer.BytesWritten()-before+1) / float64(rows)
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
	if p.OptimizeForReads {
		properties = append(properties, parquet.WithPageIndexEnabled(true), parquet.WithDictionaryPageSizeLimit(4<<20))
	}
	return properties
}
