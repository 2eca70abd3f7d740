package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/internal/plain"
	"github.com/benchrow/benchrow/internal/present"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/compare"
)

func speedPart(a *compare.Answer, all []contender) part {
	about := join(", ", "tok/s", a.Work, "higher is better")
	return part{"Speed", []string{present.SpeedsNote + " Bars are medians. Whiskers are intervals of about 95%: across launches if there are several, and else within the one. A whisker without an end runs off the chart."}, []*chart{
		barsOf("Decode speed (tg)", about, all, true, func(c contender) compare.Measure { return c.Decode }),
		barsOf("Prefill speed (pp)", about, all, true, func(c contender) compare.Measure { return c.Prefill }),
	}}
}

func costPart(a *compare.Answer, all []contender) part {
	return part{Title: "Memory and energy", Charts: []*chart{
		barsOf("Peak VRAM", "MiB, lower is better", all, false, func(c contender) compare.Measure { return c.VRAM }),
		barsOf("Peak RAM", "MiB, lower is better", all, false, func(c contender) compare.Measure { return c.RAM }),
		barsOf("Energy", join(", ", "joules per generated token", a.Meter, "lower is better"), all, true, func(c contender) compare.Measure { return c.Energy }),
	}}
}

func depthPart(all []contender) part {
	against := func(title string, of func(compare.Speeds) compare.Measure) *chart {
		return plot{title: title, unit: "tok/s", xLabel: "prompt tokens, log scale", log: true, joined: true}.of(all, func(c contender) (marks []mark) {
			for _, g := range c.Groups {
				if g.Depth > 0 {
					marks = append(marks, mark{float64(g.Depth), of(g)})
				}
			}
			return marks
		})
	}
	return part{Title: "As the context fills", Charts: []*chart{
		against("Decode speed (tg) against prompt length", func(s compare.Speeds) compare.Measure { return s.Decode }),
		against("Prefill speed (pp) against prompt length", func(s compare.Speeds) compare.Measure { return s.Prefill }),
	}}
}

func qualityPart(a *compare.Answer, all []contender) part {
	p := part{Title: "Quality against speed and size"}
	add := func(name, unit string, quality func(contender) compare.Measure) {
		against := func(what, label string, speed bool, x func(contender) compare.Measure) *chart {
			return plot{title: name + " against " + what, unit: unit, xLabel: label, timedX: speed}.of(all, func(c contender) []mark {
				if v, ok := x(c).Get(); ok {
					return []mark{{v, inPercent(quality(c))}}
				}
				return nil
			})
		}
		p.Charts = append(p.Charts,
			against("speed", "decode speed, tok/s", true, func(c contender) compare.Measure { return c.Decode }),
			against("size", "model size, MiB", false, func(c contender) compare.Measure { return c.Size }))
	}
	if a.Reference != nil {
		name := a.Reference.ID
		if c := each.First(all, func(c contender) bool { return c.Reference }); c != nil {
			name = c.Name
		}
		add("Quality", "% of tokens the same as "+plain.Clip(name, 60), func(c contender) compare.Measure { return c.Top1 })
		p.Notes = append(p.Notes, fmt.Sprintf("Quality is how often a configuration would write the same next token as %s. The vertical axis need not start at zero.", name))
	}
	for _, f := range a.Floors {
		if v, ok := f.Top1.Get(); ok && a.Reference != nil && f.Reference.SHA256 == a.Reference.SHA256 {
			p.Notes = append(p.Notes, fmt.Sprintf("For scale: launched again, the reference agrees with itself in %.1f%% of tokens.", v*100))
		}
	}
	var tasks []string
	for _, c := range all {
		tasks = each.Once(tasks, each.Map(c.Tasks, func(s compare.Score) string { return s.Name })...)
	}
	for _, task := range tasks[:min(len(tasks), mostAlikeCharts)] {
		add("Accuracy", "% right in "+plain.Clip(task, 60), func(c contender) compare.Measure {
			if s := each.First(c.Tasks, func(s compare.Score) bool { return s.Name == task }); s != nil {
				return s.Measure
			}
			return compare.Measure{}
		})
	}
	return p
}

// mostAlikeCharts limits the tasks, kinds of traffic and kinds of session that are drawn; each row's page has them all.
const mostAlikeCharts = 8

// readings holds figures by their place on the horizontal axis, from any number of launches.
type readings map[float64][]row.Figure

func (r readings) medians() (marks []mark) {
	for x, figures := range r {
		marks = append(marks, mark{x, compare.Measure{Figure: row.Summarize(figures[0].Unit, figures).Figure}})
	}
	return marks
}

