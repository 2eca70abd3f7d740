package compare

import (
	"fmt"
	"slices"
)

// gate asks of every side, in every group of the first, enough runs and a ratio that reaches least.
func (c *Comparison) gate(least float64, conflicts []string) *Gate {
	gate := &Gate{FailBelow: least, Failures: conflicts, Doubts: slices.Clone(conflicts)}
	doubt := func(format string, args ...any) { gate.Doubts = append(gate.Doubts, fmt.Sprintf(format, args...)) }
	fail := func(format string, args ...any) { gate.Failures = append(gate.Failures, fmt.Sprintf(format, args...)) }
	lack := func(format string, args ...any) { doubt(format, args...); fail(format, args...) }
	checked, short := 0, false
	for _, g := range c.Groups {
		base := g.Entries[0]
		// A ratio of divergences, one of which may be 0, is no share of a performance.
		if base.Side != c.Sides[0].Name || c.Metric == Fidelity && g.LowerIsBetter {
			continue
		}
		if base.Outcome != Baseline {
			lack("%s: the baseline has no verified figure: %s", g.Name, base.Reason)
			continue
		}
		for _, side := range c.Sides[1:] {
			checked++
			i := slices.IndexFunc(g.Entries, func(e Entry) bool { return e.Side == side.Name })
			if i < 0 {
				lack("%s: %s did not measure it", g.Name, side.Name)
				continue
			}
			e := g.Entries[i]
			if !e.enough {
				lack("%s: %s cannot be judged: %s", g.Name, side.Name, e.Reason)
				continue
			}
			have, want, limit := *e.Summary.Value, *base.Summary.Value, least
			if g.LowerIsBetter {
				have, want, limit = want, have, 1/least
			}
			switch in := e.RatioInterval; {
			case e.baseUnbounded && have >= least*want:
				lack("%s: %s cannot be judged: for the baseline, %s; it takes %s", g.Name, side.Name, endedEarly, stricterLimits)
			case e.Disturbed != "":
				doubt("%s: %s", g.Name, e.Disturbed)
			case in != nil && in.Low < limit && limit < in.High:
				doubt("%s: the ratio of %s lies between %.3f and %.3f, on both sides of the gate", g.Name, side.Name, in.Low, in.High)
			default:
				short = short || have < least*want
			}
			if have < least*want {
				fail("%s: %s reaches %.3f of the baseline's performance, which is below %g", g.Name, side.Name, have/want, least)
			}
		}
	}
	if checked == 0 && len(gate.Failures) == 0 {
		lack("there is nothing to compare: that needs a baseline with %s figures, and another side", c.Metric)
	}
	if short {
		gate.Doubts = nil
	}
	gate.Passed = len(gate.Failures) == 0
	return gate
}
