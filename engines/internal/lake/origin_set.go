package lake

import (
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
)

// OriginSet identifies rows by where they were first committed, which stays the same when onerow rewrites them. It maps
// an Origin's Name to positions in it.
type OriginSet map[string]*roaring.Bitmap

// Add adds some of a file's rows.
func (s OriginSet) Add(file *OriginReader, positions *roaring.Bitmap) (err error) {
	var rows []RowOrigin
	for first, end := range positions.Ranges() {
		for at := int64(first); at < int64(end); at += rowsPerBlock {
			if rows, err = file.AppendRows(rows[:0], at, min(int64(end)-at, rowsPerBlock)); err != nil {
				return err
			}
			for _, row := range rows {
				name := file.Origins[row>>32].Name
				if s[name] == nil {
					s[name] = roaring.New()
				}
				s[name].Add(uint32(row))
			}
		}
	}
	return nil
}

// Len is the number of rows in the set.
func (s OriginSet) Len() (rows int64) {
	for _, positions := range s {
		rows += int64(positions.GetCardinality())
	}
	return rows
}

// Find returns the positions of the set's rows in a file that has this many rows.
func (s OriginSet) Find(file *OriginReader, fileRows int64) (found *roaring.Bitmap, err error) {
	found = roaring.New()
	wanted := make([]*roaring.Bitmap, len(file.Origins))
	for i, origin := range file.Origins {
		wanted[i] = s[origin.Name]
	}
	if !slices.ContainsFunc(wanted, func(positions *roaring.Bitmap) bool { return positions != nil }) {
		return found, nil
	}
	var rows []RowOrigin
	for first := int64(0); first < fileRows; first += rowsPerBlock {
		if rows, err = file.AppendRows(rows[:0], first, min(fileRows-first, rowsPerBlock)); err != nil {
			return nil, err
		}
		for i, row := range rows {
			if positions := wanted[row>>32]; positions != nil && positions.Contains(uint32(row)) {
				found.Add(uint32(first) + uint32(i))
			}
		}
	}
	return found, nil
}
