package runner

import (
	"cmp"
	"context"
	"maps"
	"runtime"
	"slices"
	"time"

	"github.com/benchrow/benchrow/energy"
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/machine"
)

// site is the machine that a row runs on: its cards, their locks, the meters and the work folder.
type site struct {
	recognizer Recognizer // the engine, if it is one

	spec   *Spec
	log    *rowLog
	host   host
	system string // as GOOS
	server *Server
	folder *workFolder
	guard  *guard // nil until the preflight has passed

	occupied   bool               // the engine was there first, and may hold any card already
	before     residency.Snapshot // the cards before the engine ran
	tentative  bool               // the card is an integrated GPU that nobody asked for, and which the engine may leave alone
	serving    []string           // the metered cards that hold the model, or until that is known, may
	denied     bool               // the cards were busy or locked
	rested     bool               // they have been seen at rest
	restless   bool               // they were waited for in vain
	lastWindow time.Duration      // when it ended

	machine   *machine.Machine
	filtered  bool // the arm says which cards its engine can drive
	driver    residency.Driver
	devices   []machine.Device // the chosen cards
	cards     []string         // their UUIDs
	locks     cardLocks
	given     []energy.Meter // by the caller
	meters    []energy.Meter
	unmetered []string
	recorder  *energy.Recorder // nil without meters
}

// instruments joins the options' instruments and the spec's.
func (o Options) instruments(spec *Spec) machine.Options {
	m := o.Machine
	m.Env, m.URLs = spec.Env, slices.Concat(m.URLs, spec.Meter)
	m.Driver, m.Addresses = cmp.Or(o.Driver, m.Driver), map[string]string{}
	if maps.Copy(m.Addresses, o.Machine.Addresses); spec.NUT != "" {
		m.Addresses["nut"] = spec.NUT
	}
	return m
}

// open makes the work folder, and opens the drivers and the meters. No card is chosen yet.
func (s *site) open(ctx context.Context, engine Engine, options Options) (err error) {
	if s.folder, err = newWorkFolder(); err != nil {
		return err
	}
	s.recognizer, _ = engine.(Recognizer)
	s.system = cmp.Or(options.system, runtime.GOOS)
	instruments := options.instruments(s.spec)
	if arm, ok := engine.(CardFilter); ok {
		instruments.Usable = func(all []machine.Device) []machine.Device { return arm.Usable(ctx, *s.spec, all) }
	}
	s.machine, s.filtered = machine.Open(instruments), instruments.Usable != nil
	s.given, s.unmetered = options.Meters, []string{"no_energy is set"}
	if !s.spec.NoEnergy {
		err = s.machine.OpenMeters(ctx)
	}
	s.use(nil)
	return err
}

// use settles the cards, for the launch and the sensors alike.
func (s *site) use(devices []machine.Device) {
	s.devices, s.cards, s.serving = devices, machine.UUIDs(devices), machine.UUIDs(devices)
	if s.driver = s.machine.Watching(devices); !s.spec.NoEnergy {
		s.meters = slices.Concat(s.given, s.machine.Meters(devices))
		s.unmetered = slices.Clone(s.machine.Unmetered)
		for _, d := range devices {
			if d.Unmetered != "" {
				s.unmetered = append(s.unmetered, "GPUs: "+d.Unmetered)
			}
		}
	}
}

// disown drops the cards and all meters but those named by URL, for a server that may be on another machine.
func (s *site) disown() {
	const why = "no process on this machine was identified as the engine; name it with --pid"
	s.use(nil)
	s.driver, s.meters, s.unmetered = residency.FixedDriver{Unavailable: "the GPUs were not read, as " + why, Failed: true}, s.machine.URLMeters(), []string{why}
}

// watch starts the meters and the guard, which ends the row with trip.
func (s *site) watch(ctx context.Context, trip context.CancelCauseFunc) {
	if len(s.meters) > 0 {
		s.recorder = energy.Start(context.WithoutCancel(ctx), s.log.epoch, s.meters...)
	}
	s.log.note(row.Event{Cards: s.describe()})
	s.guard = startGuard(ctx, s, trip)
}

// drain journals what the meters and the guard saw meanwhile.
func (s *site) drain() {
	if s.guard != nil {
		s.log.note(s.guard.drain()...)
	}
	if s.recorder != nil {
		for samples := range slices.Chunk(s.recorder.Drain(), 4096) {
			s.log.offer(row.Event{Samples: samples})
		}
	}
}

func (s *site) stopMeters(ctx context.Context, how ending) {
	if s.recorder != nil {
		if how == measured {
			s.outlastWindow(ctx)
		}
		s.recorder.Stop()
	}
	s.drain()
}

func (s *site) describe() *row.Cards {
	c := &row.Cards{Chosen: s.cards, Unmetered: s.unmetered}
	if s.recorder != nil {
		c.Sources = s.recorder.Sources()
	}
	return c
}

func (s *site) sources(kind energy.Kind) []energy.Source {
	var found []energy.Source
	for _, meter := range s.meters {
		for _, source := range meter.Sources() {
			if source.Kind == kind {
				found = append(found, source)
			}
		}
	}
	return found
}

// A stateMeter says more of itself than its power, for the posture.
type stateMeter interface {
	State(ctx context.Context) (energy.State, error)
}

// read outlasts ctx, so that a signal does not pass for a failing driver.
func (s *site) read(ctx context.Context) *row.Posture {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	p := &row.Posture{Snapshot: residency.Read(ctx, s.driver)}
	for _, meter := range s.meters {
		if box, ok := meter.(stateMeter); ok && p.UPS == nil {
			if state, err := box.State(ctx); err == nil {
				p.UPS = &state
			}
		}
	}
	return p
}

func (s *site) close() {
	if s.recorder != nil {
		s.recorder.Stop()
	}
	s.locks.release()
	if s.machine != nil {
		s.machine.Close()
	}
	if s.folder != nil && s.log.writer != nil {
		s.folder.leave()
	} else if s.folder != nil {
		s.folder.remove()
	}
}
