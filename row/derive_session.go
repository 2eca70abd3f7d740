package row

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
)

// turn is a session's request, with its tokens that could have been reused.
type turn struct {
	*weighed
	reusable int
}

func (d *deriver) sessions() {
	plan := cmp.Or(d.plan.Sessions, &SessionPlan{})
	var asked []*weighed
	for i := range d.weighed {
		if w := &d.weighed[i]; w.Workload == WorkloadSession && d.rules >= 2 {
			asked = append(asked, w)
		}
	}
	whole := plan.Sessions > 0 && len(asked)%plan.Sessions == 0 && len(asked)/plan.Sessions == plan.Turns
	for i, w := range asked {
		whole = whole && w.Repeat == i
	}
	var missing bar
	if !whole && len(asked)+plan.Sessions != 0 && d.row.State == Ended {
		d.incomplete, missing = true, withheld(CodeEvidenceMissing)
		d.note(CodeEvidenceMissing, Error, "/sessions", "the %d planned turns of %d sessions were not each asked once, in order", plan.Turns, plan.Sessions)
	}
	turns := withReusable(asked)
	for i := range min(plan.Sessions, len(turns)) {
		var own []turn
		for at := i; at < len(turns); at += min(plan.Sessions, len(turns)) {
			own = append(own, turns[at])
		}
		d.row.Sessions = append(d.row.Sessions, d.session(i, own, turns[0], missing))
	}
}

// withReusable counts what each turn could have reused: its templated prompt, less the text
// that no earlier turn had, and less what the template was measured to put between those messages.
func withReusable(asked []*weighed) []turn {
	sound := slices.DeleteFunc(slices.Clone(asked), func(w *weighed) bool { return len(w.content) > 0 })
	added := func(w *weighed) float64 { return float64(*w.Report.PromptTokens - w.count.PromptTokens) }
	var perMessage float64
	if n := len(sound); n > 0 && sound[n-1].Messages > sound[0].Messages {
		perMessage = max((added(sound[n-1])-added(sound[0]))/float64(sound[n-1].Messages-sound[0].Messages), 0)
	}
	turns := make([]turn, len(asked))
	for i, w := range asked {
		if turns[i].weighed = w; len(w.content) == 0 && w.count.ReusableTokens > 0 {
			// The header of the reply follows the last message.
			turns[i].reusable = max(w.count.ReusableTokens+int(math.Round(added(w)-perMessage*float64(w.count.LaterMessages+1))), 0)
		}
	}
	return turns
}

// session makes one session's figures. cold is the row's first turn, which had nothing to reuse.
func (d *deriver) session(index int, turns []turn, cold turn, missing bar) Session {
	s, path := Session{Depth: d.plan.Sessions.Depth}, fmt.Sprint("/sessions/", index)
	forTime, forReuse, counted := []bar{missing}, []bar{missing}, true
	var delay float64
	for i, t := range turns {
		t.about = fmt.Sprintf("session %d, turn %d", index+1, i+1)
		d.weighTurn(t)
		findings := len(d.row.Findings)
		run := d.run(t.weighed, fmt.Sprintf("%s/turns/%d", path, i))
		// The session's time does not rest on a turn's rate or its first chunk.
		for at := findings; at < len(d.row.Findings); at++ {
			if f := &d.row.Findings[at]; f.Severity == Error && f.Code.disturbs() {
				f.Severity = Warning
			}
		}
		bars := barsOf(t.content, t.timing, t.rate)
		if run.Decode.Reason == CodeAboveCeiling {
			bars = append(bars, run.Decode.bar())
		}
		shown := Turn{Name: t.Name, PromptSHA256: t.PromptSHA256, PromptTokens: run.PromptTokens, CachedTokens: run.CachedTokens, OutputTokens: run.OutputTokens,
			TTFT: run.TTFT, Decode: run.Decode, Time: d.figure(t.Span.Seconds(), Seconds, bars...)}
		if len(t.content) == 0 {
			shown.ReusableTokens, delay = &t.reusable, delay+d.delayed(t.weighed)
			counted = counted && run.CachedTokens != nil
		}
		s.Turns, forTime, forReuse = append(s.Turns, shown), append(forTime, bars...), append(forReuse, barsOf(t.content, t.prefill)...)
	}

	seconds, reuse := s.totals()
	if delay > max(d.limits.TTFTShare*(seconds-delay), d.limits.TTFTSeconds*float64(len(turns))) && !strongest(forTime...).stands() {
		why := d.disturbed(turns[0].weighed, 0, "%s s of its %s s were not the engine's", FormatValue(delay), FormatValue(seconds))
		if !d.attached() {
			why.message, why.cure = fmt.Sprintf("benchrow itself was not running for %s s of its %s s", FormatValue(delay), FormatValue(seconds)), "Do not suspend benchrow during a row."
		}
		d.explain(path+"/time", fmt.Sprint("session ", index+1), []doubt{why})
		forTime = append(forTime, why.bar)
	}
	switch {
	case !counted:
		forReuse = append(forReuse, unavailable(CodeNotMeasured))
		if index == 0 {
			d.note(CodeNotMeasured, Info, path+"/reuse", "the engine does not say what its cache served, so the sessions have no reuse; the turns' TTFT shows its effect")
			d.lastCure("Have the server report cached tokens, if it can: vLLM with --enable-prompt-tokens-details, and SGLang with --enable-cache-report.")
		}
	case !strongest(forReuse...).stands():
		against := d.againstCachedCounts(turns, cold)
		d.explain(path+"/reuse", fmt.Sprint("session ", index+1), against)
		forReuse = append(forReuse, barsOf(against)...)
	}
	s.Time, s.Reuse = d.figure(seconds, Seconds, forTime...), d.figure(reuse, Ratio, forReuse...)
	d.incomplete = d.incomplete || s.Time.Status != Verified || s.Reuse.Status != Verified && s.Reuse.Status != Unavailable
	d.shortTurns(index, turns, path)
	return s
}

