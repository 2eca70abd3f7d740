package compare

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/row"
)

// Answer is the result of [Rank]: which configuration to run, as far as the rows can tell.
type Answer struct {
	// Sentence is the answer for a stranger. It claims only what the tests show, and says what the fastest lost in quality.
	Sentence string `json:"sentence"`
	// Group is the group of the speeds in the sentence and the configurations: the first that most of them measured.
	Group string `json:"group,omitempty"`
	// Work says it in plain words, such as "prompts of 512 tokens".
	Work string `json:"work,omitempty"`
	// Meter says whose joules the energy figures are, such as "serving cards"; absent if there are none.
	Meter string `json:"meter,omitempty"`
	// Reference is what the figures of fidelity are against: the one that most configurations have; absent if none has any.
	Reference *row.FidelitySource `json:"reference,omitempty"`
	// Axes are the ways in which the configurations differ.
	Axes []Axis `json:"axes"`
	// Configurations are in the order of decode speed, fastest first.
	Configurations []Configuration `json:"configurations"`
	// Effects says what each value of each axis does, against that axis's first.
	Effects []Effect `json:"effects,omitempty"`
	// Floors says what each fidelity reference's own configuration scored against it.
	Floors []Floor `json:"floors,omitempty"`
	// Caveats are sentences that belong beside the answer, such as that another is faster at another depth, and how sessions and traffic fared.
	Caveats []string `json:"caveats,omitempty"`
}

// Configuration is all launches of one engine, model and settings.
type Configuration struct {
	// Name is short, and unique in the answer.
	Name string `json:"name"`
	// Values has its value on each of the answer's axes.
	Values []string `json:"values"`
	// IDs are the ids of its rows, void ones included.
	IDs []string `json:"rows"`
	// Rows are those rows.
	Rows []*row.Row `json:"-"`
	// Simulated is true if its engine or a card was a stand-in.
	Simulated bool `json:"simulated"`
	// Speeds are those of the answer's group.
	Speeds
	// Groups has the speeds of every group that it ran, such as each depth.
	Groups []Speeds `json:"groups,omitempty"`
	// Energy is the gross joules per generated token, on the answer's meter.
	Energy Measure `json:"energy"`
	// RAM is the engine's peak of host memory.
	RAM Measure `json:"ram"`
	// VRAM is its peak of GPU memory.
	VRAM Measure `json:"vram"`
	// Size is that of the model's weights, in MiB.
	Size Measure `json:"size"`
	// Top1 is the share of positions at which its best token is the fidelity reference's.
	Top1 Measure `json:"top1"`
	// KL is a lower bound of its divergence from that reference.
	KL Measure `json:"kl"`
	// Reference is true if one of its rows is that reference. Its fidelity is then the floor, or without one, 1 and 0.
	Reference bool `json:"reference,omitempty"`
	// Tasks has its accuracy in each task and check.
	Tasks []Score `json:"tasks,omitempty"`
	// Served has its time for a session, and its capacity or else its goodput at each load.
	Served []Score `json:"served,omitempty"`
	// BeatenBy names those that are shown to be better in something, and no worse in anything that it has a figure for, quality included.
	BeatenBy []string `json:"beaten_by,omitempty"`
	// Warnings are short phrases about its launches, such as "busy host in 2 of 3 launches".
	Warnings []string `json:"warnings,omitempty"`
}

// Speeds are a configuration's rates in one group.
type Speeds struct {
	// Group names it, such as "ladder 4096".
	Group string `json:"group,omitempty"`
	// Depth is the prompts' length in tokens, if the group is a step of the ladder.
	Depth int `json:"depth,omitempty"`
	// Decode is the rate of generation.
	Decode Measure `json:"decode"`
	// Prefill is the rate of prompt processing.
	Prefill Measure `json:"prefill"`
	// Total is the rate of all streams together, if the group has several at once.
	Total *Measure `json:"total,omitempty"`
}

// Measure is a configuration's figure over all its launches.
type Measure struct {
	row.Figure
	// Interval is across launches if there are several, and else within the one.
	Interval *row.Interval `json:"interval,omitempty"`
	// Launches counts those that gave a verified figure.
	Launches int `json:"launches"`
}

// Score is a configuration's figure in one task, or in sessions or traffic.
type Score struct {
	// Name names the task, or the figure.
	Name string `json:"name"`
	Measure
}

