package workflows

import (
	"cmp"

	"go.temporal.io/sdk/workflow"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/strictjson"
)

// ScanRequest is an action, and how much to show of what it would remove.
type ScanRequest struct {
	engines.Action

	// Samples is how many of the worst keys to return rows for. Those rows go into history.
	Samples int `json:"samples,omitempty"`
}

// UnmarshalJSON takes the place of the action's own, which knows nothing of samples.
func (s *ScanRequest) UnmarshalJSON(data []byte) error {
	type action engines.Action
	var flat struct {
		action

		Samples int `json:"samples"`
	}
	err := strictjson.Unmarshal(data, &flat)
	*s = ScanRequest{Action: engines.Action(flat.action), Samples: flat.Samples}
	return err
}

// Validate runs the checks that do not need the table's schema.
func (s ScanRequest) Validate() error {
	if s.Samples < 0 || s.Samples > engines.MaxSamples {
		return engines.Invalid.Errorf("samples is %d, and must be from 0 to %d.", s.Samples, engines.MaxSamples)
	}
	return s.Action.Validate()
}

// ScanResult is what Deduplicate would do with the same action.
type ScanResult struct {
	Table string `json:"table"`
	engines.ScanResult

	Survivor   engines.Survivor `json:"survivor"`
	Where      string           `json:"where,omitempty"`
	DeleteWhen string           `json:"delete_when,omitempty"`
	Report     *engines.Report  `json:"report,omitempty"`
	// KeptForSeconds is how long a lakehouse run could be undone. It replaces engines.ScanResult.KeptFor.
	KeptForSeconds int64 `json:"kept_for_seconds,omitempty"`
}

// Scan previews an action. It writes nothing but its report, takes no table lock, and reports guards as warnings.
func Scan(ctx workflow.Context, request ScanRequest) (ScanResult, error) {
	if err := request.Validate(); err != nil {
		return ScanResult{}, readFailure(ctx, err)
	}
	r, err := prepare(ctx, request.Action)
	if err == nil {
		r.job.Preview, r.job.Samples = true, request.Samples
		err = r.scan(ctx)
	}
	if err != nil {
		return ScanResult{}, readFailure(ctx, err)
	}
	result := ScanResult{
		Table:      r.job.Table.String(),
		ScanResult: r.found,
		Survivor:   engines.Survivor{Mode: cmp.Or(request.Survivor.Mode, engines.Any), OrderBy: r.found.OrderBy},
		Where:      request.Where,
		DeleteWhen: request.DeleteWhen,
		Report:     r.report,
	}
	result.KeptForSeconds, result.KeptFor = int64(r.found.KeptFor.Seconds()), 0
	return result, nil
}
