package nvml

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/benchrow/benchrow/energy"
	"github.com/benchrow/benchrow/residency"
)

// backend is the part of a Library that needs cgo. Its calls may block.
type backend interface {
	snapshot(full bool) (residency.Snapshot, error)
	sources() []energy.Source
	power(uuid string, counter bool) energy.Reading
	simulated() bool
	shutdown() error
}

// maxCalls bounds the calls under way, so that polling a driver that hangs
// does not pile up threads.
const maxCalls = 32

// Library is an open NVML. It is safe for concurrent use.
type Library struct {
	backend backend

	mu     sync.Mutex
	calls  int
	closed bool
}

var _ residency.Driver = (*Library)(nil)

// Open loads and starts NVML. The error is an [*UnavailableError], which
// [Unavailable] turns into a driver.
func Open(opts ...Option) (*Library, error) {
	var o options
	for _, opt := range opts {
		opt(&o)
	}
	b, err := open(o)
	if err != nil {
		return nil, err
	}
	return &Library{backend: b}, nil
}

// Close shuts NVML down. It does not wait for a call that is under way: the
// last of those does the shutting down instead.
func (l *Library) Close() error {
	l.mu.Lock()
	idle := !l.closed && l.calls == 0
	l.closed = true
	l.mu.Unlock()
	if idle {
		return l.backend.shutdown()
	}
	return nil
}

// Simulated reports whether the library is a stand-in with no hardware behind it.
func (l *Library) Simulated() bool { return l.backend.simulated() }

// Snapshot reads the whole posture of every card. A field that the driver will
// not give is listed in its card as unreadable, and is no error.
func (l *Library) Snapshot(ctx context.Context) (residency.Snapshot, error) { return l.read(ctx, true) }

// Usage reads memory, temperature, power and its limits, activity, clock events and processes.
func (l *Library) Usage(ctx context.Context) (residency.Snapshot, error) { return l.read(ctx, false) }

func (l *Library) read(ctx context.Context, full bool) (residency.Snapshot, error) {
	s, err := call(ctx, l, func() (residency.Snapshot, error) { return l.backend.snapshot(full) })
	if err != nil {
		s = residency.Snapshot{Unavailable: err.Error(), Failed: true}
	}
	s.Simulated = l.Simulated()
	return s, err
}

// call runs f aside, because a call into a sick driver cannot be interrupted,
// and the caller must still be able to give up on it.
func call[T any](ctx context.Context, l *Library, f func() (T, error)) (T, error) {
	type result struct {
		value T
		err   error
	}
	var zero T
	if err := ctx.Err(); err != nil {
		return zero, err
	}
	if err := l.enter(); err != nil {
		return zero, err
	}
	done := make(chan result, 1)
	go func() {
		value, err := f()
		l.leave()
		done <- result{value, err}
	}()
	select {
	case r := <-done:
		return r.value, r.err
	case <-ctx.Done():
		return zero, fmt.Errorf("waiting for NVML: %w", ctx.Err())
	}
}

func (l *Library) enter() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return ErrClosed
	}
	if l.calls >= maxCalls {
		return fmt.Errorf("NVML has left %d calls unanswered; look for Xid errors in the kernel's log", l.calls)
	}
	l.calls++
	return nil
}

func (l *Library) leave() {
	l.mu.Lock()
	l.calls--
	last := l.closed && l.calls == 0
	l.mu.Unlock()
	if last {
		_ = l.backend.shutdown() // Close has returned, so there is nobody to tell.
	}
}

// Meter returns a meter of the cards with these UUIDs, or of every card if none
// is given. Each reading has the card's energy counter and its power, as far as
// the card offers them. The power is instantaneous where the driver has that,
// and otherwise its usual figure, on most cards a mean over one second, which
// the card's source then declares. A card that is not there gives readings with an error.
// It is an [energy.SparingMeter], since a counter that is read often loses energy.
func (l *Library) Meter(uuids ...string) energy.Meter {
	all := l.backend.sources()
	if len(uuids) == 0 {
		return &meter{l, all}
	}
	m := &meter{library: l}
	for i, uuid := range uuids {
		if slices.Contains(uuids[:i], uuid) {
			continue // A card named twice must not be summed twice.
		}
		source := energy.Source{ID: uuid, Kind: energy.Card}
		if at := slices.IndexFunc(all, func(s energy.Source) bool { return s.ID == uuid }); at >= 0 {
			source = all[at]
		}
		m.sources = append(m.sources, source)
	}
	return m
}

type meter struct {
	library *Library
	sources []energy.Source
}

func (m *meter) Sources() []energy.Source { return slices.Clone(m.sources) }

// Interval matches the fastest rate at which cards refresh their sensor.
func (m *meter) Interval() time.Duration { return 100 * time.Millisecond }

func (m *meter) Read(ctx context.Context) []energy.Reading { return m.read(ctx, true) }

// ReadPower implements [energy.SparingMeter].
func (m *meter) ReadPower(ctx context.Context) []energy.Reading { return m.read(ctx, false) }

func (m *meter) read(ctx context.Context, counter bool) []energy.Reading {
	readings := make([]energy.Reading, len(m.sources))
	var wg sync.WaitGroup
	// Cards are read side by side, since the readings share one timestamp and a
	// counter can take many milliseconds to answer.
	turns := make(chan struct{}, maxCalls/4)
	for i, source := range m.sources {
		turns <- struct{}{}
		wg.Go(func() {
			defer func() { <-turns }()
			r, err := call(ctx, m.library, func() (energy.Reading, error) { return m.library.backend.power(source.ID, counter), nil })
			if err != nil {
				r = energy.Reading{Source: source.ID, Error: err.Error()}
			}
			readings[i] = r
		})
	}
	wg.Wait()
	return readings
}
