package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/internal/present"
	"github.com/benchrow/benchrow/row"
)

func roundCell(g row.Group) cell {
	if g.TokensPerRound == nil || g.Acceptance == nil {
		return blank
	}
	c := figureCell(*g.TokensPerRound)
	if share, ok := g.Acceptance.Get(); ok {
		c.Note = fmt.Sprintf("%.0f%% of drafts kept", share*100)
	}
	return c
}

func speed(r *row.Row) section {
	if len(r.Groups) == 0 {
		return section{}
	}
	var s section
	groups := table{Head: []string{"Workload", "Prompt tokens", "Output tokens", "Decode (tg)", "Prefill (pp)", "First token (TTFT)"}}
	reasoned := slices.ContainsFunc(r.Groups, present.Reasoned)
	if reasoned {
		groups.Head = append(groups.Head, "First answer")
	}
	together := slices.ContainsFunc(r.Groups, func(g row.Group) bool { return g.Throughput != nil })
	if together {
		groups.Head = append(groups.Head, "All streams")
	}
	reads := slices.ContainsFunc(r.Groups, func(g row.Group) bool { return g.Bandwidth != nil })
	if reads {
		groups.Head = append(groups.Head, "Memory read")
	}
	drafts := slices.ContainsFunc(r.Groups, func(g row.Group) bool { return g.TokensPerRound != nil })
	if drafts {
		groups.Head = append(groups.Head, "Tokens a round")
	}
	for _, g := range r.Groups {
		name := text(g.Name())
		name.Note = fmt.Sprintf("%d of %d verified", g.Verified, g.Runs)
		if g.Lost > 0 {
			name.Note += fmt.Sprintf("; %d lost, %d replaced", g.Lost, g.Replaced)
		}
		cells := []cell{name, number(g.PromptTokens), number(g.OutputTokens), summaryCell(g.Decode), summaryCell(g.Prefill), summaryCell(g.TTFT)}
		if present.Reasoned(g) {
			cells = append(cells, summaryCell(g.FirstAnswer))
		} else if reasoned {
			cells = append(cells, blank)
		}
		if g.Throughput != nil {
			cells = append(cells, summaryCell(*g.Throughput))
		} else if together {
			cells = append(cells, blank)
		}
		if reads {
			cells = append(cells, bandwidthCell(g.Bandwidth))
		}
		if drafts {
			cells = append(cells, roundCell(g))
		}
		groups.add(cells...)
	}
	s.Tables = []table{groups}
	for _, c := range []*chart{
		againstDepth(r, "Decode speed", func(run *row.Run) row.Figure { return run.Decode }, func(g *row.Group) row.Figure { return g.Decode.Figure }),
		againstDepth(r, "Prefill speed", func(run *row.Run) row.Figure { return run.Prefill }, func(g *row.Group) row.Figure { return g.Prefill.Figure }),
	} {
		if c != nil {
			s.Charts = append(s.Charts, c)
		}
	}
	s.Note = "Medians of the verified runs, timed by the client and not by the engine."
	if len(s.Charts) == 0 {
		s.Note = "No run of the main prompts has a verified rate, so there is no chart."
	}
	if slices.ContainsFunc(r.Groups, func(g row.Group) bool { return g.Workload == row.WorkloadLadder }) {
		s.Note += " " + present.LadderNote
	}
	s.Note += " " + present.SpeedsNote
	if reasoned {
		s.Note += " " + present.FirstAnswerNote
	}
	if slow := tails(r.Groups); len(slow.Rows) > 0 {
		s.Tables, s.Note = append(s.Tables, slow), s.Note+" Of the slow runs, "+present.TailRule
	}
	return s
}

