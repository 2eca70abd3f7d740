package compare

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/row"
)

// A pool is the rows of one side.
type pool struct {
	name    string
	rows    []*row.Row
	scoring []*row.Row // those of them that only add fidelity to the others
	typical *row.Row   // the first that is not void, if there is one
	counted []*row.Row // those that are not void, or else the first
	samples []*sample  // of the metric that is compared
	others  map[Metric][]*sample
}

// A sample is a pool's figures in one group.
type sample struct {
	pool    *pool
	group   string
	parts   []series
	summary row.Summary
}

// poolKey returns the value of a row that a key of Options.By names, or nil.
func poolKey(key string) func(*row.Row) string {
	switch key = strings.NewReplacer("-", " ", "_", " ").Replace(key); key {
	case "label":
		return func(r *row.Row) string { return cmp.Or(r.Label, "(no label)") }
	case "config":
		return configuration
	}
	if f := each.First(facts(), func(f fact) bool { return f.name == key }); f != nil {
		return f.of
	}
	return nil
}

func makePools(rows []*row.Row, o Options) ([]*pool, error) {
	var pools []*pool
	byKey := map[string]*pool{}
	for i, given := range rows {
		r := given
		if len(o.By) > 0 {
			r = scoredFor(given, rows)
		}
		values := each.Map(o.By, func(key string) string { return poolKey(key)(r) })
		key, name := fmt.Sprintf("%q", values), strings.Join(values, ", ")
		if len(o.By) == 0 {
			key = fmt.Sprint(i)
		}
		if len(o.By) == 0 || slices.Contains(o.By, "config") {
			name = title(r)
			if len(o.By) == 0 && slices.ContainsFunc(rows, func(o *row.Row) bool { return o != r && title(o) == name }) {
				name = r.ID
			}
		}
		if byKey[key] == nil {
			for n, base := 2, name; slices.ContainsFunc(pools, func(p *pool) bool { return p.name == name }); n++ {
				name = fmt.Sprintf("%s #%d", base, n)
			}
			byKey[key] = &pool{name: name}
			pools = append(pools, byKey[key])
		}
		p := byKey[key]
		if p.rows = append(p.rows, given); r != given {
			p.scoring = append(p.scoring, given)
		}
	}
	for _, p := range pools {
		if err := p.gather(o); err != nil {
			return nil, err
		}
	}
	return pools, nil
}

// launched gives the pool's rows without those that only add fidelity.
func (p *pool) launched() []*row.Row {
	return slices.DeleteFunc(slices.Clone(p.rows), func(r *row.Row) bool { return slices.Contains(p.scoring, r) })
}

// gather checks that the pool's rows are repeats, and joins their figures.
func (p *pool) gather(o Options) error {
	// A void row has no figure to add, and may have stopped before its facts were read.
	rows := slices.DeleteFunc(p.launched(), func(r *row.Row) bool { return r.Verdict == row.VerdictVoid })
	if len(rows) == 0 {
		rows = p.rows[:1]
	}
	p.typical = rows[0]
	for _, r := range rows {
		for _, f := range facts() {
			if a, b := f.of(p.typical), f.of(r); a != b {
				return fmt.Errorf("%s and %s cannot be pooled as %q: they differ in %s (%s against %s); pool by more, such as label,config, or name fewer rows",
					p.typical.ID, r.ID, p.name, f.name, a, b)
			}
		}
	}
	p.counted, p.others = rows, map[Metric][]*sample{}
	var err error
	p.samples, err = p.join(o.metric(), o.AllowDifferentPrompts)
	return err
}

