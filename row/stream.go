package row

import (
	"math"
	"slices"
)

// An arrival is the chunks of a reply that came together: one token, a round
// of drafts, or what a buffer let go at once.
type arrival struct {
	at     float64 // of its last chunk, in seconds since the request
	tokens float64 // up to and including it
}

// A stream is a reply's arrivals with its usual pace. A delay on the way cannot
// make tokens, so a backlog shows as tokens that come faster than that pace.
type stream struct {
	arrivals []arrival
	pace     float64 // the usual seconds for a token
	latePace float64 // the same, or that of the last quarter if it is slower
	round    float64 // the usual seconds for an arrival, if those are steadier than the tokens; else 0
	noise    float64 // the share by which the pace differs from block to block
	size     float64 // the tokens of an arrival that is large, but not unusual
	chunk    float64 // the same for a chunk
}

const (
	// together is the share of a token's mean time within which two chunks are one arrival.
	together = 0.25
	// paceBlocks is the number of parts whose median is a stream's usual pace.
	paceBlocks = 16
)

// newStream reads at least two chunks, given the tokens up to each.
func newStream(gapsUS []int64, tokens []float64) *stream {
	near := nearGap(gapsUS[1:], tokens[len(tokens)-1]-tokens[0])
	s := &stream{arrivals: make([]arrival, 0, len(gapsUS))}
	var at int64
	chunks := make([]float64, 0, len(gapsUS))
	for i, gap := range gapsUS {
		if at += gap; i > 0 {
			chunks = append(chunks, tokens[i]-tokens[i-1])
		}
		if i > 0 && float64(gap) <= near {
			s.arrivals = s.arrivals[:len(s.arrivals)-1]
		}
		s.arrivals = append(s.arrivals, arrival{float64(at) / 1e6, tokens[i]})
	}
	if s.chunk = quantile(chunks, 0.9); s.last() > 0 {
		s.findPace()
	}
	return s
}

// nearGap gives the longest gap between two chunks of one arrival.
func nearGap(gapsUS []int64, tokens float64) float64 {
	// Leaving out the longest gap keeps one stall from merging all else.
	sorted := slices.Clone(gapsUS)
	slices.Sort(sorted)
	sums := make([]float64, 1, len(sorted))
	for i, gap := range sorted[:len(sorted)-1] {
		sums = append(sums, sums[i]+float64(gap))
	}
	span := sums[len(sums)-1]
	near := together * span / tokens
	// Where nearly all time passes between large lumps, a hiccup within one does not split it.
	const apart = 10
	half, _ := slices.BinarySearch(sums, span/2)
	between := sorted[max(half-1, 0)]
	if within, _ := slices.BinarySearch(sorted, between/apart); sums[within] < span/apart {
		near = max(near, float64(between/apart))
	}
	return near
}

func (s *stream) findPace() {
	var perToken, perArrival, sizes []float64
	for from, to := 0, 1; to <= s.last(); to++ {
		sizes = append(sizes, s.tokens(to-1, to))
		if s.tokens(from, to) >= s.tokens(0, s.last())/(paceBlocks+1) {
			perToken = append(perToken, s.seconds(from, to)/s.tokens(from, to))
			perArrival = append(perArrival, s.seconds(from, to)/float64(to-from))
			from = to
		}
	}
	// An end that is odd must not vouch for itself.
	s.size = quantile(sizes[:max(len(sizes)-1, 1)], 0.9)
	s.pace, s.noise = quantile(perToken, 0.5), unrest(perToken)
	s.latePace = max(s.pace, quantile(perToken[max(len(perToken)-paceBlocks/4-1, 0):], 0.5))
	// A timer's flushes are steady too, but differ only by the token that just missed one.
	flushed := s.size > 4 && s.size-quantile(sizes, 0.2) <= 2
	if steadier := unrest(perArrival); s.size > 1 && steadier < s.noise/2 && !flushed {
		s.round, s.noise = quantile(perArrival, 0.5), steadier
	}
}

func (s *stream) last() int                      { return len(s.arrivals) - 1 }
func (s *stream) seconds(from, to int) float64   { return s.arrivals[to].at - s.arrivals[from].at }
func (s *stream) tokens(from, to int) float64    { return s.arrivals[to].tokens - s.arrivals[from].tokens }
func (s *stream) perSecond(from, to int) float64 { return s.tokens(from, to) / s.seconds(from, to) }

