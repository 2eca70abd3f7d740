package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/row"
)

// An overviewLine is one row among many.
type overviewLine struct {
	Row          *row.Row
	Title, About string
	Href, Zip    string
	Why          string // what keeps the row from being valid
	Group        string
	Figures      []cell
	Prompts      string
}

func newOverviewLine(r *row.Row, href, zip string) overviewLine {
	l := overviewLine{Row: r, Title: title(r), About: about(r), Href: href, Zip: zip, Prompts: promptSet(r)}
	if f := firstError(r); f != nil {
		l.Why = string(f.Code)
	}
	if r.State != row.Ended {
		l.Why = join(": ", string(r.State), l.Why)
	} else if r.Imported != nil {
		l.Why = "imported"
	}
	if has(r, row.CodeRandomWeights) {
		l.Why = join(", ", l.Why, "random weights")
	}
	if has(r, row.CodeSuperseded) {
		l.Why = join(", ", l.Why, "changed by today's rules")
	}
	joules, whose := leadEnergy(&r.Energy)
	l.Figures = []cell{blank, blank, blank, countedCell(joules), blank}
	l.Figures[3].Note = join(", ", whose, l.Figures[3].Note)
	if g := leadGroup(r); g != nil {
		l.Group = g.Name()
		l.Figures[0], l.Figures[1], l.Figures[2] = countedCell(g.Decode), countedCell(g.Prefill), countedCell(g.TTFT)
	}
	if len(r.Tasks) > 0 {
		l.Figures[4] = accuracyCell(&r.Tasks[0])
		if r.Tasks[0].Accuracy.Status == row.Verified {
			l.Figures[4].Note = r.Tasks[0].Name
		}
	}
	for i, label := range []string{"Decode", "Prefill", "TTFT", "Energy", "Accuracy"} {
		if l.Figures[i].Class == string(row.Unavailable) {
			l.Figures[i] = blank
		}
		l.Figures[i].Label = label
	}
	return l
}

func tally(lines []overviewLine) string {
	counts := map[string]int{}
	for _, l := range lines {
		counts[string(l.Row.Verdict)]++
		if l.Row.Simulated {
			counts["simulated"]++
		}
	}
	say := func(kind string) string {
		if counts[kind] == 0 {
			return ""
		}
		return fmt.Sprintf("%d %s", counts[kind], kind)
	}
	return join("; ", join(", ", say(string(row.VerdictValid)), say(string(row.VerdictIncomplete)), say(string(row.VerdictVoid))), say("simulated"))
}

// join joins the parts that are not empty.
func join(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(parts), func(s string) bool { return s == "" }), separator)
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
