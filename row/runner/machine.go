package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/benchrow/benchrow/energy"
	"github.com/benchrow/benchrow/energy/nut"
	"github.com/benchrow/benchrow/energy/rapl"
	"github.com/benchrow/benchrow/nvml"
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/row"
)

// machine is a row's cards and meters.
type machine struct {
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

// openMachine opens the driver and the meters. No card is chosen yet.
func openMachine(ctx context.Context, spec *Spec, options Options) (*machine, error) {
	m := &machine{driver: options.Driver}
	if m.driver == nil {
		if library, absent := nvml.Open(); absent != nil {
			m.driver = nvml.Unavailable(absent)
			m.unmetered = append(m.unmetered, "cards: "+absent.Error())
		} else {
			m.driver, m.library, m.closers = library, library, append(m.closers, library)
		}
	}
	if spec.NoEnergy {
		m.library, m.unmetered = nil, []string{"no_energy is set"}
		return m, nil
	}

	m.others = slices.Clone(options.Meters)
	if cpu, absent := rapl.Open(cmp.Or(options.raplRoot, rapl.DefaultRoot)); absent != nil {
		m.unmetered = append(m.unmetered, "cpu: "+absent.Error())
	} else {
		m.others = append(m.others, cpu)
	}
	if spec.NUT != "" {
		ups, err := nut.Open(ctx, spec.NUT)
		if err != nil {
			m.close()
			return nil, fmt.Errorf("the UPS: %w", err)
		}
		m.ups, m.others, m.closers = ups, append(m.others, ups), append(m.closers, ups)
	}
	m.use(nil)
	return m, nil
}

// use settles the cards, for the launch and the sensors alike.
func (m *machine) use(cards []string) {
	m.cards, m.meters = cards, slices.Clone(m.others)
	if m.library != nil && len(cards) > 0 {
		m.meters = append(m.meters, m.library.Meter(cards...))
	}
}

// useAll is for a server that already runs, and may load onto any card.
func (m *machine) useAll(ctx context.Context) {
	var cards []string
	for _, card := range residency.Read(ctx, m.driver).Cards {
		if card.UUID != "" {
			cards = append(cards, card.UUID)
		}
	}
	m.use(cards)
}

// disown drops the cards and the meters, for a server that may be on another machine.
func (m *machine) disown() {
	const why = "no process on this machine was identified as the engine; name it with --pid"
	m.driver = nvml.Unavailable(errors.New("the cards were not read, as " + why))
	m.others, m.ups, m.unmetered = nil, nil, []string{why}
	m.use(nil)
}

// record starts the meters.
func (m *machine) record(ctx context.Context, epoch time.Time) {
	if len(m.meters) > 0 {
		m.recorder = energy.Start(ctx, epoch, m.meters...)
	}
}

func (m *machine) describe() *row.Cards {
	c := &row.Cards{Chosen: m.cards, Unmetered: m.unmetered}
	if m.recorder != nil {
		c.Sources = m.recorder.Sources()
	}
	return c
}

func (m *machine) sources(kind energy.Kind) []energy.Source {
	var found []energy.Source
	for _, meter := range m.meters {
		for _, source := range meter.Sources() {
			if source.Kind == kind {
				found = append(found, source)
			}
		}
	}
	return found
}

// posture outlasts ctx, so that a signal does not pass for a failing driver.
func (m *machine) posture(ctx context.Context) *row.Posture {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	p := &row.Posture{Snapshot: residency.Read(ctx, m.driver)}
	if m.ups != nil {
		if state, err := m.ups.State(ctx); err == nil {
			p.UPS = &state
		}
	}
	return p
}

func (m *machine) close() {
	if m.recorder != nil {
		m.recorder.Stop()
	}
	m.locks.release()
	for _, c := range m.closers {
		c.Close()
	}
}
