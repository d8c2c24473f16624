package rank

import "context"

// GroupedRow is a row whose key loses rows.
type GroupedRow struct {
	// Group is the number of one of the key's rows, and the same for all of them.
	Row, Group int64
	IsKept     bool
}

// ListGroups is Rank for a caller that must know exactly which rows share a key. It passes each such row to visit once,
// from many goroutines.
func (r *Ranker) ListGroups(ctx context.Context, visit func([]GroupedRow) error) error {
	r.onGrouped = visit
	_, err := r.Rank(ctx, 0, func([]Member) {})
	return err
}

// listGroups reads a ranked pass again, and looks up each row's winner.
func (t *hashTable) listGroups(bucket int, part pass) error {
	layout, mask := t.ranker.layout, t.ranker.hashMask
	var grouped []GroupedRow
	// A key that a tombstone has won is named by the first of its rows.
	names := map[int]int64{}
	return t.ranker.eachChunk(bucket, &t.reader, func(words []uint64) error {
		for grouped = grouped[:0]; len(words) > 0; words = words[layout.size(words):] {
			key, row := words[keyWord], Row(words[rowWord])
			if row.isTombstone() || part.depth > 0 && mix(key, passSeed)&mask>>(64-part.depth) != part.prefix {
				continue
			}
			index := t.indexOf(words)
			best := t.entries[index]
			if best.copies == 1 && best.row&Marker == 0 {
				continue
			}
			name := best.row.Number()
			if best.row.isTombstone() {
				if _, isNamed := names[index]; !isNamed {
					names[index] = row.Number()
				}
				name = names[index]
			}
			grouped = append(grouped, GroupedRow{Row: row.Number(), Group: name, IsKept: name == row.Number() && best.row&Marker == 0})
		}
		return t.ranker.onGrouped(grouped)
	})
}

// indexOf returns the entry for the key of a record that has been added.
func (t *hashTable) indexOf(record []uint64) int {
	for slot := scale(mix(record[keyWord], slotSeed)&t.ranker.hashMask, len(t.slots)); ; slot = (slot + 1) & (len(t.slots) - 1) {
		index := int(t.slots[slot]) - 1
		if best := &t.entries[index]; t.ranker.layout.sameKey(record, best.key, best.row, t.tail(index)) {
			return index
		}
	}
}
