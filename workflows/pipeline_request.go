package workflows

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/choice"
	"github.com/onerow/onerow/internal/strictjson"
)

// MaxSteps keeps a pipeline's result, which has an entry for each, inside Temporal's limit for a payload.
const MaxSteps = 100

// PipelineRequest lists steps to run in order. docs/schedules.md describes each field.
type PipelineRequest struct {
	Name    string  `json:"name,omitempty"`
	OnError OnError `json:"on_error,omitempty"`
	// Notify names a webhook connection, which is told how each run ended.
	Notify string `json:"notify,omitempty" blank:"refuse"`
	Steps  []Step `json:"steps"`
}

// OnError says what a pipeline does after a step or a table has failed. The default is StopOnError.
type OnError string

// The choices of OnError.
const (
	StopOnError     OnError = "stop"
	ContinueOnError OnError = "continue"
)

// UnmarshalText takes the choice in any letter case.
func (o *OnError) UnmarshalText(text []byte) error {
	*o = OnError(strings.ToLower(strings.TrimSpace(string(text))))
	return nil
}

// ScanStep counts duplicates, and changes nothing.
type ScanStep struct {
	engines.Action
	// Check makes duplicates an error.
	Check bool `json:"check,omitempty"`
}

// UnmarshalJSON takes the place of the action's own, which knows nothing of check.
func (s *ScanStep) UnmarshalJSON(data []byte) error {
	type action engines.Action
	var flat struct {
		action
		Check bool `json:"check"`
	}
	err := strictjson.Unmarshal(data, &flat)
	*s = ScanStep{Action: engines.Action(flat.action), Check: flat.Check}
	return err
}

// Step is one step of a pipeline, and has exactly one of its fields.
type Step struct {
	Deduplicate *engines.Action   `json:"deduplicate,omitempty"`
	Scan        *ScanStep         `json:"scan,omitempty"`
	Optimize    *engines.Optimize `json:"optimize,omitempty"`
	Vacuum      *engines.Vacuum   `json:"vacuum,omitempty"`
	Workflow    *OwnWorkflow      `json:"workflow,omitempty"`
}

// OwnWorkflow is a user-defined workflow, which runs on the user's own worker.
type OwnWorkflow struct {
	Type      string `json:"type"`
	TaskQueue string `json:"task_queue"`
	// Input is the workflow's one argument. Left out, it gets none.
	Input json.RawMessage `json:"input,omitempty"`
	// Timeout is a duration such as 2h, after which the step fails. Left out, there is no limit.
	Timeout string `json:"timeout,omitempty"`
}

// UnmarshalJSON refuses unknown fields.
func (p *PipelineRequest) UnmarshalJSON(data []byte) error {
	type plain PipelineRequest
	return strictjson.Unmarshal(data, (*plain)(p))
}

// StepError is a validation error in one step.
type StepError struct {
	// Index counts from 0.
	Index int
	Err   error
}

func (e *StepError) Error() string { return fmt.Sprintf("Step %d: %v", e.Index+1, e.Err) }

func (e *StepError) Unwrap() error { return e.Err }

// Validate checks every step as far as it can without the tables, so that an invalid step is reported before
// the first one runs.
func (p PipelineRequest) Validate() error {
	switch {
	case len(p.Steps) == 0:
		return engines.Invalid.Errorf(`The pipeline has no steps. Write {"steps": [{"deduplicate": {"table": "dwh/sales/orders"}}]}.`)
	case len(p.Steps) > MaxSteps:
		return engines.Invalid.Errorf("The pipeline has %d steps, and may have %d. Split it.", len(p.Steps), MaxSteps)
	}
	if err := choice.Check("on_error", p.OnError, StopOnError, ContinueOnError); err != nil {
		return engines.Invalid.Errorf("%w.", err)
	}
	for i, step := range p.Steps {
		if err := step.validate(); err != nil {
			return &StepError{Index: i, Err: err}
		}
	}
	return nil
}

// Title is the pipeline's name, or the default one.
func (p PipelineRequest) Title() string { return cmp.Or(p.Name, "Pipeline") }

// Table is the table that all of the steps work on, or "" if they work on several or none.
func (p PipelineRequest) Table() (only string) {
	for _, step := range p.Steps {
		table := step.Table()
		only = cmp.Or(only, table)
		if table != "" && table != only || engines.IsPattern(table) {
			return ""
		}
	}
	return only
}

func (s Step) validate() error {
	given := []bool{s.Deduplicate != nil, s.Scan != nil, s.Optimize != nil, s.Vacuum != nil, s.Workflow != nil}
	if len(slices.DeleteFunc(given, func(is bool) bool { return !is })) != 1 {
		return engines.Invalid.Errorf("a step has exactly one of deduplicate, scan, optimize, vacuum and workflow. Put each in a { } of its own.")
	}
	if action := s.Action(); action != nil && action.Report != "" && engines.IsPattern(action.Table) {
		return engines.Invalid.Errorf("report is one file, and a pattern matches many tables. Leave it out, or name one table.")
	}
	return s.child().validationErr
}

// Action returns the action of a deduplicate or a scan, and nil for any other step.
func (s Step) Action() *engines.Action {
	if s.Scan != nil {
		return &s.Scan.Action
	}
	return s.Deduplicate
}

// Table returns the step's table or pattern. A workflow of the user's has none.
func (s Step) Table() string { return s.child().table }

// On returns a copy of the step for another table.
func (s Step) On(table string) Step {
	switch {
	case s.Deduplicate != nil:
		s.Deduplicate = new(*s.Deduplicate)
		s.Deduplicate.Table = table
	case s.Scan != nil:
		s.Scan = new(*s.Scan)
		s.Scan.Table = table
	case s.Optimize != nil:
		s.Optimize = new(*s.Optimize)
		s.Optimize.Table = table
	case s.Vacuum != nil:
		s.Vacuum = new(*s.Vacuum)
		s.Vacuum.Table = table
	}
	return s
}

func (w OwnWorkflow) validate() error {
	if w.Type == "" || w.TaskQueue == "" {
		return engines.Invalid.Errorf(`a workflow needs "type", the name under which it is registered, and "task_queue", that of its worker.`)
	}
	if w.Timeout == "" {
		return nil
	}
	timeout, err := engines.ParseDuration(w.Timeout)
	if err == nil && timeout == 0 {
		err = engines.Invalid.Errorf("timeout must be more than 0. Leave it out for no limit.")
	}
	return err
}

// child is the workflow that a step starts.
type child struct {
	workflow, table string
	// input is a list since that is how Temporal takes arguments, and holds one at most.
	input         []any
	validationErr error
}

func (s Step) child() child {
	switch {
	case s.Deduplicate != nil:
		return child{"Deduplicate", s.Deduplicate.Table, []any{s.Deduplicate}, s.Deduplicate.Validate()}
	case s.Scan != nil:
		return child{"Scan", s.Scan.Table, []any{s.Scan.Action}, s.Scan.Validate()}
	case s.Optimize != nil:
		return child{"Optimize", s.Optimize.Table, []any{s.Optimize}, s.Optimize.Validate()}
	case s.Vacuum != nil:
		return child{"Vacuum", s.Vacuum.Table, []any{s.Vacuum}, s.Vacuum.Validate()}
	case s.Workflow == nil:
		return child{}
	case len(s.Workflow.Input) == 0:
		return child{workflow: s.Workflow.Type, validationErr: s.Workflow.validate()}
	}
	return child{s.Workflow.Type, "", []any{s.Workflow.Input}, s.Workflow.validate()}
}
