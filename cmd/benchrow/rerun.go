package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/benchrow/benchrow/internal/arms"
	"github.com/benchrow/benchrow/internal/command"
	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/internal/files"
	"github.com/benchrow/benchrow/internal/plain"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/rerun"
)

func rerunCommands() []*cli.Command {
	return []*cli.Command{{
		Name: "rerun", ArgsUsage: "ROW [-- FLAGS OF THE ENGINE'S COMMAND]",
		Usage: "repeat somebody else's row on this machine",
		Description: `It runs the same prompts, workloads and neutral settings. No program, argument, variable, address,
meter or path is taken from the row, and what is left out is named. It exits as the engine's command does.

Examples:
  benchrow rerun download.zip --model model.gguf
  benchrow rerun download.zip --model model.gguf --save again
  benchrow rerun download.zip --model model.gguf -- --engine build/bin/llama-server --cards 1`,
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "model", TakesFile: true, Usage: "your copy of the `MODEL`; only a row of the demo needs none"},
			&cli.BoolFlag{Name: "demo", Usage: "run the demo's model, without a sandbox if there is none"},
			&cli.StringFlag{Name: "kind", Usage: "run on an engine of this `KIND`, in place of the row's"},
			&cli.StringFlag{Name: "fidelity-to", TakesFile: true, Usage: "your copy of the `ROW` that it was scored against"},
			&cli.StringFlag{Name: "out", TakesFile: true, Usage: "write the bundle to `DIR`; default: rows/rerun-TIME"},
			&cli.StringFlag{Name: "save", TakesFile: true, Usage: "run nothing, and write the spec and its files to `DIR`, which must be new"},
		},
		Action: command.Taking(1, -1, rerunAction),
	}}
}

func rerunAction(ctx context.Context, cmd *cli.Command, args []string) (err error) {
	if len(args) > 1 && !strings.HasPrefix(args[1], "-") {
		return fmt.Errorf("rerun takes one row, and %q is a second; flags for the engine's command go after --", args[1])
	}
	dir := cmd.String("save")
	if !cmd.IsSet("save") {
		dir, err = os.MkdirTemp("", "benchrow-rerun-")
	} else if err = cmp.Or(row.OutsideBundles(dir), os.Mkdir(dir, 0o777)); err != nil {
		err = fmt.Errorf("%w; give --save a new folder", err)
	}
	if err != nil {
		return err
	}
	defer func() {
		if err != nil || !cmd.IsSet("save") {
			_ = os.RemoveAll(dir) // it was made above
		}
	}()
	plan, err := rerun.Read(ctx, args[0], dir, rerun.Options{Model: cmd.String("model"), Demo: cmd.Bool("demo"), Kind: cmd.String("kind"), FidelityTo: cmd.String("fidelity-to")})
	if err != nil {
		return refused(err)
	}
	arm := each.First(arms.All(), func(a arms.Arm) bool { return a.Kind == plan.Spec.Kind })
	if arm == nil {
		return fmt.Errorf("there is no engine of the kind %q; give --kind with one of %s", plain.Clip(plan.Spec.Kind, 64), strings.Join(each.Map(arms.All(), func(a arms.Arm) string { return a.Kind }), ", "))
	}
	if plan.Spec.Out, err = filepath.Abs(cmp.Or(cmd.String("out"), filepath.Join("rows", "rerun-"+time.Now().UTC().Format("20060102-150405")))); err != nil {
		return err
	}
	out, progress := command.Stdout(cmd), command.Stderr(cmd)
	for _, gap := range plan.LeftOut {
		command.Printf(progress, "left out: %s: %s", gap.What, gap.Reason)
	}
	if cmd.IsSet("save") {
		spec, err := plan.Save()
		if err == nil {
			command.Printf(out, "%s", plain.Command(append([]string{arm.Program, "--spec", spec}, args[1:]...)))
		}
		return err
	}
	sealed := func() bool { return files.IsRegular(filepath.Join(plan.Spec.Out, row.SumsFile)) }
	wasThere := sealed()
	err = plan.Run(ctx, arm.Program, args[1:], out, progress)
	if !wasThere && sealed() && ctx.Err() == nil {
		likeness, err := plan.Against(ctx, plan.Spec.Out)
		if err != nil {
			return err
		}
		printLikeness(progress, likeness, args[0], plan.Spec.Out)
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() > 0 {
		return &command.Exit{Code: exit.ExitCode()} // the arm has said why
	}
	return err
}

func printLikeness(w io.Writer, l rerun.Likeness, theirs, ours string) {
	model := "is NOT shown to be the row's"
	if l.SameModel {
		model = "has the row's digest"
	}
	command.Printf(w, "%d of the row's %d planned requests were repeated, and the model %s.", l.Repeated, l.Requests, model)
	command.Printf(w, "Next: %s", plain.Command([]string{"benchrow", "compare", theirs, ours}))
}
