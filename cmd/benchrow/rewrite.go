package main

import (
	"context"

	"github.com/urfave/cli/v3"

	"github.com/benchrow/benchrow/internal/command"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/runner"
	"github.com/benchrow/benchrow/row/runner/armcmd"
)

func rewriteCommands() []*cli.Command {
	asJSON := func() cli.Flag { return &cli.BoolFlag{Name: "json", Usage: "print the row as JSON"} }
	return []*cli.Command{{
		Name: "recount", ArgsUsage: "DIR --model PATH",
		Usage: "count a row's tokens with the model's tokenizer, to verify figures that lacked it",
		Description: `The bundle must verify, and its signature is dropped. It exits 0 if the row is then valid.

Example:
  benchrow recount rows/strata-1 --model model-00001-of-00002.gguf`,
		Flags: []cli.Flag{&cli.StringFlag{Name: "model", Required: true, TakesFile: true, Usage: "the model at `PATH`: a GGUF file, a tokenizer.json, or a model's or tokenizer's folder"}, asJSON()},
		Action: func(ctx context.Context, cmd *cli.Command) error {
			result, err := rewrite(cmd, func(dir string) (*runner.Result, error) { return runner.Recount(ctx, dir, cmd.String("model")) })
			if err == nil && result.Row.Verdict != row.VerdictValid {
				return command.Fail(nil)
			}
			return err
		},
	}, {
		Name: "recover", ArgsUsage: "DIR",
		Usage: "close the bundle of a row whose command was killed",
		Description: `Every finished run's observations are kept. A sealed bundle, or that of a running row, is left alone.

Example:
  benchrow recover rows/ollama-20261225-031500-k3xq`,
		Flags: []cli.Flag{asJSON()},
		Action: func(ctx context.Context, cmd *cli.Command) error {
			_, err := rewrite(cmd, func(dir string) (*runner.Result, error) { return runner.Recover(ctx, dir) })
			return err
		},
	}}
}

func rewrite(cmd *cli.Command, do func(dir string) (*runner.Result, error)) (*runner.Result, error) {
	args, err := command.Operands(cmd, 1, 1)
	if err != nil {
		return nil, err
	}
	result, err := do(args[0])
	if err != nil {
		return nil, refused(err)
	}
	if err := armcmd.PrintResult(command.Stdout(cmd), command.Stderr(cmd), result, cmd.Bool("json")); err != nil {
		return nil, command.Fail(err)
	}
	return result, nil
}
