// Package machine uses this machine's instruments outside a row: [Meters]
// measures the energy of a command, and [Examine] says what a row could prove here.
package machine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"github.com/benchrow/benchrow/energy"
	"github.com/benchrow/benchrow/energy/nut"
	"github.com/benchrow/benchrow/energy/rapl"
	"github.com/benchrow/benchrow/nvml"
	"github.com/benchrow/benchrow/residency"
)

// Options chooses the instruments.
type Options struct {
	// Cards are indices or UUIDs; default: every card.
	Cards []string
	// NUT is a UPS, as UPS@HOST:PORT.
	NUT string
	// RAPLRoot and NVML replace the machine's own powercap folder and driver library.
	RAPLRoot string
	NVML     []nvml.Option
}

// Meters are the instruments that could be opened.
type Meters struct {
	meters    []energy.Meter
	absent    map[energy.Kind]string // why a kind has no meter
	closers   []io.Closer
	simulated bool
}

// Open opens what there is. It fails only for a card or a UPS that was asked for by name.
func Open(ctx context.Context, o Options) (*Meters, error) {
	m := &Meters{absent: map[energy.Kind]string{}}
	err := m.openCards(ctx, o)
	if cpu, absent := rapl.Open(o.RAPLRoot); absent != nil {
		m.absent[energy.CPU] = absent.Error()
	} else {
		m.meters = append(m.meters, cpu)
	}
	if o.NUT == "" {
		m.absent[energy.Box] = "no UPS was named with --nut"
	} else if ups, failed := nut.Open(ctx, o.NUT); failed != nil {
		err = errors.Join(err, fmt.Errorf("the UPS: %w", failed))
	} else {
		m.meters, m.closers = append(m.meters, ups), append(m.closers, ups)
	}
	if err != nil {
		m.Close()
		return nil, err
	}
	return m, nil
}

func (m *Meters) openCards(ctx context.Context, o Options) error {
	library, err := nvml.Open(o.NVML...)
	if err != nil {
		if m.absent[energy.Card] = err.Error(); len(o.Cards) > 0 {
			return fmt.Errorf("--cards: %w", err)
		}
		return nil
	}
	m.closers, m.simulated = append(m.closers, library), library.Simulated()
	var uuids []string
	if len(o.Cards) > 0 {
		// Only the names are kept, since a busy card can be metered like any other.
		snapshot := residency.Read(ctx, library)
		for i, card := range snapshot.Cards {
			snapshot.Cards[i] = residency.Card{Index: card.Index, UUID: card.UUID, Name: card.Name}
		}
		selection := residency.Selection{Cards: o.Cards}
		if granted, set := os.LookupEnv("CUDA_VISIBLE_DEVICES"); set {
			selection.Visible = &granted
		}
		if uuids, err = residency.Choose(snapshot, selection); err != nil {
			return fmt.Errorf("--cards: %w", err)
		}
	}
	m.meters, m.absent[energy.Card] = append(m.meters, library.Meter(uuids...)), "the driver lists no card"
	return nil
}

// Close closes the instruments.
func (m *Meters) Close() {
	for _, c := range m.closers {
		c.Close()
	}
}

// Measurement is the energy that the machine took while a command ran, whoever used it.
type Measurement struct {
	// Command is the command line.
	Command []string `json:"command"`
	// ExitCode is its exit code, or 128 and the number of the signal that ended it.
	ExitCode int `json:"exit_code"`
	// Seconds is the time from its start to its end.
	Seconds float64 `json:"seconds"`
	// Simulated is true if a stand-in for the driver gave the cards' figures.
	Simulated bool `json:"simulated"`
	// Meters has the cards, the processors and the box, in that order. The box holds the other two.
	Meters []Total `json:"meters"`
}

// Total is the sum of the sources of one kind.
type Total struct {
	// Kind is what was measured.
	Kind energy.Kind `json:"kind"`
	energy.Figures
	// Sources holds each one's share.
	Sources []Source `json:"sources,omitempty"`
}

// Source is one sensor's figures.
type Source struct {
	// ID names the sensor.
	ID string `json:"id"`
	// Name is the device's model.
	Name string `json:"name,omitempty"`
	energy.Figures
}

// Measure runs a command and passes it the signals; the end of ctx is passed
// on as SIGTERM. The error is for a command that could not be started.
func (m *Meters) Measure(ctx context.Context, cmd *exec.Cmd, signals <-chan os.Signal) (*Measurement, error) {
	recording := context.WithoutCancel(ctx) // an interrupted command is still measured
	recorder := energy.Start(recording, time.Now(), m.meters...)
	defer recorder.Stop()

	from := recorder.Mark()
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("cannot run the command: %w", err)
	}
	code, err := wait(ctx, cmd, signals)
	to := recorder.Mark()
	if err != nil {
		return nil, err
	}

	result := &Measurement{Command: cmd.Args, ExitCode: code, Seconds: (to - from).Seconds(), Simulated: m.simulated}
	var cards energy.Window
	for _, kind := range []energy.Kind{energy.Card, energy.CPU, energy.Box} {
		sources := slices.DeleteFunc(slices.Clone(recorder.Sources()), func(s energy.Source) bool { return s.Kind != kind })
		var ids []string
		for _, source := range sources {
			ids = append(ids, source.ID)
		}
		window := energy.Window{Figures: energy.Figures{Status: energy.Unavailable, Faults: []energy.Fault{{Code: energy.NoMeter, Message: m.absent[kind]}}}}
		if len(ids) > 0 {
			window = recorder.Window(recording, from, to, ids...)
		}
		switch kind {
		case energy.Card:
			cards = window
		case energy.Box:
			window = window.AgainstBoards(cards, energy.DefaultRules())
		}
		result.Meters = append(result.Meters, total(kind, window, sources))
	}
	return result, nil
}

func total(kind energy.Kind, window energy.Window, sources []energy.Source) Total {
	t := Total{Kind: kind, Figures: window.Figures}
	for _, part := range window.Sources {
		source := Source{ID: part.Source, Figures: part.Figures}
		if at := slices.IndexFunc(sources, func(s energy.Source) bool { return s.ID == part.Source }); at >= 0 {
			source.Name = sources[at].Name
		}
		if len(window.Sources) == 1 {
			source.Figures = window.Figures // with what only the sum was held against
		}
		t.Sources = append(t.Sources, source)
	}
	return t
}

func wait(ctx context.Context, cmd *exec.Cmd, signals <-chan os.Signal) (code int, err error) {
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	for cancelled := ctx.Done(); ; {
		select {
		case <-cancelled:
			cancelled = nil
			_ = cmd.Process.Signal(syscall.SIGTERM) // it may have ended just now
		case s := <-signals:
			// A terminal sends these two to the command as well, and a second Ctrl-C often means "kill".
			if typed := s == os.Interrupt || s == syscall.SIGQUIT; !typed || !inForeground() {
				_ = cmd.Process.Signal(s)
			}
		case err := <-ended:
			if cmd.ProcessState == nil {
				return 0, err
			}
			if status, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
				return 128 + int(status.Signal()), nil
			}
			return cmd.ProcessState.ExitCode(), nil
		}
	}
}
