package compare_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/test/rowtest"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/compare"
)

func TestWhatWasObservedIsADifference(t *testing.T) {
	t.Parallel()
	base := made(t, rowtest.Options{ID: "a", Label: "same"})
	for want, edit := range map[string]func(*row.Row){
		"template tokens": func(r *row.Row) { r.Load.TemplateTokens = new(30) },
		"vocabulary":      func(r *row.Row) { r.Vocabulary.SHA256 = identity.Sum(nil) },
		"output length":   func(r *row.Row) { r.Groups[0].OutputTokens = new(10.0) },
		"":                func(r *row.Row) { r.Groups[0].OutputTokens = new(62.0) },
	} {
		other := made(t, rowtest.Options{ID: "b", Label: "same"})
		edit(other)
		got := ""
		for _, d := range compared(t, compare.Options{}, base, other).Differences {
			got += d.Name
		}
		if got != want {
			t.Errorf("the rows differ in %q, want %q", got, want)
		}
		if c := compared(t, compare.Options{By: []string{"label"}}, base, other); len(c.Sides) != 1 {
			t.Errorf("%s: pooled into %d sides", want, len(c.Sides))
		}
	}
}

func TestOneIDWithDifferentContents(t *testing.T) {
	t.Parallel()
	options := rowtest.Options{ID: "a", Answers: "AB", Jitter: 0.01}
	base := made(t, options)
	for name, edit := range map[string]func(*row.Row){
		"":            func(r *row.Row) { r.Redacted, r.Model.Name = &row.Redaction{}, "an alias" },
		"a rate":      func(r *row.Row) { r.Groups[0].Decode.Values[0]++ },
		"a run less":  func(r *row.Row) { r.Runs = r.Runs[1:] },
		"the key":     func(r *row.Row) { r.Tasks[0].Decisions[1].Answer = "B" },
		"the model":   func(r *row.Row) { r.Identity.Pins[1].SHA256[0]++ },
		"the threads": func(r *row.Row) { r.Engine.Options.Threads = 1 },
	} {
		other := made(t, options)
		edit(other)
		c, want := compared(t, compare.Options{}, base, other), "different contents"
		if name == "" {
			want = "counts once"
		}
		if gated := compared(t, compare.Options{FailBelow: 0.5}, base, other); gated.Gate.Passed || (len(compare.Conflicts([]*row.Row{base, other})) == 0) != (name == "") {
			t.Errorf("%q: the gate is %+v", name, gated.Gate)
		}
		if len(c.Notes) != 1 || !strings.Contains(c.Notes[0], want) || (len(c.Sides) == 1) != (name == "") {
			t.Errorf("%q: %d sides, notes %q", name, len(c.Sides), c.Notes)
		}
	}
}

func TestEveryFormatSaysWhatTodaysRulesChanged(t *testing.T) {
	t.Parallel()
	r := made(t, rowtest.Options{ID: "a"})
	old := made(t, rowtest.Options{ID: "old"})
	old.Findings = append(old.Findings, row.NewFinding(row.CodeSuperseded, row.Warning, "/runs/0/decode", "it changed"))
	if c := compared(t, compare.Options{}, r, old); !slices.ContainsFunc(c.Notes, func(n string) bool { return strings.HasPrefix(n, "old was stored under older rules") }) {
		t.Errorf("notes %q", c.Notes)
	}
	for format, want := range map[compare.Format]string{compare.Markdown: "older rules", compare.Benchstat: "older rules", compare.CSV: ",true,\n"} {
		if text := exported(t, format, old); !strings.Contains(text, want) || strings.Contains(exported(t, format, r), want) {
			t.Errorf("%s:\n%s", format, text)
		}
	}
}
