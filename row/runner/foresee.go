package runner

import (
	"fmt"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/workload"
)

// bytesPerOutputToken is about what the journal takes for a token's text, time, size and id.
const bytesPerOutputToken = 20

// A stint is a job that is sent so many times, with other prompts of its size.
type stint struct {
	job
	times int
}

// stints lists the planned work in the order of the workloads. probes says whether the decode and prefill probes run.
func (w *work) stints(probes bool) []stint {
	var all []stint
	for _, j := range w.main {
		all = append(all, stint{j, 1})
	}
	if probes {
		all = append(all, stint{w.probe(workload.Decode, 1), w.spec.Repeats}, stint{w.probe(workload.Prefill, 1), w.spec.Repeats})
	}
	if w.spec.Probes {
		all = append(all, stint{w.probe(workload.TTFT, 1), max(w.spec.Repeats, leastTTFTRuns)})
	}
	for _, streams := range w.spec.Concurrency {
		j := w.probe(workload.Concurrent, 1)
		j.ask.Streams = streams
		all = append(all, stint{j, w.spec.Repeats * streams})
	}
	for _, j := range slices.Concat(w.items...) {
		all = append(all, stint{j, 1})
	}
	return all
}

// events stands in for what a job with so many tokens of output adds to the journal.
func (j job) events(output int) []row.Event {
	return []row.Event{
		{Text: &row.Text{Body: j.text}},
		{Text: &row.Text{Body: strings.Repeat(" ", output*bytesPerOutputToken)}},
		{Request: &row.Request{Ask: j.ask, Task: j.task}},
	}
}

// leastEvents stands in for the least that stints add to the journal.
func leastEvents(stints []stint) []row.Event {
	var events []row.Event
	for _, s := range stints {
		events = append(events, slices.Repeat(s.events(0), s.times)...)
	}
	return events
}

// after stands in for the workloads that follow one.
func (w *work) after(kind row.Workload) []row.Event {
	stints := w.stints(w.spec.Probes)
	for i, s := range slices.Backward(stints) {
		if s.ask.Workload == kind {
			return leastEvents(stints[i+1:])
		}
	}
	return nil
}

// foresee refuses work that a bundle cannot hold however short the replies
// are, and warns of work that fits only if the model ends them early.
func (w *work) foresee() ([]row.Finding, error) {
	stints := w.stints(w.spec.Probes)
	var requests, bytes int
	for _, s := range stints {
		requests, bytes = requests+s.times, bytes+s.times*(len(s.text)+s.request.MaxTokens*bytesPerOutputToken)
	}
	if err := row.CheckRoom(append(leastEvents(stints), row.Event{Plan: &row.Plan{Tasks: w.tasks}})...); err != nil {
		return nil, fmt.Errorf("%d requests are too much for one row (%w); lower repeats, depths or limit, or use a sweep", requests, err)
	}
	if bytes > maxPromptBytes {
		return []row.Finding{row.NewFinding(row.CodeBundleFull, row.Warning, "/state", fmt.Sprintf(
			"if every reply runs to its limit, the journal needs about %d MiB; a row that fills its bundle is stopped, and has no figures", bytes/mib))}, nil
	}
	return nil, nil
}
