package compare

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/row"
)

// DefaultLeastEffect is the least effect unless [Options] give another.
const DefaultLeastEffect = 0.05

// Options adjust [Rows]. The zero value compares decode rates, row by row.
type Options struct {
	// Metric is what to compare; default: decode, which "speed" also names, or for traffic alone its capacity or goodput, or for fidelity alone that.
	Metric Metric `json:"metric,omitempty"`
	// By pools the rows that agree in these: label, kind, model, build, flags,
	// card, power-limit, residency, or config for all that describes what ran.
	By []string `json:"by,omitempty"`
	// AllowDifferentPrompts compares and pools rows that were asked different things.
	AllowDifferentPrompts bool `json:"allow_different_prompts,omitempty"`
	// LeastEffect is the smallest change, as a share of the baseline, that is called better or worse.
	LeastEffect *float64 `json:"least_effect,omitempty"`
	// FailBelow sets a gate: the least share of the baseline's performance that passes.
	FailBelow float64 `json:"fail_below,omitempty"`
}

func (o Options) metric() Metric {
	if o.Metric == "" || o.Metric == "speed" {
		return Decode
	}
	return o.Metric
}

func (o Options) leastEffect() float64 { return *cmp.Or(o.LeastEffect, new(DefaultLeastEffect)) }

// Check reports what is wrong with the options. [Rows] calls it too.
func (o Options) Check() error {
	var problems []error
	if !slices.Contains([]Metric{Decode, Prefill, TTFT, Throughput, Energy, Accuracy, Fidelity, Session, Reuse, Goodput, Attainment, Capacity, RAM, VRAM}, o.metric()) {
		problems = append(problems, fmt.Errorf("there is no metric %q; choose decode, prefill, ttft, throughput, energy, accuracy, fidelity, session, reuse, goodput, attainment, capacity, ram or vram", o.Metric))
	}
	for _, key := range o.By {
		if poolKey(key) == nil {
			problems = append(problems, fmt.Errorf("rows cannot be pooled by %q; choose among label, kind, model, build, flags, card, power-limit, residency and config", key))
		}
	}
	if e := o.LeastEffect; e != nil && !(*e >= 0 && *e < 1) {
		problems = append(problems, fmt.Errorf("the least effect is %g; give it as a share below 1, such as 0.05 for 5%%", *e))
	}
	if !(o.FailBelow >= 0) || math.IsInf(o.FailBelow, 0) {
		problems = append(problems, fmt.Errorf("the gate is at %g; give it as a ratio above 0, such as 0.95", o.FailBelow))
	}
	return errors.Join(problems...)
}

// Rows compares each row, or each pool of rows, with the first. It takes them
// at their word, so get them from [Load]. A row that is given twice counts
// once. What cannot be compared is an [Outcome]; the error is for bad options,
// and for a pool whose rows differ in what ran.
func Rows(rows []*row.Row, o Options) (*Comparison, error) {
	if err := o.Check(); err != nil {
		return nil, err
	}
	if len(rows) == 0 {
		return nil, errors.New("there are no rows to compare")
	}
	o.Metric = cmp.Or(o.Metric, trafficMetric(rows))
	if count(rows, onlyFidelity) == len(rows) {
		o.Metric = cmp.Or(o.Metric, Fidelity)
	}
	c := &Comparison{
		Metric: o.metric(), LowerIsBetter: o.metric().lowerIsBetter(), LeastEffect: o.leastEffect(),
		Differences: []Difference{}, Groups: []Group{},
	}
	rows, repeated := distinct(rows)
	for _, r := range repeated {
		c.note("%s was given more than once, and counts once", r.ID)
	}
	for _, r := range rows {
		c.noteDoubts(r)
	}
	c.Notes = append(c.Notes, remarks(rows)...)
	pools, err := makePools(rows, o)
	if err != nil {
		return nil, err
	}
	for _, p := range pools {
		side := Side{Name: p.name, Simulated: p.typical.Simulated, Residency: p.typical.Residency.Verdict}
		side.Rows = each.Map(p.rows, func(r *row.Row) string { return r.ID })
		c.Sides = append(c.Sides, side)
		if slices.ContainsFunc(p.samples, func(s *sample) bool { return !s.samePrompts(s) }) {
			c.note("%s pools rows that were asked different prompts", p.name)
		}
	}
	c.findDifferences(pools)
	j := newJudge(rows, o)
	for _, samples := range lineUp(pools, o.AllowDifferentPrompts && c.Metric != Fidelity) {
		c.Groups = append(c.Groups, c.group(samples, j))
	}
	if c.Metric == Fidelity {
		c.noteFidelity(pools, j)
	}
	if o.FailBelow > 0 {
		c.Gate = c.gate(o.FailBelow, Conflicts(rows))
	}
	return c, nil
}