// weighTurn doubts a turn that found more in the cache than the row had put there.
func (d *deriver) weighTurn(t turn) {
	if len(t.content) > 0 {
		return
	}
	const fresh = "Leave out --salt and --reference, so that the server gets sessions that it has not seen, or let benchrow launch the engine."
	// A reply may begin as the canned one does.
	const replyTokens = 32
	most := t.reusable + *cmp.Or(d.row.Load.TemplateTokens, new(0)) + d.limits.CacheSlackTokens + replyTokens
	switch cached := t.Report.CachedTokens; {
	case cached != nil && *cached > most:
		t.content = append(t.content, doubtf(voided(CodePromptCached), "a cache served %d prompt tokens, and earlier turns had only %d of them", *cached, t.reusable).curedBy(fresh))
	case cached == nil && d.mayBeKnown():
		t.timing = append(t.timing, doubtf(withheld(CodePromptCached), "the server may have seen this session before, and does not say what its cache served").curedBy(fresh))
	}
}

// delayed gives the seconds of a turn that a pause of benchrow or the path to the server may have added.
func (d *deriver) delayed(w *weighed) float64 {
	late := d.paused(w, w.Span.To)
	if waited := d.unexplained(w); d.attached() && !math.IsInf(waited, 1) {
		// Loading a saved cache takes time that no engine counts.
		late += max(waited-d.limits.OverheadSeconds, 0)
	}
	return late
}

// againstCachedCounts holds the engine's cached counts against the time that the prompts took, beside the cold one's.
func (d *deriver) againstCachedCounts(turns []turn, cold turn) []doubt {
	base, ok := d.promptSeconds(cold.weighed)
	// Below this, a busy machine explains as much as a cache.
	if !ok || cold.Report.CachedTokens == nil || base < 5*leastSavedSeconds {
		return nil
	}
	computed := func(t turn) int { return *t.Report.PromptTokens - *t.Report.CachedTokens }
	fast, slow := 0, 0
	for _, t := range turns[1:] {
		seconds, ok := d.promptSeconds(t.weighed)
		growth := float64(*t.Report.PromptTokens) / float64(*cold.Report.PromptTokens)
		switch {
		case !ok:
		case computed(t) >= computed(cold) && seconds*d.limits.SharedRateFactor < base:
			fast++
		case 2*computed(t) <= computed(cold) && seconds > base*(1+growth)/2:
			slow++
		}
	}
	const cure = "Go by the turns' TTFT, and report the wrong count to the engine's makers."
	switch half := (len(turns) - 1) / 2; {
	case fast > half:
		return []doubt{doubtf(withheld(CodePromptCached), "%d turns were read far faster than the opening, so a cache served more than the engine counts", fast).curedBy(cure)}
	case slow > half:
		return []doubt{doubtf(withheld(CodeCountUnverified), "%d turns took longer than the opening, though the engine says that a cache served most of each", slow).curedBy(cure)}
	}
	return nil
}

// shortTurns points out replies that ended early, which shortens a session.
func (d *deriver) shortTurns(index int, turns []turn, path string) {
	var short []string
	for i, t := range turns {
		if len(t.content) == 0 && float64(*t.Report.OutputTokens) < d.limits.ShortShare*float64(t.MaxTokens) {
			short = append(short, fmt.Sprint(i+1))
		}
	}
	if len(short) > 0 {
		d.note(CodeOutputShort, Warning, path+"/time", "session %d: the replies of turns %s ended well before their limit, which shortens its time", index+1, strings.Join(short[:min(len(short), 12)], ", "))
		d.lastCure("Lower --max-tokens until the replies reach it, or compare the turns' TTFT and reuse.")
	}
}
