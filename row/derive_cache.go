package row

import "slices"

func (d *deriver) weighCache(w *weighed, sentBefore bool) {
	cached, slack := w.Report.CachedTokens, d.limits.CacheSlackTokens
	template := 0
	if t := d.row.Load.TemplateTokens; t != nil {
		template = *t
	}
	generated := w.Workload != WorkloadPrompts && w.Workload != WorkloadTask
	switch {
	case cached != nil && *cached > template+slack:
		w.prefill = append(w.prefill, doubtf(voided(CodePromptCached), "a cache served %d prompt tokens", *cached))
	case cached != nil && *cached > slack:
		w.promptWork -= *cached // a long template, which no prompt can keep out of the cache
	case cached != nil:
	case sentBefore:
		w.prefill = append(w.prefill, doubtf(withheld(CodePromptCached), "the same prompt was sent before, and the engine does not say what its cache served"))
	case !generated:
		w.prefill = append(w.prefill, doubtf(withheld(CodePromptCached), "the prompt may open like an earlier one, and the engine does not say what its cache served"))
	case d.attached() && !d.plan.FreshSalt:
		w.prefill = append(w.prefill, doubtf(withheld(CodePromptCached), "the server may have seen this prompt before, and does not say what its cache served"))
	default:
		w.cacheUnknown = true
		// A cache may have served a long template's opening, so only the text
		// is credited. A short one has the slack before the text, and as much after it.
		if template > 2*slack && w.count != nil {
			w.promptWork = min(w.promptWork, w.count.PromptTokens)
		}
	}
}

// suspectCaches withholds a prefill far above its peers', where nothing else
// could show a cache hit. Rates differ too much between depths to compare across them.
func (d *deriver) suspectCaches() {
	rate := func(w *weighed) (float64, bool) {
		if len(w.content) > 0 || (len(w.ChunkGapsUS) == 0 && !w.loneToken()) || w.Streams > 1 {
			return 0, false
		}
		seconds := w.toFirstToken()
		if s := w.Report.PromptSeconds; s != nil && *s > 0 {
			seconds = *s
		}
		return float64(w.promptWork) / seconds, seconds > 0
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
		if r, ok := rate(w); ok && w.cacheUnknown {
			peers := rates[w.groupKey()]
			if usual := peers[(len(peers)-1)/2]; r > d.limits.CacheRateFactor*usual {
				w.prefill = append(w.prefill, doubtf(withheld(CodePromptCached), "its prompt was read %s times as fast as its peers', which suggests a cache", FormatValue(r/usual)))
			}
		}
	}
}
