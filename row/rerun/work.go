package rerun

import (
	"cmp"
	"slices"
	"time"

	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/runner"
	"github.com/benchrow/benchrow/row/workload"
)

func (p *Plan) of(kinds ...row.Workload) []*row.Request {
	return slices.DeleteFunc(slices.Clone(p.requests), func(q *row.Request) bool { return !slices.Contains(kinds, q.Workload) })
}

// distinct lists a number of each request once, in order.
func distinct(requests []*row.Request, number func(*row.Request) int) (list []int) {
	seen := map[int]bool{0: true}
	for _, q := range requests {
		if n := number(q); !seen[n] {
			seen[n], list = true, append(list, n)
		}
	}
	return list
}

func depth(q *row.Request) int { return q.Depth }

// known reports whether this release has a generator, and else names the gap.
func (p *Plan) known(what, generator, ours string) bool {
	p.leave(generator != ours, "this release does not generate those prompts", "%s of %s", what, generator)
	return generator == ours
}

// generated asks for the built-in workloads that the requests show.
func (p *Plan) generated() {
	s := &p.Spec
	ladder := p.of(row.WorkloadLadder)
	s.Depths, s.NoLadder = distinct(ladder, depth), len(ladder) == 0 || !p.known("the ladder", p.plan.Generator, workload.Generator)
	for _, q := range p.of(row.WorkloadLadder, row.WorkloadDecode, row.WorkloadConcurrency) {
		s.Repeats = max(s.Repeats, q.Repeat+1)
	}
	domains := len(p.of(row.WorkloadDomain)) / len(workload.Domains())
	s.Repeats, s.Domains = cmp.Or(s.Repeats, domains), domains > 0
	s.Concurrency = distinct(p.of(row.WorkloadConcurrency), func(q *row.Request) int { return q.Streams })
	if probes := p.of(row.WorkloadTTFT); len(probes) > 0 {
		const answerTokens = 8
		s.Probes, s.ThinkBudget = true, max(probes[0].MaxTokens-answerTokens, 0)
	}
	p.traffic()
	if plan := p.plan.Sessions; plan != nil && p.known("the sessions", plan.Generator, workload.SessionGenerator) {
		s.Sessions, s.Turns = plan.Sessions, plan.Turns
		s.Depths = append([]int{plan.Depth}, slices.DeleteFunc(s.Depths, func(d int) bool { return d == plan.Depth })...)
	}
	p.checks()
	p.fidelity()
	for _, own := range p.plan.Workloads {
		p.leave(true, "it is another program's", "the workload %s", own.Kind)
	}
}

func (p *Plan) traffic() {
	s, t := &p.Spec, p.plan.Traffic
	if t == nil {
		return
	}
	seconds := func(v float64) runner.Duration {
		return runner.Duration(time.Duration(v*float64(time.Second) + 0.5))
	}
	s.Depths, s.Duration = slices.Clone(t.Depths), seconds(t.DurationSeconds)
	s.SLO = runner.SLO{TTFT: seconds(t.SLO.TTFTSeconds), Decode: t.SLO.Decode, Gap: seconds(t.SLO.GapSeconds), Attainment: t.SLO.Attainment}
	s.Rate.Auto, s.Users.Auto = t.Search == row.SearchRate, t.Search == row.SearchUsers
	for _, load := range t.Loads {
		if load.Users > 0 {
			s.Users.List = append(s.Users.List, float64(load.Users))
		} else {
			s.Rate.List = append(s.Rate.List, load.Rate)
		}
	}
}

func (p *Plan) asked(task int) []*row.Request {
	return slices.DeleteFunc(p.of(row.WorkloadTask), func(q *row.Request) bool { return q.Task != task })
}

func (p *Plan) checks() {
	s := &p.Spec
	for i, t := range p.plan.Tasks {
		s.ThinkBudget = cmp.Or(t.ThinkBudgetTokens, s.ThinkBudget)
		if t.Generator == "" || !p.known("the check "+t.Name, t.Generator, workload.CheckGenerator) {
			continue
		}
		whole := len(workload.ToolUse("", []byte("{}")))
		if workload.Check(t.Name) == workload.CheckRecall {
			others := slices.DeleteFunc(distinct(p.asked(i), depth), func(d int) bool { return slices.Contains(s.Depths, d) })
			s.Depths = append(s.Depths, others...)
			whole = len(s.Depths) * len(workload.Recall([]int{workload.MinDepth}, ""))
		}
		if s.Checks = append(s.Checks, workload.Check(t.Name)); len(t.Items) < whole {
			s.Limit = len(t.Items)
		}
	}
}

func (p *Plan) fidelity() {
	switch s, f := &p.Spec, p.plan.Fidelity; {
	case f == nil:
	case f.Mode != row.FidelityRecord && s.FidelityTo == "":
		p.leave(true, "that is another bundle; name your copy with --fidelity-to", "fidelity to the row %s", f.Reference.ID)
	case f.Mode != row.FidelityRecord:
		s.LeastFidelity = f.LeastTop1
	case p.known("the fidelity reference", f.Generator, workload.FidelityGenerator):
		if s.Fidelity = true; f.Prompts < len(workload.FidelityPrompts()) {
			s.Limit = f.Prompts
		}
	}
}

// gates sets what the new row is held to: the suite, the row's prompts, and its least accuracy.
func (p *Plan) gates(path string) {
	s, suite := &p.Spec, p.row.Suite
	for _, t := range p.plan.Tasks {
		if len(s.Tasks)+len(s.Checks) > 0 {
			s.LeastAccuracy = t.LeastAccuracy
		}
	}
	if !s.NoLadder || s.Prompts != "" && p.allPrompts {
		s.Reference = path
	}
	if suite == nil || suite.Version != row.SuiteVersion {
		s.Salt = &p.plan.Salt
		p.leave(suite != nil, "this release runs another version of it; its work is repeated without the name", "the suite %s", suite)
		return
	}
	// The suite sets these itself, and a row may have had room for only some. Its salt comes with the reference.
	s.Suite, s.Depths, s.Repeats, s.MaxTokens, s.Sessions, s.Turns = suite.Name, nil, 0, 0, 0, 0
	if len(suite.LeftOut) > 0 && p.plan.Salt == "" { // more may fit here
		s.Reference = ""
	}
}
