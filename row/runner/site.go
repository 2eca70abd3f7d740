package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/benchrow/benchrow/energy"
	"github.com/benchrow/benchrow/energy/nut"
	"github.com/benchrow/benchrow/energy/rapl"
	"github.com/benchrow/benchrow/nvml"
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/row"
)

// site is the machine that a row runs on: its cards, their locks, the meters and the work folder.
type site struct {
	spec   *Spec
	log    *rowLog
	host   host
	server *Server
	folder *workFolder
	guard  *guard // nil until the preflight has passed

	occupied   bool               // the engine was there first, and may hold any card already
	before     residency.Snapshot // the cards before the engine ran
	serving    []string           // the metered cards that hold the model, or until that is known, may
	lastWindow time.Duration      // when it ended

	driver    residency.Driver
	cards     []string // the chosen ones, by UUID
	locks     cardLocks
	library   *nvml.Library  // nil unless it is to meter the cards
	others    []energy.Meter // than the library's
	meters    []energy.Meter
	ups       *nut.Meter
	unmetered []string
	recorder  *energy.Recorder // nil without meters
	closers   []io.Closer
}

// open makes the work folder, and opens the driver and the meters. No card is chosen yet.
func (s *site) open(ctx context.Context, options Options) (err error) {
	if s.folder, err = newWorkFolder(); err != nil {
		return err
	}
	spec := s.spec
	s.driver = options.Driver
	if s.driver == nil {
		if library, absent := nvml.Open(); absent != nil {
			s.driver = nvml.Unavailable(absent)
			s.unmetered = append(s.unmetered, "cards: "+absent.Error())
		} else {
			s.driver, s.library, s.closers = library, library, append(s.closers, library)
		}
	}
	if spec.NoEnergy {
		s.library, s.unmetered = nil, []string{"no_energy is set"}
		return nil
	}

	s.others = slices.Clone(options.Meters)
	if cpu, absent := rapl.Open(cmp.Or(options.raplRoot, rapl.DefaultRoot)); absent != nil {
		s.unmetered = append(s.unmetered, "cpu: "+absent.Error())
	} else {
		s.others = append(s.others, cpu)
	}
	if spec.NUT != "" {
		ups, err := nut.Open(ctx, spec.NUT)
		if err != nil {
			return fmt.Errorf("the UPS: %w", err)
		}
		s.ups, s.others, s.closers = ups, append(s.others, ups), append(s.closers, ups)
	}
	s.use(nil)
	return nil
}

// use settles the cards, for the launch and the sensors alike.
func (s *site) use(cards []string) {
	s.cards, s.serving, s.meters = cards, cards, slices.Clone(s.others)
	if s.library != nil && len(cards) > 0 {
		s.meters = append(s.meters, s.library.Meter(cards...))
	}
}

// useAll is for a server that already runs, and may load onto any card.
func (s *site) useAll(ctx context.Context) {
	var cards []string
	for _, card := range residency.Read(ctx, s.driver).Cards {
		if card.UUID != "" {
			cards = append(cards, card.UUID)
		}
	}
	s.use(cards)
}

// disown drops the cards and the meters, for a server that may be on another machine.
func (s *site) disown() {
	const why = "no process on this machine was identified as the engine; name it with --pid"
	s.driver = nvml.Unavailable(errors.New("the cards were not read, as " + why))
	s.others, s.ups, s.unmetered = nil, nil, []string{why}
	s.use(nil)
}

// selection gives the variables that keep a launched engine to the chosen cards.
func (s *site) selection() map[string]string {
	env := map[string]string{"CUDA_DEVICE_ORDER": "PCI_BUS_ID"}
	if len(s.cards) > 0 {
		env["CUDA_VISIBLE_DEVICES"] = strings.Join(s.cards, ",")
	} else if granted, set := os.LookupEnv("CUDA_VISIBLE_DEVICES"); set {
		env["CUDA_VISIBLE_DEVICES"] = granted // a scheduler's grant holds even where the cards cannot be read
	}
	return env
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

// read outlasts ctx, so that a signal does not pass for a failing driver.
func (s *site) read(ctx context.Context) *row.Posture {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	p := &row.Posture{Snapshot: residency.Read(ctx, s.driver)}
	if s.ups != nil {
		if state, err := s.ups.State(ctx); err == nil {
			p.UPS = &state
		}
	}
	return p
}

func (s *site) close() {
	if s.recorder != nil {
		s.recorder.Stop()
	}
	s.locks.release()
	for _, c := range s.closers {
		c.Close()
	}
	if s.folder != nil && s.log.writer != nil {
		s.folder.leave()
	} else if s.folder != nil {
		s.folder.remove()
	}
}
