package row

import (
	"cmp"
	"slices"
)

// GBPerSecond is the unit of memory traffic.
const GBPerSecond Unit = "GB/s"

// Bandwidth says how much memory traffic a group's decode rate amounts to. It is worked out from
// the model's headers, not measured, and is least certain where rounds hold drafts, which touch more experts.
type Bandwidth struct {
	// BytesPerRound is what a round reads: the weights of one token, and the KV cache at this depth if its layout is known.
	BytesPerRound int64 `json:"bytes_per_round"`
	// TokensPerRound is the median of the runs'; 1 without drafts.
	TokensPerRound float64 `json:"tokens_per_round"`
	// Read is those bytes at the group's median decode rate.
	Read Figure `json:"read"`
	// PeakGBPerSecond is the rated bandwidth of all the memory that holds the model; absent if unknown.
	PeakGBPerSecond float64 `json:"peak_gb_per_s,omitempty"`
	// Share is Read over the peak. It can pass 1 where a processor's caches hold much of the model.
	Share *Figure `json:"share,omitempty"`
}

// at completes b for a decode rate. Without a verified one there is nothing.
func (b Bandwidth) at(decode Figure) *Bandwidth {
	rate, verified := decode.Get()
	if !verified || b.BytesPerRound <= 0 || b.TokensPerRound < 1 {
		return nil
	}
	read := rate / b.TokensPerRound * float64(b.BytesPerRound) / 1e9
	b.Read, b.Share = figure(read, GBPerSecond), nil
	if b.PeakGBPerSecond > 0 {
		b.Share = new(figure(read/b.PeakGBPerSecond, Ratio))
	}
	return &b
}

// bandwidthUsed covers the row's own runs, which have the engine to themselves.
func (d *deriver) bandwidthUsed() {
	weights := cmp.Or(d.plan.Model.BytesPerToken, d.claimedBytes())
	if d.rules < 2 || weights <= 0 || weights > 1<<50 {
		return
	}
	peak, _, _ := d.memory()
	undrafted := d.undrafted()
	for i, runs := range byGroup(d.row.Counted()) {
		g := &d.row.Groups[i]
		if t := d.traits(g.Workload); !t.Main || t.Overlap || g.Streams > 1 {
			continue
		}
		b := Bandwidth{BytesPerRound: weights, TokensPerRound: tokensPerRound(runs, undrafted), PeakGBPerSecond: peak}
		if d.demand != nil && g.PromptTokens != nil && g.OutputTokens != nil {
			cache, _ := d.demand.KV.ReadBytes(int(min(*g.PromptTokens+*g.OutputTokens/2, 1<<30))) // admission tells of a cache that makes no sense
			b.BytesPerRound += cache
		}
		g.Bandwidth = b.at(g.Decode.Figure)
	}
}

// tokensPerRound is the median over the verified runs, or 0 if one of them may have had drafts that nobody counted.
func tokensPerRound(runs []*Run, undrafted bool) float64 {
	var all []float64
	for _, r := range runs {
		switch {
		case r.Decode.Status != Verified:
		case r.TokensPerRound != nil:
			all = append(all, *r.TokensPerRound)
		case undrafted:
			all = append(all, 1)
		default:
			return 0
		}
	}
	if len(all) == 0 {
		return 0
	}
	slices.Sort(all)
	return median(all)
}
