package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/benchrow/benchrow/internal/command"
	"github.com/benchrow/benchrow/row/compare"
	"github.com/benchrow/benchrow/strata/community"
)

const strataReport = "strata-report"

func exportCommand() *cli.Command {
	reportFlags := []cli.Flag{
		&cli.StringFlag{Name: "out", TakesFile: true, Usage: "the report's `DIR`, which must be absent or empty (default: DATE-community-HARDWARE)"},
		&cli.StringFlag{Name: "author", Usage: "the `NAME` or handle under which the report is submitted"},
		&cli.StringSliceFlag{Name: "note", Usage: "state what a row cannot know; `TEXT` such as \"Storage: NVMe SSD\" fills the item of that name"},
		&cli.StringSliceFlag{Name: "hide", Usage: "also replace this `TEXT` wherever it stands in the report"},
		&cli.StringSliceFlag{Name: "keep-env", Usage: "let the value of the variable `NAME` into the report"},
		&cli.BoolFlag{Name: "no-texts", HideDefault: true, Usage: "leave the prompts, the outputs and the engine's logs out of the report"},
		&cli.BoolFlag{Name: "allow-simulated", HideDefault: true, Usage: "report simulated rows too; they stay marked"},
	}
	return &cli.Command{
		Name: "export", ArgsUsage: "DIR... --format benchstat|csv|markdown|strata-report",
		Usage: "write rows as Go benchmark text, CSV, a Markdown table or a community report for Strata",
		Description: `The bundles must verify. A figure that is not verified has no value. A strata-report is a folder;
the other formats go to standard output.

Examples:
  benchrow export rows/* --format csv > rows.csv
  benchrow export rows/before --format benchstat > before.txt
  benchrow export rows/default rows/tuned --format strata-report --note "Storage: NVMe SSD"`,
		Flags: append([]cli.Flag{&cli.StringFlag{Name: "format", Required: true, Usage: "the `FORMAT`: benchstat, csv, markdown or strata-report"}}, reportFlags...),
		Action: func(ctx context.Context, cmd *cli.Command) error {
			format := compare.Format(cmd.String("format"))
			if format == strataReport {
				return command.Taking(1, -1, exportReport)(ctx, cmd)
			}
			if err := format.Check(); err != nil {
				return fmt.Errorf("%w, or %s for a folder to submit to Strata", err, strataReport)
			}
			if i := slices.IndexFunc(reportFlags, cli.Flag.IsSet); i >= 0 {
				return errors.New("--" + reportFlags[i].Names()[0] + " is for --format strata-report; the other formats go to standard output as they are")
			}
			rows, err := loadCompared(ctx, cmd, 1)
			if err != nil {
				return err
			}
			return compare.Export(command.Stdout(cmd), format, rows...)
		},
	}
}

func exportReport(ctx context.Context, cmd *cli.Command, paths []string) error {
	result, err := community.Write(ctx, paths, community.Options{
		Out: cmd.String("out"), Author: cmd.String("author"), Notes: cmd.StringSlice("note"), Hide: cmd.StringSlice("hide"),
		KeepEnv: command.List(cmd, "keep-env"), NoTexts: cmd.Bool("no-texts"), AllowSimulated: cmd.Bool("allow-simulated"),
	})
	if err != nil {
		return refused(err)
	}
	w := command.Stdout(cmd)
	printCopies(w, &result.Result)
	command.Printf(w, "report: %s", filepath.Join(result.Dir, community.ReadmeFile))
	if len(result.Gaps) > 0 {
		command.Printf(w, `It says "not measured" for: %s. To fill one, export again with --note "%s: ...".`, strings.Join(result.Gaps, ", "), result.Gaps[0])
	}
	command.Printf(w, "Read it, and then add the folder to bench/results/ in a pull request to Strata that changes nothing else.")
	return nil
}
