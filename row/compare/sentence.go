package compare

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/row"
)

// A race is the configurations' standing in one speed.
type race struct {
	field   []*sample // fastest first
	leaders []*sample // the first, and all that it is not shown to beat
	entries []Entry   // the first against each other one
}

func (k *ranking) race(m Metric, group string) race {
	r := race{field: k.measured(m, group)}
	for i, s := range r.field {
		if i > 0 {
			r.entries = append(r.entries, k.against(s, r.field[0]))
		}
		if i == 0 || r.entries[i-1].Outcome != Better {
			r.leaders = append(r.leaders, s)
		}
	}
	return r
}

func (r race) won() bool { return len(r.leaders) == 1 && len(r.field) > 1 }

// open is the first comparison of the race that is not decided.
func (r race) open() *Entry { return each.First(r.entries, func(e Entry) bool { return !e.decided() }) }

// blank reports whether the race shows nothing.
func (r race) blank() bool { return r.open() != nil && len(r.leaders) == len(r.field) }

// claims reports whether the race's words claim anything, on this basis.
func (r race) claims(basis Basis) bool {
	return !r.blank() && slices.ContainsFunc(r.entries, func(e Entry) bool { return e.decided() && e.Basis == basis })
}

func rate(s *sample) string { return row.FormatValue(*s.summary.Value) }

func rates(samples []*sample) string {
	return strings.Join(each.Once(nil, rate(samples[len(samples)-1]), rate(samples[0])), " to ") + " tok/s"
}

// listed joins names, and counts those past the third.
func listed(names []string) string {
	const most = 3
	if len(names) > most {
		names = append(names[:most-1:most-1], fmt.Sprintf("%d others", len(names)-most+1))
	}
	if n := len(names) - 1; n > 0 {
		return strings.Join(names[:n], ", ") + " and " + names[n]
	}
	return strings.Join(names, "")
}

func namesOf(samples []*sample) string {
	return listed(each.Map(samples, func(s *sample) string { return s.pool.name }))
}

// words says who leads in a speed, such as "decode speed".
func (r race) words(speed string) string {
	switch first := r.field[0]; {
	case len(r.field) == 1:
		return fmt.Sprintf("%s has a %s of %s tok/s", first.pool.name, speed, rate(first))
	case r.won():
		return fmt.Sprintf("%s has the highest %s (%s tok/s, against %s for %s)", first.pool.name, speed, rate(first), rate(r.field[1]), r.field[1].pool.name)
	case r.open() == nil && len(r.leaders) == len(r.field):
		return fmt.Sprintf("%s have the same %s (%s)", namesOf(r.field), speed, rates(r.field))
	case r.open() == nil:
		return fmt.Sprintf("%s share the highest %s (%s)", namesOf(r.leaders), speed, rates(r.leaders))
	case len(r.leaders) < len(r.field):
		return fmt.Sprintf("the highest %s is open between %s (%s)", speed, namesOf(r.leaders), rates(r.leaders))
	}
	return fmt.Sprintf("no configuration is shown to have the highest %s (%s)", speed, rates(r.field))
}

// work says what a group's requests were, after "with".
func work(g *row.Group) string {
	switch {
	case g.Streams > 0:
		return fmt.Sprintf("%d requests at once", g.Streams)
	case g.Workload == row.WorkloadLadder:
		return fmt.Sprintf("prompts of %d tokens", g.Depth)
	}
	return fmt.Sprintf("the prompts named %q", g.Name())
}

func (k *ranking) sentence(work string) string {
	generation, prompt := k.race(Decode, k.group), k.race(Prefill, k.group)
	var speeds []string
	if len(generation.field) > 0 {
		speeds = append(speeds, generation.words("decode speed"))
	}
	switch {
	case generation.won() && prompt.won() && generation.field[0].pool == prompt.field[0].pool:
		speeds[0] += " and" + strings.TrimPrefix(prompt.words("prefill speed"), prompt.field[0].pool.name+" has")
	case len(generation.field) == 1 && len(prompt.field) == 1 && generation.field[0].pool == prompt.field[0].pool:
		speeds[0] += " and a prefill speed of " + rates(prompt.field)
	case len(generation.field) > 1 && len(prompt.field) > 1 && generation.blank() && prompt.blank():
		speeds[0] += fmt.Sprintf(" or prefill speed (%s)", rates(prompt.field))
	case len(prompt.field) > 0:
		speeds = append(speeds, prompt.words("prefill speed"))
	}
	total := k.total(k.group)
	if len(total.field) > 0 {
		speeds = slices.Insert(speeds, 0, total.words(totalSpeed))
	}
	claims := func(basis Basis) bool { return total.claims(basis) || generation.claims(basis) || prompt.claims(basis) }
	text := "with " + work + ", " + strings.Join(speeds, ", and ")
	if len(speeds) == 0 {
		text = "no configuration has a speed that could be verified"
	}
	var tail []string
	switch open := cmp.Or(total.open(), generation.open(), prompt.open()); {
	case claims(ByRuns):
		tail = append(tail, "with one launch each, this holds within these launches only")
	case claims(ByLaunches):
		tail = append(tail, "they were not launched in turns, so a change in the machine would look the same")
	case open != nil:
		tail = append(tail, open.remedy())
	}
	return k.finish(text, tail, total, generation, prompt)
}

