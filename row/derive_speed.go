package row

import (
	"fmt"
	"math"
	"slices"
	"time"
)

// speed makes a run's figures. shared is what speaks against all of them.
func (d *deriver) speed(run *Run, w *weighed, shared bar, path string) {
	var v *delivery // the first rules do not look at it
	if d.rules >= 2 && !shared.stands() {
		v = d.deliver(w)
	}
	shared = strongest(shared, d.decode(run, w, v, shared, path))
	var late, unread bar
	if v != nil && !shared.stands() {
		ttft, prefill := d.trueFirstToken(v, run.Decode.Reason != CodeStreamDisturbed)
		d.explain(path+"/ttft", w.subject(), ttft)
		d.explain(path+"/prefill", w.subject(), prefill)
		late, unread = strongest(barsOf(ttft)...), strongest(barsOf(prefill)...)
	}
	d.firstToken(run, w, shared, late, unread, path)
}

// decode makes both decode figures. It returns a bar if the stream was held
// back, since its first chunk then came late too.
func (d *deriver) decode(run *Run, w *weighed, v *delivery, shared bar, path string) (late bar) {
	switch {
	case w.traits.NoDecode:
		shared = unavailable(CodeNotMeasured)
	case v != nil && w.outputWork < d.limits.LeastDecodeTokens && w.Report.Finish == FinishStop:
		shared = unavailable(CodeTooFewTokens)
		d.note(CodeTooFewTokens, Info, path+"/decode", "%s: the model ended its reply at token %d, which gives a TTFT but no decode rate", w.subject(), w.outputWork)
		d.lastCure("None is needed; a prompt that draws a longer answer gives a rate.")
	}
	var own, engines []doubt
	var rate, engineRate, span float64
	var tokens int
	if !shared.stands() {
		tokens, span = d.timed(w)
		engineRate, own, engines = d.clocks(w, tokens, span)
		if len(own) > 0 {
			late = own[0].bar
		}
		switch {
		case len(own) > 0 && v != nil:
			own = append(own, d.disturbed(w, max(v.engineSurplus(), 0), "its chunks were held back, and then came together"))
		case len(own) > 0:
		case w.outputWork < d.limits.LeastDecodeTokens:
			own = append(own, doubtf(withheld(CodeTooFewTokens), "%d tokens give no decode rate", w.outputWork))
		case tokens < 1 || span <= 0:
			own = append(own, doubtf(withheld(CodeClockDisagrees), "its %d tokens arrived at once, so they give no decode rate", w.outputWork))
		case v != nil:
			var t timing
			t, own = d.trueDecode(v, timing{tokens, span})
			tokens, span = t.tokens, t.seconds
			// A late end is not the engine's error.
			if whole := float64(w.outputWork) / t.rate(); len(own) > 0 || len(engines) > 0 && engineRate > 0 && whole <= *w.Report.DecodeSeconds+d.limits.ClockLong.of(*w.Report.DecodeSeconds) {
				engines = slices.DeleteFunc(engines, func(e doubt) bool { return e.reason == CodeClockDisagrees })
			}
		}
		rate = float64(tokens) / span
		if why, above := run.Exceeded(rate); above && (len(own) == 0 || own[0].reason == CodeStreamDisturbed) {
			own = append(own, doubtf(voided(CodeAboveCeiling), "%s", why))
		}
		if why, above := run.Exceeded(engineRate); above && len(own) == 0 {
			engines = append(engines, doubtf(voided(CodeAboveCeiling), "on the engine's clock, %s", why))
		}
		own = append(own, w.rate...)
	}
	d.explain(path+"/decode", w.subject(), own)
	for _, doubt := range engines {
		if doubt.message != "" {
			d.note(doubt.reason, Warning, path+"/decode_engine", "%s: %s", w.subject(), doubt.message)
		}
	}
	run.Decode = d.figure(rate, TokensPerSecond, append(barsOf(own), shared)...)
	run.DecodeEngine = d.figure(engineRate, TokensPerSecond, append(barsOf(own, engines), shared)...)
	if run.Decode.Status == Verified {
		run.DecodeTokens, run.DecodeSeconds = tokens, span
		gaps := make([]float64, run.Chunks-1)
		for i, us := range w.ChunkGapsUS[1:] {
			gaps[i] = float64(us) / 1e6
		}
		slices.Sort(gaps)
		run.ChunkGaps = &ChunkGaps{MedianSeconds: median(gaps), P95Seconds: p95(gaps), MaxSeconds: gaps[len(gaps)-1]}
	}
	return late
}

// timed gives the tokens that came after the first chunk, and the time that
// they took. Chunks that arrived with the first, as a round of drafts does or
// a proxy's buffer, were made before the clock started, and are part of it.
func (d *deriver) timed(w *weighed) (tokens int, seconds float64) {
	gaps, span := w.ChunkGapsUS[1:], w.outputSpan()
	tokens = w.outputWork - w.firstChunk
	if len(gaps) == 0 {
		return tokens, 0
	}
	left := min(d.limits.BurstShare, 1) * float64((span.To - span.From).Microseconds()) / float64(len(gaps))
	burst := 0
	for ; burst < len(gaps)-1 && float64(gaps[burst]) < left; burst++ {
		left -= float64(gaps[burst])
		span.From += time.Duration(gaps[burst]) * time.Microsecond
	}
	return tokens - int(math.Round(float64(tokens)*float64(burst)/float64(len(gaps)))), span.Seconds()
}

