package runner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/benchrow/benchrow/energy"
	"github.com/benchrow/benchrow/energy/nut"
	"github.com/benchrow/benchrow/energy/rapl"
	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/nvml"
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/row"
)

// machine is a row's cards and meters.
type machine struct {
	driver    residency.Driver
	cards     []string // the chosen ones, by UUID
	locks     cardLocks
	meters    []energy.Meter
	ups       *nut.Meter
	unmetered []string
	recorder  *energy.Recorder // nil without meters
	closers   []io.Closer
}

// openMachine resolves the cards once, for the launch and the sensors alike.
// pid is the process behind a URL.
func openMachine(ctx context.Context, s *supervisor, pid int) (_ *machine, err error) {
	m := &machine{driver: s.options.Driver}
	defer func() {
		if err != nil {
			m.close()
		}
	}()
	var library *nvml.Library
	if m.driver == nil {
		var absent error
		if library, absent = nvml.Open(); absent != nil {
			m.driver = nvml.Unavailable(absent)
			m.unmetered = append(m.unmetered, "cards: "+absent.Error())
		} else {
			m.driver, m.closers = library, append(m.closers, library)
		}
	}
	if err := m.choose(ctx, s, pid); err != nil {
		return nil, err
	}
	if s.spec.NoEnergy {
		m.unmetered = []string{"no_energy is set"}
		return m, nil
	}

	m.meters = slices.Clone(s.options.Meters)
	if library != nil && len(m.cards) > 0 {
		m.meters = append(m.meters, library.Meter(m.cards...))
	}
	if cpu, absent := rapl.Open(rapl.DefaultRoot); absent != nil {
		m.unmetered = append(m.unmetered, "cpu: "+absent.Error())
	} else {
		m.meters = append(m.meters, cpu)
	}
	if s.spec.NUT != "" {
		if m.ups, err = nut.Open(ctx, s.spec.NUT); err != nil {
			return nil, fmt.Errorf("the UPS: %w", err)
		}
		m.meters, m.closers = append(m.meters, m.ups), append(m.closers, m.ups)
	}
	return m, nil
}

// choose picks and locks the cards. A card that is busy or locked refuses the
// row; one that does not exist is bad input.
func (m *machine) choose(ctx context.Context, s *supervisor, pid int) error {
	var selection residency.Selection
	for _, card := range s.spec.Cards {
		selection.Cards = append(selection.Cards, string(card))
	}
	if granted, set := os.LookupEnv("CUDA_VISIBLE_DEVICES"); set {
		selection.Visible = &granted
	}
	if s.spec.URL != "" {
		if pid == 0 {
			return nil
		}
		if len(selection.Cards) == 0 {
			// The server may load onto any card; those that it takes are locked at ready.
			for _, card := range residency.Read(ctx, m.driver).Cards {
				if card.UUID != "" {
					m.cards = append(m.cards, card.UUID)
				}
			}
			return nil
		}
		selection.Own = append(identity.Descendants(pid), pid)
	}

	for {
		snapshot := residency.Read(ctx, m.driver)
		cards, err := m.take(snapshot, selection)
		_, busy := errors.AsType[*residency.BusyError](err)
		locked := errors.Is(err, residency.ErrLocked)
		switch {
		case err == nil:
			m.cards = cards
			return nil
		case !busy && !locked:
			return err
		case s.spec.Wait && (locked || slices.ContainsFunc(snapshot.Cards, func(c residency.Card) bool { return isLocked(c.UUID) })):
			s.progress("waiting for another row to free the card", 0, 0)
			if !sleep(ctx, 500*time.Millisecond) {
				return context.Cause(ctx)
			}
		case locked:
			s.early = append(s.early, row.NewFinding(row.CodeCardLocked, row.Error, "/residency/cards", err.Error()))
			return nil
		default:
			s.early = append(s.early, row.NewFinding(row.CodeForeignProcess, row.Error, "/residency/cards", err.Error()))
			return nil
		}
	}
}

// take chooses among the cards that no other row holds, and locks its choice.
func (m *machine) take(snapshot residency.Snapshot, selection residency.Selection) ([]string, error) {
	for _, card := range snapshot.Cards {
		if isLocked(card.UUID) {
			selection.Skip = append(selection.Skip, card.UUID)
		}
	}
	cards, err := residency.Choose(snapshot, selection)
	if err != nil {
		return nil, err
	}
	return cards, m.locks.take(cards)
}

// disown drops the cards and the meters, for a server that may be on another machine.
func (m *machine) disown() {
	m.locks.release()
	m.cards, m.meters, m.ups = nil, nil, nil
	m.unmetered = []string{"no process on this machine was identified as the engine; name it with --pid"}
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

func (m *machine) posture(ctx context.Context) *row.Posture {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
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
