package workflows

import (
	"cmp"
	"time"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/strictjson"
)

// FollowRequest is an action, and how to keep applying it. docs/follow.md describes each field.
type FollowRequest struct {
	engines.Action
	// Every is how often the table is checked for new commits, by default DefaultFollowInterval.
	Every    string `json:"every,omitempty"`
	Maintain bool   `json:"maintain,omitempty"`
	// State is set only by the workflow itself, when it continues as new.
	State *FollowState `json:"state,omitempty"`
}

// The default and the limits of FollowRequest.Every.
const (
	DefaultFollowInterval = 5 * time.Second
	MinFollowInterval     = 100 * time.Millisecond
	MaxFollowInterval     = engines.Day
)

// UnmarshalJSON takes the place of the action's own, which knows nothing of the other fields.
func (f *FollowRequest) UnmarshalJSON(data []byte) error {
	type action engines.Action
	var flat struct {
		action
		Every    string       `json:"every"`
		Maintain bool         `json:"maintain"`
		State    *FollowState `json:"state"`
	}
	err := strictjson.Unmarshal(data, &flat)
	*f = FollowRequest{Action: engines.Action(flat.action), Every: flat.Every, Maintain: flat.Maintain, State: flat.State}
	return err
}

// Validate runs the checks that do not need the table's schema.
func (f FollowRequest) Validate() error {
	if err := f.Action.Validate(); err != nil {
		return err
	}
	switch every := f.interval(); {
	case every < MinFollowInterval || every > MaxFollowInterval:
		return engines.Invalid.Errorf("%s: every is %q, and must be a duration from %s to 1d, such as 5s.", f.Table, f.Every, MinFollowInterval)
	case f.Report != "":
		return engines.Invalid.Errorf("%s: each run of a follow would replace the report. Leave it out, and use scan for one.", f.Table)
	case f.Backup:
		return engines.Invalid.Errorf("%s: with backup, a follow would copy the table after every commit. Leave it out: each run can still be undone.", f.Table)
	}
	return nil
}

// FollowName is the action's name, or else the table's.
func (f FollowRequest) FollowName() string { return cmp.Or(f.Name, f.Table) }

// interval is zero if Every is not a duration.
func (f FollowRequest) interval() time.Duration {
	every, _ := engines.ParseDuration(cmp.Or(f.Every, DefaultFollowInterval.String()))
	return every
}
