package energy

import (
	"math"
	"slices"
	"sort"
	"time"
	"unique"
)

// mostKept is the most polls kept for a source: 29 hours at 10 Hz, in 40 MiB.
const mostKept = 1 << 20

// longestError is the most bytes kept of a reading's error.
const longestError = 300

// poll is a sample in little space. NaN stands for a value that was not read.
type poll struct {
	at            time.Duration
	watts, joules float64
	problem       unique.Handle[string]
	renewed       bool
}

// history is what a recorder keeps of one source, in order of time.
type history struct {
	source  Source
	polls   []poll
	drained int
}

func (h *history) add(at time.Duration, r Reading) {
	p := poll{at: at, watts: math.NaN(), joules: math.NaN(), renewed: r.Renewed}
	if possible(r.Watts, mostWatts) {
		p.watts = *r.Watts
	}
	if possible(r.CounterJoules, mostJoules) {
		p.joules = *r.CounterJoules
	}
	if r.Error == "" && math.IsNaN(p.watts) && math.IsNaN(p.joules) {
		r.Error = "the meter gave no possible value"
	}
	if r.Error != "" {
		p.problem = unique.Make(r.Error[:min(len(r.Error), longestError)])
	}
	if len(h.polls) == mostKept {
		h.polls = slices.Delete(h.polls, 0, mostKept/8)
		h.drained = max(h.drained-mostKept/8, 0)
	}
	h.polls = append(h.polls, p)
}

// around returns the polls inside a span, and the nearest on each side of it.
func (h *history) around(span Span) []poll {
	first := sort.Search(len(h.polls), func(i int) bool { return h.polls[i].at >= span.From })
	end := sort.Search(len(h.polls), func(i int) bool { return h.polls[i].at > span.To })
	return h.polls[max(first-1, 0):min(max(first, end)+1, len(h.polls))]
}

func (h *history) appendSamples(samples []Sample, polls []poll) []Sample {
	for _, p := range polls {
		s := Sample{At: p.at, Reading: Reading{Source: h.source.ID, Renewed: p.renewed}}
		if !math.IsNaN(p.watts) {
			s.Watts = new(p.watts)
		}
		if !math.IsNaN(p.joules) {
			s.CounterJoules = new(p.joules)
		}
		if p.problem != (unique.Handle[string]{}) {
			s.Error = p.problem.Value()
		}
		samples = append(samples, s)
	}
	return samples
}
