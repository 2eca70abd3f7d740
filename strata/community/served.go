package community

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/benchrow/benchrow/internal/plain"
	"github.com/benchrow/benchrow/row"
)

// served reports whether a row has a verified figure of sessions or traffic.
func served(r *row.Row) bool {
	return slices.ContainsFunc(r.Sessions, func(s row.Session) bool { return s.Time.Status == row.Verified }) ||
		r.Traffic != nil && slices.ContainsFunc(r.Traffic.Points, func(p row.TrafficPoint) bool { return p.Met != nil })
}

func cell(f row.Figure) string {
	if v, ok := f.Get(); ok {
		return row.FormatValue(v)
	}
	if f.Status == row.Unavailable {
		return notMeasured
	}
	return plain.Markdown(f.String())
}

func (p *page) sessions() {
	count := func(n *int) string { return cmp.Or(text(n, strconv.Itoa), notMeasured) }
	var lines [][]string
	var totals []string
	for _, e := range p.entries {
		for i, s := range e.Sessions {
			name := fmt.Sprintf("%s, session %d", plain.Markdown(e.name), i+1)
			for n, t := range s.Turns {
				lines = append(lines, []string{fmt.Sprintf("%s, turn %d (%s)", name, n+1, plain.Markdown(t.Name)),
					count(t.PromptTokens), count(t.ReusableTokens), count(t.CachedTokens), count(t.OutputTokens), cell(t.TTFT), cell(t.Decode), cell(t.Time)})
			}
			totals = append(totals, fmt.Sprintf("%s: total seconds %s; reused share of the reusable tokens %s.", name, cell(s.Time), cell(s.Reuse)))
		}
	}
	if len(lines) > 0 {
		p.paragraph("### Agent sessions")
		p.paragraph("Each turn sends a growing conversation, so these prompts are meant to reuse a prefix. Times and rates are on the client's clock.")
		p.table([]string{"Turn", "Prompt tokens", "Reusable tokens", "Reused tokens", "Generated tokens", "TTFT seconds", "Decode tok/s", "Total seconds"}, lines)
		p.list(totals...)
	}
}

func (p *page) traffic() {
	var lines [][]string
	var limits []string
	for _, e := range p.entries {
		t := e.Traffic
		if t == nil {
			continue
		}
		for _, point := range t.Points {
			lines = append(lines, []string{plain.Markdown(e.name) + ", " + point.Name(), strconv.Itoa(point.Requests), strconv.Itoa(point.Failed), point.Outcome(),
				cell(point.Attainment), cell(point.Throughput), cell(point.TTFTMedian), cell(point.DecodeMedian)})
		}
		limits = append(limits, fmt.Sprintf("%sPrompts of %s tokens, for %g s at each load. Limits: %s.%s",
			p.prefix(e), t.DepthNames(), t.DurationSeconds, t.SLO, with(" Capacity: %s.", plain.Markdown(t.CapacitySentence()))))
	}
	if len(lines) > 0 {
		p.paragraph("### Traffic")
		p.paragraph("Each request is timed on the client's clock, from when it was due.")
		p.table([]string{"Load", "Requests", "Failed", "Limits", "Share within them", "Total tok/s", "Median TTFT seconds", "Median decode tok/s"}, lines)
		p.list(limits...)
	}
}
