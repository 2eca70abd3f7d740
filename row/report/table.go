package report

import (
	"fmt"
	"slices"

	"github.com/benchrow/benchrow/internal/plain"
	"github.com/benchrow/benchrow/internal/present"
	"github.com/benchrow/benchrow/row"
)

// mostTableRows keeps the report of a very long row small; row.json has the rest.
const mostTableRows = 300

type table struct {
	Title  string
	Head   []string
	Rows   [][]cell
	Unseen int
}

// A cell is a text, or a figure: a value with its unit, or a status with its reason.
type cell struct {
	Label            string // its column, for narrow screens
	Text, Unit, Note string
	Class, Warning   string
}

func (t *table) add(cells ...cell) {
	if len(t.Rows) == mostTableRows {
		t.Unseen++
		return
	}
	for i := range cells {
		cells[i].Label = t.Head[i]
	}
	t.Rows = append(t.Rows, cells)
}

func text(s string) cell { return cell{Text: s} }
func code(s string) cell { return cell{Text: s, Class: "code"} }

var blank = cell{Text: "—", Class: "none"}

func number[N int | float64](n *N) cell {
	if n == nil {
		return blank
	}
	return text(fmt.Sprintf("%.0f", float64(*n)))
}

// figureCell is the one way in which a figure gets into a report.
func figureCell(f row.Figure) cell {
	v, ok := f.Get()
	switch {
	case ok && f.Unit == row.Ratio:
		return cell{Text: row.FormatValue(v), Class: string(row.Verified)}
	case ok:
		return cell{Text: row.FormatValue(v), Unit: string(f.Unit), Class: string(row.Verified)}
	case f.Status != row.Void && f.Status != row.Unavailable:
		f.Status = row.Withheld
	}
	return cell{Text: string(f.Status), Note: string(f.Reason), Class: string(f.Status)}
}

// countedCell is a summary's figure with the number of runs behind it.
func countedCell(s row.Summary) cell {
	c := figureCell(s.Figure)
	if _, ok := s.Get(); !ok {
		return c
	}
	c.Note = fmt.Sprintf("n = %d", s.N)
	if s.Of > s.N {
		c.Note += fmt.Sprintf(" of %d", s.Of)
	}
	return c
}

func summaryCell(s row.Summary) cell {
	c := countedCell(s)
	switch _, ok := s.Get(); {
	case !ok:
	case s.Interval != nil && (s.Min == nil || s.Max == nil || s.Interval.Low > *s.Min || s.Interval.High < *s.Max): // else it is just the range
		c.Note += fmt.Sprintf(", %.0f%% CI %s", s.Interval.Confidence*100, between(s.Interval.Low, s.Interval.High))
	case s.N > 1 && s.Min != nil && s.Max != nil:
		c.Note += ", range " + between(*s.Min, *s.Max)
	}
	return c
}

// between writes a range. A word joiner keeps it on one line, unless a phone would then have to break a number.
func between(low, high float64) string {
	from, to := row.FormatValue(low), row.FormatValue(high)
	if len(from+to) > 12 {
		return from + "–" + to
	}
	return from + "–\u2060" + to
}

func accuracyCell(t *row.Task) cell {
	c := figureCell(t.Accuracy)
	if v, ok := t.Accuracy.Get(); ok && t.Correct != nil {
		c.Text, c.Unit, c.Note = fmt.Sprintf("%.1f", v*100), "%", fmt.Sprintf("%d of %d", *t.Correct, t.Labelled)
		if in := t.AccuracyInterval; in != nil {
			c.Note += fmt.Sprintf(", %.0f%% CI %.0f–%.0f", in.Confidence*100, in.Low*100, in.High*100)
		}
	}
	return c
}

// folded gives the long tables, which open on request.
func folded(r *row.Row) []table {
	runs := table{Title: "Every run", Head: []string{"Run", "Prompt tokens", "Output tokens", "Decode (tg)", "Prefill (pp)", "First token (TTFT)"}}
	list := func(run row.Run, mark string) {
		name := text(fmt.Sprintf("%s #%d%s", run.GroupName(), run.Repeat+1, mark))
		name.Note = run.Name
		runs.add(name, number(run.PromptTokens), number(run.OutputTokens), figureCell(run.Decode), figureCell(run.Prefill), figureCell(run.TTFT))
	}
	for _, run := range slices.Concat(r.Runs, r.ProbeRuns) {
		list(run, "")
	}
	for _, spare := range r.SpareRuns {
		list(spare.Run, fmt.Sprint(", spare ", spare.Spare))
	}
	engine := table{Title: "Figures on the engine's own clock", Head: []string{"Workload", "Decode (tg)", "Prefill (pp)"}}
	for _, g := range r.Groups {
		engine.add(text(g.Name()), summaryCell(g.DecodeEngine), summaryCell(g.PrefillEngine))
	}
	pins := table{Title: "Hashed files", Head: []string{"Role", "File", "Size", "SHA-256"}}
	for _, p := range r.Identity.Pins {
		size, digest := text(plain.Bytes(p.SizeBytes)), code(p.SHA256.String())
		if p.SHA256.IsZero() {
			size, digest = blank, cell{Text: "unread", Note: p.Error, Class: string(row.Void)}
		}
		pins.add(text(p.Role), code(p.Path), size, digest)
	}
	settings := table{Title: "Settings", Head: []string{"Name", "Asked", "Read back"}}
	for _, s := range r.Engine.Settings {
		got := cell{Text: "unread", Class: string(row.Withheld)}
		if s.Got != nil {
			got = code(*s.Got)
		}
		settings.add(code(s.Name), code(s.Want), got)
	}
	unproved := table{Title: "Why some things were not proved", Head: []string{"Finding", "Cause", "Cure"}}
	_, causes, _ := present.Unproved(r.Findings)
	for _, f := range causes {
		unproved.add(code(string(f.Code)), text(f.Message), text(f.Cure))
	}
	return slices.DeleteFunc([]table{runs, engine, pins, settings, unproved}, func(t table) bool { return len(t.Rows) == 0 })
}
