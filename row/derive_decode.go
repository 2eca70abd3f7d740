package row

import (
	"cmp"
	"math"
	"time"
)

// rates is the range in which a stream's true rate lies.
type rates struct{ low, high float64 }

// off gives the most by which a rate can be wrong.
func (r rates) off(rate float64) float64 { return max(rate/r.low-1, 1-rate/r.high) }

func (r rates) with(rate float64) rates { return rates{min(r.low, rate), max(r.high, rate)} }

// within narrows a range to proved bounds. One that misses them is wrong by
// at least that much, so the truth may lie as far inside them.
func (r rates) within(proved rates) rates {
	switch {
	case r.low > proved.high:
		return rates{max(proved.high*proved.high/r.low, proved.low), proved.high}
	case r.high < proved.low:
		return rates{proved.low, min(proved.low*proved.low/r.high, proved.high)}
	}
	return rates{max(r.low, proved.low), min(r.high, proved.high)}
}

// leastArrivals is the fewest arrivals whose shape shows a pace.
const leastArrivals = 4

// trueDecode gives the timing that is within the contract of the pace at which
// the tokens left the engine, or the doubt why there is none. plain is the
// timing from the first chunks to the last, which stands unless it may be off.
func (d *deriver) trueDecode(v *delivery, plain timing) (timing, []doubt) {
	if why := d.lostTime(v); why != nil {
		return plain, why
	}
	truth := v.proved()
	if shape, shown := d.shown(v); shown {
		truth = d.withTimer(v, shape).within(truth)
	}
	t, found := d.nearest(v, plain, truth, d.choppy(v))
	if clock, decides := d.byClock(v); decides && (d.choppy(v) && !v.drafts || !found) {
		t, found = d.nearest(v, plain, clock, true)
	}
	if found && (v.engineRate > 0 || t.seconds >= d.limits.LeastSpanSeconds) {
		return t, nil
	}
	return plain, []doubt{d.whyNoRate(v, plain)}
}

// byClock gives the range that follows from the engine's clock, and whether that
// can decide for a stream that a busy machine has made uneven. The clock must give
// the time that the row's streams usually take, and account for this request but for a hiccup or two.
func (d *deriver) byClock(v *delivery) (rates, bool) {
	peers, slight := d.usualTimes(), 2*d.limits.HiccupSeconds
	if v.engineRate == 0 || peers.clockRatio > 1+d.limits.DecodeShare*2/3 || v.unexplained > slight {
		return rates{}, false
	}
	clock := rates{v.engineRate / max(peers.clockRatio, 1), v.engineRate}
	if v.drafts {
		clock.low *= (float64(v.outputWork) - v.firstRound()) / float64(v.outputWork-1)
	}
	vouched := peers.several && v.unexplainedEnd() <= slight
	if d.attached() {
		// A timer on the path shortens every stream by part of a gap, which in short ones would pass for a clock that is right.
		vouched = vouched && v.restless() && min(peers.overhead[v.groupKey()], v.gap(0.5)) < d.limits.DecodeShare/3*v.outputSpan().Seconds()
	}
	return clock, d.choppy(v) && !v.drafts || vouched
}

// withTimer widens a range by what a buffer on the path could hide that flushes
// about once an arrival: it leaves no backlog, yet either end may have waited for a period.
// Only the engine's times can tell it from the engine's own pace.
func (d *deriver) withTimer(v *delivery, r rates) rates {
	if !d.attached() || v.engineRate == 0 {
		return r
	}
	// A slower buffer gathers lumps, whose last chunk or round has waited for less than one more.
	step := v.chunk * v.pace
	if v.drafts || v.round > 0 {
		step = max(step, v.size*v.pace)
	}
	period, seconds := min(v.gap(0.2), step), v.seconds(v.from, v.to)
	// A timer meets each request at another moment, and would not leave the streams just the time that the engine gives.
	exact := func(ratio float64) bool { return math.Abs(ratio-1) < d.limits.DecodeShare/3 }
	if peers := d.usualTimes(); peers.several && exact(peers.clockRatio) && exact(v.perSecond(0, v.last())/v.engineRate) {
		period = min(period, 2*peers.scatter[v.groupKey()])
	}
	return rates{r.low * seconds / (seconds + min(period, v.unexplained)), r.high * seconds / (seconds - min(period, v.unexplainedEnd()))}
}

