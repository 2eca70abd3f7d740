package report

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// A chart is laid out in percent of its plot, so that it stretches to any
// width while its text keeps its size.
type chart struct {
	Title, Unit, XLabel string
	Class               string
	X, Y                []tick
	Bands               []band
	Lines               []line
	Dots                []dot
	Legend              []key

	// A chart of several configurations has bars, or else strokes, labels and keys.
	Bars, Keys []bar
	Strokes    []stroke
	Labels     []label
	Source     string

	x, y axis
}

type tick struct{ At, Label string }

type band struct{ X, Width, Class, Title string }

type line struct{ Path, Class string }

type stroke struct{ X1, Y1, X2, Y2, Class string }

type dot struct {
	X, Y         string
	Radius       float64
	Class, Title string
}

type key struct{ Class, Label string }

type point struct{ x, y float64 }

// An axis maps values to percent.
type axis struct{ low, high float64 }

func (a axis) holding(v float64) axis { return axis{min(a.low, v), max(a.high, v)} }

func (a axis) percent(v float64) float64 {
	p := (v - a.low) / (a.high - a.low) * 100
	if math.IsNaN(p) {
		return 0
	}
	return min(max(p, 0), 100)
}

func percentText(p float64) string { return fmt.Sprintf("%.2f%%", p) }

func percentOf(text string) float64 {
	p, _ := strconv.ParseFloat(strings.TrimSuffix(text, "%"), 64)
	return p
}

// roundSteps gives round values from zero to the first that reaches top.
func roundSteps(top float64) []float64 {
	if !(top > 1e-9 && top < 1e15) {
		top = 1
	}
	step := math.Pow(10, math.Floor(math.Log10(top/5)))
	for _, factor := range []float64{1, 2, 5, 10} {
		if step*factor*5 >= top {
			step *= factor
			break
		}
	}
	steps := []float64{0}
	for steps[len(steps)-1] < top {
		steps = append(steps, float64(len(steps))*step)
	}
	return steps
}

func tickLabel(v float64) string {
	short := func(v float64) string {
		v, _ = strconv.ParseFloat(strconv.FormatFloat(v, 'g', 3, 64), 64)
		return strconv.FormatFloat(v, 'f', -1, 64)
	}
	switch {
	case v >= 1e6:
		return short(v/1e6) + "M"
	case v >= 1e3:
		return short(v/1e3) + "k"
	}
	return short(v)
}

// scaleY starts the vertical axis at zero, so that no difference looks larger than it is.
func (c *chart) scaleY(top float64) {
	steps := roundSteps(top)
	c.y = axis{0, steps[len(steps)-1]}
	for _, v := range steps {
		c.Y = append(c.Y, tick{percentText(100 - c.y.percent(v)), tickLabel(v)})
	}
}

func (c *chart) scaleX(top float64) {
	c.x = axis{0, top}
	for _, v := range roundSteps(top) {
		if v <= top {
			c.tickX(v, tickLabel(v))
		}
	}
}

func (c *chart) tickX(v float64, label string) {
	c.X = append(c.X, tick{percentText(c.x.percent(v)), label})
}

func (c *chart) dot(p point, radius float64, class, title string) {
	c.Dots = append(c.Dots, dot{percentText(c.x.percent(p.x)), percentText(100 - c.y.percent(p.y)), radius, class, title})
}

// line draws through the points, and lifts the pen at each one whose y is NaN.
func (c *chart) line(points []point, class string) {
	var path strings.Builder
	down := false
	for _, p := range points {
		if math.IsNaN(p.y) {
			down = false
			continue
		}
		at := fmt.Sprintf("%.2f %.1f", c.x.percent(p.x), 100-c.y.percent(p.y))
		if down {
			path.WriteString("L" + at)
		} else {
			path.WriteString("M" + at + "h0") // a lone point still shows
		}
		down = true
	}
	c.Lines = append(c.Lines, line{path.String(), class})
}

// thin keeps the least and the greatest point of each of so many stretches of
// x, and a break if there is one, so that no peak or gap is lost.
func thin(points []point, stretches int) []point {
	if len(points) <= 2*stretches {
		return points
	}
	whole := axis{points[0].x, points[len(points)-1].x}
	stretch := func(i int) int { return min(int(whole.percent(points[i].x)/100*float64(stretches)), stretches-1) }
	var kept []point
	for from, to := 0, 0; from < len(points); from = to {
		least, most, gap := -1, -1, -1
		for ; to < len(points) && stretch(to) == stretch(from); to++ {
			switch y := points[to].y; {
			case math.IsNaN(y):
				gap = to
			case least < 0:
				least, most = to, to
			case y < points[least].y:
				least = to
			case y > points[most].y:
				most = to
			}
		}
		for i := from; i < to; i++ {
			if i == least || i == most || i == gap || i == 0 || i == len(points)-1 {
				kept = append(kept, points[i])
			}
		}
	}
	return kept
}
