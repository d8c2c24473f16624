package pqcopy

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/onerow/onerow/engines/internal/extsort"
	"github.com/onerow/onerow/engines/internal/parquet/pqfile"
	"github.com/onerow/onerow/engines/internal/parquet/pqread"
)

// maxSampleRows is how many rows an order is fitted to, if not all of them fit in memory.
const maxSampleRows = 128 << 10

// spilledSort holds all of a Packer's rows, in order and mostly on disk.
type spilledSort struct {
	sorter *extsort.Sorter
	rows   *extsort.Reader
	// rowBytes is the average size of a row in its input file.
	rowBytes float64
}

// sortOnDisk starts over when the buffers have filled before the last input. It reads the inputs once for a sample, to
// which it fits the orders, and once more to sort them.
func (p *Packer) sortOnDisk(ctx context.Context) error {
	sampleRows := max(min(p.complete.count/4, maxSampleRows), 1)
	p.Close()
	p.opened, p.origins, p.complete.count = len(p.inputs), nil, 0
	for _, column := range p.buffers {
		*column = *newColumnBuffer(column.Descr())
	}
	makers, err := p.fitToSample(ctx, sampleRows)
	if err != nil {
		return err
	}
	reader, err := NewPacker(p.shape, p.inputs, p.PackOptions)
	if err != nil {
		return err
	}
	defer reader.Close()
	reader.MemoryBytes = min(p.MemoryBytes/4, rowGroupBytes)
	p.spilled = &spilledSort{sorter: extsort.New(p.MemoryBytes/2, p.ScratchDir)}
	var rows, storedBytes int64
	for reader.hasInput() {
		if err := reader.fill(ctx); err != nil {
			return err
		}
		if err := reader.addTo(p.spilled.sorter, makers); err != nil {
			return err
		}
		rows, storedBytes = rows+int64(reader.complete.count), storedBytes+reader.storedBytes
	}
	p.spilled.rowBytes = float64(storedBytes) / float64(rows)
	p.spilled.rows, err = p.spilled.sorter.Sorted()
	return err
}

// fitToSample fits the orders to about this many rows, which are taken at random from all inputs.
func (p *Packer) fitToSample(ctx context.Context, sampleRows int) ([]keyMaker, error) {
	var rows int64
	for _, input := range p.inputs {
		rows += input.Rows
	}
	stride, dice, thinned := max(rows/int64(sampleRows), 1), rand.New(rand.NewPCG(1, 2)), slices.Clone(p.inputs)
	for i, input := range p.inputs {
		thinned[i].Open = func(ctx context.Context) (pqread.Source, *roaring.Bitmap, error) {
			source, live, err := input.Open(ctx)
			if err != nil {
				return source, nil, err
			}
			chosen := roaring.New()
			for start := int64(0); start < input.Rows; start += stride {
				chosen.Add(uint32(start + dice.Int64N(stride)))
			}
			if chosen.And(live); i == 0 && !live.IsEmpty() {
				chosen.Add(live.Minimum())
			}
			return source, chosen, nil
		}
	}
	options := p.PackOptions
	options.Tracker = nil
	sampler, err := NewPacker(p.shape, thinned, options)
	if err != nil {
		return nil, err
	}
	defer sampler.Close()
	if err := sampler.fill(ctx); err != nil || sampler.complete.count == 0 {
		return nil, err
	}
	return fitAll(p.Orders, sampler.complete, rows)
}

// addTo adds each buffered row to a sorter, as its origin and then its columns.
func (p *Packer) addTo(sorter *extsort.Sorter, makers []keyMaker) error {
	keys, err := keysOf(p.complete, makers)
	var record []byte
	for row := 0; err == nil && row < p.complete.count; row++ {
		if record = record[:0]; p.Tracker != nil {
			record = binary.LittleEndian.AppendUint64(record, p.origins[row])
		}
		for _, column := range p.buffers {
			record = column.encodeRow(record, row)
		}
		err = sorter.Add(keys.Bytes(row), record)
	}
	return err
}

// fillFromDisk buffers the next row group of a spilled sort.
func (p *Packer) fillFromDisk() error {
	groupBytes, groupRows := p.rowGroupLimits()
	var bytes int64
	for bytes < p.MemoryBytes/2 && p.complete.count < groupRows && p.storedBytes < groupBytes {
		_, record, err := p.spilled.rows.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		const offsetBytes = 8
		bytes += int64(len(record) + offsetBytes*len(p.buffers))
		if p.Tracker != nil {
			p.origins, record = append(p.origins, binary.LittleEndian.Uint64(record)), record[originSize:]
		}
		for _, column := range p.buffers {
			record = column.decodeRow(record)
		}
		p.complete.count++
		p.storedBytes = int64(p.spilled.rowBytes * float64(p.complete.count))
	}
	return nil
}

// encodeRow appends a row's levels, each with its value. Only a repeated column has a count, and repetition levels.
func (b *columnBuffer) encodeRow(to []byte, row int) []byte {
	first, end := b.levelsOf(row)
	isRepeated := b.column.MaxRepetitionLevel() > 0
	if isRepeated {
		to = binary.LittleEndian.AppendUint32(to, uint32(end-first))
	}
	for level := first; level < end; level++ {
		if to = binary.LittleEndian.AppendUint16(to, uint16(b.defLevels[level])); isRepeated {
			to = binary.LittleEndian.AppendUint16(to, uint16(b.repLevels[level]))
		}
		to = append(to, b.values[b.offset(level):b.offset(level+1)]...)
	}
	return to
}

// decodeRow adds the row that encodeRow wrote, and returns what follows it.
func (b *columnBuffer) decodeRow(from []byte) []byte {
	levels, isRepeated := uint32(1), b.column.MaxRepetitionLevel() > 0
	if isRepeated {
		levels, from, b.starts = binary.LittleEndian.Uint32(from), from[4:], append(b.starts, len(b.defLevels))
	}
	for range levels {
		defLevel, size := int16(binary.LittleEndian.Uint16(from)), b.width
		if from = from[2:]; isRepeated {
			b.repLevels, from = append(b.repLevels, int16(binary.LittleEndian.Uint16(from))), from[2:]
		}
		if b.width == 0 && defLevel == b.column.MaxDefinitionLevel() {
			size = pqfile.PlainSize(from, 0)
		}
		b.defLevels, b.values = append(b.defLevels, defLevel), append(reserve(b.values, size), from[:size]...)
		if from, b.longest = from[size:], max(b.longest, int64(size)); b.width == 0 {
			b.ends = append(b.ends, len(b.values))
		}
	}
	return from
}
