package residency_test

import (
	"context"

	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/residency/residencytest"
)

const (
	mib = 1 << 20
	gib = 1 << 30

	engine, stranger = 100, 200
)

var card0, card1, card2 = residencytest.UUID(0), residencytest.UUID(1), residencytest.UUID(2)

type change func(*residencytest.Driver)

// machine is a snapshot of three cards, of 24, 48 and 24 GiB.
func machine(changes ...change) residency.Snapshot {
	d := residencytest.New(residencytest.Card(0, 24*gib), residencytest.Card(1, 48*gib), residencytest.Card(2, 24*gib))
	for _, c := range changes {
		c(d)
	}
	return residency.Read(context.Background(), d)
}

func hold(card, pid int, bytes int64) change {
	return func(d *residencytest.Driver) { d.Hold(card, pid, bytes) }
}

func put(card int, p residency.Process) change {
	return func(d *residencytest.Driver) { d.Put(card, p) }
}

func update(card int, f func(*residency.Card)) change {
	return func(d *residencytest.Driver) { d.Update(card, f) }
}

// unlisted is memory in use that no listed process owns.
func unlisted(card int, bytes int64) change {
	return update(card, func(c *residency.Card) { *c.MemoryUsedBytes += bytes })
}

// fromHost is a process as a container sees it, under the host's pid.
func fromHost(card int, bytes int64) change {
	return put(card, residency.Process{PID: 98765, Kind: residency.Compute, Bytes: &bytes, Outside: true})
}

func desktop(card int) change {
	return put(card, residency.Process{PID: 300, Name: "firefox", Kind: residency.Graphics, Bytes: new(int64(7 * gib))})
}

var (
	noGPU    = residency.Snapshot{Unavailable: "no driver"}
	notAsked = residency.Snapshot{Unavailable: "no cgo", Failed: true}
)