// whyNoRate says what kept a stream from showing its rate.
func (d *deriver) whyNoRate(v *delivery, plain timing) doubt {
	n, span := v.last(), v.outputSpan().Seconds()
	const noRate = "so its decode rate is not known to %.2g%%"
	late, percent := v.lateStart(1), d.limits.DecodeShare*100
	switch {
	case max(late, v.behind) < d.limits.DecodeShare/3*span:
	case v.behind > late:
		return d.disturbed(v.weighed, v.behind, "its last %.0f tokens came %s s late, "+noRate, v.tokens(v.to, n), FormatValue(v.behind), percent)
	default:
		return d.disturbed(v.weighed, late, "its first %.0f tokens came as a backlog of %s s, "+noRate, v.arrivals[v.from].tokens, FormatValue(late), percent)
	}
	if v.engineRate > 0 && math.Abs(plain.rate()/v.engineRate-1) > d.limits.DecodeShare/2 {
		return d.disturbed(v.weighed, 0, "its stream took %s s, and the engine %s s, "+noRate, FormatValue(span), FormatValue(*v.Report.DecodeSeconds), percent)
	}
	return d.disturbed(v.weighed, 0, "its %d tokens came in %d uneven steps over %s s, "+noRate, v.outputWork, n+1, FormatValue(span), percent)
}

// nearest finds the timing that is least off the truth, if one is within the contract.
// In a lumpy stream, any arrival near an end may have been the one on time.
func (d *deriver) nearest(v *delivery, plain timing, truth rates, lumpy bool) (timing, bool) {
	n, whole := v.last(), timing{v.outputWork - v.firstChunk, v.outputSpan().Seconds()}
	starts, best := []int{0, v.from}, whole
	for i := 1; i < n/2 && lumpy && v.seconds(0, i) <= d.limits.HiccupSeconds; i++ {
		starts = append(starts, i)
	}
	for _, from := range starts {
		for _, to := range []int{n, v.to} {
			t := timing{int(math.Round(v.tokens(from, to))), v.seconds(from, to)}
			// A batch's throughput runs to the last chunk, so that must be on time.
			if from < to && (to == n || v.Streams == 0 || v.behind <= d.limits.HiccupSeconds) && truth.off(t.rate()) < truth.off(best.rate()) {
				best = t
			}
		}
	}
	share, off := d.limits.DecodeShare*(1-d.limits.ReserveShare), truth.off(best.rate())
	switch {
	case truth.off(plain.rate()) <= min(share, off+share/3):
		return plain, true
	case off <= share:
		return best, true
	}
	// Where no lump's end will do, the clock can start when the engine says that it began. That only lowers a rate.
	whole.seconds += v.unexplained
	return whole, lumpy && truth.off(whole.rate()) <= share
}

// proved gives the bounds that follow from the engine's times. It was no faster
// than it says, and no slower than if it had begun when it says.
func (v *delivery) proved() rates {
	r := rates{(float64(v.outputWork) - v.firstRound()) / (v.outputSpan().Seconds() + v.unexplained), math.Inf(1)}
	if v.engineRate > 0 {
		r.high = max(v.engineRate, r.low)
	}
	return r
}

// firstRound gives the most tokens that the engine can have made before its decoding began.
func (v *delivery) firstRound() float64 {
	first, most := float64(v.firstChunk), 2*v.size
	if v.drafts {
		most = 2 * float64(v.outputWork) / v.rounds()
		if offered := v.Report.DraftsOffered; offered != nil {
			most = min(most, 1+float64(*offered)/max(v.rounds()-1, 1))
		}
	}
	switch {
	case v.drafts && !v.inRounds() && float64(v.last()) > v.rounds(): // it may have come in parts
		return max(first, most)
	case v.drafts || v.size > 1:
		return max(first, min(v.arrivals[v.from].tokens, most))
	}
	return first
}

// shown gives the range that the stream's shape allows, if it shows a pace at all.
func (d *deriver) shown(v *delivery) (rates, bool) {
	n := v.last()
	if v.to-v.from+1 < leastArrivals || v.tokens(n-1, n) > float64(v.outputWork)/2 || d.mayBeOneDrain(v) {
		return rates{}, false
	}
	// The first round is no part of a decode. The pace of other tokens that are not timed must be inferred.
	round := min(v.arrivals[0].tokens, max(v.size, float64(v.firstChunk)))
	if v.guessed || v.unexplained > d.limits.TTFTSeconds && !math.IsInf(v.unexplained, 1) {
		round = float64(v.firstChunk)
	}
	untimed := v.arrivals[v.from].tokens - round + v.tokens(v.to, n)
	rate, seconds := v.perSecond(v.from, v.to), v.seconds(v.from, v.to)
	if d.choppy(v) && max(v.lateStart(1), v.behind) <= d.limits.HiccupSeconds {
		return rates{rate, rate}, true
	}
	// A stream that mostly stood still has no usual pace.
	if untimed > d.limits.UntimedShare*float64(v.outputWork) || !v.blurred() && v.due(v.from, v.to, v.pace) < (1-d.limits.UntimedShare)*seconds {
		return rates{}, false
	}
	r := rates{rate, rate}
	if v.blurred() && !v.inRounds() {
		return r.with(v.perSecond(0, n)).with(v.perSecond(0, v.to)).with(v.perSecond(v.from, n)), true
	}
	// An opening that is only a little fast, or a wait with no backlog after it, may be the engine's own.
	if v.from > 0 && (v.drafts || v.seconds(0, v.from) > d.limits.BacklogShare*v.due(0, v.from, v.pace)) {
		r = r.with(v.perSecond(0, v.to))
	}
	if v.to < n && (v.tokens(v.to, n) < v.size+2 || v.drafts || v.seconds(v.to+1, n) > d.limits.BacklogShare*v.due(v.to+1, n, v.pace)) {
		r = r.with(v.perSecond(v.from, n))
	}
	if v.round > 0 || v.inRounds() {
		r = r.with(v.tokens(0, v.to) / (v.seconds(0, v.to) + v.ahead))
	}

	early := min(v.due(v.from, v.from+1, v.pace)-v.seconds(v.from, v.from+1), v.unexplained)
	doubt := max(v.jitter(v.from, v.to), early)
	switch {
	case v.inRounds() && v.drafts:
		doubt += min(max(v.rounds()-float64(n+1), 0)*v.seconds(0, n)/v.rounds(), v.unexplained) // rounds that may lie in the first arrival
	case v.inRounds():
	case v.drafts && (v.size > 1 || v.from > 0 || v.noise > d.limits.DecodeShare):
		doubt += 2 * v.seconds(0, n) / v.rounds() // the ends need not be those of rounds
	case len(v.ChunkGapsUS) > n+1 && v.size > 1:
		doubt = max(2*doubt, v.chunk*v.pace) // a buffer's last chunk has waited for less than one more
	}
	doubt = (doubt + v.spread(v.from, v.to, untimed)) / seconds
	return rates{min(r.low, rate/(1+doubt)), max(r.high, rate*(1+doubt))}, true
}

