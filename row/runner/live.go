package runner

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/benchrow/benchrow/row"
)

// Live says how a running row is getting on.
type Live struct {
	// Elapsed is the time since the row began.
	Elapsed time.Duration
	// Left estimates the time that the planned requests still need, from those so far; 0 if there is no estimate.
	Left time.Duration
	// Requests counts those in flight.
	Requests int
	// Waited is the time since they were sent.
	Waited time.Duration
	// Chunks counts the chunks of output that they have had; most engines send a token in each. It is 0 during the prefill.
	Chunks int64
}

// liveState is what a watcher needs to know. A stream touches only its counter.
type liveState struct {
	chunks atomic.Int64

	mu     sync.Mutex
	flying []Job
	sent   time.Time
	groups map[row.Ask]*pace
	// The latest seconds for a prompt's token and an output's, for groups that have not begun.
	perPrompt, perOutput float64
}

// pace is the planned work of one group, in requests or batches.
type pace struct {
	planned, done  int
	took           time.Duration
	prompt, output int     // the tokens of all that are planned
	least          float64 // the seconds of each, for its energy window
}

func (j Job) group() row.Ask {
	return row.Ask{Workload: j.kind, Group: j.Prompt.Group, Depth: j.Prompt.Depth, Streams: j.streams, Repeat: j.task}
}

// expect learns the work that the measuring will do, and the least seconds of an energy window.
func (l *liveState) expect(workloads []Workload, window float64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.groups = map[row.Ask]*pace{}
	for _, w := range workloads {
		for _, batch := range w.Planned {
			j := batch[0]
			p := cmp.Or(l.groups[j.group()], &pace{})
			l.groups[j.group()] = p
			p.planned, p.prompt, p.output = p.planned+1, p.prompt+len(batch)*j.tokens(nil), p.output+j.MaxTokens
			if traits := w.Kind.Traits(); traits.Window != "" && !traits.Scored {
				p.least = cmp.Or(j.lasts, window)
			}
		}
	}
}

func (l *liveState) begin(jobs []Job) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.flying, l.sent = jobs, time.Now()
	l.chunks.Store(0)
}

// end learns from the requests that were in flight; x is one of them.
func (l *liveState) end(x *Exchange) {
	l.mu.Lock()
	defer l.mu.Unlock()
	j := l.flying[0]
	if p := l.groups[j.group()]; p != nil && j.spare == 0 {
		p.took += time.Since(l.sent)
		if !j.extra {
			p.done++
		}
	}
	if n := len(x.arrivals); n > 0 && len(l.flying) == 1 {
		// A short prompt's time is mostly overhead.
		if tokens := j.tokens(nil); l.perPrompt == 0 || tokens >= 128 || j.fill && j.kind.Traits().WarmUp {
			l.perPrompt = x.arrivals[0].Seconds() / float64(max(tokens, 1))
		}
		if n > answerTokens {
			l.perOutput = (x.arrivals[n-1] - x.arrivals[0]).Seconds() / float64(n-1)
		}
	}
	l.flying = nil
}

func (l *liveState) now(began time.Time) Live {
	l.mu.Lock()
	defer l.mu.Unlock()
	live := Live{Elapsed: time.Since(began), Requests: len(l.flying)}
	if live.Requests > 0 {
		live.Waited, live.Chunks = time.Since(l.sent), l.chunks.Load()
	}
	var left float64
	for key, p := range l.groups {
		each := (float64(p.prompt)*l.perPrompt + float64(p.output)*l.perOutput) / float64(p.planned)
		if p.done > 0 {
			each = p.took.Seconds() / float64(p.done)
		}
		each = max(each, p.least)
		left += each * float64(p.planned-p.done)
		if live.Requests > 0 && !l.flying[0].extra && l.flying[0].group() == key {
			left -= min(live.Waited.Seconds(), each)
		}
	}
	live.Left = seconds(max(left, 0))
	return live
}

// tell calls watch once a second until stop returns.
func (l *liveState) tell(clock *pulse, watch func(Live)) (stop func()) {
	if watch == nil {
		return func() {}
	}
	ctx, quit := context.WithCancel(context.Background())
	began := time.Now()
	var teller sync.WaitGroup
	teller.Go(func() {
		for clock.sleep(ctx, time.Second) {
			watch(l.now(began))
		}
	})
	return func() {
		quit()
		teller.Wait()
	}
}
