package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/benchrow/benchrow/energy"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/workload"
)

// usualSearchPoints is for the estimate of the time left.
const usualSearchPoints = 6

func (w *work) traffic() ([]Workload, error) {
	plan := w.spec.trafficPlan()
	if plan == nil {
		return nil, nil
	}
	var batch []Job
	for i := range plan.Depths {
		batch = append(batch, w.arrival(plan, "", row.TrafficLoad{}, i))
	}
	points := len(plan.Loads)
	if plan.Search != "" {
		points += usualSearchPoints
	}
	return []Workload{{Kind: row.WorkloadTraffic, Planned: slices.Repeat([][]Job{batch}, points), Run: func(ctx context.Context, a *Asker) error {
		return a.s.traffic(ctx, plan)
	}}}, nil
}

// arrival makes request number n of a load.
func (w *work) arrival(plan *row.TrafficPlan, series string, load row.TrafficLoad, n int) Job {
	depth := plan.Depth(load, n)
	return Job{Prompt: workload.TrafficPrompt(series, depth, n, w.salt), MaxTokens: w.spec.MaxTokens, Think: w.spec.Think,
		kind: row.WorkloadTraffic, label: fmt.Sprint("traffic at depth ", depth), lasts: plan.DurationSeconds}
}

// traffic offers each load in turn.
func (s *schedule) traffic(ctx context.Context, plan *row.TrafficPlan) error {
	var points []row.TrafficPoint
	offered := map[row.TrafficLoad]int{}
	for load, more := plan.Next(nil); more; load, more = plan.Next(points) {
		p := &point{s: s, plan: plan, index: len(points), Offer: row.Offer{TrafficLoad: load}}
		// A load has the same prompts in every row, and new ones if it is offered again.
		p.series, offered[load] = fmt.Sprint(load.Name(), " ", offered[load]), offered[load]+1
		searching := p.index >= len(plan.Loads)
		if searching {
			s.log.progress("searching for the capacity: "+load.Name(), 0, 0)
		} else {
			s.log.progress("traffic of "+load.Name(), p.index+1, len(plan.Loads))
		}
		if err := p.run(ctx); err != nil {
			return err
		}
		if points = append(points, row.TrafficPoint{}); !searching {
			continue
		}
		if s.interim.Tokenizer = s.arm.plan.Tokenizer; s.interim.Tokenizer == nil {
			return nil // no point could be judged, and the row says why
		}
		var err error
		if points, err = s.interim.Points(ctx, s.log.events); err != nil {
			return err
		}
	}
	return nil
}

// A point is one load while it is offered.
type point struct {
	row.Offer
	s      *schedule
	plan   *row.TrafficPlan
	index  int
	series string

	streams  sync.WaitGroup
	mu       sync.Mutex
	outcomes []outcome
}

func (p *point) job(n int) Job { return p.s.work.arrival(p.plan, p.series, p.TrafficLoad, n) }

