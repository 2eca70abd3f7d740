package energy

import (
	"time"

	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/internal/limits"
)

// Rules holds every threshold by which a window is judged. Start from
// [DefaultRules]. A share is a fraction: 0.01 is 1%.
type Rules struct {
	// LeastSeconds is the shortest window for any source.
	LeastSeconds float64 `json:"least_s" limit:"floor"`
	// LeastRefreshes is the shortest window in refreshes of its sensor.
	LeastRefreshes float64 `json:"least_refreshes" limit:"floor"`
	// LeastSamples is the fewest readable polls of each source in a window.
	LeastSamples int `json:"least_samples" limit:"floor"`
	// DoubtShare is the most of a window's energy that may depend on what
	// happened between polls.
	DoubtShare float64 `json:"doubt_share"`
	// GapSeconds is the longest time between polls that is not a gap.
	GapSeconds float64 `json:"gap_s"`
	// GapIntervals is the same limit in poll intervals; the longer one holds.
	GapIntervals float64 `json:"gap_intervals"`
	// UncoveredShare is the most of the work that may lie outside its window.
	UncoveredShare float64 `json:"uncovered_share"`
	// StaleSeconds is the longest a power reading may hold one value with no
	// counter to vouch for it.
	StaleSeconds float64 `json:"stale_s"`
	// StallSeconds is the longest a counter may stand still.
	StallSeconds float64 `json:"stall_s"`
	// StaleRefreshes is both of those limits in refreshes; the longer holds.
	StaleRefreshes float64 `json:"stale_refreshes"`
	// WrapFactor is how many times the neighbouring power a counter's wrap may
	// imply before it is taken for a reset.
	WrapFactor float64 `json:"wrap_factor"`
	// JumpWatts is the power above which a counter's rise is taken for a jump.
	JumpWatts float64 `json:"jump_watts"`
	// LagSeconds is the longest averaging that a power reading may have
	// without its source saying so.
	LagSeconds float64 `json:"lag_s"`
	// DisagreeShare is how far a counter and integrated power may differ,
	// beyond what lag, steps and doubt explain.
	DisagreeShare float64 `json:"disagree_share"`
	// PeakShare is how far a mean may lie outside the sampled range.
	PeakShare float64 `json:"peak_share"`
	// BoxShare is how far a box may read below the cards in it.
	BoxShare float64 `json:"box_share"`
	// IdleShare is how far the thirds of an idle window may differ, as a share
	// of its mean.
	IdleShare float64 `json:"idle_share"`
	// IdleWatts is the same limit in watts; the larger one holds.
	IdleWatts float64 `json:"idle_watts"`
}

// DefaultRules returns the standard thresholds.
func DefaultRules() Rules {
	return Rules{
		LeastSeconds: 5, LeastRefreshes: 20, LeastSamples: 5,
		DoubtShare: 0.01, GapSeconds: 0.5, GapIntervals: 3, UncoveredShare: 0.01,
		StaleSeconds: 12, StallSeconds: 2, StaleRefreshes: 10,
		WrapFactor: 2, JumpWatts: 20000,
		LagSeconds: 1, DisagreeShare: 0.1, PeakShare: 0.1, BoxShare: 0.1,
		IdleShare: 0.1, IdleWatts: 3,
	}
}

// Threshold is one of the rules beside its default.
type Threshold struct {
	// Name is the threshold's JSON key.
	Name string `json:"name"`
	// Value is the value in force.
	Value float64 `json:"value"`
	// Default is the standard value.
	Default float64 `json:"default"`
}

// Looser lists the thresholds that let more through than their defaults.
func (r Rules) Looser() []Threshold {
	return each.Map(limits.Looser(r, DefaultRules()), func(l limits.Limit) Threshold { return Threshold(l) })
}

// LeastWindow returns the shortest window that can be verified on all of the
// sources. [Recorder.Enough] also knows when a window needs more than this.
func (r Rules) LeastWindow(sources ...Source) time.Duration {
	least := r.LeastSeconds
	for _, s := range sources {
		least = max(least, r.least(s), float64(r.LeastSamples)*s.Interval.Seconds())
	}
	return duration(least)
}

func (r Rules) least(s Source) float64 {
	return max(r.LeastSeconds, r.LeastRefreshes*s.refresh())
}

// gap returns the longest time between polls of s that is not a gap.
func (r Rules) gap(s Source) float64 {
	if s.Interval > 0 {
		return max(r.GapSeconds, r.GapIntervals*s.Interval.Seconds())
	}
	return max(r.GapSeconds, r.GapIntervals*s.refresh())
}

// hold returns the longest that s may keep the value that the method reads.
func (r Rules) hold(s Source, m Method) float64 {
	if m == Counter {
		return max(r.StallSeconds, r.StaleRefreshes*s.refresh())
	}
	return max(r.StaleSeconds, r.StaleRefreshes*s.refresh())
}

// driftWatts returns how far the thirds of an idle window may differ.
func (r Rules) driftWatts(mean float64) float64 {
	return max(r.IdleWatts, r.IdleShare*mean)
}
