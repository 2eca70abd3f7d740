package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/benchrow/benchrow/row"
)

func traffic(r *row.Row) section {
	t := r.Traffic
	if t == nil || len(t.Points) == 0 {
		return section{}
	}
	s := section{Note: fmt.Sprintf("Prompts of %s tokens, each timed from when it was due. Limits: %s.", t.DepthNames(), t.SLO)}
	if t.Search != "" {
		s.Note += " Capacity: " + t.CapacitySentence() + "."
	}
	s.Note += " Attainment is the share of requests within the limits, and goodput counts only them. Times and rates are medians; p90 and p10 take 10 requests, p99 and p1 take 100."
	points := table{Head: []string{"Load", "Attainment", "Goodput", "All streams", "Output tokens", "First token (TTFT)", "Decode (tg)", "Longest gap", "Energy"}}
	reasoned := slices.ContainsFunc(t.Points, func(p row.TrafficPoint) bool { return p.FirstAnswerMedian != nil })
	if reasoned {
		points.Head = slices.Insert(points.Head, 6, "First answer")
	}
	for _, p := range t.Points {
		name, attainment := text(p.Name()), figureCell(p.Attainment)
		if name.Note = p.Outcome(); p.Within != nil {
			attainment.Note = fmt.Sprintf("%d of %d", *p.Within, p.Requests)
		}
		withTail := func(median, tail row.Figure, name string, far *row.Figure, farName string) cell {
			c := figureCell(median)
			if median.Status == row.Verified {
				c.Note = name + " " + tail.String()
			}
			if far != nil {
				c.Note = join(", ", c.Note, farName+" "+far.String())
			}
			return c
		}
		joules, whose := p.Energy()
		energy := figureCell(joules)
		energy.Note = cmp.Or(energy.Note, whose)
		cells := []cell{name, attainment, figureCell(p.Goodput), figureCell(p.Throughput), number(p.OutputTokens), withTail(p.TTFTMedian, p.TTFTP90, "p90", p.TTFTP99, "p99")}
		if p.FirstAnswerMedian != nil {
			cells = append(cells, figureCell(*p.FirstAnswerMedian))
		} else if reasoned {
			cells = append(cells, blank)
		}
		points.add(append(cells, withTail(p.DecodeMedian, p.DecodeP10, "p10", p.DecodeP1, "p1"), figureCell(p.LongestGap), energy)...)
	}
	s.Tables = []table{points}
	s.Charts = slices.DeleteFunc([]*chart{
		againstLoad(t, "requests a second", func(l row.TrafficLoad) float64 { return l.Rate }),
		againstLoad(t, "users", func(l row.TrafficLoad) float64 { return float64(l.Users) }),
	}, func(c *chart) bool { return c == nil })
	return s
}

// againstLoad plots the goodput of the loads of one kind. It returns nil for fewer than two.
func againstLoad(t *row.Traffic, kind string, size func(row.TrafficLoad) float64) *chart {
	points := slices.DeleteFunc(slices.Clone(t.Points), func(p row.TrafficPoint) bool {
		_, ok := p.Goodput.Get()
		return !ok || size(p.TrafficLoad) <= 0
	})
	if len(points) < 2 {
		return nil
	}
	slices.SortStableFunc(points, func(a, b row.TrafficPoint) int { return cmp.Compare(size(a.TrafficLoad), size(b.TrafficLoad)) })
	c := &chart{Title: "Goodput against load", Unit: string(row.RequestsPerSecond), XLabel: kind, Legend: []key{{"median s0", "within the limits"}, {"median s1", "not within them"}}}
	var through []point
	top := 0.0
	for _, p := range points {
		through, top = append(through, point{size(p.TrafficLoad), *p.Goodput.Value}), max(top, *p.Goodput.Value)
	}
	c.scaleX(through[len(through)-1].x)
	c.scaleY(top * 1.05)
	c.line(through, "s0")
	for i, p := range points {
		class := "median s1"
		if p.Met != nil && *p.Met {
			class = "median s0"
		}
		c.dot(through[i], 4.5, class, fmt.Sprintf("%s: %s, %s", p.Name(), p.Goodput, p.Outcome()))
	}
	return c
}

func capacityTiles(r *row.Row) []tile {
	t := r.Traffic
	if t == nil || t.Search == "" || r.State == row.Refused {
		return nil
	}
	c := figureCell(t.Capacity)
	if v, ok := t.Capacity.Get(); ok && t.Search == row.SearchUsers {
		c.Text = fmt.Sprintf("%.0f", v)
	}
	if t.CapacityAtLeast {
		c.Note = "or more"
	}
	return []tile{{"Capacity", "at " + t.DepthNames() + " tokens", c}}
}
