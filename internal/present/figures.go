// Package present decides what the terminal, the pages and the exports show of a row, and in which words, so that they agree.
package present

import (
	"fmt"
	"slices"

	"github.com/benchrow/benchrow/row"
)

// Value gives a figure for a cell of a table: its value, a dash if nothing measured it, or else its status.
func Value(f row.Figure) string {
	if v, ok := f.Get(); ok {
		return row.FormatValue(v)
	}
	if f.Status == "" || f.Status == row.Unavailable {
		return "-"
	}
	return string(f.Status)
}

// LadderNote explains the name of the usual groups.
const LadderNote = "Ladder N is a set of generated prompts of about N tokens."

// Reasoned reports whether a group's first answer tells more than its TTFT does.
func Reasoned(g row.Group) bool {
	return !g.Workload.Traits().OneToken && g.TTFT.N > 0 && !slices.Equal(g.FirstAnswer.Values, g.TTFT.Values)
}

// FirstAnswerNote explains the first answer of groups.
const FirstAnswerNote = "First answer is the time to the first token after the reasoning, in the runs that got so far."

// A Tail is a percentile at the slow end of a summary.
type Tail struct {
	Percent int // such as 90 for a time, and 10 for a rate
	row.Figure
}

// Brief gives the value and then the percentile, such as "0.52 (p90)".
func (t Tail) Brief() string { return fmt.Sprintf("%s (p%d)", Value(t.Figure), t.Percent) }

// TailRule says when [Tails] gives a percentile.
const TailRule = "p90 and p10 take 10 verified runs, p95 and p5 take 20, p99 and p1 take 100."

// Tails gives those of the 90th, 95th and 99th percentiles of slowness, by nearest rank, that a summary bears out.
// A verified run must lie beyond the percentile, or it would be just the slowest. The runs that are not verified
// must be too few to fill the tail, since they may have been the slow ones.
func Tails(s row.Summary) (tails []Tail) {
	fastestFirst := slices.Sorted(slices.Values(s.Values))
	if s.Unit != row.Seconds {
		slices.Reverse(fastestFirst)
	}
	n := len(fastestFirst)
	for _, beyond := range []int{10, 5, 1} {
		if s.Status != row.Verified || n*beyond < 100 || (s.Of-n)*100 >= s.Of*beyond {
			break
		}
		t := Tail{beyond, s.Figure}
		if s.Unit == row.Seconds {
			t.Percent = 100 - beyond
		}
		t.Value = &fastestFirst[n-1-n*beyond/100]
		tails = append(tails, t)
	}
	return tails
}