// Rank gathers rows into configurations, and sets each against every other. Rows with one label that agree in all that
// ran are launches of one configuration, unless [Options.By] pools them otherwise. The options' metric and gate play no part.
// Beyond 200 configurations, only their speeds are set against the fastest's, and a caveat says so.
func Rank(rows []*row.Row, o Options) (*Answer, error) {
	if err := o.Check(); err != nil {
		return nil, err
	}
	if len(rows) == 0 {
		return nil, errors.New("there are no rows to compare")
	}
	rows, _ = distinct(rows)
	pools, err := configurations(rows, o.By)
	if err != nil {
		return nil, err
	}
	k := ranking{judge: newJudge(rows, o), pools: pools, axes: axesOf(pools), entries: map[[2]*sample]Entry{}}
	a := &Answer{Axes: []Axis{}, Floors: k.floors}
	for i, name := range shortNames(pools, k.axes) {
		pools[i].name = name
	}
	for _, x := range k.axes {
		a.Axes = append(a.Axes, Axis{x.name, each.Once(nil, x.values...)})
	}
	if s := cmp.Or(k.commonest(Decode, nil), k.commonest(Prefill, nil)); s != nil {
		k.group, a.Group, a.Work = s.group, s.group, work(s.parts[0].of)
	}
	if s := k.commonest(Energy, series.perOutputToken); s != nil {
		k.energy, a.Meter = s.group, s.parts[0].meterName
	}
	if s := k.commonest(top1, nil); s != nil {
		k.reference, a.Reference = s.parts[0].prompts.digests[0], &s.parts[0].row.Fidelity.Reference
	}
	for i := range pools {
		a.Configurations = append(a.Configurations, k.configuration(i))
	}
	slices.SortStableFunc(a.Configurations, func(x, y Configuration) int {
		first, _ := x.Decode.Get()
		second, _ := y.Decode.Get()
		return cmp.Compare(second, first)
	})
	a.Effects, a.Sentence, a.Caveats = k.effects(), k.sentence(a.Work), k.caveats()
	served := k.servedSentences()
	if a.Group == "" && len(served) > 0 && !slices.ContainsFunc(rows, func(r *row.Row) bool { return len(r.Groups) > 0 }) {
		a.Sentence, served = k.finish(strings.TrimSuffix(served[0], "."), nil), served[1:]
	}
	a.Caveats = append(a.Caveats, served...)
	return a, nil
}

// configurations pools launches. A void row may have stopped before its facts were read, so it joins the pool of its label.
func configurations(rows []*row.Row, by []string) ([]*pool, error) {
	lenient := Options{By: by, AllowDifferentPrompts: true}
	if len(by) > 0 {
		return makePools(rows, lenient)
	}
	lenient.By = []string{"label", "config"}
	var kept, void []*row.Row
	for _, r := range rows {
		if r.Verdict == row.VerdictVoid && r.Label != "" && slices.ContainsFunc(rows, func(o *row.Row) bool { return o.Label == r.Label && o.Verdict != row.VerdictVoid }) {
			void = append(void, r)
		} else {
			kept = append(kept, r)
		}
	}
	pools, err := makePools(kept, lenient)
	if err != nil {
		return nil, err
	}
	for _, r := range void {
		p := *each.First(pools, func(p *pool) bool { return p.typical.Label == r.Label })
		if p.rows = append(p.rows, r); onlyFidelity(r) {
			p.scoring = append(p.scoring, r)
		}
	}
	return pools, nil
}

// A ranking is what [Rank] works with.
type ranking struct {
	judge
	pools         []*pool
	axes          []axis
	group, energy string          // the groups of the headline figures
	reference     identity.Digest // of the headline fidelity
	entries       map[[2]*sample]Entry
}

// mostPaired is as many configurations as are set against each other, which takes the square of their number in time and memory.
const mostPaired = 200

func (k *ranking) tooMany() bool { return len(k.pools) > mostPaired }

// commonest gives a sample of the first group in which most pools have a verified figure.
func (k *ranking) commonest(m Metric, such func(series) bool) (best *sample) {
	most, counts := 0, map[string]int{}
	for _, p := range k.pools {
		for _, s := range p.of(m) {
			if _, known := counts[s.group]; !known {
				counts[s.group] = len(k.measured(m, s.group))
			}
			if n := counts[s.group]; n > most && (such == nil || such(s.parts[0])) {
				best, most = s, n
			}
		}
	}
	return best
}

