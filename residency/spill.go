package residency

import (
	"cmp"
	"slices"

	"github.com/benchrow/benchrow/internal/plain"
)

// evictedSlackBytes is how much a driver may move out of a card in ordinary running, such as buffers that the host reads.
const evictedSlackBytes = 64 * mib

// whySpilled says what of a model the cards read from the host's memory, where the driver tells. Engines keep buffers
// there by choice, so memory that was not evicted counts only if it makes up most of what the cards lack.
func whySpilled(e Evidence, onCards int64) string {
	var host, evicted int64
	for _, c := range e.After.Cards {
		for _, p := range c.Processes {
			if c.among(e.Cards) && slices.Contains(e.PIDs, p.PID) {
				host, evicted = add(host, *cmp.Or(p.HostBytes, new(int64))), add(evicted, p.EvictedBytes)
			}
		}
	}
	switch {
	case evicted > evictedSlackBytes:
		return "the driver has moved " + plain.Bytes(evicted) + " of it out to the host's memory"
	case float64(onCards) < e.LeastShare*float64(e.ExpectedBytes) && host > (e.ExpectedBytes-onCards)/2:
		return "the GPU reads " + plain.Bytes(host) + " more from the host's memory"
	}
	return ""
}
