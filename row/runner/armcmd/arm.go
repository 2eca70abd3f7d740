// Package armcmd makes an arm's command: the flags and the spec file that all
// arms share, progress, the dry run, the closing table and the exit codes.
// [PrintRow] and [PrintFindings] give any program the same text.
package armcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/benchrow/benchrow/internal/command"
	"github.com/benchrow/benchrow/internal/plain"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/runner"
	"github.com/urfave/cli/v3"
)

// The exit codes beside 0, which is for a valid row only.
const (
	Failed   = command.Failed   // The row is not valid, or was refused or interrupted.
	BadInput = command.BadInput // Bad usage, or input that cannot be read.
)

// Arm describes a command that runs one row. A value serves one run.
type Arm struct {
	// Name and Usage open its help, and Description follows with the examples.
	Name, Usage, Description string
	// Flags are the arm's own, beside those that all arms share.
	Flags []Flag
	// Commands are any subcommands.
	Commands []*cli.Command
	// Operands, if set, receives the words after "--", unless they open with a flag: those are the engine's arguments.
	Operands *[]string
	// File is what --spec is read into: a pointer to a struct that embeds Spec
	// beside the arm's own options. An arm without any leaves both out.
	File runner.SpecFile
	Spec *runner.Spec
	// Engine makes the engine. The file and all flags are in place by then, and it may still adjust the spec.
	Engine func(context.Context) (runner.Engine, error)
}

// List makes a flag that may be given several times.
func (g Group) List(name, usage string, to *[]string) Flag {
	return Flag{&cli.StringSliceFlag{Name: name, Usage: usage, Category: string(g), Local: true}, func(c *cli.Command) error { *to = c.StringSlice(name); return nil }}
}

// Main runs the command as the process, and exits. The first interrupt closes the row in order.
func (a Arm) Main() { command.Main(a.command()) }

// Run runs the command with the given streams, and returns its exit code. args begins with the program's name.
func (a Arm) Run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	cmd := a.command()
	cmd.Reader = stdin
	return command.Run(ctx, cmd, args, stdout, stderr)
}

func (a Arm) command() *cli.Command {
	if a.File == nil {
		a.Spec = cmp.Or(a.Spec, new(runner.Spec))
		a.File = a.Spec
	}
	cmd := &cli.Command{Name: a.Name, Usage: a.Usage, Description: a.Description, UsageText: a.Name + " [flags]", Commands: a.Commands, HideHelpCommand: true}
	if a.Operands != nil {
		cmd.ArgsUsage = "-- COMMAND"
		cmd.UsageText += " [-- COMMAND]"
	}
	a.Flags = slices.Concat(a.Flags, sharedFlags(a.Spec))
	cmd.Flags = parsersOf(a.Flags)
	cmd.Action = a.run
	return cmd
}

func (a Arm) run(ctx context.Context, cmd *cli.Command) error {
	// The parser drops the mark, and takes a stray word before it for an operand too.
	engineArgs, words := command.AfterMark(cmd)
	if a.Operands == nil {
		words = nil
	}
	if _, err := command.Operands(cmd, 0, 0); err != nil && cmd.NArg() > len(engineArgs)+len(words) {
		return err
	}
	if path := cmd.String("spec"); path != "" {
		if err := runner.ReadSpec(path, a.File); err != nil {
			return err
		}
	}
	if err := applyFlags(cmd, a.Flags); err != nil {
		return err
	}
	a.Spec.EngineArgs = append(a.Spec.EngineArgs, engineArgs...)
	if len(words) > 0 {
		*a.Operands = words
	}
	engine, err := a.Engine(ctx)
	if err != nil {
		return err
	}
	progress := newProgress(command.Stderr(cmd))
	defer progress.end()
	options := runner.Options{Progress: progress.show, Live: progress.tick, Command: command.Args(cmd)}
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
		return command.Fail(err)
	}
	if err != nil {
		return err
	}
	if err := PrintResult(command.Stdout(cmd), command.Stderr(cmd), result, cmd.Bool("json")); err != nil || result.Row.Verdict != row.VerdictValid {
		return command.Fail(err)
	}
	return nil
}

// PrintResult prints a sealed row, as JSON or as the closing table, and where it is.
// If stdout fails, the error says where.
func PrintResult(stdout, stderr io.Writer, result *runner.Result, asJSON bool) (err error) {
	if asJSON {
		command.Printf(stderr, "bundle: %s", result.Dir)
		err = command.PrintJSON(stdout, result.Row)
	} else {
		PrintRow(stdout, result.Row)
		_, err = io.WriteString(stdout, "\nbundle: "+plain.Text(result.Dir)+"\n")
	}
	if err != nil {
		return fmt.Errorf("the result could not be printed, but the row is sealed in %s: %w", result.Dir, err)
	}
	return nil
}
