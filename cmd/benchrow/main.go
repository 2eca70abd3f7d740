// Command benchrow verifies, compares and publishes rows, and offers the tools that rows are made with.
package main

import (
	"context"
	"errors"
	"slices"

	"github.com/urfave/cli/v3"

	"github.com/benchrow/benchrow/internal/command"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/publish"
	"github.com/benchrow/benchrow/row/runner"
)

func main() { command.Main(newCommand()) }

// refused gives the exit code for "no" to the library's refusals; any other error is bad input.
func refused(err error) error {
	refusals := []error{row.ErrInconsistent, row.ErrLive, runner.ErrSealed, runner.ErrUnsealed, publish.ErrSimulated, publish.ErrPrivate}
	if slices.ContainsFunc(refusals, func(refusal error) bool { return errors.Is(err, refusal) }) {
		return command.Fail(err)
	}
	return err
}

func newCommand() *cli.Command {
	return &cli.Command{
		Name:  "benchrow",
		Usage: "local-LLM benchmark results worth believing",
		Description: `A row is the result of one benchmark, and its bundle is the folder that holds it with its evidence.
Rows are made by ollama-row, llama-row, strata-row and openai-row. This command does the rest.

Examples:
  benchrow doctor
  benchrow verify rows/*
  benchrow compare rows/before rows/after
  benchrow publish rows/* --out site`,
		Commands: slices.Concat(verifyCommands(), rerunCommands(), rewriteCommands(), publishCommands(), compareCommands(), reportCommands(), sweepCommands(), machineCommands(), toolCommands()),
		Action: func(_ context.Context, cmd *cli.Command) error {
			if cmd.Args().Present() {
				return command.Unknown(cmd, cmd.Args().First())
			}
			if err := cli.ShowRootCommandHelp(cmd); err != nil {
				return err
			}
			return &command.Exit{Code: command.BadInput}
		},
	}
}
