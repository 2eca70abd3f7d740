package strata

import (
	"fmt"
	"slices"

	"github.com/benchrow/benchrow/residency"
)

// Residency is where the engine says its experts are.
type Residency struct {
	// Verdict is whole, partial or unknown, or cpu for the stand-in.
	Verdict residency.Verdict `json:"verdict"`
	// Resident counts the experts on the cards, or the slots that bound their number.
	Resident *int `json:"resident,omitempty"`
	// Total counts the model's experts.
	Total *int `json:"total,omitempty"`
	// Reason gives the evidence, or says what is missing.
	Reason string `json:"reason"`
}

// Residency judges the last start. It is whole if every expert is resident,
// every card runs the zero-doorbell graph and no request missed; partial if an
// expert is not resident or has no slot, or a request missed; and otherwise unknown.
func (l *Log) Residency() Residency {
	if len(l.Starts) == 0 {
		return Residency{Verdict: residency.Unknown, Reason: "no start of the engine was logged"}
	}
	return l.judge(len(l.Starts) - 1)
}

func (l *Log) judge(start int) Residency {
	s := l.Starts[start]
	r := Residency{Verdict: residency.Partial, Resident: s.ResidentExperts, Total: s.TotalExperts}
	counted := r.Resident != nil && r.Total != nil
	if counted {
		r.Reason = fmt.Sprintf("%d of %d experts are resident", *r.Resident, *r.Total)
	}
	miss := slices.IndexFunc(l.Requests, func(q Request) bool { return q.Start == start && q.missed() })
	switch {
	case counted && *r.Resident < *r.Total:
	case r.Resident == nil && s.CacheSlots != nil && *s.CacheSlots < orZero(r.Total):
		r.Resident, r.Reason = s.CacheSlots, fmt.Sprintf("the expert cache has %d slots for %d experts", *s.CacheSlots, *r.Total)
	case miss >= 0:
		r.Reason = fmt.Sprintf("the request in line %d %s", l.Requests[miss].Line, l.Requests[miss].describeMiss())
	case s.LeftVRAM:
		r.Reason = "the engine says that it has experts out of VRAM"
	case !counted || *r.Resident != *r.Total || *r.Total == 0:
		r.Verdict, r.Reason = residency.Unknown, "the log does not say how many of the experts are resident, and no request shows a miss"
		if s.CacheSlots != nil {
			r.Reason = fmt.Sprintf("the expert cache has %d slots, but %s", *s.CacheSlots, r.Reason)
		}
	case len(s.Windows) == 0:
		r.Verdict, r.Reason = residency.Unknown, r.Reason+", but the log has no window line"
	case slices.ContainsFunc(s.Windows, func(w Window) bool { return !w.ZeroDoorbell }):
		r.Verdict, r.Reason = residency.Unknown, r.Reason+", but a window line does not name the zero-doorbell graph"
	default:
		r.Verdict, r.Reason = residency.Whole, r.Reason+", under the zero-doorbell graph, and no request shows a miss"
	}
	return r
}

func (q Request) describeMiss() string {
	if q.HitRate != nil && *q.HitRate < 1 {
		return fmt.Sprintf("missed the expert cache in %.3g%% of its lookups", 100*(1-*q.HitRate))
	}
	return fmt.Sprintf("read %.3g%% of its experts over PCIe", 100**q.PCIeShare)
}

// widestWindow is the most tokens that a round of any Strata engine yields.
const widestWindow = 8

// windowTokens gives the start's window, or 0.
func (s Start) windowTokens() (tokens int) {
	for _, w := range s.Windows {
		tokens = max(tokens, w.Tokens)
	}
	return tokens
}

// bytesPerRound gives what the cards of a wholly resident start read in a
// round, leaving out the KV cache, drafting and all but one token's experts.
// It is 0 if the log does not give the dense weights.
func (s Start) bytesPerRound() int64 {
	// 48 layers of 512 experts route 10 each. Of other models only the dense part is certain.
	const experts, routed = 48 * 512, 48 * 10
	if s.DenseBytes == 0 || orZero(s.TotalExperts) != experts {
		return s.DenseBytes
	}
	return s.DenseBytes + s.CacheBytes/experts*routed
}
