package compare

import (
	"fmt"
	"math"
	"slices"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/row"
)

// Fidelity is how closely a configuration follows a reference. Each reference gives two
// groups: the share of positions with the same best token, and the KL divergence, of which less is better.
const Fidelity Metric = "fidelity"

// The parts of fidelity.
const (
	top1 Metric = "fidelity_top1"
	kl   Metric = "fidelity_kl"
)

const (
	// leastPrompts is the fewest that give a row's fidelity an interval.
	leastPrompts = 3
	// klRounding is the divergence, in nats, that the rounding of recorded probabilities can explain.
	klRounding = 2e-5
)

func (m Metric) ofFidelity() bool { return m == top1 || m == kl }

// loss gives a figure of fidelity as its distance from the reference.
func (m Metric) loss(v float64) float64 {
	if m == top1 {
		return 1 - v
	}
	return v
}

func fidelityGroup(m Metric, reference identity.Digest) string {
	return map[Metric]string{top1: "same best token", kl: "KL"}[m] + ", reference " + reference.Short()
}

func fidelitySeries(r *row.Row) []series {
	f := r.Fidelity
	if f == nil {
		return nil
	}
	digest := f.Reference.SHA256
	part := func(m Metric, e row.Estimate, unit string) series {
		s := series{
			metric: m, group: fidelityGroup(m, digest), summary: alone(e.Figure), benchmark: "Fidelity", unit: unit,
			prompts: promptSet{name: "reference " + digest.Short(), digests: []identity.Digest{digest}, whole: true},
		}
		s.summary.Interval = e.Interval
		return s
	}
	return []series{part(top1, f.Top1, "same-best-token"), part(kl, f.KL, "KL-nats")}
}

// summarizeFidelity averages the launches that were scored. A reference that has none equals itself.
func (s *sample) summarizeFidelity() {
	scored := slices.DeleteFunc(slices.Clone(s.parts), func(part series) bool { return part.summary.Status != row.Verified })
	if len(scored) == 0 {
		if s.isReference() {
			s.summary = alone(row.Figure{Status: row.Verified, Value: new(s.metric().loss(0)), Unit: s.summary.Unit})
			s.summary.MoreNeeded = 0
		}
		return
	}
	sum, mean := row.Summary{Figure: s.summary.Figure}, 0.0
	for _, part := range scored {
		mean += *part.summary.Value / float64(len(scored))
		sum.N = max(sum.N, len(part.row.Fidelity.Prompts))
		sum.Interval = span(sum.Interval, part.summary.Interval)
	}
	sum.Value, sum.Of = &mean, sum.N
	s.summary = sum
}

func (s *sample) isReference() bool {
	return slices.ContainsFunc(s.parts, func(part series) bool { return part.row.Fidelity.Recorded })
}

// A toll is what one prompt lost, over all scored launches of a side.
type toll struct{ lost, positions float64 }

// tolls gives them by the prompts' names. It is empty for a reference that was not scored.
func (s *sample) tolls() (byName map[string]toll, names []string) {
	byName = map[string]toll{}
	for _, l := range s.launches() {
		for _, p := range l.row.Fidelity.Prompts {
			lost := p.KL
			if s.metric() == top1 {
				lost = float64(p.Positions - p.Same)
			}
			t := byName[p.Name]
			byName[p.Name], names = toll{t.lost + lost, t.positions + float64(p.Positions)}, each.Once(names, p.Name)
		}
	}
	return byName, names
}

