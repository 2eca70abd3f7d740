package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/benchrow/benchrow/internal/command"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/compare"
)

func compareCommands() []*cli.Command {
	return []*cli.Command{{
		Name: "compare", ArgsUsage: "A B...",
		Usage: "show how rows differ, and how their verified figures compare",
		Description: `Each row is set against the first. Nothing is better or worse without six runs a side, significance and the least effect.

Examples:
  benchrow compare rows/before rows/after
  benchrow compare rows/* --by label --metric energy
  benchrow compare rows/main rows/branch --fail-below 0.95`,
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "metric", Value: string(compare.Decode), Usage: "the `METRIC`: decode (or speed), prefill, ttft, throughput, energy, accuracy, session, reuse, goodput, attainment, capacity, ram or vram"},
			&cli.StringSliceFlag{Name: "by", Usage: "pool the rows that agree in `KEY,KEY`: label, kind, model, build, flags, card, power-limit, residency, config"},
			&cli.BoolFlag{Name: "allow-different-prompts", HideDefault: true, Usage: "compare rows that were asked different things"},
			&cli.StringFlag{Name: "least-effect", Usage: "the smallest change that counts, as a `SHARE` or a percentage (default: 5%)"},
			&cli.StringFlag{Name: "fail-below", Usage: "exit 1 unless every side is shown to reach `RATIO` of the first's performance"},
			&cli.BoolFlag{Name: "json", HideDefault: true, Usage: "print the comparison as JSON"},
		},
		Action: runCompare,
	}, exportCommand()}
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
	rows, err := loadCompared(ctx, cmd, 2)
	if err != nil {
		return err
	}
	c, err := compare.Rows(rows, options)
	if err != nil {
		return err
	}
	if err := command.Show(cmd, c, func(w io.Writer) { printComparison(w, c) }); err != nil {
		return err
	}
	switch err := c.Check(); {
	case err != nil || c.Passed():
		return err
	case c.Gate != nil:
		return command.Fail(nil)
	}
	return command.Fail(fmt.Errorf("no two sides have verified %s figures", c.Metric))
}

func printComparison(w io.Writer, c *compare.Comparison) {
	printDifferences(w, c)
	direction := "higher"
	if c.LowerIsBetter {
		direction = "lower"
	}
	centre := "median"
	if c.Metric == compare.Accuracy {
		centre = "mean"
	}
	for _, g := range c.Groups {
		fmt.Fprintln(w)
		command.Printf(w, "%s, %s: %s, %s is better; clock: %s", c.Metric, g.Name, g.Entries[0].Summary.Unit, direction, g.Clock)
		table := [][]string{{"side", "residency", "prompts", "n", centre + " (interval)", "ratio (interval)", "p", "outcome"}}
		for _, e := range g.Entries {
			side := c.Sides[slices.IndexFunc(c.Sides, func(s compare.Side) bool { return s.Name == e.Side })]
			table = append(table, entryCells(side, e))
		}
		command.PrintTable(w, table)
	}
	if len(c.Notes) > 0 || c.Gate != nil {
		fmt.Fprintln(w)
	}
	for _, note := range c.Notes {
		command.Printf(w, "note: %s", note)
	}
	switch gate := c.Gate; {
	case gate == nil:
	case gate.Passed:
		command.Printf(w, "The gate at %g passed.", gate.FailBelow)
	default:
		command.Printf(w, "The gate at %g FAILED:", gate.FailBelow)
		for _, failure := range gate.Failures {
			command.Printf(w, "  %s", failure)
		}
	}
}

func printDifferences(w io.Writer, c *compare.Comparison) {
	switch {
	case len(c.Sides) == 1:
		command.Printf(w, "There is one side: %s.", sideName(c.Sides[0]))
		return
	case len(c.Differences) == 0:
		fmt.Fprintln(w, "The rows agree in model, build, flags, prompts, template tokens, vocabulary, output length, card, power limit and residency.")
		return
	}
	fmt.Fprintln(w, "The rows differ in:")
	var table [][]string
	for _, d := range c.Differences {
		values := d.Values
		if d.Name == "command" || d.Name == "settings" {
			values = withoutSharedSettings(values)
		}
		name := d.Name
		for i, value := range values {
			table, name = append(table, []string{"  " + name, sideName(c.Sides[i]), value}), ""
		}
	}
	command.PrintTable(w, table)
}

// shellWord matches one word of a quoted command line, with any spaces that it quotes.
var shellWord = regexp.MustCompile(`(?:'[^']*'|\\.|[^\s'\\])+`)

// withoutSharedSettings drops the NAME=value words that every line has.
func withoutSharedSettings(lines []string) []string {
	words := func(line string) []string { return shellWord.FindAllString(line, -1) }
	short := make([]string, len(lines))
	for i, line := range lines {
		short[i] = cmp.Or(strings.Join(slices.DeleteFunc(words(line), func(word string) bool {
			return strings.Contains(word, "=") && !slices.ContainsFunc(lines, func(other string) bool { return !slices.Contains(words(other), word) })
		}), " "), "-")
	}
	return short
}

func sideName(s compare.Side) string {
	name := s.Name
	if len(s.Rows) > 1 {
		name += fmt.Sprintf(" (%d rows)", len(s.Rows))
	}
	if s.Simulated {
		name += " SIMULATED"
	}
	return name
}

func entryCells(side compare.Side, e compare.Entry) []string {
	within := func(v *float64, in *row.Interval, format func(float64) string) string {
		switch {
		case v == nil:
			return "-"
		case in == nil:
			return format(*v)
		}
		return fmt.Sprintf("%s (%s-%s)", format(*v), format(in.Low), format(in.High))
	}
	threePlaces := func(v float64) string { return strconv.FormatFloat(v, 'f', 3, 64) }
	n, p := strconv.Itoa(e.Summary.N), within(e.P, nil, threePlaces)
	if e.Summary.N != e.Summary.Of {
		n += fmt.Sprintf(" of %d", e.Summary.Of)
	}
	if p == "0.000" {
		p = "<0.001"
	}
	outcome := strings.ReplaceAll(string(e.Outcome), "-", " ")
	if e.Reason != "" {
		outcome += ": " + e.Reason
	}
	return []string{
		sideName(side), string(side.Residency), e.Prompts, n,
		within(e.Summary.Value, e.Summary.Interval, row.FormatValue), within(e.Ratio, e.RatioInterval, threePlaces), p, outcome,
	}
}
