package main

import (
	"context"
	"errors"

	"github.com/urfave/cli/v3"

	"github.com/benchrow/benchrow/internal/command"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/compare"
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
			err := row.LoadEach(ctx, command.Bundles(cmd, paths), func(r *row.Row, j row.Journal) {
				entries, rows = append(entries, report.Entry{Row: r, Journal: j}), append(rows, r)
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