// lossBeyond estimates how much more s loses at a position than base. Whole prompts are the unit, and both sides had the same.
func lossBeyond(base, s *sample) (e estimate, prompts int) {
	a, namesA := base.tolls()
	b, namesB := s.tolls()
	names := slices.DeleteFunc(each.Once(namesA, namesB...), func(name string) bool {
		return len(a) > 0 && a[name].positions == 0 || len(b) > 0 && b[name].positions == 0
	})
	if len(names) < leastPrompts {
		return e, len(names)
	}
	// Each prompt gets the value that makes their mean the loss over all positions, and their scatter its error.
	shares := make([]float64, len(names))
	add := func(side map[string]toll, sign float64) {
		var all toll
		for _, name := range names {
			all = toll{all.lost + side[name].lost, all.positions + side[name].positions}
		}
		for i, name := range names {
			if rate := all.lost / all.positions; all.positions > 0 {
				shares[i] += sign * (rate + (side[name].lost-rate*side[name].positions)*float64(len(names))/all.positions)
			}
		}
	}
	add(a, -1)
	add(b, 1)
	return meanOf(shares), len(names)
}

// byPrompts judges fidelity. The least effect is a share of what the baseline loses, and never less than the floor.
func (j judge) byPrompts(e *Entry, base, s *sample) {
	m := s.metric()
	change, n := lossBeyond(base, s)
	e.Basis = ByItems
	if n < leastPrompts || base.pool.typical.Simulated != s.pool.typical.Simulated {
		e.Outcome, e.Reason = Undecided, fmt.Sprintf("it takes %d prompts that both were scored on, and there are %d", leastPrompts, n)
		if n >= leastPrompts {
			e.Reason = halfSimulated
		}
		return
	}
	from, in := *base.summary.Value, change.interval(func(v float64) float64 { return v })
	e.P = new(change.p())
	rise := change
	if m == top1 {
		rise.mean = -rise.mean
	}
	e.RatioInterval = holding(rise.interval(func(v float64) float64 { return max(1+v/from, 0) }), e.Ratio)
	floor := j.floor(s)
	margin := max(floor, j.leastEffect*m.loss(from))
	if m == kl {
		margin = max(margin, klRounding)
	}
	e.Outcome, e.enough, e.noLoss = NoDifference, true, in.High <= margin
	switch size := math.Abs(change.mean); {
	case floor > 0 && size <= floor:
		e.Reason = "within the floor"
	case *e.P >= alpha:
		e.Reason = "not significant"
	case size <= margin:
		e.Reason = fmt.Sprintf("below the least effect of %.3g%%", j.leastEffect*100)
	case e.RatioInterval != nil && e.RatioInterval.Low <= 1 && 1 <= e.RatioInterval.High:
		e.Reason = holdsOne
	case change.mean < 0:
		e.Outcome = Better
	default:
		e.Outcome = Worse
	}
	e.Same = e.Outcome == NoDifference && e.noLoss && in.Low >= -margin
}

// Floor is what a fidelity reference's own configuration scored against it in other launches.
type Floor struct {
	// Reference names the reference.
	Reference row.FidelitySource `json:"reference"`
	// Rows are the ids of the other launches.
	Rows []string `json:"rows"`
	// Top1 is their share of positions with the same best token.
	Top1 Measure `json:"top1"`
	// KL is their divergence.
	KL Measure `json:"kl"`
}

// String says it in a line.
func (f Floor) String() string {
	return fmt.Sprintf("the floor, which the configuration of %s scores against it in another launch, is %s for the same best token and %s for KL",
		f.Reference.ID, row.Estimate{Figure: f.Top1.Figure, Interval: f.Top1.Interval}, row.Estimate{Figure: f.KL.Figure, Interval: f.KL.Interval})
}

// floors finds the floor of each reference that is among the rows together with another launch of its configuration.
func floors(rows []*row.Row) (list []Floor) {
	for _, reference := range rows {
		f := reference.Fidelity
		if f == nil || !f.Recorded || slices.ContainsFunc(list, func(have Floor) bool { return have.Reference.SHA256 == f.Reference.SHA256 }) {
			continue
		}
		again := slices.DeleteFunc(slices.Clone(rows), func(r *row.Row) bool {
			return r.Fidelity == nil || r.Fidelity.Reference.SHA256 != f.Reference.SHA256 || r.Fidelity.Top1.Status != row.Verified || computation(r) != computation(reference)
		})
		if len(again) > 0 {
			p := &pool{counted: again, typical: again[0], others: map[Metric][]*sample{}}
			list = append(list, Floor{f.Reference, each.Map(again, func(r *row.Row) string { return r.ID }), p.of(top1)[0].measure(row.Ratio), p.of(kl)[0].measure(row.Nats)})
		}
	}
	return list
}

