package cli

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/onerow/onerow/client"
)

// completionTimeout is how long tab completion may block the shell.
const completionTimeout = 5 * time.Second

// candidates returns words that may follow, given the start of one.
type candidates func(ctx context.Context, c *client.Client, typed string) ([]string, error)

// completing completes a command's first argument.
func (a *app) completing(find candidates) cobra.CompletionFunc {
	return func(command *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		switch {
		case len(args) > 0:
			return nil, cobra.ShellCompDirectiveNoFileComp
		case location.MatchString(typed):
			return nil, cobra.ShellCompDirectiveFilterDirs
		}
		return a.complete(command.Context(), typed, find)
	}
}

// complete offers nothing on an error. Running the command will report it.
func (a *app) complete(ctx context.Context, typed string, find candidates) (words []string, _ cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(ctx, completionTimeout)
	defer cancel()
	_ = a.connected(ctx, func(c *client.Client) (err error) {
		words, err = find(ctx, c, typed)
		return err
	})
	// A line break in a name would be taken for the end of a word, and a tab for the start of its description.
	words = slices.DeleteFunc(words, func(word string) bool { return !strings.HasPrefix(word, typed) || oneLine(word) != word })
	if slices.ContainsFunc(words, func(word string) bool { return strings.HasSuffix(word, "/") }) {
		return words, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
	}
	return words, cobra.ShellCompDirectiveNoFileComp
}

// tableNames asks no connection for its tables until that one has been typed.
func tableNames(ctx context.Context, c *client.Client, typed string) ([]string, error) {
	if connection, _, chosen := strings.Cut(typed, "/"); chosen {
		return c.Tables(ctx, connection)
	}
	names, err := connectionNames(ctx, c, typed)
	for i := range names {
		names[i] += "/"
	}
	return names, err
}

func connectionNames(ctx context.Context, c *client.Client, _ string) (names []string, _ error) {
	connections, err := c.Connections(ctx)
	for _, connection := range connections {
		if connection.HasTables() {
			names = append(names, connection.Name)
		}
	}
	return names, err
}

func scheduleNames(ctx context.Context, c *client.Client, _ string) (names []string, _ error) {
	schedules, err := c.Schedules(ctx)
	for _, schedule := range schedules {
		names = append(names, schedule.Name)
	}
	return names, err
}

func runIDs(ctx context.Context, c *client.Client, _ string) (ids []string, _ error) {
	runs, err := c.Runs(ctx, 20)
	for _, run := range runs {
		ids = append(ids, run.RunID)
	}
	return ids, err
}

// completeColumn completes the last name in a flag's list, from the table that is the argument.
func (a *app) completeColumn(command *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	if len(args) == 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	name, _ := a.tableName(args[0])
	return a.complete(command.Context(), typed, func(ctx context.Context, c *client.Client, typed string) (lists []string, _ error) {
		table, err := c.Describe(ctx, name)
		for _, column := range table.Columns {
			lists = append(lists, typed[:strings.LastIndex(typed, ",")+1]+column.Name)
		}
		return lists, err
	})
}

// addCompletions goes by each command's usage line and its flags' names, so a new one gets them too.
func (a *app) addCompletions(command *cobra.Command) {
	if usage := strings.Fields(command.Use); len(usage) > 1 {
		argument := strings.Trim(usage[1], "[].")
		if find := map[string]candidates{"TABLE": tableNames, "CONNECTION": connectionNames, "RUN_ID": runIDs}[argument]; find != nil {
			command.ValidArgsFunction = a.completing(find)
		}
	}
	choices := func(words ...string) cobra.CompletionFunc {
		return cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)
	}
	for flag, complete := range map[string]cobra.CompletionFunc{
		"keys": a.completeColumn, "except": a.completeColumn, "latest": a.completeColumn, "earliest": a.completeColumn, "zorder": a.completeColumn,
		"null-keys": choices("equal", "distinct"), "references": choices("refuse", "repoint"), "log-level": choices("debug", "info", "warn", "error", "off"),
	} {
		_ = command.RegisterFlagCompletionFunc(flag, complete) // It fails for a flag that the command does not have.
	}
	for _, below := range command.Commands() {
		a.addCompletions(below)
	}
}