// mayBeOneDrain reports whether nearly all of a stream could be a backlog, which
// would look steady. Only its first chunk's time can then rule that out.
func (d *deriver) mayBeOneDrain(v *delivery) bool {
	n, span, ttft := v.last(), v.outputSpan().Seconds(), v.toFirstToken()
	if v.unexplained <= d.limits.TTFTSeconds || v.engineRate > 0 && v.unexplained < d.limits.DecodeShare*span {
		return false
	}
	// The few chunks that were made after the drain have the true pace.
	few := min(n/4, 4)
	slowEnd := few > 1 && v.alone() && !v.guessed
	for i := n - few; slowEnd && i < n; i++ {
		slowEnd = v.seconds(i, i+1)*max(d.limits.BacklogShare, d.limits.DrainShare-3*max(v.noise, d.limits.DecodeShare)) > v.due(i, i+1, v.latePace)
	}
	// No engine writes hundreds of tokens a second and reads its prompt hardly faster.
	const readsFaster = 4
	rate := v.perSecond(0, n)
	return slowEnd || v.engineRate == 0 && v.alone() && rate > d.limits.FastRate && min(ttft, v.unexplained) > span+d.limits.OverheadSeconds && readsFaster*rate > float64(v.promptWork)/ttft
}

// choppy reports whether an engine writes tokens faster than the system
// switches between processes. Both ends of such a stream come in lumps, and a
// lump of less than a hiccup is taken to have been made at the stream's pace.
// Behind a path, that takes the engine's times, and a stream that began on time or is lumpy throughout.
func (d *deriver) choppy(v *delivery) bool {
	rate := cmp.Or(v.engineRate, v.perSecond(0, v.last()))
	fast := rate > d.limits.FastRate && rate*v.rounds()/float64(v.outputWork) > d.limits.FastRate/2
	return fast && (!d.attached() || v.engineRate > 0 && (v.noise > d.limits.DecodeShare || v.unexplained < d.limits.HiccupSeconds/2))
}

// lostTime finds a long wait in mid-stream that was never made up for, and was not the engine's.
func (d *deriver) lostTime(v *delivery) []doubt {
	span := v.outputSpan().Seconds()
	for i := v.from; i < v.to; i++ {
		lost := v.seconds(i, i+1) - max(v.due(i, i+1, v.pace), v.size*v.pace)
		if lost <= max(d.limits.DecodeShare*span, 4*d.limits.HiccupSeconds) {
			continue
		}
		lost = min(lost, v.seconds(v.from, v.to)-v.due(v.from, v.to, v.pace))
		// While benchrow does not read, a full socket stops the engine.
		ours := d.paused(v.weighed, v.Span.From+time.Duration(v.arrivals[i+1].at*1e9)) > lost/2
		// A clock that agrees with all of the stream but the wait did not see it.
		unseen := d.attached() && v.engineRate > 0 && math.Abs(v.engineRate*v.pace-1) < d.limits.DecodeShare/3
		if lost > d.limits.DecodeShare*span && (ours || unseen && v.tokens(0, v.last())/v.engineRate < span-lost/2) {
			return []doubt{d.disturbed(v.weighed, lost, "it stood still for %s s after %.0f tokens, and did not catch up", FormatValue(lost), v.arrivals[i].tokens)}
		}
	}
	return nil
}
