package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v3"

	"github.com/onerow/onerow/client"
	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/yamljson"
	"github.com/onerow/onerow/workflows"
)

func (a *app) profileCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "profile TABLE | PATTERN",
		Short: "Find which tables have duplicates, and by which key",
		Long: `Propose each table's key: columns that are nearly unique, and whose repeats look like copies or
versions of one row. The counts are exact. It changes no table.

In a pattern, * is part of one segment and ** any number of segments.`,
		Example: `  onerow profile dwh/sales/orders
  onerow profile 'dwh/**' --write jobs.yaml`,
		Args: oneTable,
	}
	path := command.Flags().String("write", "", "draft a jobs `file` that scans each table by its key")
	command.RunE = func(command *cobra.Command, args []string) error {
		pattern, err := a.tableName(args[0])
		if err != nil {
			return err
		}
		if _, err := os.Stat(*path); err == nil {
			return engines.Invalid.Errorf("%s exists, and a draft would replace your changes. Name another file.", *path)
		}
		return a.connected(command.Context(), func(c *client.Client) error {
			display := newDisplay(a.err)
			result, err := c.Profile(command.Context(), pattern, display.show)
			if display.close(); err != nil {
				return err
			}
			a.printProfiles(result)
			if *path != "" {
				err = a.writeDraft(*path, result.Tables)
			}
			if unread := slices.DeleteFunc(result.Tables, func(p engines.Profile) bool { return p.Error == "" }); len(unread) > 0 {
				err = errors.Join(err, engines.Failed.Errorf("%s could not be read.", plural(int64(len(unread)), "table")))
			}
			return err
		})
	}
	return command
}

func (a *app) printProfiles(result client.ProfileResult) {
	if a.settings.JSON {
		printJSON(a.out, result)
		return
	}
	for _, profile := range result.Tables {
		colour := map[engines.Verdict]style{engines.HasDuplicates: yellow, engines.IsClean: green, "": red}[profile.Verdict]
		a.out.printf("%s  %s\n", a.out.styled(bold, oneLine(profile.Table)), a.out.styled(colour, oneLine(profile.Summary+strings.TrimPrefix(profile.Error, profile.Table+": "))))
		// Of many tables, only the best key of those with duplicates is worth the room.
		for i, candidate := range profile.Candidates {
			if len(result.Tables) == 1 || i == 0 && profile.Verdict == engines.HasDuplicates {
				a.out.printf("%s%s  %s\n", cardIndent, oneLine(flagsOf(candidate)), a.out.styled(faint, "("+plural(candidate.RowsToRemove, "row")+" to remove)"))
				a.out.printf("%s\n", a.out.wrap(cardIndent+cardIndent+oneLine(candidate.Why), cardIndent+cardIndent))
			}
		}
	}
}

var needsNoQuotes = regexp.MustCompile(`^[\w,.]+$`)

// flagsOf returns the flags of scan and dedup for a candidate, quoted for a shell.
func flagsOf(candidate engines.Candidate) string {
	var flags []string
	add := func(flag string, names []string) {
		escaped := make([]string, len(names))
		for i, name := range names {
			escaped[i] = strings.ReplaceAll(name, ",", `\,`)
		}
		if list := strings.Join(escaped, ","); needsNoQuotes.MatchString(list) {
			flags = append(flags, flag, list)
		} else if list != "" {
			flags = append(flags, flag, "'"+strings.ReplaceAll(list, "'", `'\''`)+"'")
		}
	}
	add("--keys", candidate.Keys)
	add("--except", candidate.Except)
	add("--latest", candidate.OrderBy)
	add("--null-keys", []string{string(candidate.NullKeys)})
	return strings.Join(flags, " ")
}

// writeDraft writes jobs that scan each table by its best key.
func (a *app) writeDraft(path string, profiles []engines.Profile) error {
	profiles = slices.DeleteFunc(slices.Clone(profiles), func(p engines.Profile) bool { return len(p.Candidates) == 0 })
	jobs := &yaml.Node{Kind: yaml.MappingNode}
	for some := range slices.Chunk(profiles, workflows.MaxSteps) {
		job, name := client.Job{Cron: "0 4 * * *", OnError: workflows.ContinueOnError}, "nightly"
		if len(jobs.Content) > 0 {
			name = fmt.Sprint(name, "-", len(jobs.Content)/2+1)
		}
		for _, profile := range some {
			job.Steps = append(job.Steps, workflows.Step{Scan: &workflows.ScanStep{Action: profile.Candidates[0].Action(profile.Table)}})
		}
		node, err := yamljson.ToYAML(job)
		if err != nil {
			return err
		}
		for i, step := range node.Content[len(node.Content)-1].Content {
			step.HeadComment = oneLine(some[i].Summary + " " + some[i].Candidates[0].Why)
		}
		jobs.Content = append(jobs.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: name}, node)
	}
	top := &yaml.Node{Kind: yaml.ScalarNode, Value: "jobs", HeadComment: "Drafted by onerow profile. These steps only scan. Once you have checked a table's key, change its\n" +
		"\"scan\" to \"deduplicate\", and give it a max_removed_fraction."}
	text, err := yamljson.Format(&yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{top, jobs}})
	if err == nil {
		err = writeNewFile(path, text, 0o644)
	}
	if err == nil {
		a.err.printf("Wrote %s, which scans %s. Next: onerow apply -f %[1]s\n", oneLine(path), plural(int64(len(profiles)), "table"))
	}
	return err
}

func writeNewFile(path, text string, mode fs.FileMode) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return engines.Invalid.Errorf("The file cannot be made: %w.", err)
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close())
}
