package armcmd

import (
	"encoding"
	"fmt"
	"io"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/benchrow/benchrow/internal/command"
	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/internal/present"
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
	type point = row.TrafficPoint
	// The column of the limits says why a load that is unverified or saturated has no figures.
	value := func(p point, f row.Figure) string {
		if f.Status != row.Verified && (p.Met == nil || f.Reason == row.CodeSaturated || f.Reason == row.CodeTooFewRequests) {
			return "-"
		}
		return present.Value(f)
	}
	withTail := func(p point, median, tail row.Figure) string {
		if value(p, tail) == "-" || median.Status != row.Verified && tail.Status != row.Verified {
			return value(p, median)
		}
		return fmt.Sprintf("%s (%s)", value(p, median), value(p, tail))
	}
	_, whose := t.Points[0].Energy()
	printColumns(w, t.Points, []column[point]{
		{"traffic", point.Name},
		{"limits", func(p point) string { return p.Outcome() }},
		{"attainment", func(p point) string {
			if share, ok := p.Attainment.Get(); ok && p.Within != nil {
				return fmt.Sprintf("%.2f (%d of %d)", share, *p.Within, p.Requests)
			}
			return "-"
		}},
		{"goodput req/s", func(p point) string { return value(p, p.Goodput) }},
		{"total tok/s", func(p point) string { return value(p, p.Throughput) }},
		{"J/token, " + whose, func(p point) string {
			if joules, _ := p.Energy(); joules.Status != row.Unavailable {
				return value(p, joules)
			}
			return ""
		}},
	})
	fmt.Fprintln(w, "Attainment is the share of requests within the limits; goodput counts only them.")
	printColumns(w, t.Points, []column[point]{
		{"a request at", point.Name},
		{"output", func(p point) string { return tokens(p.OutputTokens) }},
		{"TTFT s (p90)", func(p point) string { return withTail(p, p.TTFTMedian, p.TTFTP90) }},
		{"p99", func(p point) string { return optional(p.TTFTP99) }},
		{"first answer s", func(p point) string { return optional(p.FirstAnswerMedian) }},
		{"decode tok/s (p10)", func(p point) string { return withTail(p, p.DecodeMedian, p.DecodeP10) }},
		{"p1", func(p point) string { return optional(p.DecodeP1) }},
		{"longest gap s", func(p point) string { return value(p, p.LongestGap) }},
	})
	command.Printf(w, "Medians for prompts of %s tokens, timed from when each was due.", t.DepthNames())
	fmt.Fprintln(w, "p90 and p10 take 10 requests, p99 and p1 take 100. Decode is generation (tg).")
	command.Printf(w, "Limits: %s.", t.SLO)
	if t.Search != "" {
		command.Printf(w, "Capacity: %s.", t.CapacitySentence())
	}
}