// join gives the pool's figures of a metric, group by group. It leaves out those of other prompts, and reports the first.
func (p *pool) join(m Metric, anyPrompts bool) (samples []*sample, err error) {
	rows := p.counted
	if m == Fidelity || m.ofFidelity() {
		rows = slices.Concat(rows, p.scoring)
	}
	for _, r := range rows {
		var joined []*sample
		for _, s := range seriesOf(r) {
			if s.metric != m && (m != Fidelity || !s.metric.ofFidelity()) {
				continue
			}
			s.row = r
			next := &sample{pool: p, group: s.group, parts: []series{s}}
			i := slices.IndexFunc(samples, func(have *sample) bool { return have.group == s.group && !slices.Contains(joined, have) })
			switch {
			case i < 0:
				samples, joined = append(samples, next), append(joined, next)
			case !samples[i].samePrompts(next) && (!anyPrompts || s.metric == Accuracy):
				cure := "run them with the same --salt or --reference, or allow different prompts"
				if s.task != nil {
					cure = "pool only rows of the same task file and limit"
				}
				err = cmp.Or(err, fmt.Errorf("%s and %s cannot be pooled as %q: they differ in the prompts of %s; %s", p.typical.ID, r.ID, p.name, s.group, cure))
			default:
				samples[i].parts, joined = append(samples[i].parts, s), append(joined, samples[i])
			}
		}
	}
	for _, s := range samples {
		s.summarize()
	}
	return samples, err
}

// of gives the pool's figures of any metric, to be shown beside the one that is compared.
func (p *pool) of(m Metric) []*sample {
	if _, known := p.others[m]; !known {
		p.others[m], _ = p.join(m, true)
	}
	return p.others[m]
}

// in gives the pool's figures of a metric in one group, or nil.
func (p *pool) in(m Metric, group string) *sample {
	if s := each.First(p.of(m), func(s *sample) bool { return s.group == group }); s != nil {
		return *s
	}
	return nil
}

func (s *sample) metric() Metric { return s.parts[0].metric }

func (s *sample) summarize() {
	var figures []row.Figure
	of := 0
	for _, part := range s.parts {
		sum := part.summary
		of += sum.Of
		if sum.Status != row.Verified {
			figures = append(figures, sum.Figure)
			continue
		}
		for _, v := range sum.Values {
			figures = append(figures, row.Figure{Status: row.Verified, Value: &v, Unit: sum.Unit})
		}
	}
	s.summary = row.Summarize(s.parts[0].summary.Unit, figures)
	s.summary.Of = of
	if s.perRun() > 1 {
		s.boundByBatch()
	}
	switch launches := s.launches(); {
	case s.metric().ofFidelity():
		s.summarizeFidelity()
	case s.summary.Status != row.Verified:
	case s.metric() == Accuracy:
		s.summary = summarizeItems(s.parts)
	case len(launches) > 1 && s.summary.Interval != nil:
		on := scaleOf(launches)
		s.summary.Interval = holding(meanOf(on.values(launches)).interval(on.back), s.summary.Value)
	}
}

// boundByBatch counts a batch of streams once, as its row does.
func (s *sample) boundByBatch() {
	needed := row.Summarize(s.summary.Unit, slices.Repeat([]row.Figure{s.summary.Figure}, max(s.summary.N/s.perRun(), 1))).MoreNeeded
	if len(s.parts) == 1 {
		s.summary.Interval, s.summary.MoreNeeded = s.parts[0].summary.Interval, s.parts[0].summary.MoreNeeded
	} else if needed > 0 {
		s.summary.Interval, s.summary.MoreNeeded = nil, needed
	}
}

// samePrompts reports whether every row of both was asked the same. Each set must then be the start of the longest.
func (s *sample) samePrompts(o *sample) bool {
	parts := slices.Concat(s.parts, o.parts)
	longest := slices.MaxFunc(parts, func(a, b series) int { return len(a.prompts.digests) - len(b.prompts.digests) })
	return !slices.ContainsFunc(parts, func(part series) bool { return !part.prompts.same(longest.prompts) })
}

// sameItems reports whether both are of one task, whatever its file was called.
func (s *sample) sameItems(o *sample) bool {
	return s.parts[0].task != nil && o.parts[0].task != nil && s.parts[0].meter == o.parts[0].meter && s.samePrompts(o)
}

func (s *sample) promptNames() []string {
	return each.Once(nil, each.Map(s.parts, func(part series) string { return part.prompts.name })...)
}
