package runner

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/benchrow/benchrow/internal/plain"
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/sandbox"
)

const guardInterval = 500 * time.Millisecond

// guard watches the machine through a row. It ends the row when a limit is
// passed, and collects what Derive needs to know about other users of the cards.
type guard struct {
	s      *supervisor // only its settled parts: spec, folders, machine, epoch
	trip   context.CancelCauseFunc
	quit   chan struct{}
	worker sync.WaitGroup

	mu      sync.Mutex
	pids    func() []int
	loading bool
	events  []row.Event

	// The poller's own state.
	own      []int // every pid that the engine has had
	lastPoll time.Duration
	present  []row.Foreign
	first    residency.Snapshot
	told     map[string]bool
}

func startGuard(ctx context.Context, s *supervisor, trip context.CancelCauseFunc) *guard {
	g := &guard{s: s, trip: trip, quit: make(chan struct{}), pids: s.server.pids, told: map[string]bool{}}
	g.poll(ctx)
	g.worker.Go(func() {
		ticker := time.NewTicker(guardInterval)
		defer ticker.Stop()
		for {
			select {
			case <-g.quit:
				return
			case <-ticker.C:
				g.poll(ctx)
			}
		}
	})
	return g
}

// watch tells the guard of the engine's processes. box is nil for a server that already ran.
func (g *guard) watch(pids func() []int, box *sandbox.Box) {
	g.mu.Lock()
	g.pids = pids
	g.mu.Unlock()
	if box == nil {
		return
	}
	g.worker.Go(func() {
		select {
		case <-g.quit:
		case <-box.Done():
			g.trip(g.s.engineEnded(box))
		}
	})
}

// setLoading pauses the search for foreign processes: an engine's probes of
// the cards come and go too fast to be known as its own.
func (g *guard) setLoading(loading bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.loading = loading
}

// stop polls once more if all was measured, so that the last request is covered too.
func (g *guard) stop(ctx context.Context, measured bool) {
	close(g.quit)
	g.worker.Wait()
	if measured {
		g.poll(ctx)
	}
	g.track(nil, g.s.now())
}

func (g *guard) drain() []row.Event {
	g.mu.Lock()
	defer g.mu.Unlock()
	events := g.events
	g.events = nil
	return events
}

func (g *guard) keep(e row.Event) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.events = append(g.events, e)
}

func (g *guard) tripf(format string, args ...any) {
	g.trip(stopf(row.CodeGuardTripped, format, args...))
}

func (g *guard) poll(ctx context.Context) {
	limits := g.s.spec.Guard
	if why := g.s.lowMemory(); why != nil {
		g.trip(why)
	}
	if free := g.s.diskFree(); free != nil && float64(*free) < limits.DiskFloorMiB*mib {
		g.tripf("%s of disk was free, below the floor of %g MiB (disk_floor_mib)", plain.Bytes(*free), limits.DiskFloorMiB)
	}
	if len(g.s.machine.cards) > 0 && ctx.Err() == nil {
		g.pollCards(ctx)
	}
}

func (s *supervisor) lowMemory() *stop {
	floor := s.spec.Guard.HostFloorMiB
	if free, ok := s.options.host.availableMemory(); ok && float64(free) < floor*mib {
		return stopf(row.CodeGuardTripped, "%s of host memory was available, below the floor of %g MiB (host_floor_mib)", plain.Bytes(free), floor)
	}
	return nil
}

func (s *supervisor) tooHot(card residency.Card) *stop {
	limit := s.spec.Guard.TemperatureC
	if t := card.TemperatureCelsius; t != nil && float64(*t) > limit {
		return stopf(row.CodeGuardTripped, "card %d was at %d C, above the limit of %g C (temperature_c)", card.Index, *t, limit)
	}
	return nil
}

