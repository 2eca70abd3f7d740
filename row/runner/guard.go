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
)

const (
	guardInterval = 500 * time.Millisecond
	// calming is how long a card's utilization may go on showing work that has ended.
	calming = 2 * time.Second
)

// guard watches the machine through a row. It ends the row when a limit is
// passed, and collects what Derive needs to know about other users of the cards.
//
// It polls from the launch to the last request. The ceiling on GPU memory is summed over all cards; the floors are MemAvailable,
// and the disk under both the bundle and the work folder. A machine that is already short of either, or a card that is already too
// hot, refuses the row in the preflight, so a dry run and the doctor show it.
//
// The limits on time count only while the supervisor itself runs (see pulse), and waiting for a card does not count. Before a
// reply's first output, the allowed silence is silence_s x streams x (1 + prompt tokens / 4096). Keep-alive bytes count as life, so
// only runtime_s ends an engine that sends nothing else.
//
// These stop nothing:
//
//   - A neighbour that works on a serving card, seen or not. It voids the runs and energy windows that it overlapped, from when it
//     may have begun to the poll at which it had stopped. One that only sits there is a warning.
//   - A time for which the driver does not list a card's processes. That is a warning, and a process that was there counts as still there.
//   - Throttling, a changed power limit, swapping, busy CPUs or a jump of the wall clock, which are warnings. A power cap is information.
//   - A meter that fails, which costs only its own figures.
//   - A request that the engine refuses after the warm-up, which voids that run.
//   - An engine that fails to unload or ignores SIGTERM. It is killed, and the row stands.
type guard struct {
	site     *site
	trip     context.CancelCauseFunc
	watching context.Context
	quit     context.CancelFunc
	worker   sync.WaitGroup

	mu      sync.Mutex
	pids    func() []int
	loading bool
	events  []row.Event

	// The state of polling the cards.
	polling sync.Mutex
	watch   residency.Watch
	own     []int // every pid that the engine has had
	present []row.Foreign
	first   residency.Snapshot
	told    map[string]bool
}

func startGuard(ctx context.Context, s *site, trip context.CancelCauseFunc) *guard {
	g := &guard{site: s, trip: trip, pids: s.server.pids, told: map[string]bool{}}
	g.watching, g.quit = context.WithCancel(context.WithoutCancel(ctx))
	g.poll(ctx)
	if !s.occupied {
		g.look(ctx)
	}
	g.worker.Go(func() {
		for s.log.clock.sleep(g.watching, guardInterval) {
			g.poll(ctx)
		}
	})
	return g
}

// follow tells the guard of a launched engine's processes, and of how to learn that it has ended.
func (g *guard) follow(pids func() []int, ended <-chan struct{}, why func() error) {
	g.mu.Lock()
	g.pids = pids
	g.mu.Unlock()
	g.worker.Go(func() {
		select {
		case <-g.watching.Done():
		case <-ended:
			g.trip(why())
		}
	})
}

// setLoading pauses the search for foreign processes: an engine's probes of
// the cards come and go too fast to be known as its own.
func (g *guard) setLoading(loading bool) {
	g.mu.Lock()
	g.loading = loading
	g.mu.Unlock()
	g.polling.Lock()
	defer g.polling.Unlock()
	g.watch.Loading() // even if it is over before the next poll
}

// stop polls once more if all was measured, so that the last request is covered too.
func (g *guard) stop(ctx context.Context, measured bool) {
	g.quit()
	g.worker.Wait()
	if measured {
		g.poll(ctx)
	}
	g.track(nil, g.site.log.now())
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
	limits := g.site.spec.Guard
	if why := g.site.lowMemory(); why != nil {
		g.trip(why)
	}
	if free := g.site.diskFree(); free != nil && float64(*free) < limits.DiskFloorMiB*mib {
		g.tripf("%s of disk was free, below the floor of %g MiB (disk_floor_mib)", plain.Bytes(*free), limits.DiskFloorMiB)
	}
	if len(g.site.cards) > 0 && ctx.Err() == nil {
		g.pollCards(ctx, residency.Serving)
	}
}

// look reads the cards while the engine has no work, which shows up a neighbour whose activity the driver does not give.
func (g *guard) look(ctx context.Context) {
	if len(g.site.cards) == 0 {
		return
	}
	for waited := time.Duration(0); waited < calming; waited += waitInterval {
		if !residency.UnexplainedWork(g.site.usage(ctx), g.site.cards, g.site.server.PIDs()) || !g.site.log.clock.sleep(ctx, waitInterval) {
			break
		}
	}
	if ctx.Err() == nil {
		g.pollCards(ctx, residency.Resting)
	}
}

func (g *guard) pollCards(ctx context.Context, stage residency.Stage) {
	g.polling.Lock()
	defer g.polling.Unlock()
	asking, cancel := g.site.log.clock.within(ctx, 10*time.Second, context.DeadlineExceeded)
	defer cancel()
	began := g.site.log.now()
	cards, limits := g.site.cards, g.site.spec.Guard
	snapshot, err := g.site.driver.Usage(asking)
	if err != nil {
		if ctx.Err() == nil {
			g.blind(err.Error())
		}
		return
	}
	g.mu.Lock()
	pids, loading := g.pids, g.loading
	g.mu.Unlock()
	if pids != nil && (len(residency.Foreign(snapshot, cards, g.own)) > 0 || len(g.own) == 0) {
		g.own = slices.Compact(slices.Sorted(slices.Values(append(g.own, pids()...))))
	}
	strangers := g.watch.See(snapshot, cards, g.own, stage, began)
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
				strangers = append(strangers, residency.Sighting{ForeignProcess: f.ForeignProcess})
			}
		}
	}
	if !loading {
		g.track(strangers, g.site.log.now())
	}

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
		watched := slices.Contains(cards, card.UUID) && (!g.site.occupied && !g.site.tentative || here > 0)
		if why := g.site.tooHot(card); watched && why != nil {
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
		g.keep(row.Event{Finding: new(row.NewFinding(row.CodeResidencyUnknown, row.Warning, "/posture", "for a time, the guard could not see what ran on the GPUs: "+why))})
	}
}

// track keeps a span for each foreign process, from when it may have come, or begun
// to work, to the poll at which it was gone or had stopped.
func (g *guard) track(seen []residency.Sighting, now time.Duration) {
	same := func(a residency.Sighting, b residency.ForeignProcess) bool {
		return a.Card == b.Card && a.PID == b.PID && a.Unseen == b.Unseen && a.Competes() == b.Competes()
	}
	g.present = slices.DeleteFunc(g.present, func(f row.Foreign) bool {
		if slices.ContainsFunc(seen, func(p residency.Sighting) bool { return same(p, f.ForeignProcess) }) {
			return false
		}
		f.Span.To = now
		g.keep(row.Event{Foreign: &f})
		return true
	})
	for _, p := range seen {
		if !slices.ContainsFunc(g.present, func(f row.Foreign) bool { return same(p, f.ForeignProcess) }) {
			f := row.Foreign{ForeignProcess: p.ForeignProcess}
			f.Span.From = p.Since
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
	for _, f := range residency.Review([]residency.Snapshot{g.first, snapshot}, g.site.cards) {
		key := string(f.Code) + f.Card
		fresh, g.told[key] = fresh || !g.told[key], true
	}
	if fresh {
		g.keep(row.Event{Posture: &row.Posture{When: row.DuringWorkload, Snapshot: snapshot}})
	}
}