// curves draws a chart for each plot to which read gives a figure, with a line through each configuration's medians.
func curves(all []contender, read func(r *row.Row, add func(p plot, x float64, y row.Figure))) (charts []*chart) {
	var plots []plot
	found := map[plot]map[int]readings{}
	for _, c := range all {
		for _, r := range c.Rows {
			read(r, func(p plot, x float64, y row.Figure) {
				if found[p] == nil {
					plots, found[p] = append(plots, p), map[int]readings{}
				}
				if found[p][c.number] == nil {
					found[p][c.number] = readings{}
				}
				found[p][c.number][x] = append(found[p][c.number][x], y)
			})
		}
	}
	for _, p := range plots[:min(len(plots), 2*mostAlikeCharts)] {
		charts = append(charts, p.of(all, func(c contender) []mark { return found[p][c.number].medians() }))
	}
	return charts
}

func loadPart(all []contender) part {
	return part{"Under load", []string{"Each request is timed from when it was due. A point is the median of the launches that ran that load."},
		curves(all, func(r *row.Row, add func(plot, float64, row.Figure)) {
			if r.Traffic == nil {
				return
			}
			prompts := ", prompts of " + r.Traffic.DepthNames() + " tokens"
			for _, point := range r.Traffic.Points {
				p, x := plot{xLabel: "requests a second", joined: true, lone: true}, point.Rate
				if point.Users > 0 {
					p.xLabel, x = "users at once", float64(point.Users)
				}
				p.title, p.unit = "Wait for the first token against load", "seconds, median"+prompts
				add(p, x, point.TTFTMedian)
				p.title, p.unit = "Slow waits against load", "seconds, 90th percentile"+prompts
				add(p, x, point.TTFTP90)
				p.title, p.unit = "Decode speed (tg) against load", "tok/s of one request"+prompts
				add(p, x, point.DecodeMedian)
				p.title, p.unit = "Throughput against load", "tok/s of all requests"+prompts
				add(p, x, point.Throughput)
			}
		})}
}

func turnsPart(all []contender) part {
	return part{"Turns of a session", []string{"An engine that keeps the conversation in its cache starts later turns sooner than the first."},
		curves(all, func(r *row.Row, add func(plot, float64, row.Figure)) {
			for _, s := range r.Sessions {
				from := fmt.Sprintf(", %s from %d tokens on", count(len(s.Turns), "turn"), s.Depth)
				for n, t := range s.Turns {
					add(plot{title: "Wait for the first token by turn", unit: "seconds" + from, xLabel: "turn", joined: true}, float64(n+1), t.TTFT)
					add(plot{title: "Decode speed (tg) by turn", unit: "tok/s" + from, xLabel: "turn", joined: true}, float64(n+1), t.Decode)
				}
			}
		})}
}

func effectsPart(a *compare.Answer, all []contender) part {
	changes := func(title string, of func(compare.Effect) compare.Change) *chart {
		var bars []bar
		signed := func(v float64) string { return fmt.Sprintf("%+.0f%%", v) }
		for _, e := range a.Effects {
			for _, one := range of(e).Cases {
				b := bar{Name: plain.Clip(fmt.Sprintf("%s: %s in place of %s", e.Axis, e.To, e.From), 90), value: new((*one.Ratio - 1) * 100)}
				b.Figure = cell{Text: signed(*b.value), Class: string(row.Verified)}
				if in := one.RatioInterval; in != nil {
					b.span = &row.Interval{Low: (in.Low - 1) * 100, High: (in.High - 1) * 100}
					b.Figure.Note = signed(b.span.Low) + " to " + signed(b.span.High)
				}
				b.Class = cmp.Or(map[compare.Outcome]string{compare.Better: "gain", compare.Worse: "loss"}[one.Outcome], "unclear")
				b.About = plain.Clip(one.Side, 80) + ": " + one.Verdict()
				b.Warning = cmp.Or(join(", ", warningsOfBoth(a, all, e, one.Side)...), one.Disturbed)
				bars = append(bars, b)
			}
		}
		return barChart(title, join(", ", "change", a.Work, "grey where unproven"), bars)
	}
	return part{"What each choice does", each.Map(a.Effects, func(e compare.Effect) string { return e.Sentence }), []*chart{
		changes("Effect on decode speed (tg)", func(e compare.Effect) compare.Change { return e.Decode }),
		changes("Effect on prefill speed (pp)", func(e compare.Effect) compare.Change { return e.Prefill }),
	}}
}

// warningsOfBoth gives the warnings of a configuration and of the one that an effect sets it against.
func warningsOfBoth(a *compare.Answer, all []contender, e compare.Effect, name string) (list []string) {
	to := each.First(all, func(c contender) bool { return c.Name == name })
	axis := slices.IndexFunc(a.Axes, func(x compare.Axis) bool { return x.Name == e.Axis })
	if to == nil || axis < 0 {
		return nil
	}
	from := slices.Replace(slices.Clone(to.Values), axis, axis+1, e.From)
	for _, c := range all {
		if c == *to || slices.Equal(c.Values, from) {
			list = each.Once(list, c.warnings(true)...)
		}
	}
	return list
}