// measured lists the pools' verified samples of a group, highest first.
func (k *ranking) measured(m Metric, group string) []*sample {
	list := slices.DeleteFunc(each.Map(k.pools, func(p *pool) *sample { return p.in(m, group) }), func(s *sample) bool { return !s.verified() })
	slices.SortStableFunc(list, func(a, b *sample) int { return cmp.Compare(*b.summary.Value, *a.summary.Value) })
	return list
}

// against says how a verified sample stands against another.
func (k *ranking) against(base, s *sample) Entry {
	key := [2]*sample{base, s}
	if _, known := k.entries[key]; !known {
		k.entries[key] = k.entry(base, s)
	}
	return k.entries[key]
}

func (s *sample) verified() bool { return s != nil && s.summary.Status == row.Verified }

func (s *sample) measure(unit row.Unit) Measure {
	if s == nil {
		return Measure{Figure: row.Summarize(unit, nil).Figure}
	}
	return Measure{Figure: s.summary.Figure, Interval: s.summary.Interval, Launches: len(s.launches())}
}

func (p *pool) speeds(group string) Speeds {
	decode := p.in(Decode, group)
	s := Speeds{Group: group, Decode: decode.measure(row.TokensPerSecond), Prefill: p.in(Prefill, group).measure(row.TokensPerSecond)}
	if total := p.in(Throughput, group); total != nil {
		s.Total = new(total.measure(row.TokensPerSecond))
	}
	if decode != nil && decode.parts[0].of.Workload == row.WorkloadLadder {
		s.Depth = decode.parts[0].of.Depth
	}
	return s
}

func (p *pool) size() Measure {
	if n := p.typical.Model.WeightsBytes; n > 0 {
		return Measure{Figure: row.Figure{Status: row.Verified, Value: new(float64(n) / (1 << 20)), Unit: row.MiB}, Launches: len(p.counted)}
	}
	return (*sample)(nil).measure(row.MiB)
}

func (k *ranking) configuration(i int) Configuration {
	p := k.pools[i]
	c := Configuration{
		Name: p.name, Values: []string{}, IDs: each.Map(p.rows, func(r *row.Row) string { return r.ID }), Rows: p.rows, Simulated: p.typical.Simulated,
		Speeds: p.speeds(k.group), Energy: p.in(Energy, k.energy).measure(row.JoulesPerToken),
		RAM: p.in(RAM, peak).measure(row.MiB), VRAM: p.in(VRAM, peak).measure(row.MiB), Size: p.size(), Warnings: p.warnings(),
	}
	c.Top1, c.KL, c.Reference = k.fidelity(p)
	for _, x := range k.axes {
		c.Values = append(c.Values, x.values[i])
	}
	for _, s := range p.of(Decode) {
		c.Groups = append(c.Groups, p.speeds(s.group))
	}
	for _, s := range p.of(Accuracy) {
		c.Tasks = append(c.Tasks, Score{s.group, s.measure(row.Ratio)})
	}
	for _, s := range p.served() {
		c.Served = append(c.Served, Score{s.servedName(), s.measure("")})
	}
	for _, other := range k.pools {
		if other != p && !k.tooMany() && k.beats(other, p) {
			c.BeatenBy = append(c.BeatenBy, other.name)
		}
	}
	return c
}

func (p *pool) warnings() []string {
	var list []string
	rows := p.launched()
	say := func(what string, such func(*row.Row) bool) {
		switch n := count(rows, such); {
		case n == len(rows):
			list = append(list, what)
		case n > 0:
			list = append(list, fmt.Sprintf("%s in %d of %d launches", what, n, len(rows)))
		}
	}
	say("failed", func(r *row.Row) bool { return r.Verdict == row.VerdictVoid })
	say("figures missing", func(r *row.Row) bool { return r.Verdict == row.VerdictIncomplete })
	for _, w := range []struct {
		what string
		code row.Code
	}{{"busy host", row.CodeHostBusy}, {"speed drifted", row.CodeDrift}, {"swapping", row.CodeSwapping}, {"short replies", row.CodeOutputShort}} {
		say(w.what, func(r *row.Row) bool { return warning(r, w.code) != nil })
	}
	if slices.ContainsFunc(p.scoring, func(r *row.Row) bool { return !r.Fidelity.Recorded && r.Fidelity.Top1.Status != row.Verified }) {
		list = append(list, "fidelity missing")
	}
	return list
}
