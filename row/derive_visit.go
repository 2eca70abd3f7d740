package row

import (
	"cmp"
	"fmt"
	"math"
	"net/http"
	"slices"

	"github.com/benchrow/benchrow/internal/each"
)

// A visit is one request of traffic, as its user saw it.
type visit struct {
	*weighed
	failed bool
	lag    float64 // from when it was due until the supervisor began on it
	delay  float64 // that, and what a pause of the supervisor may have added to its TTFT
	unread float64 // how long such a pause may have kept the end of its reply waiting
	lumped bool    // its stream was held back, so its rate is the engine's, or a lower bound
	// best and worst are what it may have been, had the supervisor never been late.
	seen, best, worst service
}

// service is what limits apply to. A reply that is too short for a rate has a decode of 0.
type service struct{ ttft, decode, gap float64 }

func (s SLO) allows(got service) bool {
	return (s.TTFTSeconds == 0 || got.ttft <= s.TTFTSeconds) && (got.decode == 0 || got.decode >= s.Decode) && (s.GapSeconds == 0 || got.gap <= s.GapSeconds)
}

func (d *deriver) visit(w *weighed) visit {
	v := visit{weighed: w, failed: w.broken() || len(w.ChunkGapsUS) == 0, lag: (w.Arrival.Began - w.Due).Seconds(), unread: d.paused(w, w.Span.To)}
	if v.delay = v.lag; v.failed || len(w.content) > 0 {
		return v
	}
	stream := w.outputSpan()
	lateFirst, lateLast, longestPause := d.paused(w, stream.From), d.paused(w, stream.To), 0.0
	for _, p := range d.pausesIn(stream) {
		longestPause = max(longestPause, p.Seconds())
	}
	v.delay += lateFirst
	v.seen.ttft = (stream.From - w.Due).Seconds()
	for _, us := range w.ChunkGapsUS[1:] {
		v.seen.gap = max(v.seen.gap, float64(us)/1e6)
	}
	v.best, v.worst = service{ttft: v.seen.ttft - v.delay, gap: max(v.seen.gap-longestPause, 0)}, v.seen
	if w.outputWork < d.limits.LeastDecodeTokens {
		return v
	}
	tokens, seconds := d.timed(w)
	engineRate, held, _ := d.clocks(w, tokens, seconds)
	if v.lumped = len(held) > 0 || tokens < 1 || seconds <= 0; v.lumped {
		v.seen.decode = cmp.Or(engineRate, float64(w.outputWork)/w.Span.Seconds())
		v.best.decode, v.worst.decode = v.seen.decode, v.seen.decode
		return v
	}
	v.seen.decode = float64(tokens) / seconds
	v.best.decode, v.worst.decode = float64(tokens)/max(seconds-lateLast, 0), float64(tokens)/(seconds+lateFirst)
	return v
}

// doubtVisits gives, once for each kind, what speaks against the requests being the work that was asked.
// A request that fails under load is no doubt, but a miss.
func (d *deriver) doubtVisits(visits []visit) (doubts []doubt) {
	counts, rated, whole := map[Code]int{}, 0, 0
	overloaded := func(v visit) bool {
		return v.Arrival.GivenUp || v.HTTPStatus == http.StatusTooManyRequests || v.HTTPStatus == http.StatusServiceUnavailable
	}
	hopeless := !slices.ContainsFunc(visits, func(v visit) bool { return !v.broken() || overloaded(v) })
	for _, v := range visits {
		own := slices.Concat(v.timing, v.rate)
		if !v.broken() || hopeless || v.refusedByEngine() {
			own = slices.Concat(v.content, own)
		}
		if !v.broken() {
			own = append(own, slices.DeleteFunc(slices.Clone(v.prefill), func(e doubt) bool { return e.reason != CodePromptCached })...)
			whole++
		}
		if v.seen.decode > 0 {
			limits := cmp.Or(d.row.Ceiling, &Ceiling{}).Limits(*v.Report.OutputTokens, v.Report.DraftsAccepted)
			if why, above := limits.Exceeded(v.worst.decode); above {
				own = append(own, doubtf(voided(CodeAboveCeiling), "%s", why))
			}
			rated++
		}
		for _, e := range own {
			if counts[e.reason]++; counts[e.reason] == 1 {
				doubts = append(doubts, e)
			}
		}
	}
	for i, e := range doubts {
		if e.message != "" {
			doubts[i].message = fmt.Sprintf("%d of %d requests do not stand; in the first, %s", counts[e.reason], len(visits), e.message)
		}
	}
	if len(doubts) == 0 && d.plan.Traffic.SLO.Decode > 0 && 2*rated < whole {
		return []doubt{doubtf(withheld(CodeTooFewTokens), "%d of %d replies are too short to be held to the limit on decode", whole-rated, whole).
			curedBy("Leave decode out of --slo, or use an engine or a model that writes longer replies.")}
	}
	return doubts
}

