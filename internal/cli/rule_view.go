package cli

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/onerow/onerow/engines"
)

// ruleFacts shows every choice that an action makes. usedKeys stands in for a key that the action leaves to the table.
func ruleFacts(action engines.Action, usedKeys []string) (facts [][]cell) {
	var keepRemoved, limit, backup string
	if action.KeepRemoved != nil {
		keepRemoved = strconv.FormatBool(*action.KeepRemoved)
	}
	if action.MaxRemovedFraction != nil {
		limit = fmt.Sprintf("%g%% of the rows", 100**action.MaxRemovedFraction)
	}
	if action.Backup {
		backup = "yes"
	}
	list := func(names []string) string { return strings.Join(names, ", ") }
	for _, fact := range [][2]string{
		{"Key", cmp.Or(list(action.Keys), list(usedKeys), "the table's identifier fields")}, {"Except", list(action.Except)},
		{"Row to keep", survivorRule(action.Survivor, false)}, {"Where", action.Where}, {"Delete when", action.DeleteWhen},
		{"Remember deletes", action.RememberDeletes}, {"NULL keys", string(action.NullKeys)}, {"Remove at most", limit},
		{"Fill NULLs", list(action.FillNulls)}, {"References", string(action.References)}, {"Also repoint", list(action.AlsoRepoint)},
		{"Backup", backup}, {"Keep removed", keepRemoved}, {"Undo for", action.UndoFor}, {"Delete mode", string(action.DeleteMode)},
		{"Report", action.Report},
	} {
		if fact[1] != "" {
			facts = append(facts, []cell{{fact[0], faint}, {text: fact[1]}})
		}
	}
	return facts
}
