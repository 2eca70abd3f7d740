package main

import (
	"testing"

	"github.com/benchrow/benchrow/internal/test/rowtest"
	"github.com/benchrow/benchrow/internal/test/testenv"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/compare"
)

func TestABatchOfStreamsCountsOnce(t *testing.T) {
	for batches, needed := range map[int]int{3: 3, 6: 0} {
		r := rowtest.Derive(t, rowtest.Journal(t, rowtest.Options{Depths: []int{64}, Repeats: batches, Streams: 4, Jitter: 0.05}))
		g := r.Groups[1]
		for _, s := range []row.Summary{g.Decode, g.TTFT, *g.Throughput} {
			if s.MoreNeeded != needed || (s.Interval == nil) != (needed > 0) {
				t.Errorf("%d batches: %+v", batches, s)
			}
		}
		a, err := compare.Rank([]*row.Row{r}, compare.Options{})
		testenv.Check(t, err)
		if got := a.Configurations[0].Groups[1].Decode.Interval; (got == nil) != (needed > 0) || got != nil && *got != *g.Decode.Interval {
			t.Errorf("%d batches: compare has %v, and the row %v", batches, got, g.Decode.Interval)
		}
	}
}
