package console

import (
	"cmp"
	"net/http"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/rules"
)

// permanent is the error kind that makes the page ask the user to confirm a run that cannot be undone.
const permanent engines.ErrorKind = "Permanent"

// consent is an action, and whether its user accepts that its runs cannot be undone.
type consent struct {
	Action    engines.Action `json:"action"`
	Permanent bool           `json:"permanent"`
}

// validateRun checks an action that is about to be run or scheduled. Consent is enforced here and not in the
// pages, so that no way of starting a run can skip it.
func (c *Console) validateRun(r *http.Request, given consent) error {
	action := given.Action
	table, err := c.tableOf(r, action)
	if err = cmp.Or(err, table.checkWritable()); err != nil || given.Permanent {
		return err
	}
	keepsRows := table.Capabilities.KeepsRemovedRows
	keepsNothing := action.UndoWindow(engines.Day) == 0 || keepsRows && action.KeepRemoved != nil && !*action.KeepRemoved
	switch {
	case !keepsNothing || action.Backup:
		return nil
	case keepsRows:
		return permanent.Errorf("This action keeps no removed rows, so those removed from %s would be gone for good.", action.Table)
	}
	return permanent.Errorf("This action keeps nothing for an undo, so the rows removed from %s would be gone for good after a vacuum.", action.Table)
}

// tableOf validates an action against its table and returns the table, so that errors show now and not when a
// schedule runs.
func (c *Console) tableOf(r *http.Request, action engines.Action) (tableView, error) {
	if err := action.Validate(); err != nil {
		return tableView{}, err
	}
	table, err := c.describe(r, action.Table)
	if err != nil {
		return tableView{}, err
	}
	return table, bind(action, table.Description)
}

// bind checks the action's column names against its table.
func bind(action engines.Action, table engines.Description) error {
	_, err := rules.BindAction(action, table)
	return err
}
