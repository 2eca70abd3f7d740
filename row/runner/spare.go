package runner

import (
	"context"
	"runtime"
	"slices"

	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/workload"
)

const (
	leastSpares = 3
	// mostTries is the most spares for one place: what is lost so often is no hiccup.
	mostTries = 8
)

// spares gives the most spares that the row may send.
func (w *work) spares() int {
	spec := w.spec
	if spec.Spares != nil {
		return *spec.Spares
	}
	places := len(w.main) + len(spec.Concurrency)*spec.Repeats
	if spec.Probes {
		places += 2*spec.Repeats + max(spec.Repeats, leastTTFTRuns)
	}
	return max(leastSpares, places/4)
}

// series names the numbered prompts that a job's is one of.
func (j job) series() row.Ask { return row.Ask{Workload: j.ask.Workload, Depth: j.ask.Depth} }

// spareFor makes a job like a lost one: with generated prompt number n, or with the user's own again.
func (w *work) spareFor(lost job, n int) job {
	var p workload.Prompt
	switch lost.ask.Workload {
	case row.WorkloadPrompts:
		return lost
	case row.WorkloadLadder:
		p = workload.Rung(lost.ask.Depth, n, w.salt)
	default:
		p = workload.Probe(workload.ProbeKind(lost.ask.Workload), n, w.salt)
	}
	lost.ask.PromptSHA256, lost.request.Messages, lost.text = p.Digest(), p.Messages, p.Text()
	return lost
}

// replaceLost follows a workload with spares for the runs that a disturbance cost.
// The rules weigh a run against its peers, so one of an earlier workload may be among them.
func (s *supervisor) replaceLost(ctx context.Context, kind row.Workload) error {
	allowed := s.work.spares()
	s.losses.Tokenizer = s.plan.Tokenizer
	measured := slices.ContainsFunc(s.sent, func(j job) bool { return j.ask.Workload == kind && !j.fill })
	for measured && s.plan.Tokenizer != nil && s.spares < allowed {
		places, err := s.losses.Find(ctx, s.journal)
		if err != nil {
			return err
		}
		places = slices.DeleteFunc(places, func(place []int) bool { return s.tries[place[0]] == mostTries })
		places = places[:min(len(places), allowed-s.spares)]
		for len(places) > 0 && !s.hasRoom(places, kind) {
			places = places[:len(places)/2]
		}
		runtime.GC() // now, and not in the middle of the next run
		if len(places) == 0 {
			break
		}
		for _, place := range places {
			if err := s.sendSpare(ctx, place); err != nil {
				return err
			}
		}
	}
	return nil
}

// hasRoom reports whether the bundle can hold spares for places, and the workloads after theirs. A full one would cost the whole row.
func (s *supervisor) hasRoom(places [][]int, kind row.Workload) bool {
	need := s.work.after(kind)
	for _, index := range slices.Concat(places...) {
		need = append(need, s.sent[index].events(s.sent[index].request.MaxTokens)...)
	}
	return s.writer.CheckRoom(need...) == nil
}

// sendSpare sends one request or batch in place of another.
func (s *supervisor) sendSpare(ctx context.Context, place []int) error {
	s.spares++
	s.tries[place[0]]++
	jobs := make([]job, len(place))
	for i, index := range place {
		lost := s.sent[index]
		jobs[i] = s.work.spareFor(lost, s.numbered[lost.series()]+i)
		jobs[i].spare, jobs[i].replaces, jobs[i].extra = s.spares, index, true
	}
	s.progress("a spare for "+jobs[0].describe(), 0, 0)
	if _, err := s.ask(ctx, jobs...); err != nil {
		return err
	}
	return s.checkpoint(ctx)
}
