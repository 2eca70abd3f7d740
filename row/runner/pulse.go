package runner

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/benchrow/benchrow/energy"
)

const (
	// leastPause is the shortest stretch between two beats that the journal holds.
	leastPause = 20 * time.Millisecond
	// The pulse is quick only while requests are in flight; otherwise it just keeps the limits fair.
	quickBeat = 10 * time.Millisecond
	slowBeat  = 100 * time.Millisecond
	// maxPauses is the most that are kept for one request or batch.
	maxPauses = 512
)

// A pulse knows when the supervisor itself was running: a stopped or starved
// process misses its beats. The row's limits count only that time.
type pulse struct {
	afterFunc alarms
	ticker    *time.Ticker
	quit      chan struct{}

	mu       sync.Mutex
	interval time.Duration
	last     time.Time
	awake    time.Duration
	epoch    time.Time // of the row's clock, while pauses are noted
	pauses   []energy.Span
}

// alarms calls f once limit has passed, unless stop is called first. Every limit
// and wait of a row is one, so a test can let them pass without waiting.
type alarms func(limit time.Duration, f func()) (stop func())

// startPulse starts a pulse whose alarms are after's, or else its own.
func startPulse(after alarms) *pulse {
	p := &pulse{ticker: time.NewTicker(slowBeat), quit: make(chan struct{}), interval: slowBeat, last: time.Now()}
	if p.afterFunc = after; after == nil {
		p.afterFunc = p.afterRunning
	}
	go func() {
		defer p.ticker.Stop()
		for {
			select {
			case <-p.quit:
				return
			case <-p.ticker.C:
				p.ran()
			}
		}
	}()
	return p
}

func (p *pulse) stop() { close(p.quit) }

// ran returns the time for which the supervisor has run. It is a beat itself,
// so whoever wakes first after a pause already knows of it.
func (p *pulse) ran() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.beat(time.Now())
	return p.awake
}

// heard is a beat that a stream's reader gives for nothing, being awake anyway.
// It puts off the next one, since waking is all that a beat costs.
func (p *pulse) heard(now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if now.Sub(p.last) >= quickBeat/10 {
		p.beat(now)
		p.ticker.Reset(p.interval)
	}
}

func (p *pulse) beat(now time.Time) {
	gap := now.Sub(p.last)
	if gap >= leastPause && !p.epoch.IsZero() {
		p.pauses = addPause(p.pauses, energy.Span{From: p.last.Sub(p.epoch), To: now.Sub(p.epoch)})
	}
	p.last, p.awake = now, p.awake+min(gap, 2*p.interval)
}

// addPause appends a pause. Past maxPauses it joins the two that lie closest, so none is ever left out.
func addPause(pauses []energy.Span, pause energy.Span) []energy.Span {
	if pauses = append(pauses, pause); len(pauses) <= maxPauses {
		return pauses
	}
	closest := 1
	for i := 2; i < len(pauses); i++ {
		if pauses[i].From-pauses[i-1].To < pauses[closest].From-pauses[closest-1].To {
			closest = i
		}
	}
	pauses[closest-1].To = pauses[closest].To
	return slices.Delete(pauses, closest, closest+1)
}

// during calls work, and returns the pauses meanwhile, on the clock that began at epoch.
func (p *pulse) during(epoch time.Time, work func()) []energy.Span {
	p.pace(quickBeat, epoch)
	work()
	return p.pace(slowBeat, time.Time{})
}

// throughout is during for work so long that its pauses, if they were joined, would seem longer than they were.
func (p *pulse) throughout(epoch time.Time, work func()) (pauses []energy.Span) {
	p.pace(quickBeat, epoch)
	done := make(chan struct{})
	go func() {
		defer close(done)
		work()
	}()
	for {
		select {
		case <-done:
			return append(pauses, p.pace(slowBeat, time.Time{})...)
		case <-time.After(maxPauses * leastPause):
			pauses = append(pauses, p.pace(quickBeat, epoch)...)
		}
	}
}

func (p *pulse) pace(interval time.Duration, epoch time.Time) (pauses []energy.Span) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.beat(time.Now())
	p.ticker.Reset(interval)
	pauses, p.pauses, p.interval, p.epoch = p.pauses, nil, interval, epoch
	return pauses
}

// afterRunning calls f once the supervisor has run for limit, unless stop is called first.
func (p *pulse) afterRunning(limit time.Duration, f func()) (stop func()) {
	due := p.ran() + limit
	var mu sync.Mutex
	var timer *time.Timer
	mu.Lock()
	defer mu.Unlock()
	timer = time.AfterFunc(limit, func() {
		mu.Lock()
		defer mu.Unlock()
		switch left := due - p.ran(); {
		case timer == nil:
		case left > 0:
			timer.Reset(left)
		default:
			f()
		}
	})
	return func() {
		mu.Lock()
		defer mu.Unlock()
		if timer != nil {
			timer.Stop()
			timer = nil
		}
	}
}

// within returns a context that ends with cause once the supervisor has run for limit.
func (p *pulse) within(ctx context.Context, limit time.Duration, cause error) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := p.afterFunc(limit, func() { cancel(cause) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}

// sleep reports false if ctx ended first.
func (p *pulse) sleep(ctx context.Context, d time.Duration) bool {
	waiting, cancel := p.within(ctx, d, nil)
	defer cancel()
	<-waiting.Done()
	return ctx.Err() == nil
}
