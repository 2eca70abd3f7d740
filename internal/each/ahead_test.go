package each

import (
	"slices"
	"sync/atomic"
	"testing"
)

func TestAheadKeepsTheOrderAndLeavesNothingRunning(t *testing.T) {
	items := []int{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}
	for stop := 1; stop <= len(items); stop++ {
		var pulled int
		var finished atomic.Int64
		counted := func(yield func(int) bool) {
			for _, n := range items {
				if pulled++; !yield(n) {
					return
				}
			}
		}
		var got []int
		for n := range Ahead(counted, func(n int) (int, error) { finished.Add(1); return n, nil }) {
			if got = append(got, n); len(got) == stop {
				break
			}
		}
		if !slices.Equal(got, items[:stop]) || int(finished.Load()) != pulled || pulled >= stop+mostAhead {
			t.Errorf("stopped after %d: got %v; %d were begun and %d finished", stop, got, pulled, finished.Load())
		}
	}
}
