package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/benchrow/benchrow/internal/command"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/compare"
)

// unjudged is the exit code at which git bisect run skips a commit.
const unjudged = 125

func compareCommands() []*cli.Command {
	return []*cli.Command{{
		Name: "compare", ArgsUsage: "A B...",
		Usage: "show how rows differ, and how their verified figures compare",
		Description: `Each row is set against the first. Nothing is better or worse without six runs a side, significance and the least effect.
A verdict holds beyond the launches at hand only if each side pools several, run in turns.

Examples:
  benchrow compare rows/before rows/after
  benchrow compare rows/* --by label --metric energy
  benchrow compare rows/main rows/branch --fail-below 0.95`,
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "metric", DefaultText: "decode, or what rows without runs measured", Usage: "the `METRIC`: decode (or speed), prefill, ttft, throughput, energy, accuracy, fidelity, session, reuse, goodput, attainment, capacity, ram or vram"},
			&cli.StringSliceFlag{Name: "by", Usage: "pool the rows that agree in `KEY,KEY`: label, kind, model, build, flags, card (the GPU), power-limit, residency (where the model ran), config"},
			&cli.BoolFlag{Name: "allow-different-prompts", HideDefault: true, Usage: "compare rows that were asked different things"},
			&cli.StringFlag{Name: "least-effect", Usage: "the smallest change that counts, as a `SHARE` or a percentage (default: 5%)"},
			&cli.StringFlag{Name: "fail-below", Usage: "exit 1 unless every side is shown to reach `RATIO` of the first's performance"},
			&cli.BoolFlag{Name: "bisect", HideDefault: true, Usage: "with --fail-below, exit 125 if that cannot be judged, which git bisect run skips"},
			formatFlag(),
			&cli.BoolFlag{Name: "json", HideDefault: true, Usage: "print the comparison as JSON"},
		},
		Action: runCompare,
	}, showCommand(), exportCommand()}
}

func loadCompared(ctx context.Context, cmd *cli.Command, least int) ([]*row.Row, error) {
	paths, err := command.Operands(cmd, least, -1)
	if err != nil {
		return nil, err
	}
	var rows []*row.Row
	err = row.LoadEach(ctx, paths, func(r *row.Row, _ row.Journal) { rows = append(rows, r) })
	return rows, refused(err)
}

func compareOptions(cmd *cli.Command) (compare.Options, error) {
	o := compare.Options{Metric: compare.Metric(cmd.String("metric")), By: command.List(cmd, "by"), AllowDifferentPrompts: cmd.Bool("allow-different-prompts")}
	if cmd.IsSet("least-effect") {
		effect, ok := parseShare(cmd.String("least-effect"))
		if !ok {
			return o, fmt.Errorf("--least-effect needs a share such as 0.05 or 5%%, not %q", cmd.String("least-effect"))
		}
		o.LeastEffect = &effect
	}
	if cmd.IsSet("fail-below") {
		// An empty variable in a script must not turn the gate off.
		var ok bool
		if o.FailBelow, ok = parseShare(cmd.String("fail-below")); !ok || o.FailBelow <= 0 {
			return o, fmt.Errorf("--fail-below needs a ratio above 0, such as 0.95, not %q", cmd.String("fail-below"))
		}
	}
	if cmd.Bool("bisect") && o.FailBelow == 0 {
		return o, errors.New("--bisect needs --fail-below, the ratio that parts good from bad, such as 0.9")
	}
	return o, o.Check()
}

func parseShare(text string) (float64, bool) {
	text, percent := strings.CutSuffix(strings.TrimSpace(text), "%")
	share, err := strconv.ParseFloat(text, 64)
	if percent {
		share /= 100
	}
	return share, err == nil
}

func runCompare(ctx context.Context, cmd *cli.Command) error {
	options, err := compareOptions(cmd)
	if err != nil {
		return err
	}
	markdown, err := wantsMarkdown(cmd, "json")
	if err != nil {
		return err
	}
	rows, err := loadCompared(ctx, cmd, 2)
	if cmd.Bool("bisect") && errors.Is(err, row.ErrInconsistent) {
		return &command.Exit{Code: unjudged, Err: err}
	}
	if err != nil {
		return err
	}
	c, err := compare.Rows(rows, options)
	if err != nil {
		return err
	}
	answer, err := compare.Rank(rows, options)
	if err != nil {
		return err
	}
	result := struct {
		*compare.Comparison
		Answer *compare.Answer `json:"answer"`
	}{c, answer}
	if markdown {
		printPost(command.Stdout(cmd), c, answer)
	} else if err := command.Show(cmd, result, func(w io.Writer) { printOpening(w, c, answer); printComparison(w, c) }); err != nil {
		return err
	}
	switch err := c.Check(); {
	case err != nil:
		return err
	case cmd.Bool("bisect") && c.Gate.Doubts != nil:
		return &command.Exit{Code: unjudged, Err: fmt.Errorf("the gate cannot be judged: %s", c.Gate.Doubts[0])}
	case c.Passed():
		return nil
	case c.Gate != nil:
		return command.Fail(nil)
	}
	return command.Fail(fmt.Errorf("no two sides have verified %s figures", c.Metric))
}
