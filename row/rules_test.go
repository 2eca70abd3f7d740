package row

import (
	"encoding/json"
	"testing"
)

// A row of older rules may word its findings otherwise and vouch for less, but not for more.
func TestOlderRules(t *testing.T) {
	today := func() *Row {
		return &Row{Rules: 2, ID: "r", Verdict: VerdictValid, Findings: []Finding{{Code: CodeOutlier}},
			Runs: []Run{{Decode: figure(100, TokensPerSecond), Prefill: figure(0, TokensPerSecond, withheld(CodePromptCached))}}}
	}
	for name, c := range map[string]struct {
		ok   bool
		edit func(*Row)
	}{
		"other findings":        {true, func(r *Row) { r.Findings = nil }},
		"less verified":         {true, func(r *Row) { r.Runs[0].Decode = figure(0, TokensPerSecond, withheld(CodeTooFewTokens)) }},
		"another value":         {false, func(r *Row) { r.Runs[0].Decode = figure(101, TokensPerSecond) }},
		"no longer verified":    {false, func(r *Row) { r.Runs[0].Prefill = figure(5000, TokensPerSecond) }},
		"a run that never was":  {false, func(r *Row) { r.Runs = append(r.Runs, r.Runs[0]) }},
		"another depth's place": {false, func(r *Row) { r.Runs[0].Depth = 128000 }},
		"another residency":     {false, func(r *Row) { r.Residency.Verdict = "whole" }},
	} {
		old := today()
		old.Rules = 1
		c.edit(old)
		stated, _ := json.Marshal(old)
		v := &verifier{Verification: Verification{Row: old}}
		v.compare(stated, today())
		if HasError(v.Findings) == c.ok || len(v.today) != 1 {
			t.Errorf("%s: findings %v, today's %v", name, v.Findings, v.today)
		}
	}
}
