// Package plug reads the power of a whole machine from a smart plug, from Home
// Assistant, or from a command that prints watts. A meter is named by a URL:
//
//	shelly://[USER:PASSWORD@]HOST[:PORT]
//	tasmota://[USER:PASSWORD@]HOST[:PORT]
//	homeassistant://[TOKEN@]HOST[:PORT]/ENTITY
//	exec:[refresh=5s] COMMAND
//
// The first three take the options ?channel=N, refresh=5s and tls=true.
//
// On these devices a GET can cut the power. So only fixed read routes are sent, no
// redirect is followed, and no proxy is used. No source, reading or error holds a secret.
//
// Watts are integrated. A plug's own total moves in steps as large as a whole window.
//
// # What is read
//
//   - Shelly: /shelly, then /status or /rpc/Shelly.GetStatus. A refresh of 1 s is assumed.
//   - Tasmota: the command "Status 10". A refresh of 1 s is assumed, trailing the load by 4 s.
//     A reflashed plug must be calibrated, and needs "WattRes 1".
//   - Home Assistant: /api/states/ENTITY, in W or kW. A refresh of 30 s is assumed.
//   - A command: it runs without a shell, and prints watts on each line. If it prints one
//     line and ends, it is run again at each refresh, which is 1 s by default.
//
// A channel counts from 0, and is needed if several draw power. A secret that the URL leaves out
// comes from [PasswordVariable] or [TokenVariable]. Secrets and a command's arguments stay out of
// bundles; a sweep refuses a URL that holds a secret, and stores no command's arguments.
//
// The package is tested against made-up servers and recorded replies, not real devices.
package plug

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/benchrow/benchrow/energy"
)

// The schemes. Each is also the ID of its meter's one source.
const (
	Shelly        = "shelly"
	Tasmota       = "tasmota"
	HomeAssistant = "homeassistant"
	Exec          = "exec"
)

// mostWatts is more than any machine draws.
const mostWatts = 1e6

// A channel is what one outlet reads.
type channel struct {
	watts float64
	// beside holds what else the sensor measures. If that changes, the same watts are a new value.
	beside string
}

// A device reads its channels, by their numbers.
type device func(ctx context.Context) (map[string]channel, error)

// Meter is an [energy.Meter] of the kind [energy.Box]. It is safe for concurrent use.
type Meter struct {
	source  energy.Source
	read    device
	channel string
	stop    func()

	mu   sync.Mutex
	last channel
}

// Open finds out what the URL names, and reads it once.
func Open(ctx context.Context, url string) (*Meter, error) {
	a, err := parse(url)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second+a.refresh)
	defer cancel()
	m := &Meter{source: energy.Source{ID: a.scheme, Kind: energy.Box, Refresh: time.Second}}
	if a.scheme == Exec {
		err = m.start(ctx, a)
	} else {
		c := newClient(a)
		m.stop = c.http.CloseIdleConnections
		m.read, err = devices[a.scheme](ctx, c, &m.source)
	}
	if err == nil {
		err = m.choose(ctx, a.channel)
	}
	if err != nil {
		m.stop()
		return nil, err
	}
	m.source.Refresh = cmp.Or(a.refresh, m.source.Refresh)
	// A value that is held for a refresh trails the load as a mean over that time does.
	m.source.Averaging, m.source.Interval = max(m.source.Averaging, m.source.Refresh), min(m.source.Refresh, time.Second)
	return m, nil
}

// choose takes the named channel, or the only one, or the only one that draws.
func (m *Meter) choose(ctx context.Context, named string) error {
	all, err := m.read(ctx)
	if err != nil {
		return err
	}
	var drawing, listed []string
	for _, number := range slices.Sorted(maps.Keys(all)) {
		if all[number].watts != 0 || len(all) == 1 {
			drawing = append(drawing, number)
		}
		listed = append(listed, fmt.Sprintf("%s at %g W", number, all[number].watts))
	}
	if m.channel = named; named == "" && len(drawing) == 1 {
		m.channel = drawing[0]
	}
	var found bool
	switch m.last, found = all[m.channel]; {
	case len(all) == 0:
		return errors.New("the device measures no power; use a model with a power meter")
	case !found:
		return fmt.Errorf("its channels are %s; name the one that feeds this machine with ?channel=N", strings.Join(listed, ", "))
	}
	return m.last.check()
}

func (c channel) check() error {
	switch {
	case c.watts < 0:
		return errors.New("its power is negative; if it has a clamp, turn that round")
	case !(c.watts <= mostWatts):
		return errors.New("its power is not a possible number of watts")
	}
	return nil
}

// Sources implements [energy.Meter].
func (m *Meter) Sources() []energy.Source { return []energy.Source{m.source} }

// Interval implements [energy.Meter].
func (m *Meter) Interval() time.Duration { return m.source.Interval }

// Read implements [energy.Meter].
func (m *Meter) Read(ctx context.Context) []energy.Reading {
	all, err := m.read(ctx)
	now, found := all[m.channel]
	if err == nil && !found {
		err = errors.New("the reply has no power")
	}
	if err = cmp.Or(err, now.check()); err != nil {
		return []energy.Reading{{Source: m.source.ID, Error: err.Error()}}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	renewed := now.beside != m.last.beside
	m.last = now
	return []energy.Reading{{Source: m.source.ID, Watts: &now.watts, Renewed: renewed}}
}

// Close ends the connections, or the command.
func (m *Meter) Close() error {
	m.stop()
	return nil
}