// run offers the load, waits for every reply, and only then journals them.
func (p *point) run(ctx context.Context) error {
	s := p.s
	if err := cmp.Or(context.Cause(ctx), s.log.failure()); err != nil {
		return err
	}
	due, end := p.plan.Schedule(p.index, p.TrafficLoad)
	openers := make([]Job, len(due))
	for n := range openers {
		openers[n] = p.job(n)
	}
	runtime.GC() // now, and not under the load
	window := row.Window{Purpose: row.TrafficWork, Task: p.index, Span: energy.Span{From: s.site.mark()}}
	s.live.begin(openers[:1])
	cpu, known := s.site.host.ownCPU()
	pauses := s.log.clock.throughout(s.log.epoch, func() {
		sending, stop := context.WithCancel(ctx)
		defer stop()
		p.From = s.log.now()
		for n, j := range openers {
			if j.Due = p.From + due[n]; !p.await(sending, j.Due) {
				break
			}
			p.streams.Go(func() { p.user(ctx, sending, stop, j, len(openers)) })
		}
		p.streams.Wait()
		p.await(sending, p.From+end)
	})
	if after, _ := s.site.host.ownCPU(); known {
		p.ClientCores = new((after - cpu) / (s.log.now() - p.From).Seconds())
	}
	window.Span.To = s.site.mark()
	s.live.end(&Exchange{})

	s.log.note(row.Event{Offer: &p.Offer})
	for part := range slices.Chunk(pauses, maxPauses) {
		s.log.offer(row.Event{Pauses: part})
	}
	if _, err := s.keep(ctx, p.outcomes, 0); err != nil {
		return err
	}
	s.site.window(window)
	// An engine may still be working on what was given up. A request behind those keeps that out of what follows.
	if slices.ContainsFunc(p.outcomes, func(r outcome) bool { return r.job.arrival.GivenUp }) {
		last := s.work.probe(workload.WarmUp, p.index+2)
		last.fill, last.extra = true, true
		if _, err := s.ask(ctx, last); err != nil {
			return err
		}
	}
	return s.checkpoint(ctx)
}

// await waits for a time on the row's clock. That runs on while the supervisor is stopped, as arrivals do.
func (p *point) await(ctx context.Context, at time.Duration) bool {
	if wait := at - p.s.log.now(); wait > 0 {
		select {
		case <-ctx.Done():
		case <-time.After(wait):
		}
	}
	return ctx.Err() == nil
}

// user sends a request and, under a load of users, those that follow it. It calls stop, which ends sending, if the row cannot go on.
func (p *point) user(ctx, sending context.Context, stop func(), j Job, streams int) {
	type end struct {
		read   time.Time
		broken bool
	}
	for {
		n, ended, asked := j.Prompt.Repeat, make(chan end, 2), j
		asked.whole = func(read time.Time) { ended <- end{read, false} }
		p.streams.Go(func() {
			r := p.send(ctx, asked, min(streams, maxConcurrency))
			if errors.Is(r.err, errSilent) || r.x.sent.IsZero() {
				stop()
			}
			ended <- end{r.x.read, r.err != nil || r.report.Finish == ""}
		})
		if p.Users == 0 {
			return
		}
		j = p.job(n + p.Users) // while the engine works
		e, again := <-ended, false
		if j.Due, again = p.plan.Again(p.index, p.Offer, n, e.read.Sub(p.s.log.epoch), e.broken); !again || !p.await(sending, j.Due) {
			return
		}
	}
}

// patience is how long an arrival waits for its first output, so that a rate far above the capacity ends; 0 for ever.
func (p *point) patience() time.Duration {
	if limit := p.plan.SLO.TTFTSeconds; limit > 0 && p.Users == 0 {
		return max(time.Minute, seconds(5*limit))
	}
	return 0
}

func (p *point) send(outer context.Context, j Job, streams int) outcome {
	log := p.s.log
	began := time.Now()
	j.arrival = &row.Arrival{Point: p.index, Began: began.Sub(log.epoch)}
	ctx, giveUp := context.WithCancel(outer)
	defer giveUp()
	if wait := p.patience(); wait > 0 {
		j.answered = log.clock.afterFunc(wait, giveUp)
		defer j.answered()
	}
	r := p.s.exchange(ctx, j, streams)
	r.x.posted = nil
	if r.err != nil && outer.Err() == nil {
		if j.arrival.GivenUp = ctx.Err() != nil; j.arrival.GivenUp {
			r.err = fmt.Errorf("it had no output after %s, and was given up", p.patience())
		}
		// A server that takes no more connections has failed the request. A lack of descriptors is benchrow's own, and ends the row.
		if r.x.sent.IsZero() && !errors.Is(r.err, syscall.EMFILE) {
			r.x.sent, r.x.read = began, time.Now()
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	r.index, p.outcomes = len(p.outcomes), append(p.outcomes, r)
	return r
}