// doubtful gives the most seconds that the supervisor may have added to one of its times.
func (v visit) doubtful() float64 { return max(v.delay, v.unread, v.seen.gap-v.best.gap) }

// swayed reports whether the supervisor may have decided if a request met the limits. Only more than a scheduler's hiccup can be said to.
func (d *deriver) swayed(v visit) bool {
	slo := d.plan.Traffic.SLO
	return v.doubtful() > d.limits.TTFTSeconds && slo.allows(v.best) != slo.allows(v.worst)
}

// undecided doubts a point that is met or missed according to requests that say nothing of the load, however
// few they are: those that the supervisor swayed, and those that were broken off because the model repeated itself.
func (d *deriver) undecided(visits []visit) []doubt {
	slo := d.plan.Traffic.SLO
	sure, swayed := 0, 0
	var repeating []visit
	for _, v := range visits {
		switch {
		case v.broken() && v.Report.RepeatLimit:
			repeating = append(repeating, v)
		case v.failed:
		case d.swayed(v):
			swayed++
		case slo.allows(v.seen):
			sure++
		}
	}
	switch met := func(within int) bool { return float64(within)/float64(len(visits)) >= slo.Attainment }; {
	case met(sure) || !met(sure+swayed+len(repeating)):
		return nil
	case met(sure + swayed):
		return []doubt{doubtf(withheld(CodeClientBehind), "whether the load is met turns on %d of %d requests, which benchrow itself sent or read late", swayed, len(visits))}
	}
	first := repeating[0].content[0]
	return []doubt{doubtf(withheld(CodeStreamIncomplete), "whether the load is met turns on %d of %d requests, which did not fail for the load: %s", len(repeating), len(visits), first.message).curedBy(first.cure)}
}

// clientBehind doubts a point at which the supervisor did not offer the load that it meant to, or may have decided which requests met the limits.
func (d *deriver) clientBehind(p *TrafficPoint, visits []visit) []doubt {
	const mostDelay = 0.25 // beyond which arrivals are no longer the schedule's, whatever the limits allow
	slo := d.plan.Traffic.SLO
	allowed := max(d.limits.TTFTSeconds, min(cmp.Or(d.limits.TTFTShare*slo.TTFTSeconds, mostDelay), mostDelay))
	late, longest, idle := 0, 0.0, 0.0
	for _, v := range visits {
		if max(v.delay, v.unread) > allowed || d.swayed(v) {
			late, longest = late+1, max(longest, v.doubtful())
		}
		idle += v.lag + v.unread
	}
	switch {
	case float64(late) > d.limits.BehindShare*float64(len(visits)):
		return []doubt{doubtf(withheld(CodeClientBehind), "benchrow itself sent or read %d of %d requests late, by up to %s s", late, len(visits), FormatValue(longest))}
	case p.Users > 0 && idle > max(d.limits.TTFTShare*float64(p.Users)*p.Seconds, d.limits.TTFTSeconds):
		return []doubt{doubtf(withheld(CodeClientBehind), "the users waited for benchrow itself for %.0f%% of their time", 100*idle/float64(p.Users)/p.Seconds)}
	}
	return nil
}

// tellVisits points out what helps to read a point that stands.
func (d *deriver) tellVisits(p *TrafficPoint, visits []visit, path string) {
	if p.Saturated {
		d.note(CodeSaturated, Info, path, "%s: the server served %s requests a second and fell ever further behind, so the point has no percentiles", p.Name(), FormatValue(p.served()))
	}
	if i := slices.IndexFunc(visits, func(v visit) bool { return v.failed }); i >= 0 {
		why := "the reply has no text"
		if visits[i].broken() {
			why = visits[i].content[0].message
		}
		d.note(CodeStreamIncomplete, Warning, path, "%s: %d of %d requests failed, and count as misses; in the first, %s", p.Name(), p.Failed, p.Requests, why)
		d.lastCure("None is needed if the load is above the capacity; otherwise read the engine's log.")
	}
	switch plan := d.plan.Traffic; {
	case p.Seconds < plan.DurationSeconds && p.Requests >= plan.MostRequests-2*p.Users && !p.Saturated:
		d.note(CodeBundleFull, Info, path, "%s: the load ended after %s s, with the %d requests that the row has room for", p.Name(), FormatValue(p.Seconds), p.Requests)
		d.lastCure("For a longer load, ask for fewer loads in one row, as numbers.")
	case !p.Saturated && p.InFlight == p.Requests && p.Requests > 1:
		d.note(CodeTooFewRequests, Warning, path, "%s: the last request was sent before any reply had ended, so the load never settled, and a longer one may be slower", p.Name())
	}
	if limit := visits[0].MaxTokens; p.OutputTokens != nil && *p.OutputTokens < d.limits.ShortShare*float64(limit) {
		d.note(CodeOutputShort, Warning, path, "%s: the median reply ended after %.0f of %d tokens, so the load was lighter than was asked", p.Name(), *p.OutputTokens, limit)
	}
}

