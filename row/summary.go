package row

import (
	"math"
	"slices"

	"golang.org/x/perf/benchmath"
)

const (
	confidence = 0.95
	// leastForInterval is the smallest sample whose median has a 95% interval
	// that assumes nothing about the distribution.
	leastForInterval = 6
)

// Summary describes repeated figures. Its value is the median of the verified ones.
type Summary struct {
	Figure
	// N counts the verified figures.
	N int `json:"n"`
	// Of counts all figures, verified or not.
	Of int `json:"of"`
	// Values are the verified figures, in the order in which they were measured.
	Values []float64 `json:"values,omitempty"`
	// Min is the least of them.
	Min *float64 `json:"min,omitempty"`
	// Max is the greatest of them.
	Max *float64 `json:"max,omitempty"`
	// P95 is their 95th percentile by nearest rank.
	P95 *float64 `json:"p95,omitempty"`
	// Interval bounds the median.
	Interval *Interval `json:"interval,omitempty"`
	// MoreNeeded is how many more verified figures an interval needs; a batch of streams counts as one.
	MoreNeeded int `json:"more_needed,omitempty"`
}

// Interval is a confidence interval.
type Interval struct {
	// Low is its lower end.
	Low float64 `json:"low"`
	// High is its upper end.
	High float64 `json:"high"`
	// Confidence is the chance that such an interval holds the true value.
	Confidence float64 `json:"confidence"`
}

// Summarize describes the verified ones among figures. If none is verified,
// the summary has the status and reason that weigh most among them.
func Summarize(unit Unit, figures []Figure) Summary {
	s := Summary{Of: len(figures)}
	var bars []bar
	for _, f := range figures {
		if v, ok := f.Get(); ok {
			s.Values = append(s.Values, v)
		} else if f.Status != Unavailable {
			bars = append(bars, f.bar())
		}
	}
	s.N = len(s.Values)
	if s.N == 0 {
		b := strongest(bars...)
		if !b.stands() {
			b = unavailable(CodeNotMeasured)
			if len(figures) > 0 {
				b = unavailable(figures[0].Reason)
			}
		}
		s.Figure = figure(0, unit, b)
		return s
	}
	sorted := slices.Sorted(slices.Values(s.Values))
	s.Figure = figure(median(sorted), unit)
	s.Min, s.Max, s.P95 = new(sorted[0]), new(sorted[s.N-1]), new(p95(sorted))
	if s.N < leastForInterval {
		s.MoreNeeded = leastForInterval - s.N
		return s
	}
	m := benchmath.AssumeNothing.Summary(benchmath.NewSample(sorted, &benchmath.DefaultThresholds), confidence)
	if !math.IsInf(m.Lo, 0) && !math.IsInf(m.Hi, 0) {
		s.Interval = &Interval{Low: m.Lo, High: m.Hi, Confidence: m.Confidence}
	}
	return s
}

func median(sorted []float64) float64 {
	n := len(sorted)
	return sorted[(n-1)/2]/2 + sorted[n/2]/2
}

func p95(sorted []float64) float64 { return nearestRank(sorted, 95) }

func nearestRank(sorted []float64, percent int) float64 {
	return sorted[(len(sorted)*percent+99)/100-1]
}

// wilson gives the 95% score interval of a share, which stays sound for few
// items and at 0 and 1.
func wilson(hits, n int) Interval {
	const z = 1.959963984540054
	total, p := float64(n), float64(hits)/float64(n)
	scale := 1 + z*z/total
	centre := (p + z*z/(2*total)) / scale
	half := z * math.Sqrt(p*(1-p)/total+z*z/(4*total*total)) / scale
	in := Interval{Low: centre - half, High: centre + half, Confidence: confidence}
	if hits == 0 {
		in.Low = 0
	}
	if hits == n {
		in.High = 1
	}
	return in
}
