package runner

import (
	"context"
	"fmt"
	"runtime"
	"slices"

	"github.com/benchrow/benchrow/row"
)

const (
	leastSpares = 3
	// mostTries is the most spares for one place: what is lost so often is no hiccup.
	mostTries = 8
)

// spares gives the most spares that the row may send.
func (w *work) spares() int {
	if w.spec.Spares != nil {
		return *w.spec.Spares
	}
	places := 0
	for _, one := range w.workloads {
		if one.Spare != nil && !one.forEnergy {
			places += len(one.Planned)
		}
	}
	return max(leastSpares, places/4)
}

// series names the numbered prompts that a job's is one of.
func (j Job) series() row.Ask { return row.Ask{Workload: j.kind, Depth: j.Prompt.Depth} }

// replaceLost follows a workload with spares for the runs that a disturbance cost.
// The rules weigh a run against its peers, so one of an earlier workload may be among them.
func (s *schedule) replaceLost(ctx context.Context) error {
	allowed := s.work.spares()
	s.interim.Tokenizer = s.arm.counter.tokenizer
	for s.interim.Tokenizer != nil && s.spares < allowed {
		places, err := s.interim.Lost(ctx, s.log.events)
		if err != nil {
			return err
		}
		places = slices.DeleteFunc(places, func(place []int) bool { return s.sent[place[0]].fresh == nil || s.tries[place[0]] == mostTries })
		places = places[:min(len(places), allowed-s.spares)]
		for len(places) > 0 && !s.hasRoom(places) {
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

// hasRoom reports whether the bundle can hold spares for places, and the workloads that are left. A full one would cost the whole row.
func (s *schedule) hasRoom(places [][]int) bool {
	var spares []Job
	for _, index := range slices.Concat(places...) {
		spares = append(spares, s.sent[index])
	}
	return s.log.writer.CheckRoom(slices.Concat(events(jobsOf(s.left), false), events(spares, true))...) == nil
}

// sendSpare sends one request or batch in place of another.
func (s *schedule) sendSpare(ctx context.Context, place []int) error {
	s.spares++
	s.tries[place[0]]++
	jobs := make([]Job, len(place))
	for i, index := range place {
		j := s.sent[index]
		j.Prompt.Messages = j.fresh(j.Prompt, s.numbered[j.series()]+i).Messages
		j.Due, j.spare, j.replaces, j.extra = 0, s.spares, index, true
		jobs[i] = j
	}
	s.log.progress(fmt.Sprint("a spare for ", jobs[0]), 0, 0)
	if _, err := s.ask(ctx, jobs...); err != nil {
		return err
	}
	return s.checkpoint(ctx)
}
