package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/benchrow/benchrow/internal/arms"
	"github.com/benchrow/benchrow/internal/command"
	"github.com/benchrow/benchrow/row/runner/armcmd"
	"github.com/benchrow/benchrow/row/sweep"
)

func sweepArms() (list []sweep.Arm) {
	for _, arm := range arms.All() {
		list = append(list, arm.Arm)
	}
	return list
}

func sweepCommands() []*cli.Command {
	boolean := func(name, usage string) cli.Flag { return &cli.BoolFlag{Name: name, Usage: usage, HideDefault: true} }
	return []*cli.Command{{
		Name: "sweep", ArgsUsage: "[FILE --out DIR]",
		Usage: "run every combination of engines, models and settings, and say which is best",
		Description: `It takes a file, or the flags of ollama-row and the like. To try several values, part them by commas, as in --think=true,false,
or give any flag to --vary. Run again, it skips finished rows and redoes aborted ones. It exits 0 if every row is valid.

Examples:
  benchrow sweep --model q4.gguf,q8.gguf --kind ollama,llamacpp --kv-type f16,q8_0
  benchrow sweep --model '*.gguf' --kind llamacpp --suite quick --vary 'engine-arg=-ngl 20|-ngl 30'
  benchrow sweep night.toml --out night --dry-run
  benchrow sweep night.toml --out night
  benchrow sweep night.toml --out night --slurm --sbatch=--partition=gpu
  benchrow sweep night.toml --out night --print | parallel -j1 -S node1,node2`,
		Flags: append([]cli.Flag{
			&cli.StringFlag{Name: "out", TakesFile: true, Usage: "keep the rows, their logs and the report in `DIR` (default without a file: sweep)"},
			boolean("dry-run", "check every row's spec, and print the plan only"),
			boolean("print", "print a shell command for each row, as for GNU parallel"),
			boolean("slurm", "submit the rows as a Slurm job array"),
			&cli.StringSliceFlag{Name: "sbatch", Usage: "with --slurm, pass `OPTION` to sbatch"},
			&cli.StringFlag{Name: "row", Usage: "run only the row with this `ID`"},
			boolean("summarize", "run nothing: compare the rows in DIR, and write the report"),
			boolean("json", "print the result as JSON"),
		}, sweepDesignFlags()...),
		Action: command.Taking(0, -1, runSweep),
	}}
}

// sweepMode returns the flag that says what to do, or "" for a whole run.
func sweepMode(cmd *cli.Command) (string, error) {
	modes := slices.DeleteFunc([]string{"print", "slurm", "summarize"}, func(name string) bool { return !cmd.Bool(name) })
	if cmd.IsSet("row") {
		modes = append(modes, "row")
	}
	switch {
	case len(modes) > 1:
		return "", fmt.Errorf("--%s and --%s do different things; choose one", modes[0], modes[1])
	case cmd.IsSet("sbatch") && !cmd.Bool("slurm"):
		return "", errors.New("--sbatch needs --slurm")
	case cmd.Bool("dry-run"):
		return "dry-run", nil
	case sweepFolder(cmd) == "":
		return "", errors.New("name the sweep's folder with --out DIR")
	}
	return strings.Join(modes, ""), nil
}

func sweepFolder(cmd *cli.Command) string {
	if !cmd.IsSet("out") && (designFlag(cmd) != "" || cmd.NArg() == 0) {
		return "sweep"
	}
	return cmd.String("out")
}

func runSweep(ctx context.Context, cmd *cli.Command, args []string) error {
	mode, err := sweepMode(cmd)
	if err != nil {
		return err
	}
	s, err := loadSweep(cmd, args)
	if err != nil {
		return err
	}
	armcmd.PrintFindings(command.Stderr(cmd), s.Warnings())
	dir := sweepFolder(cmd)
	options := sweep.Options{Progress: func(line string) { command.Printf(command.Stderr(cmd), "%s", line) }}

	var result *sweep.Result
	switch mode {
	case "dry-run":
		return showSweepPlan(ctx, cmd, s)
	case "print", "slurm":
		return handSweepOver(ctx, cmd, s)
	case "row":
		status, err := s.RunRow(ctx, dir, cmd.String("row"), options)
		if err != nil {
			return err
		}
		err = command.Show(cmd, status, func(w io.Writer) { printSweepRows(w, []sweep.Status{status}) })
		if err != nil || !status.Valid() {
			return command.Fail(err)
		}
		return nil
	case "summarize":
		result, err = s.Summarize(ctx, dir)
	default:
		result, err = s.Run(ctx, dir, options)
	}
	if result == nil {
		return err
	}
	if err != nil && ctx.Err() != nil {
		err = fmt.Errorf("%w; run the same command again to go on", err)
	}
	show := printSweepResult
	if designFlag(cmd) != "" {
		show = printSweepBriefly
	}
	err = errors.Join(err, command.Show(cmd, result, func(w io.Writer) { show(w, result) }))
	if err != nil || !result.OK {
		return command.Fail(err)
	}
	return nil
}

func showSweepPlan(ctx context.Context, cmd *cli.Command, s *sweep.Sweep) error {
	rows, err := s.Status(ctx, sweepFolder(cmd))
	if err != nil {
		return err
	}
	estimate := s.Estimate(ctx, rows)
	err = command.Show(cmd, struct {
		Rows     []sweep.Status `json:"rows"`
		Estimate sweep.Estimate `json:"estimate"`
	}{rows, estimate}, func(w io.Writer) {
		printSweepRows(w, rows)
		left := slices.DeleteFunc(slices.Clone(rows), func(s sweep.Status) bool { return s.State == sweep.Finished })
		fmt.Fprintf(w, "\n%d of %d rows would run, in this order. Nothing was launched or written.\n", len(left), len(rows))
		fmt.Fprintln(w, estimate)
	})
	if err != nil || cmd.Bool("slurm") || cmd.Bool("print") { // other machines may have what this one lacks
		return err
	}
	return s.CheckMachine()
}

func handSweepOver(ctx context.Context, cmd *cli.Command, s *sweep.Sweep) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	if cmd.Bool("print") {
		rows, summarize, err := s.Commands(sweepFolder(cmd), self)
		if err != nil {
			return err
		}
		command.Printf(command.Stderr(cmd), "When these have run: %s", summarize)
		return command.Show(cmd, struct {
			Rows      []string `json:"rows"`
			Summarize string   `json:"summarize"`
		}{rows, summarize}, func(w io.Writer) { fmt.Fprintln(w, strings.Join(rows, "\n")) })
	}
	sub, err := s.Submit(ctx, sweepFolder(cmd), self, cmd.StringSlice("sbatch")...)
	if err != nil {
		return err
	}
	return command.Show(cmd, sub, func(w io.Writer) {
		if len(sub.Rows) == 0 {
			fmt.Fprintln(w, "Every row is finished.")
		} else {
			command.Printf(w, "Submitted %d rows as job %s.", len(sub.Rows), strings.Join(sub.Arrays, ", "))
		}
		command.Printf(w, "Job %s writes the comparison and the report to %s.", sub.Closing, sweepFolder(cmd))
	})
}
