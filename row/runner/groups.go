package runner

import (
	"slices"

	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/workload"
)

// groups lists the runs that measure will make, so that a journal without some of them shows it.
func (w *work) groups() []row.PlannedGroup {
	var groups []row.PlannedGroup
	add := func(j job, streams, runs int) {
		i := slices.IndexFunc(groups, func(g row.PlannedGroup) bool {
			return g.Workload == j.ask.Workload && g.Depth == j.ask.Depth && g.Streams == streams
		})
		if i < 0 {
			i, groups = len(groups), append(groups, row.PlannedGroup{Workload: j.ask.Workload, Depth: j.ask.Depth, Streams: streams})
		}
		groups[i].Runs += runs
	}
	for _, j := range w.main {
		add(j, 0, 1)
	}
	repeats := w.spec.Repeats
	if w.spec.Probes {
		add(w.probe(workload.Decode, 0), 0, repeats)
		add(w.probe(workload.Prefill, 0), 0, repeats)
		add(w.probe(workload.TTFT, 0), 0, max(repeats, leastTTFTRuns))
	}
	for _, streams := range w.spec.Concurrency {
		add(w.probe(workload.Concurrent, 0), streams, streams*repeats)
	}
	return groups
}
