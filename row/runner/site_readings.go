package runner

import (
	"cmp"
	"context"
	"time"

	"github.com/benchrow/benchrow/internal/plain"
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/row"
)

const (
	mib = 1 << 20
	gib = 1 << 30
)

// inspect reads the machine before the engine runs.
func (s *site) inspect(ctx context.Context, plan *Plan) {
	s.noteUnlocked()
	s.log.note(row.Event{Cards: s.describe()})
	s.before = s.posture(ctx, row.AtStart, "")
	s.log.note(row.Event{Demand: s.demand(plan)})
	s.foresee()
	if why := s.lowMemory(); why != nil {
		s.log.finding(why.finding)
	}
	for _, card := range s.before.Cards {
		if why := s.tooHot(card); why != nil && s.locks.held[card.UUID] && !s.tentative {
			s.log.finding(why.finding)
		}
	}
}

// during reads the machine before and after a workload.
func (s *site) during(ctx context.Context, kind row.Workload, run func() error) error {
	s.posture(ctx, row.BeforeWorkload, kind)
	before := s.host.use(s.server.PIDs())
	if err := run(); err != nil {
		return err
	}
	if use := s.host.use(s.server.PIDs()).since(before); use != nil {
		use.Workload = kind
		s.log.note(row.Event{HostUse: use})
	}
	s.posture(ctx, row.AfterWorkload, kind)
	s.guard.look(ctx)
	return nil
}

// usage reads what is cheap to read of the cards. A failure gives no cards, and is for the guard to report.
func (s *site) usage(ctx context.Context) residency.Snapshot {
	ctx, cancel := s.log.clock.within(ctx, 10*time.Second, context.DeadlineExceeded)
	defer cancel()
	snapshot, _ := s.driver.Usage(ctx)
	return snapshot
}

// awaitRelease reads the cards once the engine has ended. A driver frees a dead process's memory a moment later.
func (s *site) awaitRelease(ctx context.Context, pids []int) {
	for try := range 25 {
		state := residency.Released(s.before, s.read(ctx).Snapshot, s.cards, pids).State
		// Unknown may be a board that is still freeing, or a driver that will never say.
		if state != residency.ReleaseHeld && (state != residency.ReleaseUnknown || len(s.cards) == 0 || try >= 5) {
			break
		}
		s.log.clock.sleep(ctx, 200*time.Millisecond)
	}
	s.posture(ctx, row.AfterUnload, "")
}

func (s *site) posture(ctx context.Context, when row.Moment, workload row.Workload) residency.Snapshot {
	p := s.read(ctx)
	p.When, p.Workload, p.EnginePIDs = when, workload, s.server.PIDs()
	if len(p.Snapshot.Cards) > 0 || p.UPS != nil || workload == "" {
		s.log.note(row.Event{Posture: p})
	}
	return p.Snapshot
}

func (s *site) demand(plan *Plan) *residency.Demand {
	limits := s.spec.Admission
	d := &residency.Demand{
		WeightsBytes: cmp.Or(plan.ExpectedGPUBytes, plan.Model.WeightsBytes), KV: plan.KV, HeadroomBytes: residency.DefaultHeadroomBytes,
		DiskFreeBytes: s.diskFree(), DiskFloorBytes: int64(s.spec.Guard.DiskFloorMiB * mib),
	}
	if limits.HeadroomGiB != nil {
		d.HeadroomBytes = int64(*limits.HeadroomGiB * gib)
	}
	if limits.LineGiB > 0 {
		d.LineBytes = new(int64(limits.LineGiB * gib))
	}
	// A server that already runs may hold the model, and so the memory, by now.
	if s.spec.requires(row.RequireWhole) && !s.occupied {
		d.FreeBytes = s.before.FreeBytes(s.cards)
	}
	return d
}

// diskFree is the lesser of the free space under the bundle and under the scratch folder.
func (s *site) diskFree() *int64 {
	var least *int64
	for _, dir := range []string{s.spec.Out, s.folder.path} {
		if free, ok := freeDisk(dir); ok && (least == nil || free < *least) {
			least = &free
		}
	}
	return least
}

func (s *site) lowMemory() *stop {
	floor := s.spec.Guard.HostFloorMiB
	if free, ok := s.host.availableMemory(); ok && float64(free) < floor*mib {
		return stopf(row.CodeGuardTripped, "%s of host memory was available, below the floor of %g MiB (host_floor_mib)", plain.Bytes(free), floor)
	}
	return nil
}

func (s *site) tooHot(card residency.Card) *stop {
	limit := s.spec.Guard.TemperatureC
	if t := card.TemperatureCelsius; t != nil && float64(*t) > limit {
		return stopf(row.CodeGuardTripped, "GPU %d was at %d C, above the limit of %g C (temperature_c)", card.Index, *t, limit)
	}
	return nil
}
