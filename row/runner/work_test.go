package runner

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/benchrow/benchrow/row"
)

func TestThePlanListsEveryGroup(t *testing.T) {
	w, err := newWork(t.Context(), &Spec{Depths: []int{64, 128}, Repeats: 3, Probes: true, Concurrency: []int{2}}, nil)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, g := range w.groups() {
		got = append(got, fmt.Sprint(row.Group{Workload: g.Workload, Depth: g.Depth, Streams: g.Streams}.Name(), ": ", g.Runs))
	}
	if diff := cmp.Diff([]string{"ladder 64: 3", "ladder 128: 3", "decode: 3", "prefill: 3", "ttft: 12", "concurrency x2: 6"}, got); diff != "" {
		t.Error(diff)
	}
}
