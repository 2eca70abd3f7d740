package compare

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/benchrow/benchrow/row"
)

// A quality is how one pool's answers stand against another's.
type quality struct {
	of, against string
	scores      []string // each score that both have, in words; losses first
	lost        bool     // one is shown to be worse
	gained      bool     // one is shown to be better
	kept        bool     // there is no reason to think it worse
	unmeasured  bool     // the weights or the cache differ, and they have no score in common
}

// String is empty if there is nothing to say.
func (q quality) String() string {
	switch {
	case q.lost:
		return fmt.Sprintf("%s loses quality against %s (%s)", q.of, q.against, strings.Join(q.scores, "; "))
	case q.unmeasured:
		return fmt.Sprintf("quality was not measured, though %s and %s differ in model or KV cache; --fidelity and --fidelity-to measure it", q.of, q.against)
	case len(q.scores) > 0:
		return fmt.Sprintf("%s is not shown to lose quality against %s (%s)", q.of, q.against, strings.Join(q.scores, "; "))
	}
	return ""
}

func percent(share float64) string { return fmt.Sprintf("%.1f%%", share*100) }

// quality sets a pool's fidelity, tasks and checks against another's.
func (j judge) quality(p, other *pool) quality {
	q := quality{of: p.name, against: other.name}
	alike, doubt := sameArithmetic(p.typical, other.typical), false
	j.anyPrompts = false
	for _, m := range []Metric{Accuracy} {
		for _, theirs := range other.of(m) {
			var e Entry
			for _, ours := range p.of(m) {
				if theirs.verified() && ours.verified() && theirs.sameItems(ours) {
					e = j.entry(theirs, ours)
				}
			}
			if e.P == nil {
				doubt = doubt || theirs.verified() && !alike
				continue
			}
			was, now := *theirs.summary.Value, *e.Summary.Value
			text := fmt.Sprintf("%s right in %s, against %s", percent(now), theirs.group, percent(was))
			if e.Flips != nil {
				text += ": " + e.Flips.String()
			}
			q.scores = append(q.scores, text)
			q.lost, q.gained = q.lost || e.Outcome == Worse, q.gained || e.Outcome == Better
			doubt = doubt || !alike && !j.noWorse(e, m)
		}
	}
	q.unmeasured = !alike && len(q.scores) == 0
	q.kept = !q.lost && !q.unmeasured && !doubt
	return q
}

// sameArithmetic reports whether two rows ran the same weights with the same kind of KV cache.
func sameArithmetic(a, b *row.Row) bool {
	weights := func(r *row.Row) string {
		if digest := modelDigest(r); digest != notPinned {
			return digest
		}
		return r.Model.Name + " " + r.Model.Quantization
	}
	cache := func(r *row.Row) row.KVType { return cmp.Or(r.Engine.Ran.KVType, r.Engine.Options.KVType, "f16") }
	return weights(a) == weights(b) && cache(a) == cache(b)
}
