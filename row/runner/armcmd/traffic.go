package armcmd

import (
	"encoding"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/benchrow/benchrow/internal/command"
	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/runner"
)

func trafficFlags(s *runner.Spec) []Flag {
	flag := func(name, usage string, to encoding.TextUnmarshaler) Flag {
		return Flag{&cli.StringSliceFlag{Name: name, Usage: usage, Category: string(WorkFlags), Local: true}, func(c *cli.Command) error {
			text := strings.Join(command.List(c, name), ",")
			if err := to.UnmarshalText([]byte(text)); err != nil {
				return fmt.Errorf("--%s cannot be %.80q: %w", name, text, err)
			}
			return nil
		}}
	}
	return []Flag{
		flag("rate", "sustain `R,R|auto` requests a second, with prompts of --depths; auto finds the capacity", &s.Rate),
		flag("users", "sustain `N,N|auto` users, who each ask again when their reply ends", &s.Users),
		WorkFlags.Func("duration", "offer each rate or number of users for `TIME` (default: 60s)", func(v string) error {
			if err := s.Duration.UnmarshalText([]byte(v)); err != nil {
				return fmt.Errorf("--duration cannot be %.80q: %w", v, err)
			}
			return nil
		}),
		flag("slo", "the `LIMITS` of traffic, among ttft, decode, gap and attainment (default: ttft=2s,decode=10,attainment=0.9)", &s.SLO),
	}
}

func previewTraffic(add func(name, format string, args ...any), plan *row.Plan) {
	t := plan.Traffic
	if t == nil {
		return
	}
	loads := each.Map(t.Loads, row.TrafficLoad.Name)
	if t.Search != "" {
		loads = append(loads, fmt.Sprintf("a search over %s (up to %d loads)", t.Search, row.MostSearchPoints))
	}
	add("traffic", "%s; %g s each, at %s tokens", strings.Join(loads, ", "), t.DurationSeconds, t.DepthNames())
	add("", "limits: %s", t.SLO)
	if slots := plan.Options.Slots; slots > 0 {
		add("", "slots: %d", slots)
	}
}

func printTraffic(w io.Writer, t *row.Traffic) {
	if t == nil || len(t.Points) == 0 {
		return
	}
	table := [][]string{{"traffic", "limits", "attainment", "goodput req/s", "total tok/s", "TTFT s (p90)", "decode tok/s (p10)", "longest gap s"}}
	metered := slices.ContainsFunc(t.Points, func(p row.TrafficPoint) bool {
		joules, _ := p.Energy()
		return joules.Status != row.Unavailable
	})
	if _, whose := t.Points[0].Energy(); metered {
		table[0] = append(table[0], "J/token, "+whose)
	}
	for _, p := range t.Points {
		brief := func(f row.Figure) string {
			if f.Status != row.Verified && (p.Met == nil || f.Reason == row.CodeSaturated || f.Reason == row.CodeTooFewRequests) {
				return "-"
			}
			return spread(row.Summary{Figure: f, N: 1})
		}
		withTail := func(median, tail row.Figure) string {
			if brief(tail) == "-" || median.Status != row.Verified && tail.Status != row.Verified {
				return brief(median)
			}
			return fmt.Sprintf("%s (%s)", brief(median), brief(tail))
		}
		attainment := "-"
		if share, ok := p.Attainment.Get(); ok && p.Within != nil {
			attainment = fmt.Sprintf("%.2f (%d of %d)", share, *p.Within, p.Requests)
		}
		cells := []string{p.Name(), p.Outcome(), attainment, brief(p.Goodput), brief(p.Throughput), withTail(p.TTFTMedian, p.TTFTP90), withTail(p.DecodeMedian, p.DecodeP10), brief(p.LongestGap)}
		if joules, _ := p.Energy(); metered {
			cells = append(cells, brief(joules))
		}
		table = append(table, cells)
	}
	fmt.Fprintln(w)
	command.PrintTable(w, table)
	command.Printf(w, "Prompts of %s tokens, timed from when each was due; medians, with the slowest tenth.", t.DepthNames())
	command.Printf(w, "Limits: %s.", t.SLO)
	if t.Search != "" {
		command.Printf(w, "Capacity: %s.", t.Sentence())
	}
}
