package row

import (
	"math"
	"slices"
	"time"

	"github.com/benchrow/benchrow/internal/prose"
)

// TrafficPlan says what loads a row set out to offer, and what it holds them to. When
// each request is due follows from it alone, so that verifying can make the schedule again.
type TrafficPlan struct {
	// Loads are those that were asked for by number.
	Loads []TrafficLoad `json:"loads,omitempty"`
	// Search names what a search for the capacity varies, after them.
	Search Search `json:"search,omitempty"`
	// DurationSeconds is how long each load is offered.
	DurationSeconds float64 `json:"duration_s"`
	// Depths are the nominal prompt lengths, which the requests take in turn.
	Depths []int `json:"depths"`
	// SLO holds the limits.
	SLO SLO `json:"slo"`
	// MostRequests is the most for one load, so that the bundle has room. A load that reaches it ends early.
	MostRequests int `json:"most_requests"`
}

// TrafficLoad is one load: a rate, or a number of users.
type TrafficLoad struct {
	// Rate is the Poisson arrivals in a second, which come however slow the replies are.
	Rate float64 `json:"rate_per_s,omitempty"`
	// Users is the number who each ask again as soon as their reply has ended.
	Users int `json:"users,omitempty"`
}

// Search names what a search for the capacity varies.
type Search string

// The searches.
const (
	SearchRate  Search = "rate"
	SearchUsers Search = "users"
)

// SLO holds the limits on a request. One that is absent does not apply.
type SLO struct {
	// TTFTSeconds is the longest wait from when it was due to its first output.
	TTFTSeconds float64 `json:"ttft_s,omitempty"`
	// Decode is the least rate of its stream, in tokens a second.
	Decode float64 `json:"decode,omitempty"`
	// GapSeconds is the longest pause within its stream.
	GapSeconds float64 `json:"gap_s,omitempty"`
	// Attainment is the share of requests that must meet them all.
	Attainment float64 `json:"attainment"`
}

// Offer records that a load was offered. Its requests follow it in the journal.
type Offer struct {
	TrafficLoad
	// From is when it began, on the row's clock.
	From time.Duration `json:"from_ns"`
	// ClientCores is the processor time that the supervisor took meanwhile, in cores.
	ClientCores *float64 `json:"client_cores,omitempty"`
}

// Arrival is what only a request of traffic has.
type Arrival struct {
	// Point is the index of its load among the journal's offers.
	Point int `json:"point"`
	// Began is when the supervisor set about sending it. Any wait from then on is the server's.
	Began time.Duration `json:"began_ns"`
	// GivenUp is true if it was closed for having had no output long after its limit.
	GivenUp bool `json:"given_up,omitempty"`
}

const (
	// leastForTail is the smallest sample that has a slowest tenth. A point of a search has so many requests, however long that takes.
	leastForTail = 10
	// retryAfter is how long a user waits after a broken reply.
	retryAfter = time.Second
)

func (p *TrafficPlan) searches(point int) bool { return point >= len(p.Loads) }

func (p *TrafficPlan) duration() time.Duration { return time.Duration(p.DurationSeconds * 1e9) }

// openers counts the requests that wait for no reply.
func (p *TrafficPlan) openers(point int, l TrafficLoad) int {
	if l.Users > 0 {
		return l.Users
	}
	n := max(math.Round(l.Rate*p.DurationSeconds), 1)
	if p.searches(point) {
		n = max(n, leastForTail, float64(len(p.Depths)))
	}
	return int(min(n, float64(p.MostRequests)))
}

// Schedule gives, from the start of a point, when each request is due that waits for no reply: all of
// a rate's, or each user's first. The point lasts at least until end.
func (p *TrafficPlan) Schedule(point int, l TrafficLoad) (due []time.Duration, end time.Duration) {
	n := p.openers(point, l)
	due = make([]time.Duration, max(n, 0))
	if l.Users > 0 {
		// Users who all came at the same moment would wait for each other's prompts as no real ones do.
		for user := range due {
			due[user] = p.duration() / 10 / time.Duration(n) * time.Duration(user)
		}
		return due, 0
	}
	// Given their number, Poisson arrivals are uniform. So the rate is exact, and no logarithm rounds differently on another machine.
	random, last := prose.NewRandom("arrivals/v1"), float64(n-1)/l.Rate*1e9
	for i := 1; i < n; i++ {
		due[i] = time.Duration(float64(random.Next()>>11) / (1 << 53) * last)
	}
	slices.Sort(due)
	return due, time.Duration(float64(n) / l.Rate * 1e9)
}

// Again says when a user's next request is due, on the row's clock, after their request number n has ended; false if that was their last.
func (p *TrafficPlan) Again(point int, o Offer, n int, ended time.Duration, broken bool) (due time.Duration, ok bool) {
	if o.Users == 0 {
		return 0, false
	}
	if broken {
		ended += retryAfter
	}
	// A user's first request meets fewer others, so a capacity never rests on those alone.
	asked := n/o.Users + 1
	tooFew := p.searches(point) && asked < max(2, len(p.Depths), (leastForTail+o.Users-1)/o.Users)
	return ended, (ended-o.From < p.duration() || tooFew) && asked < p.MostRequests/o.Users
}

// Depth gives the depth of request number n. User u of U sends the numbers u, u+U and so on, and takes the depths in turn too.
func (p *TrafficPlan) Depth(l TrafficLoad, n int) int {
	if l.Users > 0 {
		n = n/l.Users + n%l.Users
	}
	return p.Depths[n%len(p.Depths)]
}