// tails has a line for each figure that has runs enough for a percentile.
func tails(groups []row.Group) table {
	t := table{Head: []string{"Slow runs of", "Figure", "Slowest 10%", "Slowest 5%", "Slowest 1%"}}
	widest := 0
	for _, g := range groups {
		add := func(name string, s row.Summary) {
			found := present.Tails(s)
			if len(found) == 0 {
				return
			}
			cells := []cell{text(g.Name()), text(name), blank, blank, blank}
			for i, tail := range found {
				cells[2+i] = figureCell(tail.Figure)
				cells[2+i].Note = fmt.Sprint("p", tail.Percent)
			}
			t.add(cells...)
			widest = max(widest, 2+len(found))
		}
		add("Decode (tg)", g.Decode)
		add("First token (TTFT)", g.TTFT)
		if present.Reasoned(g) {
			add("First answer", g.FirstAnswer)
		}
	}
	t.Head, t.Rows = t.Head[:widest], each.Map(t.Rows, func(cells []cell) []cell { return cells[:widest] })
	return t
}

func bandwidthCell(b *row.Bandwidth) cell {
	if b == nil {
		return blank
	}
	c := figureCell(b.Read)
	if b.Share != nil && b.Share.Value != nil {
		c.Note = fmt.Sprintf("%.0f%% of %s GB/s", *b.Share.Value*100, row.FormatValue(b.PeakGBPerSecond))
	}
	return c
}

// againstDepth plots each verified run at its real prompt length, with a line
// through the ladder's medians. It returns nil if there is no such run.
func againstDepth(r *row.Row, name string, ofRun func(*row.Run) row.Figure, ofGroup func(*row.Group) row.Figure) *chart {
	var runs, medians []point
	counted := r.Counted()
	for i := range r.Runs {
		run := &counted[i]
		if v, ok := ofRun(run).Get(); ok && run.PromptTokens != nil && *run.PromptTokens > 0 {
			runs = append(runs, point{float64(*run.PromptTokens), v})
		}
	}
	if len(runs) == 0 {
		return nil
	}
	for i := range r.Groups {
		if g := &r.Groups[i]; isMain(*g) && !g.Workload.Traits().Given && g.PromptTokens != nil && *g.PromptTokens > 0 {
			v, ok := ofGroup(g).Get()
			if !ok {
				v = math.NaN()
			}
			medians = append(medians, point{*g.PromptTokens, v})
		}
	}
	slices.SortStableFunc(medians, func(a, b point) int { return cmp.Compare(a.x, b.x) })

	c := &chart{Title: name + " against prompt length", Unit: string(row.TokensPerSecond), XLabel: "prompt tokens, log scale", Legend: []key{{"run s0", "verified run"}}}
	low, high, top := math.Inf(1), math.Inf(-1), 0.0
	for _, p := range slices.Concat(runs, medians) {
		low, high = min(low, math.Log2(p.x)), max(high, math.Log2(p.x))
		if p.y > top {
			top = p.y
		}
	}
	margin := max((high-low)/12, 0.6)
	c.x = axis{low - margin, high + margin}
	c.scaleY(top * 1.05)
	for power, stride := math.Ceil(max(c.x.low, 0)), math.Ceil((c.x.high-c.x.low)/6); power <= c.x.high; power += stride {
		label := strconv.FormatFloat(math.Exp2(power), 'f', 0, 64)
		if power >= 14 {
			label = strconv.FormatFloat(math.Exp2(power-10), 'f', 0, 64) + "K"
		}
		c.tickX(power, label)
	}
	logged := func(p point) point { return point{math.Log2(p.x), p.y} }
	for _, p := range runs[:min(len(runs), 2000)] {
		c.dot(logged(p), 3, "run s0", fmt.Sprintf("%.0f prompt tokens: %s tok/s", p.x, row.FormatValue(p.y)))
	}
	var through []point
	for _, p := range medians {
		through = append(through, logged(p))
		next := key{"median s0", "median"}
		if math.IsNaN(p.y) {
			next = key{"area doubted", "no verified run"}
			c.Bands = append(c.Bands, band{percentText(c.x.percent(math.Log2(p.x)) - 2), "4%", "doubted", fmt.Sprintf("%.0f prompt tokens: no verified run", p.x)})
		} else {
			c.dot(logged(p), 4.5, "median s0", fmt.Sprintf("median at %.0f prompt tokens: %s tok/s", p.x, row.FormatValue(p.y)))
		}
		c.Legend = each.Once(c.Legend, next)
	}
	c.line(through, "s0")
	return c
}