func (g *guard) pollCards(ctx context.Context) {
	asking, cancel := g.s.pulse.within(ctx, 10*time.Second, context.DeadlineExceeded)
	defer cancel()
	began := g.s.now()
	cards, limits := g.s.machine.cards, g.s.spec.Guard
	snapshot, err := g.s.machine.driver.Usage(asking)
	if err != nil {
		if ctx.Err() == nil {
			g.blind(err.Error())
		}
		return
	}
	g.mu.Lock()
	pids, loading := g.pids, g.loading
	g.mu.Unlock()
	strangers := residency.Foreign(snapshot, cards, g.own)
	if len(strangers) > 0 && pids != nil {
		g.own = slices.Compact(slices.Sorted(slices.Values(append(g.own, pids()...))))
		strangers = residency.Foreign(snapshot, cards, g.own)
	}
	// A stranger is not gone just because its card's list cannot be read.
	for _, uuid := range cards {
		card, listed := snapshot.Card(uuid)
		why := card.WhyUnreadable(residency.FieldProcesses)
		if listed && why == "" {
			continue
		}
		g.blind(cmp.Or(why, "the driver no longer lists "+uuid))
		for _, f := range g.present {
			if f.Card == uuid {
				strangers = append(strangers, f.ForeignProcess)
			}
		}
	}
	if !loading {
		g.track(strangers, g.s.now())
	}
	g.lastPoll = began

	var held int64
	for _, card := range snapshot.Cards {
		var here int64
		for _, p := range card.Processes {
			if p.Bytes != nil && slices.Contains(g.own, p.PID) {
				here += *p.Bytes
			}
		}
		held += here
		// For a server that already ran, every card counts as chosen until it holds one.
		watched := slices.Contains(cards, card.UUID) && (g.s.spec.URL == "" || here > 0)
		if why := g.s.tooHot(card); watched && why != nil {
			g.trip(why)
		}
	}
	if limits.GPUCeilingMiB > 0 && float64(held) > limits.GPUCeilingMiB*mib {
		g.tripf("the engine held %d MiB of GPU memory, above the ceiling of %g MiB (gpu_ceiling_mib)", held/mib, limits.GPUCeilingMiB)
	}
	g.review(snapshot)
}

func (g *guard) blind(why string) {
	if !g.told["blind"] {
		g.told["blind"] = true
		g.keep(row.Event{Finding: new(row.NewFinding(row.CodeResidencyUnknown, row.Warning, "/posture", "for a time, the guard could not see what ran on the cards: "+why))})
	}
}

// track keeps a span for each foreign process, from the poll before it was
// first seen to the poll at which it was gone.
func (g *guard) track(seen []residency.ForeignProcess, now time.Duration) {
	same := func(a, b residency.ForeignProcess) bool {
		return a.Card == b.Card && a.PID == b.PID && a.Competes() == b.Competes()
	}
	g.present = slices.DeleteFunc(g.present, func(f row.Foreign) bool {
		if slices.ContainsFunc(seen, func(p residency.ForeignProcess) bool { return same(p, f.ForeignProcess) }) {
			return false
		}
		f.Span.To = now
		g.keep(row.Event{Foreign: &f})
		return true
	})
	for _, p := range seen {
		if !slices.ContainsFunc(g.present, func(f row.Foreign) bool { return same(p, f.ForeignProcess) }) {
			f := row.Foreign{ForeignProcess: p}
			f.Span.From = g.lastPoll
			g.present = append(g.present, f)
		}
	}
}

// review keeps the first reading that shows each kind of throttling or change
// of limit, since these may be over by the end of a workload.
func (g *guard) review(snapshot residency.Snapshot) {
	if g.first.Cards == nil {
		g.first = snapshot
	}
	fresh := false
	for _, f := range residency.Review([]residency.Snapshot{g.first, snapshot}, g.s.machine.cards) {
		key := string(f.Code) + f.Card
		fresh, g.told[key] = fresh || !g.told[key], true
	}
	if fresh {
		g.keep(row.Event{Posture: &row.Posture{When: row.DuringWorkload, Snapshot: snapshot}})
	}
}