// finish makes a sentence of a finding, with what qualifies it and what the races' leaders lost.
func (k *ranking) finish(text string, tail []string, races ...race) string {
	text = strings.Join(slices.Concat([]string{text}, tail, k.losses(races...)), "; ") + "."
	if slices.ContainsFunc(k.pools, func(p *pool) bool { return p.typical.Simulated }) {
		return "SIMULATED: " + text
	}
	return strings.ToUpper(text[:1]) + text[1:]
}

// remedy says why an entry is open, and what would decide it.
func (e Entry) remedy() string {
	switch {
	case e.Outcome == DifferentPrompts:
		return "they were not asked the same prompts"
	case e.Needs == "":
		return e.Reason
	case e.Disturbed != "":
		return e.Disturbed + ", so deciding it takes " + e.Needs
	}
	return "deciding it takes " + strings.Replace(strings.Replace(e.Needs, " a side", " each", 1), "verified figures", "good runs", 1)
}

// losses says what the leaders of the races lost in quality, against the configuration that kept most.
// Where no speed parts them, quality is the answer.
func (k *ranking) losses(races ...race) []string {
	if k.tooMany() {
		return []string{"quality was not compared"}
	}
	var leaders []*pool
	for _, r := range races {
		if len(r.leaders) < len(r.field) {
			leaders = each.Once(leaders, each.Map(r.leaders, func(s *sample) *pool { return s.pool })...)
		}
	}
	if leaders == nil {
		leaders = k.pools
	}
	rivals := slices.Clone(k.pools)
	slices.SortStableFunc(rivals, func(a, b *pool) int { return cmp.Compare(k.merit(b), k.merit(a)) })
	var list, losers []string
	unmeasured, scored, open := false, false, false
	for _, p := range leaders {
		for _, rival := range rivals {
			if rival == p || rival.typical.Verdict == row.VerdictVoid || p.typical.Verdict == row.VerdictVoid {
				continue
			}
			q := k.quality(p, rival)
			unmeasured, scored, open = unmeasured || q.unmeasured, scored || len(q.scores) > 0, open || !q.kept
			if q.lost {
				list, losers = append(list, q.String()), append(losers, p.name)
				break
			}
		}
	}
	if len(list) > 2 {
		list = []string{list[0], listed(losers[1:]) + " lose quality too"}
	}
	switch {
	case unmeasured && scored:
		list = append(list, "not all were measured for quality, though they differ in model or KV cache")
	case unmeasured:
		list = append(list, "quality was not measured, though they differ in model or KV cache")
	case open && list == nil:
		list = append(list, "a loss of quality is neither shown nor ruled out")
	case scored && list == nil && len(leaders) < len(k.pools):
		list = append(list, "no loss of quality is shown for "+listed(each.Map(leaders, func(p *pool) string { return p.name })))
	}
	return list
}

// merit orders pools by their fidelity, and then by their accuracy.
func (k *ranking) merit(p *pool) float64 {
	same, _, _ := k.fidelity(p)
	if v, ok := same.Get(); ok {
		return 1 + v
	}
	sum := 0.0
	for _, s := range p.of(Accuracy) {
		v, _ := s.summary.Get()
		sum += v / float64(len(p.of(Accuracy)))
	}
	return sum
}

func (k *ranking) caveats() []string {
	var list []string
	if k.tooMany() {
		list = append(list, fmt.Sprintf("All %d configurations are listed, but only their speeds were compared. For quality and the effect of each choice, name the rows of at most %d.", len(k.pools), mostPaired))
	}
	list = append(list, k.totals()...)
	for _, speed := range []struct {
		metric Metric
		name   string
	}{{Decode, "decode speed"}, {Prefill, "prefill speed"}} {
		headline := k.race(speed.metric, k.group)
		if len(headline.field) == 0 {
			continue
		}
		for _, s := range headline.field[0].pool.of(speed.metric) {
			if r := k.race(speed.metric, s.group); r.won() && (!headline.won() || r.field[0].pool != s.pool) {
				text := fmt.Sprintf("With %s, %s%s", work(s.parts[0].of), r.words(speed.name), scope(r.entries...))
				list = append(list, strings.Join(append([]string{text}, k.losses(r)...), "; ")+".")
			}
		}
		for _, p := range k.pools {
			if !p.in(speed.metric, k.group).verified() {
				list = append(list, fmt.Sprintf("There is no verified %s of %s with these prompts, so it is not ranked in that.", speed.name, p.name))
			}
		}
	}
	for _, p := range k.pools {
		if s := p.in(Decode, k.group); s != nil && k.anyPrompts && !s.samePrompts(k.commonest(Decode, nil)) {
			list = each.Once(list, "They were not all asked the same prompts, which alone can change a speed.")
		}
	}
	return list
}
