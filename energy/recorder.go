package energy

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/benchrow/benchrow/internal/each"
)

const (
	// patience is how long a meter is given to answer one poll.
	patience = 2 * time.Second
	// breather is the least time between two polls of a meter.
	breather = 2 * time.Millisecond
	// closeBy is how lately a spared counter may have been read for that to serve a mark.
	closeBy = 20 * time.Millisecond
	// usualInterval serves a meter that asks for no interval.
	usualInterval = 100 * time.Millisecond
	// slowRead is how long a read may always take. Beyond it and the meter's
	// interval, the values cannot be placed in time and are dropped.
	slowRead = 250 * time.Millisecond
)

// Recorder polls meters, each in its own goroutine, so that one that hangs or
// fails costs only its own figures. It keeps the last million polls of each
// source, at 40 bytes each. It is safe for concurrent use.
type Recorder struct {
	epoch   time.Time
	stop    context.CancelFunc
	stopped <-chan struct{}
	pollers []*poller

	mu        sync.Mutex
	histories []*history
	polled    chan struct{} // closed and replaced after every poll
}

// poller is the state of one meter. The recorder's lock guards its times.
type poller struct {
	meter     Meter
	interval  time.Duration
	histories []*history
	nudge     chan struct{}
	done      chan struct{}

	// began and finished are the starts of the latest poll and of the latest
	// one that has returned.
	began, finished time.Time
	// spared is the time between reads of the counters, or 0 to read them at every poll.
	spared time.Duration
	// counted is the start of the latest poll that read them, or zero after a mark.
	counted time.Time
}

// Start polls the meters until [Recorder.Stop] is called or ctx ends. Times are
// counted from epoch, which should come from [time.Now] so that they are
// monotonic. It returns once each meter has had its first poll. Where two
// sources share an ID, the first is recorded.
func Start(ctx context.Context, epoch time.Time, meters ...Meter) *Recorder {
	ctx, stop := context.WithCancel(ctx)
	r := &Recorder{epoch: epoch, stop: stop, stopped: ctx.Done(), polled: make(chan struct{})}
	seen := map[string]bool{}
	for _, m := range meters {
		p := &poller{meter: m, interval: m.Interval(), nudge: make(chan struct{}, 1), done: make(chan struct{})}
		if p.interval <= 0 {
			p.interval = usualInterval
		}
		for _, s := range m.Sources() {
			if _, sparing := m.(SparingMeter); !sparing {
				s.CounterInterval = 0
			} else if s.CounterInterval > 0 {
				p.spared = min(cmp.Or(p.spared, s.CounterInterval), s.CounterInterval)
			}
			if !seen[s.ID] {
				seen[s.ID], s.Interval = true, p.interval
				p.histories = append(p.histories, &history{source: s})
			}
		}
		r.pollers, r.histories = append(r.pollers, p), append(r.histories, p.histories...)
	}
	now := time.Now()
	for _, p := range r.pollers {
		go r.run(ctx, p)
	}
	r.await(ctx, now)
	return r
}

func (r *Recorder) run(ctx context.Context, p *poller) {
	defer close(p.done)
	ticker := time.NewTicker(p.interval)
	defer ticker.Stop()
	for ctx.Err() == nil {
		began := r.poll(ctx, p)
		select {
		case <-ctx.Done():
		case <-ticker.C:
		case <-p.nudge:
			time.Sleep(breather - time.Since(began))
		}
	}
}

func (r *Recorder) poll(ctx context.Context, p *poller) time.Time {
	r.mu.Lock()
	began := time.Now()
	p.began = began
	ask, whole := p.meter.Read, began.Sub(p.counted) >= p.spared
	if whole {
		p.counted = began
	} else {
		ask = p.meter.(SparingMeter).ReadPower
	}
	r.mu.Unlock()

	readings, problem := read(ctx, ask)
	took := time.Since(began)
	if ctx.Err() != nil {
		return began
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	for _, h := range p.histories {
		reading := Reading{Error: problem}
		if i := slices.IndexFunc(readings, func(x Reading) bool { return x.Source == h.source.ID }); i >= 0 {
			reading = readings[i]
		}
		if !whole && reading.Watts == nil && reading.Error == "" {
			continue
		}
		if took > max(slowRead, p.interval) {
			reading = Reading{Error: cmp.Or(reading.Error, "the meter answered too slowly to place its reading in time")}
		}
		h.add(began.Sub(r.epoch)+took/2, reading)
	}
	p.finished = began
	close(r.polled)
	r.polled = make(chan struct{})
	return began
}

// read also returns the error of any source that has no reading.
func read(ctx context.Context, ask func(context.Context) []Reading) (readings []Reading, problem string) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	defer func() {
		if cause := recover(); cause != nil {
			problem = fmt.Sprint("the meter panicked: ", cause)
		}
	}()
	return ask(ctx), "the meter left this source out"
}

// Sources lists what is recorded, with each poll interval filled in. Keep this
// list with the samples.
func (r *Recorder) Sources() []Source {
	return each.Map(r.histories, func(h *history) Source { return h.source })
}

// Mark returns the time since the epoch. It also asks for a poll, without
// waiting for it, so that a window's edge has a sample close by. A [SparingMeter]'s counters
// are read for it, so mark the edges of windows and no more.
func (r *Recorder) Mark() time.Duration {
	now := time.Since(r.epoch)
	r.mu.Lock()
	for _, p := range r.pollers {
		if time.Since(p.counted) > closeBy {
			p.counted = time.Time{}
		}
	}
	r.mu.Unlock()
	r.nudge()
	return now
}

func (r *Recorder) nudge() {
	for _, p := range r.pollers {
		select {
		case p.nudge <- struct{}{}:
		default:
		}
	}
}

// Sync returns once every meter has been polled after now, or has failed to
// answer within two seconds, or ctx ends.
func (r *Recorder) Sync(ctx context.Context) {
	now := time.Now()
	r.nudge()
	r.await(ctx, now)
}

func (r *Recorder) await(ctx context.Context, now time.Time) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		r.mu.Lock()
		polled := r.polled
		waiting := slices.ContainsFunc(r.pollers, func(p *poller) bool { return p.finished.Before(now) && !p.hung() })
		r.mu.Unlock()
		if !waiting {
			return
		}
		select {
		case <-polled:
		case <-ctx.Done():
			return
		case <-r.stopped:
			return
		}
	}
}

func (p *poller) hung() bool { return p.began.After(p.finished) && time.Since(p.began) > patience }

// Drain returns, in order of time, the samples that are new since the last
// call. They remain available to windows.
func (r *Recorder) Drain() []Sample {
	var samples []Sample
	r.mu.Lock()
	for _, h := range r.histories {
		samples = h.appendSamples(samples, h.polls[h.drained:])
		h.drained = len(h.polls)
	}
	r.mu.Unlock()
	slices.SortStableFunc(samples, func(a, b Sample) int { return cmp.Compare(a.At, b.At) })
	return samples
}

// Stop takes a last poll and ends the recording. What was recorded can still be
// drained and measured. It abandons a meter that hangs, and closes none.
func (r *Recorder) Stop() {
	r.Mark()
	r.Sync(context.Background())
	r.stop()
	ctx, cancel := context.WithTimeout(context.Background(), slowRead)
	defer cancel()
	for _, p := range r.pollers {
		select {
		case <-p.done:
		case <-ctx.Done():
		}
	}
}
