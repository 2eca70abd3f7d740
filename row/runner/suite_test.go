package runner

import (
	"slices"
	"testing"

	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/runner/internal/kit"
)

// suiteJournal holds the requests that a suite plans for a context, all of them turned down.
func suiteJournal(t *testing.T, name row.SuiteName, context int) row.Journal {
	t.Helper()
	setup, err := ForRunnertest(t.Context(), kit.Key{}).Setup(Spec{Suite: name})
	if err != nil {
		t.Fatal(err)
	}
	plan := new(row.Plan)
	if plan.Options.ContextTokens, err = setup.FitContext(nil, context); err != nil {
		t.Fatal(err)
	}
	setup.work.describe(plan)
	journal := row.Journal{{Start: &row.Start{Schema: row.JournalSchema, Rules: row.RulesVersion, Thresholds: row.DefaultThresholds()}}, {Plan: plan}}
	for _, j := range jobsOf(setup.work.workloads) {
		journal = append(journal, row.Event{Request: &row.Request{Ask: j.ask(), Task: j.task, MaxTokens: j.MaxTokens, HTTPStatus: 400, Error: "no"}})
	}
	return append(journal, row.Event{End: &row.End{State: row.Ended}})
}

func suiteOf(t *testing.T, journal row.Journal) (*row.Suite, []row.Finding) {
	t.Helper()
	r, err := row.Derive(journal)
	if err != nil {
		t.Fatal(err)
	}
	return r.Suite, slices.DeleteFunc(r.Findings, func(f row.Finding) bool {
		return f.Code != row.CodeSuiteDiffers && (f.Code != row.CodeItemsRefused || f.Severity != row.Error)
	})
}

// A change to a generator fails this test, and needs a new version of the suites.
func TestTheRulesKnowTheSuitesWork(t *testing.T) {
	for _, c := range []struct {
		name    row.SuiteName
		context int
		without []string
	}{
		{row.SuiteQuick, 0, nil},
		{row.SuiteQuick, 4096, []string{"ladder 4096", "sessions"}},
		{row.SuiteStandard, 0, []string{"recall", "tools"}},
		{row.SuiteStandard, 32768, []string{"ladder 32768", "recall 32768", "recall", "tools"}},
	} {
		s, findings := suiteOf(t, suiteJournal(t, c.name, c.context))
		if s == nil || len(findings) > 0 {
			t.Errorf("%v: %+v", c, findings)
			continue
		}
		var without []string
		for _, gap := range s.LeftOut {
			without = append(without, gap.Part)
		}
		if !slices.Equal(without, c.without) {
			t.Errorf("%v: without %q", c, without)
		}
	}
}

func TestARowCannotClaimWorkThatItDidNotAsk(t *testing.T) {
	withoutDeep := func(j row.Journal) row.Journal {
		return slices.DeleteFunc(j, func(e row.Event) bool { return e.Request != nil && e.Request.Workload == row.WorkloadSession })
	}
	for name, edit := range map[string]func(row.Journal) row.Journal{
		"a run less":      func(j row.Journal) row.Journal { return slices.Delete(j, 2, 3) },
		"a part less":     withoutDeep,
		"a false context": func(j row.Journal) row.Journal { j[1].Plan.Suite.ContextTokens = 2048; return withoutDeep(j) },
		"a wide context":  func(j row.Journal) row.Journal { j[1].Plan.Suite.ContextTokens = 32768; return withoutDeep(j) },
		"another prompt":  func(j row.Journal) row.Journal { j[2].Request.PromptSHA256[0]++; return j },
		"a shorter reply": func(j row.Journal) row.Journal { j[2].Request.MaxTokens = 8; return j },
		"a chosen salt":   func(j row.Journal) row.Journal { j[1].Plan.Salt = "easy"; return j },
		"reasoning":       func(j row.Journal) row.Journal { j[1].Plan.Options.Think = true; return j },
		"another suite":   func(j row.Journal) row.Journal { j[1].Plan.Suite.Name = row.SuiteStandard; return j },
		"another version": func(j row.Journal) row.Journal { j[1].Plan.Suite.Version++; return j },
	} {
		if s, findings := suiteOf(t, edit(suiteJournal(t, row.SuiteQuick, 0))); s != nil || len(findings) != 1 {
			t.Errorf("%s: %+v, %+v", name, s, findings)
		}
	}
}
