package row

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/benchrow/benchrow/energy"
)

// delivery is what the evidence says of a reply's way from the engine to
// benchrow. Three witnesses speak: the shape of the stream, the engine's
// times, which may leave work out but add none, and benchrow's own pauses.
type delivery struct {
	*weighed
	*stream // nil for fewer than two chunks

	// unexplained is the wait for the first chunk beyond the engine's account of it; +Inf without an account.
	unexplained float64
	engineRate  float64 // 0 if the engine gives none
	drafts      bool    // some were accepted, so that a round may hold several tokens
	guessed     bool    // the journal does not say which chunks held more than one token

	from, to      int     // the first and the last arrival that were on time
	ahead, behind float64 // the seconds by which the arrivals before and after them were off the usual pace
}

// A timing is so many tokens in so many seconds.
type timing struct {
	tokens  int
	seconds float64
}

func (t timing) rate() float64 { return float64(t.tokens) / t.seconds }

// chunkTokens gives the credited tokens up to each chunk. Those beyond one a
// chunk go where the recount saw them, and failing that evenly.
// It reports whether many had to be placed so.
func (d *deriver) chunkTokens(w *weighed) (sums []float64, guessed bool) {
	n := len(w.ChunkGapsUS)
	var counted []int
	if i, found := slices.BinarySearchFunc(d.recount.Chunks, w.index, func(c ChunkCount, index int) int { return cmp.Compare(c.Request, index) }); found {
		counted = d.recount.Chunks[i].Tokens
	}
	total := 0
	for i := 1; i < n && len(counted) == n; i++ {
		total += max(counted[i]-1, 0)
	}
	extra := float64(max(w.outputWork-w.firstChunk-(n-1), 0))
	sums = []float64{float64(w.firstChunk)}
	for i := 1; i < n; i++ {
		share := 1 / float64(n-1)
		if total > 0 {
			share = float64(max(counted[i]-1, 0)) / float64(total)
		}
		sums = append(sums, sums[i-1]+1+extra*share)
	}
	return sums, total == 0 && extra > float64(n)/8
}

// deliver reads a whole reply whose counts stand.
func (d *deriver) deliver(w *weighed) *delivery {
	v := &delivery{weighed: w, unexplained: d.unexplained(w), engineRate: w.engineRate()}
	v.drafts = w.Report.DraftsAccepted != nil && *w.Report.DraftsAccepted > 0
	if len(w.ChunkGapsUS) < 2 {
		return v
	}
	tokens, guessed := d.chunkTokens(w)
	v.stream, v.guessed = newStream(w.ChunkGapsUS, tokens), guessed
	if v.last() == 0 {
		return v
	}
	// The steadier a stream is, the slower a drain it shows.
	share := max(d.limits.BacklogShare, min(d.limits.DrainShare, 1-3*v.noise))
	if d.choppy(v) {
		share = d.limits.BacklogShare
	}
	v.from, v.ahead = v.head(share, v.unexplained)
	v.to, v.behind = v.tail(share, v.unexplainedEnd(), v.inRounds())
	slight := d.limits.DecodeShare / 10 * v.seconds(0, v.last())
	if v.behind < slight {
		v.to, v.behind = v.last(), 0
	}
	if v.ahead < slight && v.round == 0 {
		v.from = 0
	}
	return v
}

// rounds gives the number of rounds in which the engine says that it made the reply.
func (v *delivery) rounds() float64 {
	return float64(max(*v.Report.OutputTokens-*cmp.Or(v.Report.DraftsAccepted, new(0)), 1))
}

// inRounds reports whether each arrival is one round of drafts.
func (v *delivery) inRounds() bool {
	if !v.drafts {
		return v.round > 0 && len(v.arrivals) == len(v.ChunkGapsUS)
	}
	return math.Abs(float64(len(v.arrivals))-v.rounds()) <= 1+v.rounds()/50
}

// blurred reports whether all that is odd in a stream could be due to the unknown sizes of its chunks.
func (v *delivery) blurred() bool {
	return v.guessed && len(v.arrivals) == len(v.ChunkGapsUS) && v.gap(0.9)*float64(v.last()) > v.seconds(0, v.last())/2 && max(v.ahead, v.behind) < 2*v.gap(0.9)
}

// unexplainedEnd gives the length of the whole request beyond the engine's account of it.
func (v *delivery) unexplainedEnd() float64 {
	if v.engineRate == 0 {
		return math.Inf(1)
	}
	return max(v.unexplained+v.Span.Seconds()-v.toFirstToken()-*v.Report.DecodeSeconds, 0)
}

// engineRate is the decode rate on the engine's clock, or 0.
func (q *Request) engineRate() float64 {
	r := q.Report
	if r.DecodeSeconds == nil || *r.DecodeSeconds <= 0 || r.OutputTokens == nil {
		return 0
	}
	steps := *r.OutputTokens
	if !r.DecodeIncludesFirst {
		steps--
	}
	return max(float64(steps), 0) / *r.DecodeSeconds
}

