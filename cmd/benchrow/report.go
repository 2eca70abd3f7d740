package main

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/benchrow/benchrow/internal/command"
	"github.com/benchrow/benchrow/internal/files"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/check"
	"github.com/benchrow/benchrow/row/compare"
	"github.com/benchrow/benchrow/row/publish"
	"github.com/benchrow/benchrow/row/report"
)

func reportCommands() []*cli.Command {
	return []*cli.Command{{
		Name: "report", ArgsUsage: "DIR... --out FILE",
		Usage: "show rows as one HTML file",
		Description: `It takes bundles, as folders or zips, a sweep's folder or a site. Each bundle must verify. Over several
rows the report opens with the finding, and charts that can be saved. It is not redacted; ` + "`benchrow publish`" + ` makes what is fit to share.

Examples:
  benchrow report rows/* --out night.html
  benchrow report my-sweep --out answer.html`,
		Flags: []cli.Flag{&cli.StringFlag{Name: "out", Required: true, TakesFile: true, Usage: "the `FILE` to write, or - for stdout; only an HTML file is replaced"}},
		Action: command.Taking(1, -1, func(ctx context.Context, cmd *cli.Command, paths []string) error {
			out := cmd.String("out")
			if out == "" {
				return errors.New("--out is empty; name a file such as report.html")
			}
			if err := report.CheckFile(out); err != nil && out != "-" {
				return err
			}
			var entries []report.Entry
			var rows []*row.Row
			err := row.LoadEach(ctx, bundlesOf(cmd, paths), func(r *row.Row, j row.Journal) {
				entries, rows = append(entries, report.NewEntry(r, j)), append(rows, r)
			})
			if err != nil {
				return refused(err)
			}
			for _, conflict := range compare.Conflicts(rows) {
				command.Printf(command.Stderr(cmd), "warning: %s", conflict)
			}
			if out == "-" {
				return report.Write(command.Stdout(cmd), entries...)
			}
			if err := report.WriteFile(out, entries...); err != nil {
				return err
			}
			command.Printf(command.Stdout(cmd), "report: %s", out)
			return nil
		}),
	}}
}

// bundlesOf opens sites and sweeps' folders. It gives each row once, though a site has it as a folder and a zip,
// and passes over a sweep's rows that have not ended.
func bundlesOf(cmd *cli.Command, paths []string) []string {
	all, _ := check.Expand(paths)
	given, listed := map[string]bool{}, map[string]bool{}
	for _, path := range paths {
		given[path] = true
	}
	for _, path := range all {
		listed[filepath.Clean(path)] = true
	}
	return slices.DeleteFunc(slices.Clone(all), func(path string) bool {
		if !given[path] && filepath.Base(filepath.Dir(path)) == "rows" && files.IsDir(path) && !files.IsRegular(filepath.Join(path, row.SumsFile)) {
			command.Printf(command.Stderr(cmd), "warning: %s is left out: it has no %s, as when a row is still running or was killed", path, row.SumsFile)
			return true
		}
		folder, zipped := strings.CutSuffix(filepath.Clean(path), ".zip")
		return zipped && listed[folder] && files.IsRegular(filepath.Join(filepath.Dir(folder), publish.TableFile))
	})
}
