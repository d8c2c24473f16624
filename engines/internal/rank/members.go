package rank

// Member is a row whose key loses rows: a loser, or the winner that it lost to.
type Member struct {
	// Row has the flags that the row was added with.
	Row   Row
	Group Group
	Role  Role
}

// Group is GroupBits of a key's hash. The rows of one key have the same Group in every Ranker. So do a few keys that
// have nothing to do with it, so a Group may only decide which rows to look at again.
type Group uint32

// GroupBits is the width of a Group.
const GroupBits = 23

// Role says what becomes of a Member.
type Role uint8

// The roles. Every key that loses rows has exactly one member whose role is not Loser.
const (
	Loser Role = iota
	Survivor
	// WinningMarker is removed, together with the rest of its key.
	WinningMarker
	// WinningTombstone is no row of the table. All rows of its key are losers.
	WinningTombstone
)

// IsRemoved reports whether a member with this role is a row to remove.
func (r Role) IsRemoved() bool { return r == Loser || r == WinningMarker }

func roleOfWinner(row Row) Role {
	switch {
	case row.isTombstone():
		return WinningTombstone
	case row&Marker != 0:
		return WinningMarker
	}
	return Survivor
}

func groupOf(keyWord, hashMask uint64) Group {
	return Group(mix(keyWord, groupSeed) & hashMask >> (64 - GroupBits))
}
