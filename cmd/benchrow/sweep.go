package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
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
		Name: "sweep", ArgsUsage: "FILE --out DIR",
		Usage: "run a matrix of rows, here or on Slurm, and compare them",
		Description: `Run again, it skips finished rows, and keeps aborted ones and redoes them. It exits 0 if every row is valid.

Examples:
  benchrow sweep night.toml --out night --dry-run
  benchrow sweep night.toml --out night
  benchrow sweep night.toml --out night --slurm --sbatch=--partition=gpu
  benchrow sweep night.toml --out night --print | parallel -j1 -S node1,node2`,
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "out", TakesFile: true, Usage: "keep the rows, their logs and the report in `DIR`"},
			boolean("dry-run", "check every row's spec, and print the plan only"),
			boolean("print", "print a shell command for each row, as for GNU parallel"),
			boolean("slurm", "submit the rows as a Slurm job array"),
			&cli.StringSliceFlag{Name: "sbatch", Usage: "with --slurm, pass `OPTION` to sbatch"},
			&cli.StringFlag{Name: "row", Usage: "run only the row with this `ID`"},
			boolean("summarize", "run nothing: compare the rows in DIR, and write the report"),
			boolean("json", "print the result as JSON"),
		},
		Action: command.Taking(1, 1, runSweep),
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
	case cmd.String("out") == "":
		return "", errors.New("name the sweep's folder with --out DIR")
	}
	return strings.Join(modes, ""), nil
}

func runSweep(ctx context.Context, cmd *cli.Command, args []string) error {
	mode, err := sweepMode(cmd)
	if err != nil {
		return err
	}
	s, err := sweep.Load(args[0], sweepArms()...)
	if err != nil {
		return err
	}
	armcmd.PrintFindings(command.Stderr(cmd), s.Warnings())
	dir := cmd.String("out")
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
	err = errors.Join(err, command.Show(cmd, result, func(w io.Writer) { printSweepResult(w, result) }))
	if err != nil || !result.OK {
		return command.Fail(err)
	}
	return nil
}

func showSweepPlan(ctx context.Context, cmd *cli.Command, s *sweep.Sweep) error {
	rows, err := s.Status(ctx, cmd.String("out"))
	if err != nil {
		return err
	}
	err = command.Show(cmd, struct {
		Rows []sweep.Status `json:"rows"`
	}{rows}, func(w io.Writer) {
		printSweepRows(w, rows)
		left := slices.DeleteFunc(slices.Clone(rows), func(s sweep.Status) bool { return s.State == sweep.Finished })
		fmt.Fprintf(w, "\n%d of %d rows would run, in this order. Nothing was launched or written.\n", len(left), len(rows))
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
		rows, summarize, err := s.Commands(cmd.String("out"), self)
		if err != nil {
			return err
		}
		command.Printf(command.Stderr(cmd), "When these have run: %s", summarize)
		return command.Show(cmd, struct {
			Rows      []string `json:"rows"`
			Summarize string   `json:"summarize"`
		}{rows, summarize}, func(w io.Writer) { fmt.Fprintln(w, strings.Join(rows, "\n")) })
	}
	sub, err := s.Submit(ctx, cmd.String("out"), self, cmd.StringSlice("sbatch")...)
	if err != nil {
		return err
	}
	return command.Show(cmd, sub, func(w io.Writer) {
		if len(sub.Rows) == 0 {
			fmt.Fprintln(w, "Every row is finished.")
		} else {
			command.Printf(w, "Submitted %d rows as job %s.", len(sub.Rows), strings.Join(sub.Arrays, ", "))
		}
		command.Printf(w, "Job %s writes the comparison and the report to %s.", sub.Closing, cmd.String("out"))
	})
}

func printSweepRows(w io.Writer, rows []sweep.Status) {
	table := [][]string{{"row", "configuration", "repetition", "state"}}
	for _, s := range rows {
		state := string(s.State)
		if s.State == sweep.Finished {
			state += ", " + s.Verdicts()
		}
		if s.Simulated {
			state += ", SIMULATED"
		}
		if s.Detail != "" {
			state += ": " + s.Detail
		}
		table = append(table, []string{s.ID, s.Label, strconv.Itoa(s.Repetition), state})
	}
	command.PrintTable(w, table)
}

func printSweepResult(w io.Writer, result *sweep.Result) {
	printSweepRows(w, result.Rows)
	if result.Comparison != nil {
		fmt.Fprintln(w)
		printComparison(w, result.Comparison)
	}
	valid := slices.DeleteFunc(slices.Clone(result.Rows), func(s sweep.Status) bool { return !s.Valid() })
	fmt.Fprintf(w, "\n%d of %d rows are valid.\n", len(valid), len(result.Rows))
	for _, s := range valid {
		if s.VerdictToday != "" {
			command.Printf(w, "But %s is %s under today's rules. To redo it, move %s out of the sweep's folder, and run the sweep again.", s.ID, s.VerdictToday, s.Dir)
		}
	}
	if result.Report != "" {
		command.Printf(w, "report: %s", result.Report)
	}
}