func (c *Comparison) note(format string, args ...any) {
	c.Notes = each.Once(c.Notes, fmt.Sprintf(format, args...))
}

func (c *Comparison) noteDoubts(r *row.Row) {
	switch r.Verdict {
	case row.VerdictVoid:
		why := string(r.State)
		if i := slices.IndexFunc(r.Findings, func(f row.Finding) bool { return f.Severity == row.Error }); i >= 0 {
			why += ", " + string(r.Findings[i].Code)
		}
		c.note("%s is void (%s), and gives no figure", r.ID, why)
	case row.VerdictIncomplete:
		c.note("%s is incomplete; only its verified figures count", r.ID)
	}
	if r.Verdict != row.VerdictVoid && (modelDigest(r) == notPinned || pinned(r, row.RoleEngine) == notPinned) {
		c.note("%s has no digest of its model or its engine, so a difference in them would not show", r.ID)
	}
	if slices.ContainsFunc(r.Findings, func(f row.Finding) bool { return f.Code == row.CodeThresholdLoosened }) {
		c.note("%s was judged by a threshold looser than its default", r.ID)
	}
}

func (c *Comparison) findDifferences(pools []*pool) {
	add := func(name string, of func(*pool) string) {
		d := Difference{Name: name, Values: each.Map(pools, of)}
		if slices.ContainsFunc(d.Values, func(v string) bool { return v != d.Values[0] }) {
			c.Differences = append(c.Differences, d)
		}
	}
	oneKind := !slices.ContainsFunc(pools, func(p *pool) bool { return p.typical.Kind != pools[0].typical.Kind })
	for _, f := range facts() {
		// Of course two engines have other arguments and settings.
		if oneKind || (f.name != "command" && f.name != "settings") {
			add(f.name, func(p *pool) string { return f.of(p.typical) })
		}
	}
	for _, f := range observedFacts() {
		add(f.name, func(p *pool) string { return p.observed(f) })
	}
	add("output length", outputLengths(pools))
	add("prompts", func(p *pool) string {
		var names []string
		for _, s := range p.samples {
			names = each.Once(names, s.promptNames()...)
		}
		return cmp.Or(strings.Join(names, "; "), promptsName(p.typical))
	})
}

// lineUp sorts the pools' samples into groups, in the order of first appearance.
func lineUp(pools []*pool, anyPrompts bool) [][]*sample {
	var groups [][]*sample
	for _, p := range pools {
		at := make([]int, len(p.samples))
		for i, s := range p.samples {
			at[i] = slices.IndexFunc(groups, func(g []*sample) bool { return g[0].sameItems(s) })
		}
		for i, s := range p.samples {
			if named := slices.IndexFunc(groups, func(g []*sample) bool { return g[0].group == s.group }); at[i] < 0 && !slices.Contains(at, named) {
				at[i] = named
			}
		}
		// With no group in common, different prompts can only be paired in order.
		inOrder := anyPrompts && len(at) == len(pools[0].samples) && len(groups) >= len(at) && !slices.ContainsFunc(at, func(i int) bool { return i >= 0 })
		for i, s := range p.samples {
			switch {
			case inOrder:
				groups[i] = append(groups[i], s)
			case at[i] < 0 || slices.Contains(at[:i], at[i]):
				groups = append(groups, []*sample{s})
			default:
				groups[at[i]] = append(groups[at[i]], s)
			}
		}
	}
	// A probe of one output token has no decode rate on any side, and none is missing.
	measured := slices.DeleteFunc(slices.Clone(groups), func(g []*sample) bool {
		return !slices.ContainsFunc(g, func(s *sample) bool { return s.summary.Status != row.Unavailable })
	})
	if len(measured) == 0 {
		return groups
	}
	return measured
}

func (c *Comparison) group(samples []*sample, j judge) Group {
	g := Group{Clock: c.Metric.clock(), LowerIsBetter: samples[0].metric().lowerIsBetter()}
	var names []string
	var base *sample
	for _, s := range samples {
		names = each.Once(names, s.group)
		e := j.entry(base, s)
		winner, loser := s, base
		switch e.Outcome {
		case Baseline:
			base = s
		case Worse:
			winner, loser = base, s
			fallthrough
		case Better:
			if q := j.quality(winner.pool, loser.pool); q.lost || c.Metric != Fidelity && c.Metric != Accuracy {
				e.Quality = q.String()
			}
			if e.Basis == ByRuns && configuration(base.pool.typical) == configuration(s.pool.typical) {
				c.note("%s and %s ran alike in all that the rows record, so what parts them may be only how one launch differs from the next", base.pool.name, s.pool.name)
			}
		}
		if e.P != nil && !base.samePrompts(s) {
			c.note("%s and %s were asked different prompts, which alone can change a figure", base.pool.name, s.pool.name)
		}
		g.Entries = append(g.Entries, e)
	}
	g.Name = strings.Join(names, " / ")
	return g
}
