package row_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/benchrow/benchrow/internal/test/rowtest"
	"github.com/benchrow/benchrow/internal/test/testenv"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/schema"
)

func TestALoneRowsEditedFiguresAndVerdictShow(t *testing.T) {
	o := fourASecond(8, "", perSecond(2))
	o.Cards, o.Streams, o.Answers = 1, 2, strings.Repeat("AB", 16)
	whole := rowtest.Derive(t, rowtest.Journal(t, o))
	o = fourASecond(4, "", perSecond(2))
	o.Traffic.Late = func(int, int) time.Duration { return time.Second }
	late := rowtest.Derive(t, rowtest.Journal(t, o))
	halve := func(s *row.Summary) {
		for _, v := range []*float64{s.Value, s.Min, s.Max, s.P95, &s.Values[0]} {
			*v /= 2
		}
	}
	validator := &schema.Validator{}
	for name, change := range map[string]func(*row.Row){
		"":                            func(*row.Row) {},
		"joules per token":            func(r *row.Row) { *r.Energy.PerOutputToken.Value /= 2 },
		"them and their summary":      func(r *row.Row) { halve(&r.Energy.PerOutputToken) },
		"net joules per prompt token": func(r *row.Row) { halve(&r.Energy.NetPerPromptToken) },
		"idle watts":                  func(r *row.Row) { *r.Energy.IdleBeforeLoad.Value /= 2 },
		"joules under traffic":        func(r *row.Row) { *r.Traffic.Points[0].JoulesPerToken.Value /= 2 },
		"joules per decision":         func(r *row.Row) { *r.Tasks[0].JoulesPerDecision.Value /= 2 },
		"a task's time":               func(r *row.Row) { *r.Tasks[0].Time.Value /= 2 },
		"throughput":                  func(r *row.Row) { *r.Groups[1].Throughput.Value *= 2 },
		"failed requests":             func(r *row.Row) { r.Traffic.Points[0].Failed = 3 },
		"the interval of attainment":  func(r *row.Row) { r.Traffic.Points[0].AttainmentInterval.Low = 0.99 },
		"the verdict of a lost load":  func(r *row.Row) { *r = *late; r.Verdict = row.VerdictValid },
	} {
		r, path := copyOf(t, whole), filepath.Join(t.TempDir(), "row.json")
		change(r)
		data, _ := json.Marshal(r)
		testenv.Check(t, os.WriteFile(path, data, 0o644))
		v, err := row.Verify(t.Context(), path, row.VerifyOptions{Validator: validator})
		if testenv.Check(t, err); v.OK != (name == "") {
			t.Errorf("with %q changed, OK is %t: %v", name, v.OK, v.Findings)
		}
	}
}
