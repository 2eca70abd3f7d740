// Package residencytest is a fake GPU driver for tests of code that uses
// package residency. It keeps the books of card memory, and simulates nothing
// else. Every snapshot from it is marked as simulated.
package residencytest

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	"github.com/benchrow/benchrow/residency"
)

// Card returns an idle card with every posture field set.
func Card(index int, memoryBytes int64) residency.Card {
	return residency.Card{
		Index: index, UUID: UUID(index), Name: "Simulated GPU",
		BusID: fmt.Sprintf("00000000:%02X:00.0", index+1), VBIOSVersion: "00.00.00.00.00",
		MemoryTotalBytes: new(memoryBytes), MemoryFreeBytes: new(memoryBytes),
		MemoryUsedBytes: new(int64(0)), MemoryReservedBytes: new(int64(0)),
		PowerDrawWatts: new(30.0), PowerLimitWatts: new(300.0), EnforcedPowerLimitWatts: new(300.0),
		DefaultPowerLimitWatts: new(350.0), MaxPowerLimitWatts: new(400.0),
		SMClockMHz: new(1700), MaxSMClockMHz: new(2100), MemoryClockMHz: new(9500),
		PCIeGeneration: new(4), MaxPCIeGeneration: new(4), PCIeWidthLanes: new(16), MaxPCIeWidthLanes: new(16),
		PersistenceMode: new(false), PerformanceState: new(0), TemperatureCelsius: new(35), UtilizationPercent: new(0),
	}
}

// UUID returns the UUID that [Card] gives the card with an index.
func UUID(index int) string {
	return fmt.Sprintf("GPU-%08x-0000-4000-8000-000000000000", 0xfa4e0000+uint32(index))
}

// Driver is a [residency.Driver] whose state a test changes while it is read.
// It is safe for concurrent use.
type Driver struct {
	mu    sync.Mutex
	state residency.Snapshot
	err   error
}

// New returns a driver with some cards. With none, it is a machine that has no
// GPU.
func New(cards ...residency.Card) *Driver {
	s := residency.Snapshot{DriverVersion: "0.0-simulated", Cards: cards, Simulated: true}
	if len(cards) == 0 {
		s = residency.Snapshot{Unavailable: "the simulated machine has no GPU", Simulated: true}
	}
	return &Driver{state: clone(s)}
}

// Snapshot returns a copy of the state.
func (d *Driver) Snapshot(ctx context.Context) (residency.Snapshot, error) {
	if err := ctx.Err(); err != nil {
		return residency.Snapshot{Simulated: true}, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.err != nil {
		return residency.Snapshot{Simulated: true}, d.err
	}
	return clone(d.state), nil
}

// Usage is the same as Snapshot.
func (d *Driver) Usage(ctx context.Context) (residency.Snapshot, error) { return d.Snapshot(ctx) }

// Hold makes a compute process hold some bytes on the card with an index, in
// place of what it held there before.
func (d *Driver) Hold(index, pid int, bytes int64) {
	d.Put(index, residency.Process{PID: pid, Kind: residency.Compute, Bytes: &bytes})
}

// Put is Hold for any process: named, graphics, or with unreadable memory.
func (d *Driver) Put(index int, p residency.Process) {
	d.Update(index, func(c *residency.Card) {
		remove(c, p.PID)
		c.Processes = append(c.Processes, p)
		book(c, p, 1)
	})
}

// Release takes a process off every card.
func (d *Driver) Release(pid int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for i := range d.state.Cards {
		remove(&d.state.Cards[i], pid)
	}
}

// Update changes the card with an index. It panics if there is none.
func (d *Driver) Update(index int, change func(*residency.Card)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	i := slices.IndexFunc(d.state.Cards, func(c residency.Card) bool { return c.Index == index })
	if i < 0 {
		panic(fmt.Sprintf("residencytest: the driver has no card %d", index))
	}
	change(&d.state.Cards[i])
	d.state = clone(d.state)
}

// Fail makes every read fail with err, until it is called with nil.
func (d *Driver) Fail(err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.err = err
}

func remove(c *residency.Card, pid int) {
	c.Processes = slices.DeleteFunc(c.Processes, func(p residency.Process) bool {
		if p.PID == pid {
			book(c, p, -1)
		}
		return p.PID == pid
	})
}

func book(c *residency.Card, p residency.Process, sign int64) {
	if p.Bytes != nil && c.MemoryUsedBytes != nil && c.MemoryFreeBytes != nil {
		*c.MemoryUsedBytes += sign * *p.Bytes
		*c.MemoryFreeBytes -= sign * *p.Bytes
	}
}

// clone goes through JSON, as a recorded snapshot does, so that no pointer is
// shared between the driver and its callers.
func clone(s residency.Snapshot) residency.Snapshot {
	var out residency.Snapshot
	data, err := json.Marshal(s)
	if err == nil {
		err = json.Unmarshal(data, &out)
	}
	if err != nil {
		panic("residencytest: " + err.Error())
	}
	return out
}
