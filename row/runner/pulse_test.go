package runner

import (
	"slices"
	"testing"
	"time"

	"github.com/benchrow/benchrow/energy"
)

func TestManyPausesAreJoinedAndNoneIsLost(t *testing.T) {
	var all, kept []energy.Span
	var at time.Duration
	for i := range 3 * maxPauses {
		at += leastPause + time.Duration(i*7919%1000)*time.Millisecond
		all = append(all, energy.Span{From: at, To: at + leastPause})
		kept = addPause(kept, all[i])
	}
	for _, pause := range all {
		if !slices.ContainsFunc(kept, func(s energy.Span) bool { return s.From <= pause.From && pause.To <= s.To }) {
			t.Fatalf("%v is not among the %d pauses", pause, len(kept))
		}
	}
	if len(kept) != maxPauses {
		t.Errorf("%d pauses were kept", len(kept))
	}
}
