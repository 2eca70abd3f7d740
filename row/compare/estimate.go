package compare

import (
	"cmp"
	"math"
	"slices"

	"github.com/aclements/go-moremath/mathx"
	"github.com/aclements/go-moremath/stats"
	"golang.org/x/perf/benchmath"

	"github.com/benchrow/benchrow/row"
)

const alpha = 0.05

// An estimate is a mean whose error follows Student's t.
type estimate struct{ mean, err, freedom float64 }

func meanOf(values []float64) estimate {
	n := float64(len(values))
	return estimate{stats.Mean(values), stats.StdDev(values) / math.Sqrt(n), n - 1}
}

// difference is Welch's, of b less a. A lone value is taken to scatter as the other side's do.
func difference(a, b []float64) estimate {
	x, y := meanOf(a), meanOf(b)
	e := estimate{mean: y.mean - x.mean, err: math.Hypot(x.err, y.err), freedom: x.freedom + y.freedom}
	switch {
	case len(a) == 1 || len(b) == 1:
		e.err *= math.Sqrt(float64(len(a) + len(b)))
	case e.err > 0:
		e.freedom = 1 / (math.Pow(x.err/e.err, 4)/x.freedom + math.Pow(y.err/e.err, 4)/y.freedom)
	}
	return e
}

// p is the two-sided chance of such a mean if the true one is 0.
func (e estimate) p() float64 {
	switch {
	case e.mean == 0:
		return 1
	case e.err == 0:
		return 0
	}
	return 2 * stats.TDist{V: e.freedom}.CDF(-math.Abs(e.mean)/e.err)
}

// interval gives the 95% interval, with both ends put through an increasing function.
func (e estimate) interval(through func(float64) float64) *row.Interval {
	half := e.err * stats.InvCDF(stats.TDist{V: e.freedom})(1-alpha/2)
	in := &row.Interval{Low: through(e.mean - half), High: through(e.mean + half), Confidence: 1 - alpha}
	if math.IsInf(in.High, 0) || math.IsNaN(in.High) {
		return nil
	}
	return in
}

// holding widens an interval to hold a value that was found in another way, as a median is.
func holding(in *row.Interval, v *float64) *row.Interval {
	if in == nil || v == nil {
		return nil
	}
	return &row.Interval{Low: min(in.Low, *v), High: max(in.High, *v), Confidence: in.Confidence}
}

// span gives the interval that holds both, of which either may be absent.
func span(a, b *row.Interval) *row.Interval {
	if a == nil || b == nil {
		return cmp.Or(a, b)
	}
	return holding(holding(a, &b.Low), &b.High)
}

// rankTest is the Mann-Whitney U test, which assumes nothing about the distribution.
func rankTest(a, b []float64) float64 {
	sample := func(values []float64) *benchmath.Sample {
		return benchmath.NewSample(slices.Clone(values), &benchmath.DefaultThresholds)
	}
	// With ties, the library's two-sided figure depends on the order of its samples; the larger is safe.
	p := max(benchmath.AssumeNothing.Compare(sample(a), sample(b)).P, benchmath.AssumeNothing.Compare(sample(b), sample(a)).P)
	if !(p < 1) {
		return 1
	}
	return p
}

// signTest is the exact two-sided test of so many changes up and down.
func signTest(up, down int) float64 {
	return min(2*stats.BinomialDist{N: up + down, P: 0.5}.CDF(float64(min(up, down))), 1)
}

type beta struct{ a, b float64 }

func (d beta) CDF(x float64) float64      { return mathx.BetaInc(min(max(x, 0), 1), d.a, d.b) }
func (d beta) Bounds() (float64, float64) { return 0, 1 }

// exactShare is the Clopper-Pearson interval, which leaves out a half just when [signTest] is significant.
func exactShare(hits, n int) (low, high float64) {
	low, high = 0, 1
	if hits > 0 {
		low = stats.InvCDF(beta{float64(hits), float64(n - hits + 1)})(alpha / 2)
	}
	if hits < n {
		high = stats.InvCDF(beta{float64(hits + 1), float64(n - hits)})(1 - alpha/2)
	}
	return low, high
}
