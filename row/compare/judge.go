package compare

import (
	"fmt"
	"math"
	"slices"

	"golang.org/x/perf/benchmath"

	"github.com/benchrow/benchrow/row"
)

const (
	// leastRuns is the smallest sample whose median has a 95% interval.
	leastRuns = 6
	alpha     = 0.05
)

// judge sets one sample against the baseline's. Both have verified figures.
func (c *Comparison) judge(e *Entry, base, s *sample) {
	a, b := base.summary, s.summary
	from, to := *a.Value, *b.Value
	if ratio := to / from; from > 0 && !math.IsInf(ratio, 0) {
		e.Ratio = &ratio
	}
	if x, y := a.Interval, b.Interval; x != nil && y != nil && x.Low > 0 && !math.IsInf(y.High/x.Low, 0) {
		// Both intervals hold with at least this chance, whether or not they are independent.
		e.RatioInterval = &row.Interval{Low: y.Low / x.High, High: y.High / x.Low, Confidence: x.Confidence + y.Confidence - 1}
	}
	what := "verified figures"
	switch {
	case c.Metric == Accuracy:
		what = "labelled items"
	case base.perRun() > 1 || s.perRun() > 1:
		what = "batches of streams"
	}
	runsA, runsB := a.N/base.perRun(), b.N/s.perRun()
	if c.Metric == Accuracy && base.samePrompts(s) && a.N == b.N {
		e.P = new(signTest(a.Values, b.Values))
	} else {
		e.P = new(rankTest(a.Values, b.Values))
	}

	e.Outcome = NoDifference
	switch {
	case base.pool.typical.Simulated != s.pool.typical.Simulated:
		e.Outcome, e.Reason = Undecided, "one side is simulated and the other is real"
	case runsA < leastRuns || runsB < leastRuns:
		e.Outcome, e.Reason = Undecided, fmt.Sprintf("it takes %d %s a side, and there are %d and %d", leastRuns, what, runsA, runsB)
	case *e.P >= alpha:
		e.Reason = "not significant"
	case to == from || math.Abs(to-from) < c.LeastEffect*from:
		e.Reason = fmt.Sprintf("below the least effect of %.3g%%", c.LeastEffect*100)
	case (to < from) == c.LowerIsBetter:
		e.Outcome = Better
	default:
		e.Outcome = Worse
	}
}

// perRun counts the figures that one run gives: streams that were sent together share their luck.
func (s *sample) perRun() int {
	if first := s.parts[0]; first.of != nil && first.metric != Throughput {
		return max(first.of.Streams, 1)
	}
	return 1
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

// signTest is the exact two-sided test on the items in which two sides differ.
// With one row a side, it is McNemar's.
func signTest(a, b []float64) float64 {
	up, down := 0, 0
	for i := range a {
		switch {
		case b[i] > a[i]:
			up++
		case b[i] < a[i]:
			down++
		}
	}
	n := float64(up + down)
	tail, logTerm := 0.0, -n*math.Ln2
	for k := range min(up, down) + 1 {
		tail += math.Exp(logTerm)
		logTerm += math.Log((n - float64(k)) / float64(k+1))
	}
	return min(2*tail, 1)
}

// summarizeItems scores each labelled item by the share of the rows that got
// it right. A repeated row mostly repeats its answers, so it adds no items.
func summarizeItems(parts []series) row.Summary {
	var hits []float64
	var sum row.Summary
	rows := 0.0
	for _, part := range parts {
		if part.summary.Status != row.Verified {
			continue
		}
		rows++
		item := 0
		for _, d := range part.task.Decisions {
			if d.Answer == "" {
				continue
			}
			if item == len(hits) {
				hits = append(hits, 0)
			}
			if d.Right() {
				hits[item]++
			}
			item++
		}
		// The span of the rows' own intervals: pooling must not narrow it.
		if in := part.task.AccuracyInterval; in != nil && sum.Interval == nil {
			sum.Interval = new(*in)
		} else if in != nil {
			sum.Interval.Low, sum.Interval.High = min(sum.Interval.Low, in.Low), max(sum.Interval.High, in.High)
		}
	}
	if len(hits) == 0 {
		return row.Summarize(row.Ratio, nil)
	}
	total := 0.0
	for i := range hits {
		total += hits[i]
		hits[i] /= rows
	}
	sum.Figure = row.Figure{Status: row.Verified, Value: new(total / rows / float64(len(hits))), Unit: row.Ratio}
	sum.N, sum.Of, sum.Values = len(hits), len(hits), hits
	return sum
}
