// Command benchrow verifies, compares and publishes rows, and offers the tools that rows are made with.
package main

import (
	"context"
	"slices"

	"github.com/urfave/cli/v3"

	"github.com/benchrow/benchrow/internal/command"
)

func main() { command.Main(newCommand()) }

func newCommand() *cli.Command {
	return &cli.Command{
		Name:  "benchrow",
		Usage: "local-LLM benchmark results worth believing",
		Description: `Rows are made by ollama-row, llama-row and strata-row. This command does the rest.

Examples:
  benchrow doctor
  benchrow verify rows/*
  benchrow compare rows/before rows/after
  benchrow publish rows/* --out site`,
		Commands: slices.Concat(verifyCommands(), rewriteCommands(), publishCommands(), compareCommands(), reportCommands(), sweepCommands(), machineCommands(), toolCommands()),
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
