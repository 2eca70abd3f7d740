package compare

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/row"
)

// leastRuns is the smallest sample whose median has a 95% interval.
const leastRuns = 6

// leastLaunches stands for it in sessions and traffic, where a launch sums many requests up in one figure.
const leastLaunches = 3

// Reasons that several tests give.
const (
	halfSimulated = "one side is simulated and the other is real"
	holdsOne      = "the ratio's interval holds 1"
)

// A judge sets samples against each other.
type judge struct {
	leastEffect float64
	anyPrompts  bool
	floors      []Floor
}

func newJudge(rows []*row.Row, o Options) judge {
	return judge{leastEffect: o.leastEffect(), anyPrompts: o.AllowDifferentPrompts, floors: floors(rows)}
}

// entry says how a sample stands against a baseline with verified figures. Without one, it is the baseline.
func (j judge) entry(base, s *sample) Entry {
	e := Entry{Side: s.pool.name, Prompts: strings.Join(s.promptNames(), "; "), Summary: s.summary, Launches: len(s.launches())}
	if s.verified() {
		e.Launches = max(e.Launches, 1) // a fidelity reference has its figures by definition
	}
	switch {
	case !s.verified():
		e.Outcome, e.Reason = NoFigure, s.summary.String()
	case base == nil:
		e.Outcome = Baseline
	case !base.samePrompts(s) && !j.anyPrompts:
		e.Outcome, e.Reason = DifferentPrompts, "its prompts are not the baseline's"
	case len(Conflicts(slices.Concat(base.pool.rows, s.pool.rows))) > 0:
		e.Outcome, e.Reason = Undecided, "two of the rows claim to be one measurement"
	default:
		if ratio := *s.summary.Value / *base.summary.Value; *base.summary.Value > 0 && !math.IsInf(ratio, 0) {
			e.Ratio = &ratio
		}
		if s.metric().ofFidelity() {
			j.byPrompts(&e, base, s)
		} else {
			j.test(&e, base, s)
			j.decide(&e, base, s)
		}
	}
	return e
}

// test gives an entry its p, the ratio's interval, and what more would narrow that.
func (j judge) test(e *Entry, base, s *sample) {
	switch a, b := base.launches(), s.launches(); {
	case s.metric() == Accuracy:
		e.Basis, e.Needs = ByItems, "a task with more items"
		if base.samePrompts(s) && base.summary.N == s.summary.N {
			e.byItems(base, s)
		} else {
			e.byValues(base, s)
		}
	case len(a) == 1 && len(b) == 1:
		e.Basis, e.Needs, e.Disturbed = ByRuns, "three or more launches a side, in turns", disturbed(a, b)
		e.byValues(base, s)
	default:
		e.byLaunches(a, b, j.leastEffect)
	}
	e.allowForSearch(base, s)
	if e.Disturbed != "" {
		e.Needs = "launches in turns, on a quiet machine"
	}
}

// byValues takes all figures of both sides as independent.
func (e *Entry) byValues(base, s *sample) {
	e.P = new(rankTest(base.summary.Values, s.summary.Values))
	if x, y := base.summary.Interval, s.summary.Interval; x != nil && y != nil && x.Low > 0 && !math.IsInf(y.High/x.Low, 0) {
		// Both intervals hold with at least this chance, whether or not they are independent.
		e.RatioInterval = &row.Interval{Low: y.Low / x.High, High: y.High / x.Low, Confidence: x.Confidence + y.Confidence - 1}
	}
}

// decide gives a tested entry its outcome.
func (j judge) decide(e *Entry, base, s *sample) {
	what, least := "verified figures", leastRuns
	switch {
	case slices.Contains([]Metric{Session, Reuse, Goodput, Attainment, Capacity}, s.metric()):
		what, least = "launches", leastLaunches
	case s.metric() == Accuracy:
		what = "labelled items"
	case base.perRun() > 1 || s.perRun() > 1:
		what = "batches of streams"
	}
	from, to, in := *base.summary.Value, *s.summary.Value, e.RatioInterval
	runsA, runsB := base.summary.N/base.perRun(), s.summary.N/s.perRun()
	e.Outcome, e.enough = NoDifference, true
	switch {
	case base.pool.typical.Simulated != s.pool.typical.Simulated:
		e.Outcome, e.Reason, e.Needs, e.enough = Undecided, halfSimulated, "", false
	case runsA < least || runsB < least:
		e.Outcome, e.Reason = Undecided, fmt.Sprintf("it takes %d %s a side, and there are %d and %d", least, what, runsA, runsB)
		e.Needs, e.enough = fmt.Sprintf("%d %s a side", least, what), false
	case base.unbounded() && from <= to || s.unbounded() && to <= from:
		e.Outcome, e.Reason, e.Needs = Undecided, endedEarly, stricterLimits
	case *e.P >= alpha:
		e.Reason = "not significant"
	case to == from || math.Abs(to-from) < j.leastEffect*from:
		e.Reason = fmt.Sprintf("below the least effect of %.3g%%", j.leastEffect*100)
	case e.Disturbed != "":
		e.Outcome, e.Reason = Undecided, e.Disturbed
	case in != nil && in.Low <= 1 && 1 <= in.High:
		e.Reason = holdsOne
	case (to < from) == s.metric().lowerIsBetter():
		e.Outcome = Better
	default:
		e.Outcome = Worse
	}
	if e.Outcome == NoDifference && e.Disturbed == "" && in != nil && in.Low > 1-j.leastEffect && in.High < 1+j.leastEffect {
		e.Same = true
	}
	if e.decided() {
		e.Needs = ""
	}
}

// perRun counts the figures that one run gives: streams that were sent together share their luck.
func (s *sample) perRun() int {
	if first := s.parts[0]; first.of != nil && first.metric != Throughput {
		return max(first.of.Streams, 1)
	}
	return 1
}
