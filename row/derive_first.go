package row

import (
	"math"
	"time"
)

// lateStart gives the seconds by which the stream's shape shows its first chunk
// to be late, if the engine yields up to so many tokens at once.
func (v *delivery) lateStart(atOnce float64) float64 {
	if v.stream == nil || v.last() == 0 || v.blurred() && v.arrivals[0].tokens <= atOnce {
		return 0
	}
	drained := v.arrivals[0].at - v.toFirstToken()
	return max(max(v.arrivals[0].tokens-atOnce, 0)*v.latePace-drained, 0) + v.ahead
}

// trueFirstToken gives the doubts about a reply's TTFT, and those about its prefill alone.
func (d *deriver) trueFirstToken(v *delivery, decodeStands bool) (ttft, prefill []doubt) {
	waited := v.toFirstToken()
	tooLate := func(late float64) bool { return late > max(d.limits.TTFTShare*(waited-late), d.limits.TTFTSeconds) }
	unexplained := max(v.unexplained-v.beforeText(), 0)
	paused := min(unexplained, d.paused(v.weighed, v.Span.From+time.Duration(waited*1e9)))
	late, why := paused, "its first chunk may have waited %s s to be read, of a TTFT of %s s"
	consider := func(seconds float64, format string) {
		if seconds > late {
			late, why = seconds, format
		}
	}
	inHand := 1 / (1 - d.limits.ReserveShare) // the pace at which a backlog was made is only estimated
	const backlog, beyond = "its first chunk came with a backlog of %s s, in a TTFT of %s s", "%s s of its TTFT of %s s are not in the engine's times"
	switch {
	case !v.alone():
		// The wait among other streams is what their users would see, but it is no rate of reading.
		if tooLate(unexplained) || math.IsInf(unexplained, 1) {
			prefill = []doubt{{bar: withheld(CodeRequestsQueued)}}
		}
	case math.IsInf(unexplained, 1) && v.stream != nil:
		consider(min(inHand*max(v.lateStart(max(v.size, float64(v.firstChunk))), v.engineSurplus()), waited), backlog)
		if !decodeStands && (v.last() < leastArrivals || v.to-v.from < leastArrivals || v.endsAtAnotherPace(inHand*waited) || d.mayBeOneDrain(v)) {
			consider(waited, "its first chunk may have been held for up to %s s, of a TTFT of %s s")
		}
	case math.IsInf(unexplained, 1):
	case d.attached():
		consider(unexplained, beyond)
		if held := min(unexplained, v.held()); !tooLate(late) && held > max(2*d.limits.TTFTShare*(waited-held), d.limits.TTFTSeconds/6) {
			prefill = []doubt{d.disturbed(v.weighed, held, backlog, FormatValue(held), FormatValue(waited))}
		}
	default:
		// Nothing lies between a launched engine and benchrow, so what it usually takes before a prompt is its own.
		consider(min(unexplained, inHand*v.held()), backlog)
		own := waited - unexplained + d.limits.OverheadSeconds
		if !v.traits.Given { // whose prompts differ in size
			own = min(own, d.usualTimes().overhead[v.groupKey()])
		}
		consider(unexplained-own, beyond)
	}
	if tooLate(late) {
		ttft = []doubt{d.disturbed(v.weighed, late, why, FormatValue(late), FormatValue(waited))}
	}
	return ttft, prefill
}

// endsAtAnotherPace reports whether one of the last arrivals came so slowly that, at its pace,
// the reply was begun before the first chunk: by at most so many seconds.
func (v *delivery) endsAtAnotherPace(most float64) bool {
	n := v.last()
	for i := max(n-leastArrivals, 0); i < n; i++ {
		if rate := v.perSecond(i, i+1); rate < v.perSecond(0, n) && v.tokens(0, n)/rate-v.seconds(0, n) <= most {
			return true
		}
	}
	return false
}

// held gives the most that the stream and the engine's decode time show of a late first chunk.
func (v *delivery) held() float64 {
	if v.stream == nil || v.last() == 0 {
		return v.engineSurplus()
	}
	const character = 4 // the tokens that one character can take
	atOnce := min(float64(v.firstChunk), character)
	if v.drafts && v.Report.DecodeIncludesFirst {
		atOnce = v.arrivals[0].tokens
	}
	return max(v.lateStart(atOnce), v.due(0, 1, v.pace)-v.seconds(0, 1), v.engineSurplus())
}

// engineSurplus gives the seconds by which the engine took longer over the tokens than the stream did.
func (v *delivery) engineSurplus() float64 {
	if v.engineRate == 0 || len(v.ChunkGapsUS) < 2 {
		return 0
	}
	tokens := float64(v.outputWork - v.firstChunk)
	switch r := v.Report; {
	case !v.drafts:
	case r.Finish == FinishLength && !r.DecodeIncludesFirst: // its time holds just the rounds of the stream
		return *r.DecodeSeconds - v.outputSpan().Seconds()
	default:
		tokens = v.tokens(0, v.last())
	}
	return tokens/v.engineRate - v.outputSpan().Seconds()
}

// beforeText gives the most that the engine can have decoded before it had text
// to send: tokens without any, such as a think tag, and a first round that its
// prompt time leaves out.
func (v *delivery) beforeText() float64 {
	if v.engineRate == 0 {
		return 0
	}
	r := v.Report
	tokens := *r.OutputTokens - v.outputWork
	if r.Finish == FinishStop {
		tokens-- // the end token
	}
	seconds := float64(max(min(tokens, r.HiddenTokens), 0)) / v.engineRate
	if r.DecodeIncludesFirst {
		seconds += *r.DecodeSeconds / v.rounds()
	}
	return seconds
}