// computation is a row's configuration without the sizes that follow from its workloads.
func computation(r *row.Row) string {
	bare := *r
	bare.Engine.Options.ContextTokens, bare.Engine.Options.MaxTokens, bare.Engine.Options.Slots = 0, 0, 0
	bare.Engine.Command, bare.Engine.Settings = nil, nil
	bare.Residency, bare.Posture = row.Residency{}, nil // a smaller context may fit where a larger spills
	return configuration(&bare) + cardNames(r) + string(r.Engine.Ran.KVType)
}

func onlyFidelity(r *row.Row) bool {
	return r.Fidelity != nil && len(r.Groups)+len(r.Sessions)+len(r.Tasks) == 0 && r.Traffic == nil
}

// scoredFor gives, for a row that measured nothing but fidelity, a row of the same label and computation that measured more. Any other row stands for itself.
func scoredFor(r *row.Row, rows []*row.Row) *row.Row {
	if onlyFidelity(r) {
		for _, o := range rows {
			// An engine's own configuration can hold the context too, so a label vouches for the settings.
			alike := computation(o) == computation(r) || r.Label != "" && o.Kind == r.Kind && sameArithmetic(o, r)
			if alike && o.Label == r.Label && o.Verdict != row.VerdictVoid && !onlyFidelity(o) {
				return o
			}
		}
	}
	return r
}

// floor is the most that the floor of a sample's reference may lose, and 0 if it has none.
func (j judge) floor(s *sample) float64 {
	f := each.First(j.floors, func(f Floor) bool { return f.Reference.SHA256 == s.parts[0].prompts.digests[0] })
	if f == nil {
		return 0
	}
	m, measure := s.metric(), f.Top1
	if m == kl {
		measure = f.KL
	}
	if in := measure.Interval; in != nil {
		return max(m.loss(in.Low), m.loss(in.High))
	}
	if v, ok := measure.Get(); ok {
		return m.loss(v)
	}
	return 0
}

// noteFidelity gives the floors, and names the sides that cannot be set against the others.
func (c *Comparison) noteFidelity(pools []*pool, j judge) {
	c.Floors = j.floors
	for _, f := range j.floors {
		c.note("%s", f)
	}
	var references []string
	for _, p := range pools {
		if p.samples == nil {
			c.note("%s was not scored for fidelity; run it with --fidelity-to", p.name)
		}
		references = each.Once(references, each.Map(p.samples, func(s *sample) string { return s.parts[0].prompts.name })...)
	}
	if len(references) > 1 {
		c.note("the rows have %d references, and only scores against one of them compare", len(references))
	}
	if j.floors == nil && c.has(Entry.compared) {
		c.note("there is no floor: give the reference too, and a second row of its configuration, scored against it")
	}
}

// fidelity gives a pool's scores against the ranking's reference, and whether it recorded that.
func (k *ranking) fidelity(p *pool) (same, divergence Measure, reference bool) {
	s := p.in(top1, fidelityGroup(top1, k.reference))
	return s.measure(row.Ratio), p.in(kl, fidelityGroup(kl, k.reference)).measure(row.Nats), s != nil && s.isReference()
}

// fidelityNote gives a row's fidelity in a line, or nothing.
func fidelityNote(r *row.Row) string {
	f := r.Fidelity
	switch {
	case f == nil:
		return ""
	case f.Recorded:
		return fmt.Sprintf("%s is the fidelity reference %s", title(r), f.Reference.SHA256.Short())
	}
	return fmt.Sprintf("Fidelity of %s to %s (reference %s): same best token %s, KL at least %s", title(r), f.Reference.ID, f.Reference.SHA256.Short(), f.Top1, f.KL)
}
