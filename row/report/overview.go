package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/internal/plain"
	"github.com/benchrow/benchrow/internal/present"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/compare"
)

// An overviewLine is one row among many.
type overviewLine struct {
	Row          *row.Row
	Model, About string
	Href, Zip    string
	Why          string // what keeps the row from being valid
	Cells        []boardCell
}

// A boardCell is a cell by which the board filters, or one by which it sorts, the least order first.
type boardCell struct {
	Label, Filter, Order string
	Value                cell
}

// Head names the columns.
func (l overviewLine) Head() []string {
	return slices.Concat([]string{"Model"}, each.Map(l.Cells, func(c boardCell) string { return c.Label }), []string{"Verdict"})
}

func modelName(r *row.Row) string  { return strings.TrimSuffix(r.Model.Name, ".gguf") }
func engineName(r *row.Row) string { return join(" ", r.Kind, plain.Clip(r.Engine.Version, 40)) }

func newOverviewLine(r *row.Row, href, zip string) overviewLine {
	l := overviewLine{Row: r, Model: plain.Clip(cmp.Or(modelName(r), "unknown model"), 120), Href: href, Zip: zip, Why: why(r)}
	about := []string{r.Label, r.ID}
	if q := r.Model.Quantization; !strings.Contains(strings.ToLower(l.Model), strings.ToLower(q)) {
		l.Model += " " + plain.Clip(q, 20)
	}
	for _, name := range slices.Sorted(maps.Keys(r.Tags)) {
		about = append(about, name+"="+r.Tags[name])
	}
	l.About = plain.Clip(join(" · ", about...), 300)
	choice := func(label, value, note string) {
		value = plain.Clip(cmp.Or(value, "unknown"), 120)
		l.Cells = append(l.Cells, boardCell{Label: label, Filter: value, Value: cell{Text: value, Note: note}})
	}
	figure := func(label string, f row.Figure, c cell, sign float64) {
		one := boardCell{Label: label, Value: c}
		if v, ok := f.Get(); ok {
			one.Order = fmt.Sprint(sign * v)
		} else if f.Status == "" || f.Status == row.Unavailable {
			one.Value = blank
		}
		l.Cells = append(l.Cells, one)
	}
	const leastFirst, mostFirst = 1, -1

	g := cmp.Or(leadGroup(r), &row.Group{})
	pp, tg := countedCell(g.Prefill), countedCell(g.Decode)
	if g.PromptTokens != nil && g.OutputTokens != nil {
		pp.Note, tg.Note = join(", ", fmt.Sprintf("pp%.0f", *g.PromptTokens), pp.Note), join(", ", fmt.Sprintf("tg%.0f", *g.OutputTokens), tg.Note)
	}
	if g.Streams > 0 {
		tg.Note = join(", ", tg.Note, fmt.Sprintf("%d at once", g.Streams))
	}
	tg.Warning = speedWarnings(r)
	pp.Warning = tg.Warning
	figure("Decode (tg)", g.Decode.Figure, tg, mostFirst)
	figure("Prefill (pp)", g.Prefill.Figure, pp, mostFirst)
	wait := figureCell(g.TTFT.Figure)
	if present.Reasoned(*g) {
		wait.Note = "first answer " + g.FirstAnswer.String()
	}
	figure("First token (TTFT)", g.TTFT.Figure, wait, leastFirst)
	joules, whose := leadEnergy(&r.Energy)
	energy := countedCell(joules)
	energy.Note = join(", ", whose, energy.Note)
	figure("Energy", joules.Figure, energy, leastFirst)
	var accuracy, top1 row.Figure
	right := blank
	if len(r.Tasks) > 0 {
		if accuracy, right = r.Tasks[0].Accuracy, accuracyCell(&r.Tasks[0]); accuracy.Status == row.Verified {
			right.Note = r.Tasks[0].Name
		}
	}
	figure("Accuracy", accuracy, right, mostFirst)
	same := blank
	if f := r.Fidelity; f != nil && f.Mode != row.FidelityRecord {
		top1, same = f.Top1.Figure, measureCell(inPercent(compare.Measure{Figure: f.Top1.Figure}))
		same.Note = cmp.Or(same.Note, "as "+plain.Clip(f.Reference.ID, 24))
	}
	figure("Same best token", top1, same, mostFirst)
	if r.Fidelity != nil && r.Fidelity.Recorded {
		l.Cells[len(l.Cells)-1].Value = text("the reference")
	}
	var size row.Figure
	if n := r.Model.WeightsBytes; n > 0 {
		size = row.Figure{Status: row.Verified, Value: new(float64(n))}
	}
	figure("Size", size, text(plain.Bytes(r.Model.WeightsBytes)), leastFirst)

	var where string
	if len(r.Residency.Cards) > 0 {
		where = "runs on: " + present.RunsOn(r.Residency.Verdict)
	}
	choice("Hardware", hardware(r), where)
	choice("Engine", r.Kind, plain.Clip(r.Engine.Version, 40))
	if r.Suite != nil {
		var gaps string
		if n := len(r.Suite.LeftOut); n > 0 {
			gaps = count(n, "part") + " left out"
		}
		choice("Suite", r.Suite.String(), gaps)
	} else {
		choice("Suite", "none", "prompts: "+present.Prompts(r.Prompts))
	}
	return l
}

func why(r *row.Row) (why string) {
	if f := firstError(r); f != nil {
		why = string(f.Code)
	}
	if r.State != row.Ended {
		why = join(": ", string(r.State), why)
	} else if r.Imported != nil {
		why = "imported"
	}
	if has(r, row.CodeRandomWeights) {
		why = join(", ", why, "random weights")
	}
	if has(r, row.CodeSuperseded) {
		why = join(", ", why, "changed by today's rules")
	}
	return why
}

// speedWarnings names what may have moved a row's speeds.
func speedWarnings(r *row.Row) (list string) {
	for _, w := range []struct {
		what string
		code row.Code
	}{{"busy host", row.CodeHostBusy}, {"speed drifted", row.CodeDrift}, {"swapping", row.CodeSwapping}, {"short replies", row.CodeOutputShort}} {
		if slices.ContainsFunc(r.Findings, func(f row.Finding) bool { return f.Code == w.code && f.Severity == row.Warning }) {
			list = join(", ", list, w.what)
		}
	}
	return list
}

// dropEmptyColumns takes out the figures that no line has.
func dropEmptyColumns(lines []overviewLine) {
	for i := len(lines[0].Cells) - 1; i >= 0; i-- {
		if !slices.ContainsFunc(lines, func(l overviewLine) bool { return l.Cells[i].Value != blank }) {
			for n := range lines {
				lines[n].Cells = slices.Delete(lines[n].Cells, i, i+1)
			}
		}
	}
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
