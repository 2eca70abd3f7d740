package row

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/sandbox"
)

// internalChecks holds a row against itself, which is all that can be done without its journal.
func (v *verifier) internalChecks(data []byte) {
	r := v.Row
	wrong := func(path, format string, args ...any) { v.note(CodeDerivationMismatch, Error, path, format, args...) }
	eachFigure("", tree(json.RawMessage(data)), nil, func(path string, f map[string]any, _ any) {
		verified := f["status"] == string(Verified)
		_, isFigure := f["unit"]
		switch _, hasValue := f["value"]; {
		case verified && (r.Verdict == VerdictVoid || r.Imported != nil):
			wrong(path, "a figure is verified in a row that is void or imported")
		case isFigure && verified != hasValue:
			wrong(path, "a figure must have a value if it is verified, and only then")
		}
	})
	if r.State != Ended && r.Verdict != VerdictVoid {
		wrong("/verdict", "a row that is %s must be void", r.State)
	}
	if r.Verdict == VerdictValid {
		v.checkValid(wrong)
	}
	if why := r.checkSuite(); why != "" {
		wrong("/suite", "%s", why)
	}
	for i := range r.Runs {
		checkRun(&r.Runs[i], fmt.Sprintf("/runs/%d", i), wrong)
	}
	for i := range r.ProbeRuns {
		checkRun(&r.ProbeRuns[i], fmt.Sprintf("/probe_runs/%d", i), wrong)
	}
	for i := range r.SpareRuns {
		checkRun(&r.SpareRuns[i].Run, fmt.Sprintf("/spare_runs/%d", i), wrong)
	}

	follows := func(path string, stated, want any) {
		differ(path, tree(stated), tree(want), false, func(path string, stated, want any) {
			wrong(path, "the row states %s, but the rest of it gives %s", show(stated), show(want))
		})
	}
	groups, speculated := []Group{}, r.speculated()
	for i, runs := range byGroup(r.Counted()) {
		g := summarizeGroup(runs, r.Rules)
		g.OutputTokens = medianOutput(runs, r.Rules)
		g.countDrafts(runs, speculated)
		if i < len(r.Groups) {
			g.Throughput, g.StreamsAtOnce = r.Groups[i].Throughput, r.Groups[i].StreamsAtOnce
			// Only the journal tells a missing count of drafts from a reply without any.
			if stated := r.Groups[i].TokensPerRound; stated != nil && stated.Reason == CodeCountUnverified && g.TokensPerRound != nil && g.TokensPerRound.Status == Verified {
				g.withholdDrafts()
			}
		}
		groups = append(groups, g)
	}
	r.countLosses(groups)
	withholdSummaries(r, groups)
	for i := range min(len(groups), len(r.Groups)) {
		if stated := r.Groups[i].Bandwidth; stated != nil {
			groups[i].Bandwidth = stated.at(groups[i].Decode.Figure)
		}
	}
	follows("/groups", r.Groups, groups)
	for i, s := range r.Sessions {
		seconds, reuse := s.totals()
		for name, pair := range map[string][2]Figure{"time": {s.Time, figure(seconds, Seconds)}, "reuse": {s.Reuse, figure(reuse, Ratio)}} {
			if pair[0].Status == Verified {
				follows(fmt.Sprintf("/sessions/%d/%s", i, name), pair[0], pair[1])
			}
		}
	}
	for i, g := range r.Groups {
		if g.Throughput != nil {
			follows(fmt.Sprintf("/groups/%d/throughput", i), g.Throughput, g.Throughput.followed())
		}
	}
	r.checkEnergy(wrong, follows)
	if r.Traffic != nil {
		follows("/traffic", r.Traffic, r.Traffic.followed())
	}
	if f := r.Fidelity; f != nil && f.Top1.Status == Verified && len(f.Prompts) <= mostLed {
		again := *f
		again.score(func(value float64, unit Unit) Figure {
			if unit == Nats {
				return figure(value, unit, f.KL.bar())
			}
			return figure(value, unit)
		})
		follows(fidelityPath, f, again)
	}
	for i, stated := range r.Tasks {
		follows(fmt.Sprintf("/tasks/%d/time", i), stated.Time, stated.Time.followed())
		if stated.Accuracy.Status == Verified {
			again := stated
			again.Calibrated = 0
			again.score(func(value float64, bars ...bar) Figure { return figure(value, Ratio, bars...) })
			follows(fmt.Sprintf("/tasks/%d", i), stated, again)
		}
	}
}

// followed makes a verified summary again from its values.
func (s Summary) followed() Summary {
	if s.Status != Verified {
		return s
	}
	again := Summarize(s.Unit, s.figures())
	again.Of = s.Of
	return again
}

func (s Summary) figures() []Figure {
	return each.Map(s.Values, func(v float64) Figure { return figure(v, s.Unit) })
}

func (v *verifier) checkValid(wrong func(path, format string, args ...any)) {
	r := v.Row
	if slices.Contains(r.excused(r.Counted()), false) {
		wrong("/verdict", "the row is valid, but a run's decode or TTFT is not verified")
	}
	if len(r.Runs) != r.Prompts.Count {
		wrong("/verdict", "the row is valid, but has %d of its %d runs", len(r.Runs), r.Prompts.Count)
	}
	if t := r.Traffic; t != nil && (t.Search != "" && t.Capacity.Status != Verified || len(t.Points) < len(t.Loads) ||
		slices.ContainsFunc(t.Points[:len(t.Loads)], func(p TrafficPoint) bool { return p.Met == nil })) {
		wrong("/verdict", "the row is valid, but a load of its traffic or its capacity is not verified")
	}
	if slices.ContainsFunc(r.Sessions, func(s Session) bool { return s.Time.Status != Verified }) {
		wrong("/verdict", "the row is valid, but a session's time is not verified")
	}
	if slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Code == CodeFidelityLow }) {
		wrong("/verdict", "the row is valid, but lacks the fidelity that its spec asks for")
	}
	for _, need := range r.Require {
		fence := need == RequireNetNS || need == RequireIPFilter
		if (fence && !slices.Contains(r.FencesHeld, sandbox.Fence(need))) || (need == RequireWhole && r.Residency.Verdict != residency.Whole) {
			wrong("/verdict", "the row is valid, but the required %s does not hold", need)
		}
	}
}

func checkRun(run *Run, path string, wrong func(path, format string, args ...any)) {
	if rate, ok := run.Decode.Get(); ok {
		if run.DecodeSeconds <= 0 || !near(rate, float64(run.DecodeTokens)/run.DecodeSeconds) || run.OutputTokens == nil || run.DecodeTokens >= *run.OutputTokens {
			wrong(path+"/decode", "the rate does not follow from the run's tokens and seconds")
		}
		if why, above := run.Exceeded(rate); above {
			wrong(path+"/decode", "the rate is verified, but %s", why)
		}
	}
	if rate, ok := run.Prefill.Get(); ok {
		ttft, timed := run.TTFT.Get()
		follows := timed && run.PromptTokens != nil && (near(rate*ttft, float64(*run.PromptTokens)) ||
			(run.CachedTokens != nil && near(rate*ttft, float64(*run.PromptTokens-*run.CachedTokens))) ||
			(run.CachedTokens == nil && run.Recount != nil && near(rate*ttft, float64(run.Recount.PromptTokens))))
		if !follows {
			wrong(path+"/prefill", "the rate does not follow from the run's prompt tokens and TTFT")
		}
	}
}