// clocks holds the stream's span, and the part of it that is timed, against the
// engine's decode time. It gives the engine's rate, and the doubts about the
// client's figure and the engine's.
func (d *deriver) clocks(w *weighed, timedTokens int, timedSeconds float64) (engineRate float64, own, engines []doubt) {
	span := w.outputSpan().Seconds()
	if w.Report.DecodeSeconds == nil || *w.Report.DecodeSeconds <= 0 {
		if timedSeconds < d.limits.LeastSpanSeconds && w.outputWork >= d.limits.LeastDecodeTokens {
			own = append(own, doubtf(withheld(CodeClockDisagrees), "the stream took %s s, and the engine gives no time to show that it was not buffered", FormatValue(span)))
		}
		return 0, own, []doubt{{bar: unavailable(CodeNotMeasured)}}
	}
	seconds, steps := *w.Report.DecodeSeconds, float64(*w.Report.OutputTokens)
	if !w.Report.DecodeIncludesFirst {
		steps--
	}
	if steps < 1 || w.outputWork < d.limits.LeastDecodeTokens {
		return 0, nil, nil
	}
	engineRate = w.engineRate()

	// The engine's time also covers tokens that the span does not: those of
	// the first chunk, and an end token. Discount them, but only a round's
	// worth, or a stream that arrives in one lump would explain itself.
	const mostUnseen = 16
	unseen := min(max(steps-float64(w.outputWork-w.firstChunk), 0), mostUnseen)
	expected, share := seconds*(steps-unseen)/steps, d.limits.LeastSpanShare
	switch {
	case span < expected-d.limits.ClockShort.of(expected):
		own = append(own, doubtf(voided(CodeClockDisagrees), "the stream took %s s, but the engine decoded for %s s: it was buffered", FormatValue(span), FormatValue(seconds)))
	case timedSeconds < share*float64(timedTokens)/engineRate, span < share*expected && timedTokens < d.limits.LeastDecodeTokens:
		own = append(own, doubtf(withheld(CodeClockDisagrees), "the stream took %s s, but the engine decoded for %s s: too short to time", FormatValue(span), FormatValue(seconds)))
	case span > seconds+d.limits.ClockLong.of(seconds):
		engines = append(engines, doubtf(withheld(CodeClockDisagrees), "the stream took %s s, but the engine claims to have decoded in %s s", FormatValue(span), FormatValue(seconds)))
	}
	return engineRate, own, engines
}

// loneToken reports whether a request is a prefill probe that got its one
// token. That may have no text, being a think tag or a channel marker.
func (q *Request) loneToken() bool {
	return q.Workload.Traits().OneToken && q.MaxTokens == 1 && q.Report.OutputTokens != nil && *q.Report.OutputTokens == 1
}

// toFirstToken gives the seconds to the first chunk. A lone token without
// text is timed by the end of its reply, which follows it at once.
func (q *Request) toFirstToken() float64 {
	if len(q.ChunkGapsUS) == 0 {
		return q.Span.Seconds()
	}
	return q.sinceRequest(0).Seconds()
}

// firstToken makes the figures that end with the first chunk. late speaks against
// its time, and unread against taking that for the time in which the prompt was read.
func (d *deriver) firstToken(run *Run, w *weighed, shared, late, unread bar, path string) {
	var ttft, answer, engineRate float64
	var unanswered, engines bar
	if !shared.stands() {
		ttft = w.toFirstToken()
		if i := w.FirstAnswerChunk; i != nil && *i >= 0 && *i < run.Chunks {
			answer = w.sinceRequest(*i).Seconds()
		} else {
			unanswered = withheld(CodeTooFewTokens)
			if !w.loneToken() {
				d.note(CodeTooFewTokens, Info, path+"/first_answer", "%s: the output ended while the model was still reasoning", w.subject())
			}
		}
		switch s := w.Report.PromptSeconds; {
		case s == nil || *s <= 0:
			engines = unavailable(CodeNotMeasured)
		case ttft < *s-d.limits.ClockShort.of(*s):
			engines = withheld(CodeClockDisagrees)
			d.note(CodeClockDisagrees, Warning, path+"/prefill_engine", "%s: the first token came after %s s, but the engine claims %s s for the prompt", w.subject(), FormatValue(ttft), FormatValue(*s))
		default:
			computed := w.promptWork
			if cached := w.Report.CachedTokens; cached != nil {
				computed = *w.Report.PromptTokens - max(*cached, 0)
			}
			engineRate = float64(computed) / *s
		}
	}
	prefill := strongest(barsOf(w.prefill)...)
	run.TTFT = d.figure(ttft, Seconds, shared, late)
	run.FirstAnswer = d.figure(answer, Seconds, shared, late, unanswered)
	run.Prefill = d.figure(float64(w.promptWork)/ttft, TokensPerSecond, shared, prefill, late, unread)
	run.PrefillEngine = d.figure(engineRate, TokensPerSecond, shared, prefill, late, engines)
	if run.TTFT.Status == Verified {
		run.EngineLoadSeconds, run.EnginePromptSeconds = w.Report.LoadSeconds, w.Report.PromptSeconds
	}
}

// needRates keeps a row from being valid if generated prompts, which are there for a decode rate, all drew too short a reply.
func (d *deriver) needRates() {
	for i, g := range d.row.Groups {
		if !d.traits(g.Workload).Given && g.Decode.bar() == unavailable(CodeTooFewTokens) {
			d.incomplete = true
			d.note(CodeTooFewTokens, Error, fmt.Sprintf("/groups/%d/decode", i), "%s: the model ended every reply too soon for a decode rate", g.Name())
			d.lastCure("Use --prompts with prompts that draw longer answers from this model.")
		}
	}
}
