package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/benchrow/benchrow/energy"
	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/row"
)

const (
	traceStretches = 400
	mostTraces     = 16
	seriesColours  = 5
)

func power(r *row.Row, journal row.Journal) section {
	e := &r.Energy
	if len(e.Sources) == 0 {
		if len(r.Groups)+len(r.Tasks) == 0 || r.State == row.Refused || r.Imported != nil {
			return section{}
		}
		return section{Note: join(": ", "No meter was read", join("; ", e.Unmetered...)) + "."}
	}
	cards := "Serving GPUs"
	if e.IncludesCPU() {
		cards = "GPU with its CPU"
	}
	costs := table{Head: []string{"Meter", "Per output token", "Net of idle", "Per prompt token", "Net of idle", "Idle, model loaded"}}
	for _, meter := range []struct {
		name  string
		costs *row.Costs
	}{{cards, &e.Costs}, {"Whole machine: " + e.BoxName(), e.Box}, {"Processors", e.CPU}} {
		if c := meter.costs; c != nil {
			costs.add(text(meter.name), summaryCell(c.PerOutputToken), figureCell(c.NetPerOutputToken.Figure),
				summaryCell(c.PerPromptToken), figureCell(c.NetPerPromptToken.Figure), figureCell(c.IdleResident))
		}
	}
	s := section{Note: "There are no readings to draw.", Tables: []table{costs}}
	if c := powerChart(r, journal); c != nil {
		s.Note, s.Charts = "The lines are the meters' raw readings. Figures come only from the shaded windows, and are gross unless they say net.", []*chart{c}
	}
	return s
}

// leadEnergy gives the joules for an output token of the cards or, where they have no meter, of the box or the processors, and says whose they are.
func leadEnergy(e *row.Energy) (_ row.Summary, whose string) {
	switch {
	case e.Status != row.Unavailable && e.IncludesCPU():
		return e.PerOutputToken, "GPU with its CPU"
	case e.Status != row.Unavailable:
	case e.Box != nil:
		return e.Box.PerOutputToken, "whole machine"
	case e.CPU != nil && e.CPU.PerOutputToken.Status != row.Unavailable:
		return e.CPU.PerOutputToken, "processors"
	}
	return e.PerOutputToken, ""
}

func powerChart(r *row.Row, journal row.Journal) *chart {
	samples := map[string][]energy.Sample{}
	for _, e := range journal {
		for _, s := range e.Samples {
			samples[s.Source] = append(samples[s.Source], s)
		}
	}
	c := &chart{Title: "Power over time", Unit: "W", XLabel: "seconds since the row began", Class: "wide"}
	var traces [][]point
	var end, top float64
	for _, source := range r.Energy.Sources[:min(len(r.Energy.Sources), mostTraces)] {
		points := watts(source, samples[source.ID])
		if !slices.ContainsFunc(points, func(p point) bool { return !math.IsNaN(p.y) }) {
			continue
		}
		points = thin(points, traceStretches)
		for _, p := range points {
			if end = max(end, p.x); p.y > top {
				top = p.y
			}
		}
		c.Legend = append(c.Legend, key{"stroke " + series(len(traces)), sourceName(r, source)})
		traces = append(traces, points)
	}
	if len(traces) == 0 {
		return nil
	}
	for _, w := range r.Energy.Windows {
		end = max(end, w.Span.To.Seconds())
	}
	c.scaleY(top * 1.05)
	if c.scaleX(end); end > 900 {
		c.X, c.XLabel = nil, "minutes since the row began"
		c.scaleX(end / 60)
		c.x = axis{0, end}
	}
	for i, points := range traces {
		c.line(points, series(i))
	}
	for _, w := range r.Energy.Windows {
		c.window(w)
	}
	return c
}

func series(i int) string {
	if i >= seriesColours {
		return fmt.Sprintf("s%d dashed", i%seriesColours)
	}
	return fmt.Sprintf("s%d", i)
}

func sourceName(r *row.Row, s energy.Source) string {
	switch s.Kind {
	case energy.Box:
		return join(": ", "box", s.Name)
	case energy.Card:
		for _, p := range r.Posture {
			if card, ok := p.Snapshot.Card(s.ID); ok {
				if s.IncludesCPU {
					card.Name += ", with its CPU"
				}
				return join(": ", fmt.Sprintf("GPU %d", card.Index), card.Name)
			}
		}
	}
	return s.ID
}

func (c *chart) window(w row.EnergyWindow) {
	class, label := "task", string(w.Purpose)
	switch w.Purpose {
	case row.IdleBeforeLoad, row.IdleResident:
		class, label = "idle", "idle"
	case row.DecodeOnly:
		class = "decode"
	case row.PrefillOnly:
		class = "prefill"
	}
	label += " window"
	status := energy.Status(row.Unavailable)
	if read := cmp.Or(w.Cards, w.Box, w.CPU); read != nil {
		status = read.Status
	}
	if status != energy.Verified {
		class, label = "doubted", "window not verified"
	}
	from, to := c.x.percent(w.Span.From.Seconds()), c.x.percent(w.Span.To.Seconds())
	c.Bands = append(c.Bands, band{percentText(from), percentText(max(to-from, 0.1)), class,
		fmt.Sprintf("%s, %s s: %s", w.Purpose, row.FormatValue(w.Span.Seconds()), status)})
	c.Legend = each.Once(c.Legend, key{"area " + class, label})
}

// watts gives a source's draw over time, from its counter if it reports no
// power. A poll that failed is NaN.
func watts(source energy.Source, samples []energy.Sample) []point {
	slices.SortStableFunc(samples, func(a, b energy.Sample) int { return cmp.Compare(a.At, b.At) })
	direct := slices.ContainsFunc(samples, func(s energy.Sample) bool { return s.Watts != nil })
	var points []point
	var last *energy.Sample
	for i, s := range samples {
		draw := math.NaN()
		switch {
		case s.Watts != nil:
			draw = *s.Watts
		case s.CounterJoules == nil:
			last = nil
		case direct:
			continue
		case last == nil:
			last = &samples[i]
			continue
		case *s.CounterJoules == *last.CounterJoules || s.At == last.At:
			continue // the counter has not been refreshed
		default:
			joules := *s.CounterJoules - *last.CounterJoules
			if joules < 0 {
				joules += source.WrapJoules
			}
			draw, last = joules/(s.At-last.At).Seconds(), &samples[i]
		}
		if draw < 0 || draw > 1e6 {
			draw = math.NaN()
		}
		points = append(points, point{s.At.Seconds(), draw})
	}
	return points
}
