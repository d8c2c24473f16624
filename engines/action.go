package engines

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/onerow/onerow/internal/choice"
	"github.com/onerow/onerow/internal/expr"
	"github.com/onerow/onerow/internal/strictjson"
)

// Action says which table to deduplicate, and how. docs/action.md describes each field.
type Action struct {
	Table              string     `json:"table"`
	Name               string     `json:"name,omitempty"`
	Keys               Names      `json:"keys,omitempty"`
	Except             Names      `json:"except,omitempty"`
	Survivor           Survivor   `json:"survivor,omitzero"`
	Backup             bool       `json:"backup,omitempty"`
	KeepRemoved        *bool      `json:"keep_removed,omitempty"`
	NullKeys           NullKeys   `json:"null_keys,omitempty"`
	MaxRemovedFraction *float64   `json:"max_removed_fraction,omitempty"`
	Where              string     `json:"where,omitempty" blank:"refuse"` // An unset variable in a template must not widen a run.
	DeleteWhen         string     `json:"delete_when,omitempty" blank:"refuse"`
	RememberDeletes    string     `json:"remember_deletes,omitempty"`
	References         References `json:"references,omitempty"`
	AlsoRepoint        Names      `json:"also_repoint,omitempty"`
	FillNulls          Names      `json:"fill_nulls,omitempty"`
	Report             string     `json:"report,omitempty" blank:"refuse"`
	UndoFor            string     `json:"undo_for,omitempty"`
	DeleteMode         DeleteMode `json:"delete_mode,omitempty"`
}

// Survivor says which of a key's rows stays.
type Survivor struct {
	Mode    Mode  `json:"mode,omitempty"`
	OrderBy Names `json:"order_by,omitempty"`
}

// Mode is the way in which a survivor is chosen. The empty mode is Any.
type Mode string

// The survivor modes.
const (
	Any      Mode = "any"
	Latest   Mode = "latest"
	Earliest Mode = "earliest"
	// Prefer gives each term of the order its own direction.
	Prefer Mode = "prefer"
)

// NullKeys says whether NULL matches NULL in a key. If it is empty and the choice would change the result, the
// run is refused.
type NullKeys string

// The ways to treat NULL in a key.
const (
	NullsEqual    NullKeys = "equal"
	NullsDistinct NullKeys = "distinct"
)

// References says what to do about rows whose foreign key references a loser. The default is RefuseReferences.
type References string

// The ways to treat references to a loser.
const (
	RefuseReferences  References = "refuse"
	RepointReferences References = "repoint"
	// MergeReferences also keeps only one of the moved rows that would collide on a unique constraint.
	MergeReferences References = "merge"
)

// DeleteMode says how rows are deleted from a lakehouse table. If it is empty, the table's own setting
// applies.
type DeleteMode string

// The delete modes, under the names that Iceberg gives them.
const (
	CopyOnWrite DeleteMode = "copy-on-write"
	MergeOnRead DeleteMode = "merge-on-read"
)

// UnmarshalText takes the mode in any letter case.
func (m *DeleteMode) UnmarshalText(text []byte) error { return setChoice(m, text) }

// UnmarshalText takes the mode in any letter case.
func (m *Mode) UnmarshalText(text []byte) error { return setChoice(m, text) }

// UnmarshalText takes the choice in any letter case.
func (n *NullKeys) UnmarshalText(text []byte) error { return setChoice(n, text) }

// UnmarshalText takes the choice in any letter case.
func (r *References) UnmarshalText(text []byte) error { return setChoice(r, text) }

func setChoice[T ~string](to *T, text []byte) error {
	*to = T(strings.ToLower(strings.TrimSpace(string(text))))
	return nil
}

// WholeRow is the key that compares every column.
const WholeRow = "*"

// Names is a list of column names. In JSON it can also be a single string.
type Names []string

// UnmarshalJSON reads one name or a list of them.
func (n *Names) UnmarshalJSON(data []byte) error {
	var one string
	if data[0] == '"' && json.Unmarshal(data, &one) == nil {
		*n = Names{one}
		return nil
	}
	return json.Unmarshal(data, (*[]string)(n))
}

// UnmarshalJSON rejects unknown fields, so that a typo in "backup" cannot start a run without a backup.
func (a *Action) UnmarshalJSON(data []byte) error {
	type plain Action
	return strictjson.Unmarshal(data, (*plain)(a))
}

// Title is the action's name, or the default one.
func (a Action) Title() string {
	if a.Name != "" {
		return a.Name
	}
	return "Deduplicate - " + a.Table[strings.LastIndex(a.Table, "/")+1:]
}

// Validate runs the checks that do not need the table's schema.
func (a Action) Validate() error {
	if a.Table == "" {
		return Invalid.Errorf(`The action names no table. Add "table": "connection/namespace/table".`)
	}
	if _, err := ParseTableName(a.Table); err != nil {
		return err
	}
	_, whereErr := expr.ParseFilter("where", a.Where)
	for _, err := range []error{
		a.validateKeys(),
		a.Survivor.validate(),
		choice.Check("null_keys", a.NullKeys, NullsEqual, NullsDistinct),
		choice.Check("references", a.References, RefuseReferences, RepointReferences, MergeReferences),
		a.validateMerging(),
		choice.Check("delete_mode", a.DeleteMode, CopyOnWrite, MergeOnRead),
		a.validateGuards(),
		a.validateUndo(),
		whereErr,
		a.validateMarkers(),
	} {
		if err != nil {
			return Invalid.Errorf("%s: %w.", a.Table, err)
		}
	}
	return nil
}

