package row

import (
	"fmt"
	"slices"

	"github.com/benchrow/benchrow/residency"
)

// The most that caches hold, and so may spare the memory in a round: those of a card, and of a host with two large processors.
const (
	cardCacheBytes = 256 << 20
	hostCacheBytes = 2560 << 20
)

func (d *deriver) ceiling() {
	spec := d.plan.Ceiling
	c := Ceiling{RoundsPerSecond: spec.RoundsPerSecond, WindowTokens: spec.WindowTokens, Source: "the spec"}
	for _, claim := range d.claims {
		// Of several starts of the engine, the loosest limit is the one that holds for all.
		if spec.WindowTokens == 0 {
			c.WindowTokens = max(c.WindowTokens, claim.WindowTokens)
		}
	}
	over := func(bandwidth float64, from string, perRound int64, by string) {
		if c.RoundsPerSecond <= 0 && perRound > 0 && bandwidth > 0 {
			c.RoundsPerSecond = bandwidth * 1e9 / float64(perRound)
			c.Source = fmt.Sprintf("%s GB/s of memory bandwidth (%s) over %s GB read in each round (%s)",
				FormatValue(bandwidth), from, FormatValue(float64(perRound)/1e9), by)
		}
	}
	bandwidth, from := d.bandwidth()
	over(bandwidth, from, d.claimedBytes(), "the engine's log")
	if d.rules >= 2 && c.RoundsPerSecond <= 0 && d.plan.Model.BytesPerToken > 0 {
		bandwidth, from, cached := d.memory()
		over(bandwidth, from, d.plan.Model.BytesPerToken-cached, "the model's headers, less what caches hold")
		c.UncountedDrafts = c.WindowTokens == 0 && !d.undrafted()
	}
	if c.RoundsPerSecond > 0 && c.RoundsPerSecond <= 1e12 {
		d.row.Ceiling = &c
	}
}

// claimedBytes is the least that the engine says a round reads, or 0.
func (d *deriver) claimedBytes() (least int64) {
	for _, claim := range d.claims {
		if claim.BytesPerRound > 0 && (least == 0 || claim.BytesPerRound < least) {
			least = claim.BytesPerRound
		}
	}
	return least
}

// undrafted reports whether every round is known to yield one token.
func (d *deriver) undrafted() bool {
	none := func(c Claim) bool { return c.Ran.Speculation == SpeculationNone || c.WindowTokens == 1 }
	some := func(c Claim) bool { return c.Ran.Speculation != "" && c.Ran.Speculation != SpeculationNone }
	return (d.plan.Ceiling.WindowTokens == 1 || slices.ContainsFunc(d.claims, none)) &&
		!slices.ContainsFunc(d.claims, some) && !slices.ContainsFunc(d.requests, d.drafted)
}

// memory gives the bandwidth in GB/s of the memory that holds the whole model, or 0, its source, and
// the size of the caches before it. No one figure fits a model that is split between cards and host.
func (d *deriver) memory() (bandwidth float64, from string, cacheBytes int64) {
	switch d.row.Residency.Verdict {
	case residency.Whole:
		bandwidth, from = d.bandwidth()
		return bandwidth, from, cardCacheBytes * int64(max(len(d.servingCards()), 1))
	case residency.Partial:
		return 0, "", 0
	}
	return max(d.plan.Ceiling.BandwidthGBPerSecond, 0), "the spec", hostCacheBytes
}

// bandwidth gives the serving cards' memory bandwidth in GB/s, or 0, and its source.
func (d *deriver) bandwidth() (float64, string) {
	if given := d.plan.Ceiling.BandwidthGBPerSecond; given > 0 {
		return given, "the spec"
	}
	start := d.postureAt(AtStart)
	if start == nil {
		return 0, ""
	}
	var sum float64
	for _, uuid := range d.servingCards() {
		card, _ := start.Snapshot.Card(uuid)
		one, known := card.MemoryBandwidth()
		if !known {
			return 0, ""
		}
		sum += one / 1e9
	}
	return sum, "the driver"
}
