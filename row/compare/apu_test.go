package compare_test

import (
	"strings"
	"testing"

	"github.com/benchrow/benchrow/internal/test/rowtest"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/compare"
	"github.com/benchrow/benchrow/row/report"
	"github.com/benchrow/benchrow/row/runner/armcmd"
)

func TestAnAPUsEnergyIsLabelledAndKeptApart(t *testing.T) {
	var rows []*row.Row
	for _, id := range []string{"apu", "discrete"} {
		j := rowtest.Journal(t, rowtest.Options{ID: id, Label: id, Cards: 1, Answers: "AB"})
		for _, e := range j {
			if e.Cards != nil {
				e.Cards.Sources[0].IncludesCPU = id == "apu"
			}
		}
		r := rowtest.Derive(t, j)
		rows = append(rows, r)
		var page, terminal strings.Builder
		if err := report.Write(&page, report.Entry{Row: r, Journal: j}); err != nil {
			t.Fatal(err)
		}
		armcmd.PrintRow(&terminal, r)
		for text, labels := range map[string][]string{
			exported(t, compare.Benchstat, r): {"Energy/meter=card+cpu"},
			exported(t, compare.CSV, r):       {"per output token, card+cpu", "per decision of " + r.Tasks[0].Name + ", card+cpu"},
			exported(t, compare.Markdown, r):  {"GPU with its CPU"},
			page.String():                     {"GPU with its CPU", "per output token, GPU with its CPU", "Energy, with the CPU", ", with its CPU"},
			terminal.String():                 {"GPU with its CPU", "J/decision, with CPU", "energy-includes-cpu"},
		} {
			for _, label := range labels {
				if strings.Contains(text, label) != (id == "apu") {
					t.Errorf("%s: %q is wrongly there or missing in %.300s", id, label, text)
				}
			}
		}
	}
	c, err := compare.Rows(rows, compare.Options{Metric: compare.Energy})
	if err != nil || len(c.Groups) != 6 {
		t.Errorf("an APU and a discrete card share a group: %+v, %v", c, err)
	}
}
