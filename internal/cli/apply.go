package cli

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pmezard/go-difflib/difflib"
	"github.com/spf13/cobra"

	"github.com/onerow/onerow/client"
	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/yamljson"
	"github.com/onerow/onerow/workflows"
)

func (a *app) applyCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "apply -f jobs.yaml",
		Short: "Make the schedules match a jobs file",
		Long: `Create or update a schedule for each job in the file. Every table and column is checked first,
and nothing is changed if one is wrong. Applying the same file again changes nothing.

  jobs:
    nightly:
      cron: 0 4 * * *
      on_error: continue
      steps:
        - deduplicate: {table: dwh/sales/orders, keys: [order_id]}
        - optimize: {table: dwh/**}`,
		Example: `  onerow apply -f jobs.yaml --dry-run
  onerow apply -f jobs.yaml --prune`,
		Args: cobra.NoArgs,
	}
	var options client.ApplyOptions
	path := command.Flags().StringP("file", "f", "", "read the jobs from this YAML or JSON `file` (- for stdin)")
	command.Flags().BoolVar(&options.DryRun, "dry-run", false, "show the differences, and change nothing")
	command.Flags().BoolVar(&options.Prune, "prune", false, "delete the schedules that were made from this file, and that it no longer has")
	command.RunE = func(command *cobra.Command, _ []string) error {
		if *path == "" {
			return engines.Invalid.Errorf("Name the jobs file with -f. onerow profile 'dwh/**' --write jobs.yaml drafts one.")
		}
		file, jobs, err := a.jobs(*path)
		if err != nil {
			return err
		}
		return a.connected(command.Context(), func(c *client.Client) error {
			result, err := c.Apply(command.Context(), jobs, options)
			if err != nil {
				return file.withLine(err)
			}
			return a.printApplied(result)
		})
	}
	return command
}

func (a *app) jobs(path string) (file jsonFile, jobs client.Jobs, err error) {
	if file, err = readFile[client.Jobs](path, a.in, maxJobsFileSize); err == nil {
		jobs, err = decode[client.Jobs](file)
	}
	if err != nil {
		return file, jobs, err
	} else if jobs.Jobs == nil {
		return file, jobs, engines.Invalid.Errorf(`%s has no "jobs". onerow apply --help shows some. To prune them all, write "jobs: {}".`, file.path)
	}
	if path != "-" {
		jobs.Name = cmp.Or(jobs.Name, strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)))
	}
	for _, name := range slices.Sorted(maps.Keys(jobs.Jobs)) {
		if err := cmp.Or(a.nameTables(jobs.Jobs[name].Steps), jobs.Jobs[name].Schedule(name).Validate()); err != nil {
			return file, jobs, file.withLine(&client.JobError{Job: name, Err: err})
		}
	}
	return file, jobs, nil
}

func (a *app) printApplied(result client.ApplyResult) error {
	if a.settings.JSON {
		printJSON(a.out, result)
		return nil
	}
	for i := 0; result.DryRun && i < len(result.Changes); i++ {
		if err := a.printChange(result.Changes[i]); err != nil {
			return err
		}
	}
	verbs := []string{"Created", "Updated", "Deleted", "Unchanged"}
	if result.DryRun {
		verbs = []string{"Would create", "Would update", "Would delete", "Unchanged"}
	}
	for i, names := range [][]string{result.Created, result.Updated, result.Deleted, result.Unchanged} {
		if len(names) > 0 {
			a.out.printf("%s: %s.\n", verbs[i], oneLine(strings.Join(names, ", ")))
		}
	}
	if a.settings.Embedded && len(result.Created) > 0 && !result.DryRun {
		a.err.printf("Without a Temporal cluster, schedules run only while onerow serve is running.\n")
	}
	return nil
}

// printChange shows a unified diff of the job, as it would be written in the file.
func (a *app) printChange(change client.Change) error {
	var sides [2][]string
	for i, schedule := range []*client.Schedule{change.Before, change.After} {
		if schedule == nil {
			continue
		}
		job := client.Job{Cron: schedule.Cron, TimeZone: schedule.TimeZone, Steps: []workflows.Step{{Deduplicate: schedule.Action}}}
		if pipeline := schedule.Pipeline; pipeline != nil {
			job.OnError, job.Notify, job.Steps = pipeline.OnError, pipeline.Notify, pipeline.Steps
		}
		node, err := yamljson.ToYAML(job)
		if err != nil {
			return err
		}
		text, err := yamljson.Format(node)
		if err != nil {
			return err
		}
		sides[i] = strings.Split(strings.TrimSuffix(text, "\n"), "\n")
	}
	a.out.printf("%s\n", a.out.styled(bold, oneLine(change.Name)))
	show := func(mark string, colour style, lines []string) {
		for _, line := range lines {
			a.out.printf("%s\n", a.out.styled(colour, mark+" "+oneLine(line)))
		}
	}
	for i, group := range difflib.NewMatcher(sides[0], sides[1]).GetGroupedOpCodes(3) {
		if i > 0 {
			show(" ", faint, []string{"…"})
		}
		for _, edit := range group {
			if edit.Tag == 'e' {
				show(" ", "", sides[0][edit.I1:edit.I2])
				continue
			}
			show("-", red, sides[0][edit.I1:edit.I2])
			show("+", green, sides[1][edit.J1:edit.J2])
		}
	}
	a.out.printf("\n")
	return nil
}