// unexplained gives the wait for the first chunk beyond what the engine says that it took.
func (d *deriver) unexplained(w *weighed) float64 {
	r, ttft := w.Report, w.toFirstToken()
	if r.PromptSeconds == nil || *r.PromptSeconds <= 0 || ttft < *r.PromptSeconds-d.limits.ClockShort.of(*r.PromptSeconds) {
		return math.Inf(1)
	}
	return max(ttft-*r.PromptSeconds-*cmp.Or(r.LoadSeconds, new(0.0)), 0)
}

// pausesIn gives benchrow's own pauses that touch a span.
func (o *observed) pausesIn(span energy.Span) []energy.Span {
	from, _ := slices.BinarySearchFunc(o.pauses, span.From, func(p energy.Span, at time.Duration) int { return cmp.Compare(p.To, at) })
	to := from
	for to < len(o.pauses) && o.pauses[to].From < span.To {
		to++
	}
	return o.pauses[from:to]
}

// peerTimes is what a row's requests show together of its engine's times.
type peerTimes struct {
	clockRatio float64         // the usual length of a stream over the engine's time for it
	several    bool            // it rests on enough streams for their delays to cancel
	overhead   map[Ask]float64 // for each group, the usual wait for a first chunk beyond the engine's account
	scatter    map[Ask]float64 // and the range of those waits
}

func (d *deriver) usualTimes() *peerTimes {
	if d.peers != nil {
		return d.peers
	}
	var ratios, cautious []float64
	waits := map[Ask][]float64{}
	for i := range d.weighed {
		w := &d.weighed[i]
		if len(w.content) > 0 {
			continue
		}
		waits[w.groupKey()] = append(waits[w.groupKey()], d.unexplained(w))
		if w.engineRate() == 0 || w.outputWork < d.limits.LeastDecodeTokens || w.traits.WarmUp {
			continue
		}
		if v := d.deliver(w); v.stream != nil {
			span, claimed := w.outputSpan().Seconds(), float64(w.outputWork-w.firstChunk)/v.engineRate
			ratios = append(ratios, span/claimed)
			cautious = append(cautious, (span+min(v.lateStart(float64(w.firstChunk)), v.unexplained))/claimed)
		}
	}
	d.peers = &peerTimes{several: len(ratios) >= 3, overhead: map[Ask]float64{}, scatter: map[Ask]float64{}}
	if len(ratios) > 0 {
		// A late start shortens a stream, and must not pass for a clock that is right.
		if d.peers.clockRatio = quantile(ratios, 0.5); !d.peers.several || d.peers.clockRatio < 1-d.limits.DecodeShare*2/3 {
			d.peers.clockRatio = quantile(cautious, 0.5)
		}
	}
	for key, list := range waits {
		d.peers.overhead[key] = quantile(list, 0.5)
		d.peers.scatter[key] = math.Inf(1)
		if slices.Sort(list); len(list) >= 3 && !math.IsInf(list[len(list)-1], 1) {
			d.peers.scatter[key] = list[len(list)-1] - list[0]
		}
	}
	return d.peers
}

// paused gives the seconds for which a pause of benchrow may have kept a chunk waiting.
func (d *deriver) paused(w *weighed, arrived time.Duration) float64 {
	// After a pause, the reader may wake a little before or after the heartbeat.
	slack := time.Duration(d.start.LeastPauseSeconds * float64(time.Second))
	var longest time.Duration
	for _, p := range d.pausesIn(energy.Span{From: arrived - slack, To: arrived}) {
		longest = max(longest, min(p.To, arrived)-max(p.From, w.Span.From))
	}
	return longest.Seconds()
}

// pausedEnd gives a bar if a pause of benchrow may have made a whole request seem longer.
func (d *deriver) pausedEnd(w *weighed) bar {
	if d.paused(w, w.Span.To) > max(d.limits.TTFTShare*w.Span.Seconds(), d.limits.TTFTSeconds) {
		return withheld(CodeStreamDisturbed)
	}
	return bar{}
}

// disturbed makes the doubt about a stream that was late by so many seconds. It names who was.
func (d *deriver) disturbed(w *weighed, late float64, format string, args ...any) doubt {
	var paused float64
	for _, p := range d.pausesIn(w.Span) {
		paused += (min(p.To, w.Span.To) - max(p.From, w.Span.From)).Seconds()
	}
	var party, cure string
	switch {
	case paused > 0 && paused >= late/2:
		party = fmt.Sprintf("benchrow itself was not running for %s s", FormatValue(paused))
		cure = "Do not suspend benchrow during a row, and leave it some processor time."
	case d.attached():
		party = "the path to the server disturbed the stream"
		cure = "Run benchrow on the server's machine, without a proxy, and keep other clients away."
	case d.start.LeastPauseSeconds > 0 && late >= d.start.LeastPauseSeconds:
		party = "the engine disturbed the stream"
		cure = "Stop other work on the machine, or leave the engine's server a core with a lower --threads."
	default:
		party = "the engine or benchrow itself was held up"
		cure = "Stop other work on the machine; a longer output, with --max-tokens, makes a short delay harmless."
	}
	return doubt{bar: withheld(CodeStreamDisturbed), message: party + ": " + fmt.Sprintf(format, args...), cure: cure}
}
