package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/compare"
)

// A bar is one line of a bar chart. Its places are in percent of the chart's width.
type bar struct {
	Name, About, Warning, Class string
	Figure                      cell
	X, Width, Zero              string
	Low, High                   string
	Ends                        []string

	value *float64
	span  *row.Interval
}

// barsOf draws a figure of each configuration. It returns nil if none has it.
func barsOf(title, unit string, all []contender, timed bool, of func(contender) compare.Measure) *chart {
	var bars []bar
	for _, c := range all {
		m := of(c)
		b := bar{Name: c.name(), Warning: join(", ", doubts(c.Rows...)...), Class: c.class(), Figure: measureCell(m)}
		if timed {
			b.Warning = c.warning(true)
		}
		if v, ok := m.Get(); ok {
			if b.value, b.span = &v, m.Interval; timed && b.span == nil {
				b.Figure.Note = "too few runs for an interval"
			}
		}
		bars = append(bars, b)
	}
	return barChart(title, unit, bars)
}

// farthest is how far an axis goes to hold an interval, as a multiple of the largest value. Two launches can give one of any width.
const farthest = 1.5

func barChart(title, unit string, bars []bar) *chart {
	var values, spans axis
	if !slices.ContainsFunc(bars, func(b bar) bool { return b.value != nil }) {
		return nil
	}
	for _, b := range bars {
		if b.value != nil {
			values = values.holding(*b.value)
		}
		if b.span != nil {
			spans = spans.holding(b.span.Low).holding(b.span.High)
		}
	}
	reach := farthest * max(values.high, -values.low)
	x := values.holding(max(spans.low, -reach)).holding(min(spans.high, reach))
	for i := range bars {
		b := &bars[i]
		if b.value == nil {
			continue
		}
		zero, at := x.percent(0), x.percent(*b.value)
		b.Zero, b.X, b.Width = percentText(zero), percentText(min(zero, at)), percentText(math.Abs(at-zero))
		if b.span != nil {
			b.Low, b.High = percentText(x.percent(b.span.Low)), percentText(x.percent(b.span.High))
			for _, end := range []float64{b.span.Low, b.span.High} {
				if x.holding(end) == x {
					b.Ends = append(b.Ends, percentText(x.percent(end)))
				}
			}
		}
	}
	return &chart{Title: title, Unit: unit, Bars: bars}
}

// A mark is one configuration's figure at one place.
type mark struct {
	x float64
	y compare.Measure
}

// A plot describes a chart of all configurations.
type plot struct {
	title, unit, xLabel string
	log                 bool
	joined              bool // timed figures on lines, from zero; else shares as points
	lone                bool // it is worth drawing even with one place on its horizontal axis
	timedX              bool
}

// of draws the configurations' marks. It returns nil if there is nothing to see.
func (p plot) of(all []contender, marksOf func(contender) []mark) *chart {
	place := func(x float64) float64 {
		if p.log {
			return math.Log2(x)
		}
		return x
	}
	marks, places := make([][]mark, len(all)), []float64{}
	values := axis{math.Inf(1), math.Inf(-1)}
	spans := values
	for i, c := range all {
		marks[i] = marksOf(c)
		slices.SortStableFunc(marks[i], func(a, b mark) int { return cmp.Compare(a.x, b.x) })
		for _, m := range marks[i] {
			if v, ok := m.y.Get(); ok {
				places, values, spans = append(places, m.x), values.holding(v), spans.holding(v)
				if in := m.y.Interval; in != nil {
					spans = spans.holding(in.Low).holding(in.High)
				}
			}
		}
	}
	slices.Sort(places)
	if len(places) < 2 || (p.joined && !p.lone && places[0] == places[len(places)-1]) {
		return nil
	}
	places = slices.Compact(places)
	c := &chart{Title: p.title, Unit: p.unit, XLabel: p.xLabel, Class: "square"}
	first, last := place(places[0]), place(places[len(places)-1])
	if p.joined {
		c.scaleY(min(spans.high, farthest*values.high))
		margin := cmp.Or((last-first)/14, 1)
		c.x = axis{first - margin, last + margin}
		free := 0.0
		for _, x := range places {
			if at := c.x.percent(place(x)); at >= free {
				free = at + 13
				c.tickX(place(x), tokensLabel(x, p.log))
			}
		}
	} else {
		c.scaleX(last * 1.12)
		steps := roundSteps(max(spans.high-spans.low, 1))
		step := steps[1]
		c.y = axis{max(math.Floor(spans.low/step-0.1), 0) * step, max(math.Ceil(spans.high/step), 1) * step}
		for n := 0.0; n < 12 && c.y.low+n*step < c.y.high+step/2; n++ {
			c.Y = append(c.Y, tick{percentText(100 - c.y.percent(c.y.low+n*step)), tickLabel(c.y.low + n*step)})
		}
	}
	for i, one := range all {
		p.draw(c, one, marks[i], place)
	}
	return c
}

func tokensLabel(x float64, tokens bool) string {
	switch {
	case !tokens:
		return tickLabel(x)
	case x >= 1024 && math.Mod(x, 1024) == 0:
		return fmt.Sprintf("%.0fK", x/1024)
	}
	return fmt.Sprintf("%.0f", x)
}

// draw adds one configuration. Its line breaks where a figure is not verified.
func (p plot) draw(c *chart, one contender, marks []mark, place func(float64) float64) {
	var before, end *dot
	missing := 0
	for _, m := range marks {
		v, ok := m.y.Get()
		if !ok {
			before, missing = nil, missing+1
			continue
		}
		c.dot(point{place(m.x), v}, 4.5, "median "+one.class(), fmt.Sprintf("%s at %s: %s", one.name(), strings.TrimSuffix(row.FormatValue(m.x), ".0"), m.y.Figure))
		end = new(c.Dots[len(c.Dots)-1])
		if in := m.y.Interval; in != nil {
			c.Strokes = append(c.Strokes, stroke{end.X, percentText(100 - c.y.percent(in.Low)), end.X, percentText(100 - c.y.percent(in.High)), "span " + one.class()})
		}
		if before != nil {
			c.Strokes = append(c.Strokes, stroke{before.X, before.Y, end.X, end.Y, "link " + one.class()})
		}
		before = end
	}
	warning := one.warning(p.joined)
	if p.timedX {
		warning = join(", ", append(doubts(one.Rows...), one.Warnings...)...)
	}
	switch {
	case end == nil:
		warning = join(", ", "no figure", warning)
	case missing > 0:
		warning = join(", ", count(missing, "point")+" not verified", warning)
	}
	if end != nil {
		c.number(*end, one)
	}
	c.Keys = append(c.Keys, bar{Name: one.name(), Class: one.class(), Warning: warning})
}

// A label is the numbers of the configurations whose last points lie at about one place.
type label struct {
	X, Y  string
	Names []key
}

func (c *chart) number(at dot, one contender) {
	near := func(a, b string, within float64) bool { return math.Abs(percentOf(a)-percentOf(b)) < within }
	i := slices.IndexFunc(c.Labels, func(l label) bool { return near(l.X, at.X, 5) && near(l.Y, at.Y, 5) })
	if i < 0 {
		i, c.Labels = len(c.Labels), append(c.Labels, label{X: at.X, Y: at.Y})
	}
	if l := &c.Labels[i]; len(l.Names) < 3 { // more would leave the chart
		l.Names = append(l.Names, key{one.class(), fmt.Sprint(one.number)})
	}
}
