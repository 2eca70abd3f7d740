package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/internal/plain"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/compare"
)

// Ranking sets each configuration against every other, so beyond these limits a page only lists its rows.
const (
	mostRankedRows     = 400
	mostConfigurations = 48
)

// An answer is what a page says of several rows together.
type answer struct {
	Sentence string
	Caveats  []string
	Setting  string
	Table    table
	Parts    []part
}

// Clauses gives the sentence's finding, and then what qualifies it.
func (a *answer) Clauses() []string { return strings.SplitAfterN(a.Sentence, "; ", 2) }

// A part is the charts that bear on one question.
type part struct {
	Title  string
	Notes  []string
	Charts []*chart
}

// A contender is a configuration with the number and colour that it has in every chart.
type contender struct {
	*compare.Configuration
	number int
}

const colours = 8

func (c contender) class() string { return fmt.Sprint("c", (c.number-1)%colours) }
func (c contender) name() string  { return fmt.Sprintf("%d. %s", c.number, plain.Clip(c.Name, 80)) }

func (c contender) warning(timed bool) string { return strings.Join(c.warnings(timed), ", ") }

// warnings gives those that touch its timed figures, or else its figures of quality.
func (c contender) warnings(timed bool) []string {
	list := slices.DeleteFunc(slices.Clone(c.Warnings), func(w string) bool {
		return strings.HasPrefix(w, "fidelity") == timed && !strings.HasPrefix(w, "failed")
	})
	return append(doubts(c.Rows...), list...)
}

// doubts says why the figures of rows describe no real model.
func doubts(rows ...*row.Row) (list []string) {
	if slices.ContainsFunc(rows, func(r *row.Row) bool { return r.Simulated }) {
		list = append(list, "SIMULATED")
	}
	if slices.ContainsFunc(rows, func(r *row.Row) bool { return has(r, row.CodeRandomWeights) }) {
		list = append(list, "random weights")
	}
	return list
}

// rank gives the rows' answer, or says why there is none.
func rank(rows []*row.Row) (*compare.Answer, string) {
	if len(rows) <= mostRankedRows {
		a, err := compare.Rank(rows, compare.Options{})
		if err != nil {
			return nil, "The rows are not ranked: " + err.Error()
		}
		if len(a.Configurations) <= mostConfigurations {
			return a, ""
		}
	}
	return nil, fmt.Sprintf("All %d rows are listed, but not ranked: a page ranks up to %d configurations and %d rows. For a ranking, run benchrow compare on them, or benchrow report on fewer.",
		len(rows), mostConfigurations, mostRankedRows)
}

func newAnswer(a *compare.Answer) *answer {
	var all []contender
	var rows []*row.Row
	for i := range a.Configurations {
		all, rows = append(all, contender{&a.Configurations[i], i + 1}), append(rows, a.Configurations[i].Rows...)
	}
	out := &answer{Sentence: a.Sentence, Caveats: a.Caveats, Setting: setting(rows), Table: standings(all)}
	for _, p := range []part{speedPart(a, all), depthPart(all), qualityPart(a, all), costPart(a, all), loadPart(all), turnsPart(all), effectsPart(a, all)} {
		p.Charts = slices.DeleteFunc(p.Charts, func(c *chart) bool { return c == nil })
		for _, c := range p.Charts {
			c.Source = out.Setting
		}
		if len(p.Charts) > 0 {
			out.Parts = append(out.Parts, p)
		}
	}
	return out
}

// setting names the models, hardware and engines of rows, so that a chart can stand alone.
func setting(rows []*row.Row) string {
	var parts []string
	for _, of := range []func(*row.Row) string{modelName, hardware, engineName} {
		names := slices.DeleteFunc(each.Map(rows, of), func(s string) bool { return s == "" })
		slices.Sort(names)
		if names = slices.Compact(names); len(names) > 3 {
			names = append(names[:2], fmt.Sprintf("and %d more", len(names)-2))
		}
		parts = append(parts, plain.Clip(join(", ", names...), 160))
	}
	return join(" · ", parts...)
}

// inPercent turns a share into percent.
func inPercent(m compare.Measure) compare.Measure {
	if v, ok := m.Get(); ok {
		m.Value, m.Unit = new(v*100), "%"
		if in := m.Interval; in != nil {
			m.Interval = &row.Interval{Low: in.Low * 100, High: in.High * 100, Confidence: in.Confidence}
		}
	}
	return m
}

func measureCell(m compare.Measure) cell {
	if m.Status == row.Unavailable {
		return blank
	}
	c := figureCell(m.Figure)
	if _, ok := m.Get(); ok && m.Interval != nil {
		c.Note = between(m.Interval.Low, m.Interval.High)
	}
	return c
}

// standings has a line for each configuration, and a column for each figure that any has.
func standings(all []contender) table {
	type column struct {
		name string
		of   func(contender) compare.Measure
	}
	columns := slices.DeleteFunc([]column{
		{"Decode (tg)", func(c contender) compare.Measure { return c.Decode }},
		{"Prefill (pp)", func(c contender) compare.Measure { return c.Prefill }},
		{"Same best token", func(c contender) compare.Measure { return inPercent(c.Top1) }},
		{"KL, at least", func(c contender) compare.Measure { return c.KL }},
		{"Energy", func(c contender) compare.Measure { return c.Energy }},
		{"Model size", func(c contender) compare.Measure { return c.Size }},
		{"Peak VRAM", func(c contender) compare.Measure { return c.VRAM }},
		{"Peak RAM", func(c contender) compare.Measure { return c.RAM }},
	}, func(col column) bool {
		return !slices.ContainsFunc(all, func(c contender) bool { return measureCell(col.of(c)) != blank })
	})
	t := table{Head: append([]string{"Configuration"}, each.Map(columns, func(col column) string { return col.name })...)}
	for _, c := range all {
		name := cell{Text: c.name(), Class: "named " + c.class(), Warning: strings.Join(append(doubts(c.Rows...), c.Warnings...), ", ")}
		if n := c.Decode.Launches; n > 0 {
			name.Note = strings.Replace(count(n, "launch"), "hs", "hes", 1)
		}
		if c.Reference {
			name.Note = join("; ", name.Note, "the reference for quality")
		}
		if len(c.BeatenBy) > 0 {
			name.Note = join("; ", name.Note, "beaten on every count by "+plain.Clip(strings.Join(c.BeatenBy, ", "), 120))
		}
		t.add(append([]cell{name}, each.Map(columns, func(col column) cell { return measureCell(col.of(c)) })...)...)
	}
	return t
}
