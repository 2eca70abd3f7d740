package energy

import (
	"cmp"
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

	// Zero turns each of the following off.

	// LagRefreshes is how many refreshes a card's power may trail its load. With it, the refresh is measured.
	LagRefreshes float64 `json:"lag_refreshes,omitempty" limit:"floor"`
	// AgreeShare is how far a card's counter and power may differ unremarked. With it, any difference is stated as doubt.
	AgreeShare float64 `json:"agree_share,omitempty"`
	// LossShare is how far a card's counter may lie below its power.
	LossShare float64 `json:"loss_share,omitempty"`
	// LimitShare is how far a mean may lie above the device's power limit.
	LimitShare float64 `json:"limit_share,omitempty"`
	// SpikeFactor is how many times that limit a single reading may be.
	SpikeFactor float64 `json:"spike_factor,omitempty"`
	// PauseShare is the most of a window's energy that may depend on what was drawn between its pieces of work.
	PauseShare float64 `json:"pause_share,omitempty"`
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
		LagRefreshes: 2, AgreeShare: 0.03, LossShare: 0.04, LimitShare: 0.35, SpikeFactor: 2, PauseShare: 0.05,
	}
}

// Or returns r with each threshold that is off taken from others.
func (r Rules) Or(others Rules) Rules {
	r.LagRefreshes, r.AgreeShare, r.LossShare = cmp.Or(r.LagRefreshes, others.LagRefreshes), cmp.Or(r.AgreeShare, others.AgreeShare), cmp.Or(r.LossShare, others.LossShare)
	r.LimitShare, r.SpikeFactor, r.PauseShare = cmp.Or(r.LimitShare, others.LimitShare), cmp.Or(r.SpikeFactor, others.SpikeFactor), cmp.Or(r.PauseShare, others.PauseShare)
	return r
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

// counterGap is the same between reads of its counter.
func (r Rules) counterGap(s Source) float64 {
	return max(r.gap(s), r.GapIntervals*s.counterInterval())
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