// due gives the time that the engine usually takes from one arrival to another.
func (s *stream) due(from, to int, pace float64) float64 {
	if s.round > 0 {
		return s.round * float64(to-from)
	}
	return pace * s.tokens(from, to)
}

// head finds the end of an opening that came in less than share of its usual
// time, and by how many seconds it was ahead, which may be at most limit.
func (s *stream) head(share, limit float64) (end int, ahead float64) {
	best := 0.0
	for i := 1; i <= s.last(); i++ {
		due, took := s.due(0, i, s.latePace), s.seconds(0, i)
		if gain := share*due - took; gain > best && due-took <= limit+s.due(i-1, i, s.pace)/2 {
			best, end, ahead = gain, i, due-took
		}
	}
	return end, ahead
}

// tail finds the last arrival before a wait from which the stream had not
// recovered when it ended: all that follows the wait comes in less than share of
// its usual time. It gives by how many seconds the end was behind, if the engine's
// times leave room for about that much: limit.
func (s *stream) tail(share, limit float64, inRounds bool) (start int, behind float64) {
	n := s.last()
	start = n
	for i := n - 1; i >= 0; i-- {
		// A long drain sets the usual pace itself, so the pace before the wait counts too.
		pace := s.pace
		if i > 0 && s.seconds(i, i+1) > s.seconds(0, n)/paceBlocks {
			pace = max(pace, 1/s.perSecond(0, i))
		}
		due := pace * s.tokens(i, n)
		if inRounds {
			due = max(s.due(i, i+1, pace), pace*s.size, due)
		}
		late := s.seconds(i, n) - due
		if late > behind && late <= 2*limit+s.pace && s.seconds(i+1, n) <= share*s.due(i+1, n, pace) {
			start, behind = i, late
		}
	}
	return start, behind
}

// gap gives the seconds between two arrivals at a share of the way from the shortest to the longest.
func (s *stream) gap(share float64) float64 {
	gaps := make([]float64, s.last())
	for i := range gaps {
		gaps[i] = s.seconds(i, i+1)
	}
	return quantile(gaps, share)
}

// restless reports whether all of a stream is uneven, as on a busy machine.
func (s *stream) restless() bool {
	const share = 0.2
	return s.last() >= 2*leastArrivals && s.jitter(0, s.last()) > 2*share*s.pace && s.noise > share/2
}

// jitter gives the seconds by which an ordinary arrival is off its time.
func (s *stream) jitter(from, to int) float64 {
	off := make([]float64, 0, max(to-from, 0))
	for i := from; i < to; i++ {
		off = append(off, math.Abs(s.seconds(i, i+1)-s.due(i, i+1, s.pace)))
	}
	// One hiccup in a short stream says nothing about its ends.
	const hiccups = 4
	usual := max(1.5*quantile(off, 0.5), quantile(off, max(min(0.92, 1-hiccups/float64(len(off))), 0)))
	if s.size > 1 {
		// An end that comes early shows that the lumps before it were late.
		return max(usual, s.due(to-1, to, s.pace)-s.seconds(to-1, to))
	}
	return usual
}

// spread gives the seconds by which so many tokens may take longer or shorter
// than the mean pace between two arrivals: three standard deviations.
func (s *stream) spread(from, to int, tokens float64) float64 {
	var squares, n float64
	for i, j := from, from; tokens > 0 && i < to; i++ {
		for j < to && (j <= i || s.tokens(i, j) < tokens) {
			j++
		}
		if s.tokens(i, j) >= tokens {
			off := s.seconds(i, j) - s.tokens(i, j)/s.perSecond(from, to)
			squares, n = squares+off*off*min(tokens/s.tokens(i, j), 1), n+1
		}
	}
	return 3 * math.Sqrt(squares/max(n, 1))
}

// unrest is the usual share by which one value differs from the one before.
func unrest(values []float64) float64 {
	steps := []float64{0}
	for i := 1; i < len(values); i++ {
		steps = append(steps, math.Abs(values[i]-values[i-1])/max(values[i], values[i-1]))
	}
	return quantile(steps, 0.6)
}

// quantile gives the value at a share of the way through the sorted values, rounding down.
func quantile(values []float64, share float64) float64 {
	sorted := slices.Clone(values)
	slices.Sort(sorted)
	return sorted[int(share*float64(len(values)-1))]
}
