package row

import (
	"cmp"
	"slices"
)

func (d *deriver) weighCache(w *weighed) {
	cached, slack := w.Report.CachedTokens, d.limits.CacheSlackTokens
	template := 0
	if t := d.row.Load.TemplateTokens; t != nil {
		template = *t
	}
	switch {
	case cached != nil && *cached > template+slack:
		d.doubtCache(w, voided(CodePromptCached), "a cache served %d prompt tokens", *cached)
	case cached != nil && *cached > slack:
		w.promptWork -= *cached // a long template, which no prompt can keep out of the cache
	case cached != nil:
	case w.sentBefore:
		d.doubtCache(w, withheld(CodePromptCached), "the same prompt was sent before, and the engine does not say what its cache served")
	case w.traits.Given && !w.traits.Natural:
		d.doubtCache(w, withheld(CodePromptCached), "the prompt may open like an earlier one, and the engine does not say what its cache served")
	case d.mayBeKnown():
		d.doubtCache(w, withheld(CodePromptCached), "the server may have seen this prompt before, and does not say what its cache served")
	default:
		w.cacheUnknown = true
		// A cache may have served a long template's opening, so only the text
		// is credited. A short one has the slack before the text, and as much after it.
		if template > 2*slack && w.count != nil {
			w.promptWork = min(w.promptWork, w.count.PromptTokens)
		}
	}
}

// mayBeKnown reports whether the server may have seen the generated prompts before the row.
func (d *deriver) mayBeKnown() bool { return d.attached() && !d.plan.FreshSalt }

// doubtCache doubts a prefill, with the cure that fits where its prompt and its server came from.
func (d *deriver) doubtCache(w *weighed, b bar, format string, args ...any) {
	var cure string
	switch generated := !w.traits.Given || w.traits.Natural; {
	case w.Spare != 0 && w.sentBefore:
		cure = spareRepeats
	case generated && d.mayBeKnown():
		cure = "Leave out --salt and --reference, so that the server gets prompts that it has not seen, or let benchrow launch the engine."
	case generated:
		cure = "Turn the engine's prompt cache off: it served a prompt that was new to this row."
	case w.Report.CachedTokens == nil:
		cure = "Take prefill from generated prompts, without --prompts, or use an engine that reports its cached tokens."
	case d.attached():
		cure = "Restart the server, and give each prompt an opening of its own; or take prefill from generated prompts, without --prompts."
	default:
		cure = "Give each prompt an opening of its own, system message included; or take prefill from generated prompts, without --prompts."
	}
	w.prefill = append(w.prefill, doubtf(b, format, args...).curedBy(cure))
}

// promptSeconds gives the time in which a sound, lone prompt was read.
func (d *deriver) promptSeconds(w *weighed) (float64, bool) {
	if len(w.content) > 0 || (len(w.ChunkGapsUS) == 0 && !w.loneToken()) || !w.alone() {
		return 0, false
	}
	seconds := w.toFirstToken()
	if s := w.Report.PromptSeconds; s != nil && *s > 0 && (d.rules < 2 || *s < seconds) {
		seconds = *s
	}
	return seconds, seconds > 0
}

// suspectCaches withholds a prefill far above its peers', where the engine's
// count shows no cache hit. Rates differ too much between depths to compare across them.
func (d *deriver) suspectCaches() {
	rate := func(w *weighed) (float64, bool) {
		seconds, ok := d.promptSeconds(w)
		return float64(w.promptWork) / seconds, ok
	}
	rates := map[Ask][]float64{}
	for i := range d.weighed {
		if r, ok := rate(&d.weighed[i]); ok {
			key := d.weighed[i].groupKey()
			rates[key] = append(rates[key], r)
		}
	}
	for _, list := range rates {
		slices.Sort(list)
	}
	for i := range d.weighed {
		w := &d.weighed[i]
		miscounted := d.rules >= 2 && d.mayBeKnown() && !w.traits.Given && len(w.prefill) == 0
		if r, ok := rate(w); ok && (w.cacheUnknown || miscounted) {
			peers := rates[w.groupKey()]
			if usual := peers[(len(peers)-1)/2]; r > d.limits.CacheRateFactor*usual {
				d.doubtCache(w, withheld(CodePromptCached), "its prompt was read %s times as fast as its peers', which suggests a cache", FormatValue(r/usual))
			}
		}
	}
	if d.rules >= 2 {
		d.suspectSharedOpenings()
	}
}

// A reading is the time in which a prompt of some length was read.
type reading struct{ tokens, seconds float64 }

// leastSavedSeconds is the saving below which a busy machine explains as much as a cache.
const leastSavedSeconds = 0.02

// suspectSharedOpenings withholds the prefill of a prompt that mostly opens
// like an earlier one, and was read far faster than prompts that do not.
func (d *deriver) suspectSharedOpenings() {
	var fresh []reading
	suspects := map[*weighed]reading{}
	for i := range d.weighed {
		w := &d.weighed[i]
		seconds, ok := d.promptSeconds(w)
		if !ok || len(w.prefill)+len(w.timing) > 0 || w.traits.WarmUp || w.traits.Reuses || w.promptWork <= 0 {
			continue
		}
		if r := (reading{float64(w.promptWork), seconds}); 2*w.sharedTokens() > w.count.PromptTokens {
			suspects[w] = r
		} else {
			fresh = append(fresh, r)
		}
	}
	slices.SortStableFunc(fresh, func(a, b reading) int { return cmp.Compare(a.tokens, b.tokens) })
	for w, r := range suspects {
		if least := leastSeconds(fresh, r.tokens); least > d.limits.SharedRateFactor*r.seconds && least-r.seconds > leastSavedSeconds {
			d.doubtCache(w, withheld(CodePromptCached), "its first %d tokens are an earlier prompt's, and it was read in %s s where fresh prompts take at least %s s: a cache served it, though the engine counts none",
				w.sharedTokens(), FormatValue(r.seconds), FormatValue(least))
		}
	}
}

func (w *weighed) sharedTokens() int {
	if w.sentBefore {
		return w.count.PromptTokens
	}
	return w.count.SharedTokens
}

// leastSeconds gives the least time that a fresh prompt of some length takes,
// going by the readings, sorted by length, that are nearest to it. A longer
// prompt takes no less time, and a shorter one saves at most by the square.
func leastSeconds(fresh []reading, tokens float64) float64 {
	const peers = 5
	at, _ := slices.BinarySearchFunc(fresh, tokens, func(r reading, n float64) int { return cmp.Compare(r.tokens, n) })
	near := slices.Clone(fresh[max(at-peers, 0):min(at+peers, len(fresh))])
	apart := func(r reading) float64 { return max(r.tokens/tokens, tokens/r.tokens) }
	slices.SortStableFunc(near, func(a, b reading) int { return cmp.Compare(apart(a), apart(b)) })
	var bounds []float64
	for i, r := range near {
		if i == 0 || (i < peers && apart(r) <= 2) {
			part := min(tokens/r.tokens, 1)
			bounds = append(bounds, r.seconds*part*part)
		}
	}
	if len(bounds) == 0 {
		return 0
	}
	slices.Sort(bounds)
	return bounds[(len(bounds)-1)/2]
}