func (a Action) validateKeys() error {
	wholeRow := slices.Contains(a.Keys, WholeRow)
	switch {
	case slices.Contains(a.Keys, ""):
		return errors.New("keys holds an empty name")
	case wholeRow && len(a.Keys) > 1:
		return errors.New(`the key "*" is the whole row, and stands alone. Use except to leave columns out`)
	case !wholeRow && len(a.Except) > 0:
		return errors.New(`except leaves columns out of the key "*", and goes with no other key`)
	case wholeRow && a.NullKeys == NullsDistinct:
		return errors.New(`with the key "*" NULL always equals NULL. Leave out null_keys, or name the key's columns`)
	}
	return nil
}

func (a Action) validateGuards() error {
	if limit := a.MaxRemovedFraction; limit != nil && !(*limit >= 0 && *limit <= 1) {
		return errors.New("max_removed_fraction must be from 0 to 1, such as 0.1 for a tenth of the rows")
	}
	return nil
}

func (a Action) validateMerging() error {
	switch extension := strings.ToLower(path.Ext(a.Report)); {
	case slices.Contains(a.FillNulls, "") || slices.Contains(a.AlsoRepoint, ""):
		return errors.New("fill_nulls or also_repoint holds an empty name")
	case slices.Contains(a.FillNulls, WholeRow) && len(a.FillNulls) > 1:
		return errors.New(`in fill_nulls, "*" is every column that can be filled, and stands alone`)
	case a.Report != "" && extension != ".csv" && extension != ".parquet":
		return fmt.Errorf("report is %q, and must end with .csv or .parquet", a.Report)
	}
	return nil
}

func (a Action) validateUndo() error {
	if a.Backup && a.KeepRemoved != nil && !*a.KeepRemoved {
		return errors.New("keep_removed is always on with backup, since rows can arrive after the copy. Leave one of them out")
	}
	if a.UndoFor == "" {
		return nil
	}
	window, err := ParseDuration(a.UndoFor)
	switch {
	case err != nil:
		return fmt.Errorf("undo_for is %q, and must be a duration such as 1h or 14d, or 0", a.UndoFor)
	case window > MaxUndoWindow:
		return fmt.Errorf("undo_for is at most %s", FormatDuration(MaxUndoWindow))
	case a.KeepRemoved != nil && *a.KeepRemoved != (window > 0):
		return fmt.Errorf("undo_for %s contradicts keep_removed %t. Leave one of them out", a.UndoFor, *a.KeepRemoved)
	}
	return nil
}

func (a Action) validateMarkers() error {
	window, err := ParseDuration(cmp.Or(a.RememberDeletes, "0"))
	switch {
	case a.DeleteWhen == "" && a.RememberDeletes != "":
		return errors.New("remember_deletes has no effect without delete_when. Add that, or leave it out")
	case a.DeleteWhen != "" && len(a.Survivor.OrderBy) == 0:
		return errors.New("delete_when needs to know which of a key's rows came last. Name the log's position or time with --latest")
	case err != nil || window > MaxUndoWindow:
		return fmt.Errorf("remember_deletes is %q, and must be a duration such as 7d, or 0", a.RememberDeletes)
	}
	_, err = expr.ParseFilter("delete_when", a.DeleteWhen)
	return err
}

// DefaultTombstoneWindow is the default of remember_deletes. It is also Kafka's default retention, and so the
// longest that a feed can usually be replayed.
const DefaultTombstoneWindow = 7 * Day

// TombstoneWindow is how long a deleted key is remembered, and zero without delete markers. The action must be valid.
func (a Action) TombstoneWindow() time.Duration {
	if window, err := ParseDuration(a.RememberDeletes); err == nil || a.DeleteWhen == "" {
		return window
	}
	return DefaultTombstoneWindow
}

// MaxUndoWindow is a century, so that the undo's expiry time fits in every store's timestamp range.
const MaxUndoWindow = 36500 * Day

// UndoWindow is how long onerow keeps what the run's undo needs. The action must be valid.
func (a Action) UndoWindow(byDefault time.Duration) time.Duration {
	if window, err := ParseDuration(a.UndoFor); err == nil {
		return window
	}
	return byDefault
}

func (s Survivor) validate() error {
	if err := choice.Check("survivor.mode", s.Mode, Any, Latest, Earliest, Prefer); err != nil {
		return err
	}
	ordered := s.Mode != "" && s.Mode != Any
	switch {
	case ordered && (len(s.OrderBy) == 0 || slices.Contains(s.OrderBy, "")):
		return errors.New(`survivor.mode "` + string(s.Mode) + `" needs survivor.order_by, such as a timestamp`)
	case !ordered && len(s.OrderBy) > 0:
		return errors.New(`survivor.order_by has no effect with mode "any". Set survivor.mode to "latest", "earliest" or "prefer"`)
	}
	return nil
}
