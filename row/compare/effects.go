package compare

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/aclements/go-moremath/stats"

	"github.com/benchrow/benchrow/internal/each"
)

// Effect is what one value of an axis does against its first, among configurations that differ in nothing else.
type Effect struct {
	// Axis names the axis.
	Axis string `json:"axis"`
	// From is its first value.
	From string `json:"from"`
	// To is the other value.
	To string `json:"to"`
	// Decode is the change in decode speed.
	Decode Change `json:"decode"`
	// Prefill is the change in prefill speed.
	Prefill Change `json:"prefill"`
	// Sentence says both in plain words, and any loss of quality.
	Sentence string `json:"sentence"`
}

// Change sums up one speed over the cases of an [Effect].
type Change struct {
	// Ratio is the geometric mean of the cases' ratios; absent if none has one.
	Ratio *float64 `json:"ratio,omitempty"`
	// Outcome is the one that all cases share, or else undecided.
	Outcome Outcome `json:"outcome"`
	// Same is true if all cases are shown to be the same.
	Same bool `json:"same"`
	// Cases sets each configuration with the value To against its match with From.
	Cases []Entry `json:"cases,omitempty"`
}

func (k *ranking) effects() []Effect {
	if k.tooMany() {
		return nil
	}
	var effects []Effect
	for n, x := range k.axes {
		others, values := slices.Delete(slices.Clone(k.axes), n, n+1), each.Once(nil, x.values...)
		for _, to := range values[1:] {
			var cases [][2]*pool
			for i, a := range k.pools {
				for j, b := range k.pools {
					if x.values[i] == values[0] && x.values[j] == to && agree(others, i, j) {
						cases = append(cases, [2]*pool{a, b})
					}
				}
			}
			e := Effect{Axis: x.name, From: values[0], To: to, Decode: k.change(Decode, cases), Prefill: k.change(Prefill, cases)}
			if e.Decode.Ratio == nil && e.Prefill.Ratio == nil {
				continue
			}
			e.Sentence = fmt.Sprintf("With %s %s in place of %s, decode speed %s, and prefill speed %s", e.Axis, e.To, e.From, e.Decode.words(), e.Prefill.words())
			e.Sentence += scope(slices.Concat(e.Decode.Cases, e.Prefill.Cases)...)
			if text := k.price(cases); text != "" {
				e.Sentence += "; " + text
			}
			e.Sentence += "."
			effects = append(effects, e)
		}
	}
	return effects
}

// price gives the first loss of quality among the cases of an effect, or says that it was not measured.
func (k *ranking) price(cases [][2]*pool) string {
	var first string
	for _, c := range cases {
		for _, q := range []quality{k.quality(c[1], c[0]), k.quality(c[0], c[1])} {
			if q.lost {
				return q.String()
			}
			if q.unmeasured {
				first = "quality was not measured"
			}
		}
	}
	return first
}

func (k *ranking) change(m Metric, cases [][2]*pool) Change {
	c := Change{Outcome: NoFigure}
	for _, pair := range cases {
		if from, to := pair[0].in(m, k.group), pair[1].in(m, k.group); from.verified() && to.verified() {
			if e := k.against(from, to); e.Ratio != nil && *e.Ratio > 0 {
				c.Cases = append(c.Cases, e)
			}
		}
	}
	if len(c.Cases) == 0 {
		return c
	}
	c.Ratio, c.Outcome = new(stats.GeoMean(c.ratios())), c.Cases[0].Outcome
	c.Same = !slices.ContainsFunc(c.Cases, func(e Entry) bool { return !e.Same })
	if slices.ContainsFunc(c.Cases, func(e Entry) bool { return e.Outcome != c.Outcome }) {
		c.Outcome = Undecided
	}
	return c
}

func (c Change) ratios() []float64 {
	return each.Map(c.Cases, func(e Entry) float64 { return *e.Ratio })
}

// words finishes "decode speed ...".
func (c Change) words() string {
	switch {
	case c.Ratio == nil:
		return "was not compared"
	case c.Same:
		return "is the same"
	}
	signed := func(ratio float64) string { return fmt.Sprintf("%+d%%", int(math.Round((ratio-1)*100))) }
	span := strings.Join(each.Once(nil, signed(slices.Min(c.ratios())), signed(slices.Max(c.ratios()))), " to ")
	if words := map[Outcome]string{Better: "is higher", Worse: "is lower"}[c.Outcome]; words != "" {
		return fmt.Sprintf("%s (%s)", words, span)
	}
	if shown := count(c.Cases, func(e Entry) bool { return e.Outcome == Better || e.Outcome == Worse }); shown > 0 {
		return fmt.Sprintf("changes clearly in %d of %d cases (%s)", shown, len(c.Cases), span)
	}
	return fmt.Sprintf("shows no clear change (%s)", span)
}
