package machine

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/benchrow/benchrow/energy"
	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/residency"
)

// Measurement is the energy that the machine took while a command ran, whoever used it.
type Measurement struct {
	// Command is the command line.
	Command []string `json:"command"`
	// ExitCode is its exit code, or 128 and the number of the signal that ended it.
	ExitCode int `json:"exit_code"`
	// Seconds is the time from its start to its end.
	Seconds float64 `json:"seconds"`
	// Simulated is true if a stand-in gave some of the figures.
	Simulated bool `json:"simulated"`
	// Meters has the cards, the processors and the box, in that order. The box holds the other two.
	Meters []Total `json:"meters"`
}

// Total is the sum of the sources of one kind. Meters of the box are never added: it has the figures of the first.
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

// Measure runs a command under the open meters and those of the cards, by default those granted, and passes it
// the signals; the end of ctx is passed on as SIGTERM. The error is for a card that is not there, or a command that could not be started.
func (m *Machine) Measure(ctx context.Context, cmd *exec.Cmd, signals <-chan os.Signal, names ...string) (*Measurement, error) {
	snapshot := residency.Read(ctx, m)
	devices, err := m.toMeter(ctx, names)
	if err != nil {
		return nil, fmt.Errorf("--cards: %w", err)
	}
	unmetered := keep(each.Map(devices, func(d Device) string { return d.Unmetered }), func(why string) bool { return why != "" })
	m.absent[energy.Card] = cmp.Or(snapshot.Unavailable, strings.Join(unmetered, "; "), "no GPU is listed, or none is granted")
	recording := context.WithoutCancel(ctx) // an interrupted command is still measured
	recorder := energy.Start(recording, time.Now(), m.Meters(devices)...)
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

	result := &Measurement{Command: cmd.Args, ExitCode: code, Seconds: (to - from).Seconds(), Simulated: snapshot.Simulated}
	var cards energy.Window
	for _, kind := range []energy.Kind{energy.Card, energy.CPU, energy.Box} {
		why := cmp.Or(m.absent[kind], "no such meter is open")
		window := energy.Window{Figures: energy.Figures{Status: energy.Unavailable, Faults: []energy.Fault{{Code: energy.NoMeter, Message: why}}}}
		ids, others := energy.NewTrace(recorder.Sources(), nil).IDs(kind), []string(nil)
		if main := energy.MainBox(recorder.Sources()); kind == energy.Box && main != "" {
			ids, others = []string{main}, slices.DeleteFunc(ids, func(id string) bool { return id == main })
		}
		if len(ids) > 0 {
			window = recorder.Window(recording, from, to, ids...)
		}
		switch kind {
		case energy.Card:
			cards = window
		case energy.Box:
			window = window.AgainstBoards(cards, energy.DefaultRules())
		}
		t := total(kind, window, recorder.Sources())
		for _, id := range others {
			other := recorder.Window(recording, from, to, id).AgainstBoards(cards, energy.DefaultRules())
			t.Sources = append(t.Sources, total(kind, other, recorder.Sources()).Sources...)
		}
		result.Meters = append(result.Meters, t)
		result.Simulated = result.Simulated || slices.ContainsFunc(recorder.Sources(), func(s energy.Source) bool { return s.Simulated })
	}
	return result, nil
}

// toMeter leaves out integrated GPUs beside discrete cards, unless they are named.
func (m *Machine) toMeter(ctx context.Context, names []string) ([]Device, error) {
	if len(names) > 0 {
		return m.Choose(ctx, residency.Selection{Cards: names, Shared: true})
	}
	p, err := m.pool(ctx)
	return p.candidates(), err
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
