package row

import "fmt"

func (d *deriver) ceiling() {
	spec := d.plan.Ceiling
	c := Ceiling{RoundsPerSecond: spec.RoundsPerSecond, WindowTokens: spec.WindowTokens, Source: "the spec"}
	var perRound int64
	for _, claim := range d.claims {
		// Of several starts of the engine, the loosest limit is the one that holds for all.
		if spec.WindowTokens == 0 {
			c.WindowTokens = max(c.WindowTokens, claim.WindowTokens)
		}
		if claim.BytesPerRound > 0 && (perRound == 0 || claim.BytesPerRound < perRound) {
			perRound = claim.BytesPerRound
		}
	}
	if bandwidth, from := d.bandwidth(); c.RoundsPerSecond <= 0 && perRound > 0 && bandwidth > 0 {
		c.RoundsPerSecond = bandwidth * 1e9 / float64(perRound)
		c.Source = fmt.Sprintf("%s GB/s of memory bandwidth (%s) over %s GB read in each round (the engine's log)",
			FormatValue(bandwidth), from, FormatValue(float64(perRound)/1e9))
	}
	if c.RoundsPerSecond > 0 && c.RoundsPerSecond <= 1e12 {
		d.row.Ceiling = &c
	}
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
