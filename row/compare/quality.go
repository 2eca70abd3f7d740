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
	scores      []string // each score that both have, in words
	lost        bool     // one is shown to be worse
	gained      bool     // one is shown to be better
	kept        bool     // a loss is ruled out, or there is no reason for one
	unmeasured  bool     // the weights or the cache differ, and they have no score in common
}

// String is empty if there is nothing to say.
func (q quality) String() string {
	switch {
	case q.lost:
		return fmt.Sprintf("%s loses quality against %s (%s)", q.of, q.against, strings.Join(q.scores, "; "))
	case q.unmeasured:
		return fmt.Sprintf("quality was not measured, though %s and %s differ in model or KV cache; --fidelity and --fidelity-to measure it", q.of, q.against)
	case len(q.scores) > 0 && !q.kept:
		return fmt.Sprintf("a loss of quality of %s against %s is neither shown nor ruled out (%s)", q.of, q.against, strings.Join(q.scores, "; "))
	case len(q.scores) > 0:
		return fmt.Sprintf("%s is not shown to lose quality against %s (%s)", q.of, q.against, strings.Join(q.scores, "; "))
	}
	return ""
}

// quality sets a pool's fidelity, tasks and checks against another's.
func (j judge) quality(p, other *pool) quality {
	q := quality{of: p.name, against: other.name}
	faithful, doubt := false, false
	for _, m := range []Metric{top1, kl, Accuracy} {
		for _, theirs := range other.of(m) {
			var e Entry
			for _, ours := range p.of(m) {
				if theirs.verified() && ours.verified() && theirs.samePrompts(ours) {
					e = j.entry(theirs, ours)
				}
			}
			if e.P == nil {
				if e.Summary.Value != nil { // too few prompts or items for a test
					q.scores = append(q.scores, scoreWords(theirs, e))
				}
				doubt = doubt || theirs.verified()
				continue
			}
			q.scores = append(q.scores, scoreWords(theirs, e))
			q.lost, q.gained = q.lost || e.Outcome == Worse, q.gained || e.Outcome == Better
			safe := e.noLoss || m == Accuracy && j.noWorse(e, m)
			faithful, doubt = faithful || safe && m == kl, doubt || !safe
		}
	}
	alike := sameArithmetic(p.typical, other.typical)
	q.unmeasured = !alike && len(q.scores) == 0
	// KL sees far smaller losses than a count of answers can rule out.
	q.kept = !q.lost && (alike || faithful || !q.unmeasured && !doubt)
	return q
}

func scoreWords(theirs *sample, e Entry) string {
	was, now := *theirs.summary.Value, *e.Summary.Value
	switch theirs.metric() {
	case top1:
		return fmt.Sprintf("it picks the reference's next token %.1f%% of the time, against %.1f%%", now*100, was*100)
	case kl:
		return fmt.Sprintf("KL divergence %s, against %s", row.FormatValue(now), row.FormatValue(was))
	}
	text := fmt.Sprintf("%.1f%% right in %s, against %.1f%%", now*100, theirs.group, was*100)
	if e.Flips != nil {
		text += ": " + e.Flips.String()
	}
	return text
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