// percentiles makes the figures of single requests. Each must hold whatever the supervisor's own delays were.
func (d *deriver) percentiles(p *TrafficPoint, visits []visit, path string) {
	shared := p.Attainment.bar()
	if p.Saturated {
		shared = withheld(CodeSaturated)
	}
	var lumped bar
	if n := len(slices.DeleteFunc(slices.Clone(visits), func(v visit) bool { return !v.lumped })); 10*n > len(visits) && !shared.stands() {
		lumped = withheld(CodeClockDisagrees)
		d.note(CodeClockDisagrees, Warning, path, "%s: %d of %d streams came in a lump, so they were held to the limit by the engine's clock or else their whole time, and give no decode rate", p.Name(), n, len(visits))
	}
	blurred := 0
	// of ranks times, of which less is better; unit says whether it is given as a rate.
	of := func(visits []visit, unit Unit, percent int, seconds func(service) float64, bars ...bar) Figure {
		if b := strongest(append(bars, shared)...); b.stands() {
			return d.figure(0, unit, b)
		}
		var seen, best, worst []float64
		for _, v := range visits {
			if v.failed && percent < 100 {
				seen, best, worst = append(seen, math.Inf(1)), append(best, math.Inf(1)), append(worst, math.Inf(1))
			} else if s := seconds(v.seen); !v.failed && s > 0 && !math.IsInf(s, 1) {
				seen, best, worst = append(seen, s), append(best, seconds(v.best)), append(worst, seconds(v.worst))
			}
		}
		switch {
		case len(seen) == 0:
			return d.figure(0, unit, unavailable(CodeTooFewTokens))
		case percent == 90 && len(seen) < leastForTail, percent == 99 && len(seen) < 100:
			return d.figure(0, unit, withheld(CodeTooFewRequests))
		}
		rank := func(list []float64) float64 { return nearestRank(slices.Sorted(slices.Values(list)), percent) }
		value := rank(seen)
		doubt, allowed := max(value-rank(best), rank(worst)-value), max(d.limits.TTFTShare*value, d.limits.TTFTSeconds)
		switch {
		case math.IsInf(value, 1):
			return d.figure(0, unit, withheld(CodeStreamIncomplete))
		case unit == TokensPerSecond:
			allowed, value = d.limits.DecodeShare*value, 1/value
		}
		if doubt > allowed {
			blurred++
			return d.figure(0, unit, withheld(CodeClientBehind))
		}
		return d.figure(value, unit)
	}
	ttft, perToken := func(s service) float64 { return s.ttft }, func(s service) float64 { return 1 / s.decode }
	p.TTFTMedian, p.TTFTP90 = of(visits, Seconds, 50, ttft), of(visits, Seconds, 90, ttft)
	p.DecodeMedian, p.DecodeP10 = of(visits, TokensPerSecond, 50, perToken, lumped), of(visits, TokensPerSecond, 90, perToken, lumped)
	p.LongestGap = of(visits, Seconds, 100, func(s service) float64 { return s.gap }, lumped)
	if slices.ContainsFunc(visits, visit.reasoned) && p.TTFTMedian.Status == Verified {
		answer := of(each.Map(visits, d.untilAnswer), Seconds, 50, ttft)
		if answer.Reason == CodeStreamIncomplete {
			answer = d.figure(0, Seconds, withheld(CodeTooFewTokens))
			d.note(CodeTooFewTokens, Info, path+"/first_answer_median", "%s: most replies ended while the model was still reasoning", p.Name())
		}
		p.FirstAnswerMedian = &answer
	}
	if blurred > 0 {
		d.note(CodeClientBehind, Warning, path, "%s: benchrow's own delays may have moved %d of its percentiles, which are withheld; its attainment stands", p.Name(), blurred)
	}
	if p.TTFTP90.Reason == CodeTooFewRequests {
		d.note(CodeTooFewRequests, Info, path, "%s: %d requests say little, and have no slowest tenth", p.Name(), p.Requests)
	}
	if f := of(visits, Seconds, 99, ttft); f.Status == Verified {
		p.TTFTP99 = &f
	}
	if f := of(visits, TokensPerSecond, 99, perToken, lumped); f.Status == Verified {
		p.DecodeP1 = &f
	}
}

func (v visit) reasoned() bool {
	return !v.failed && (v.FirstAnswerChunk == nil || *v.FirstAnswerChunk != 0)
}

// untilAnswer gives the visit of a user for whom only the answer counts, and not the reasoning before it.
func (d *deriver) untilAnswer(v visit) visit {
	i := v.FirstAnswerChunk
	if v.failed || i == nil || *i < 0 || *i >= len(v.ChunkGapsUS) {
		v.failed = true
		return v
	}
	at := v.Span.From + v.sinceRequest(*i)
	seconds := (at - v.Due).Seconds()
	v.seen.ttft, v.best.ttft, v.worst.ttft = seconds, seconds-v.lag-d.paused(v.weighed, at), seconds
	return v
}
