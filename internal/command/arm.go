package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"

	"github.com/urfave/cli/v3"

	"github.com/benchrow/benchrow/internal/plain"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/runner"
)

// Arm describes a command that runs one row.
type Arm struct {
	Name, Usage string
	// Description has the examples.
	Description string
	// Flags and Commands are the arm's own.
	Flags    []cli.Flag
	Commands []*cli.Command
	// File is what --spec is read into, and Spec is the runner.Spec that it embeds.
	File runner.SpecFile
	Spec *runner.Spec
	// Engine applies the arm's own flags and makes its engine. The spec and the
	// shared flags are in place by then, and it may still adjust them.
	Engine func(*cli.Command) (runner.Engine, error)
}

// Command makes the command.
func (a Arm) Command() *cli.Command {
	return &cli.Command{
		Name: a.Name, Usage: a.Usage, Description: a.Description, UsageText: a.Name + " [flags]",
		Flags: slices.Concat(a.Flags, rowFlags()), Commands: a.Commands, HideHelpCommand: true,
		Action: a.run,
	}
}

func (a Arm) run(ctx context.Context, cmd *cli.Command) error {
	if _, err := Operands(cmd, 0, 0); err != nil {
		return err
	}
	if path := cmd.String("spec"); path != "" {
		if err := runner.ReadSpec(path, a.File); err != nil {
			return err
		}
	}
	if err := applyFlags(cmd, a.Spec); err != nil {
		return err
	}
	if err := OutsideBundles(filepath.Join(cmp.Or(a.Spec.Out, "rows"), "..")); err != nil {
		return err
	}
	engine, err := a.Engine(cmd)
	if err != nil {
		return err
	}
	progress := newProgress(Stderr(cmd))
	defer progress.end()
	options := runner.Options{Progress: progress.show, Live: progress.tick, Command: Args(cmd)}
	if cmd.Bool("dry-run") {
		preview, err := runner.DryRun(ctx, engine, *a.Spec, options)
		progress.end()
		if err != nil {
			return err
		}
		return showPreview(cmd, preview)
	}

	told := context.AfterFunc(ctx, func() { progress.say("closing the row in order; interrupt again to kill it at once") })
	defer told()
	result, err := runner.Run(ctx, engine, *a.Spec, options)
	progress.end()
	if errors.Is(err, runner.ErrUnsealed) {
		return Fail(err)
	}
	if err != nil {
		return err
	}
	if err := ShowResult(cmd, result); err != nil || result.Row.Verdict != row.VerdictValid {
		return Fail(err)
	}
	return nil
}

// ShowResult prints a sealed row: as JSON if the command's --json is set, and
// otherwise as the closing table. If stdout fails, the error says where the row is.
func ShowResult(cmd *cli.Command, result *runner.Result) (err error) {
	w := Stdout(cmd)
	if cmd.Bool("json") {
		fmt.Fprintf(Stderr(cmd), "bundle: %s\n", plain.Text(result.Dir))
		err = PrintJSON(w, result.Row)
	} else {
		PrintRow(w, result.Row)
		_, err = io.WriteString(w, "\nbundle: "+plain.Text(result.Dir)+"\n")
	}
	if err != nil {
		return fmt.Errorf("the result could not be printed, but the row is sealed in %s: %w", result.Dir, err)
	}
	return nil
}
