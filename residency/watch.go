package residency

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/benchrow/benchrow/internal/plain"
)

// activityLag is how long ago the work began that a reading of activity shows.
const activityLag = time.Second

// Stage is what the caller's own engine is doing while the cards are read.
type Stage int

// The stages.
const (
	// Serving means that it may be at work, so the card's utilization says nothing of others.
	Serving Stage = iota
	// Resting means that it has no work, or has not started.
	Resting
)

// Sighting is a neighbour as a [Watch] judges it.
type Sighting struct {
	ForeignProcess
	// Since is the earliest time from which that may have held.
	Since time.Duration
}

// A Watch follows the neighbours on some cards from one reading to the next, and judges them by what they do.
// Where the driver gives no activity for a process, or does not list it, it goes by memory that arrives,
// and by the card's utilization while the engine rests. The zero Watch is ready for use.
type Watch struct {
	tenants map[seat]*tenant
	last    time.Duration
	loading bool
}

// seat is a process on a card, or all that are unseen there.
type seat struct {
	card   string
	pid    int
	unseen bool
}

// tenant is what is remembered of a seat.
type tenant struct {
	bytes    int64         // now
	base     int64         // when it was last known to be doing nothing
	known    bool          // it has been
	innocent time.Duration // when that was, or when it came
	grown    bool          // the unseen hold more than base
	pace     float64       // at the reading before
	charge   string        // why it is taken to be working, until the card is quiet
}

// Loading says that the engine is loading, so that memory with no owner may be its own until it next rests.
func (w *Watch) Loading() { w.loading = true }

// See judges a reading that was begun at a time. It lists every foreign process on the cards,
// and those that cannot be seen as one, if they compete.
func (w *Watch) See(s Snapshot, cards []string, own []int, stage Stage, at time.Duration) []Sighting {
	first := w.tenants == nil
	if first {
		w.last = at
	}
	follow := w.loading
	w.loading = follow && stage != Resting
	var seen []Sighting
	tenants := map[seat]*tenant{}
	for _, c := range s.Cards {
		if !slices.Contains(cards, c.UUID) || c.WhyUnreadable(FieldProcesses) != "" {
			continue
		}
		state := unclear
		if stage == Resting {
			state = c.activity(own)
		}
		neighbours, blamed := neighboursOf(s, c, own), -1
		if state == working {
			blamed = suspect(neighbours)
		}
		for i, f := range neighbours {
			place := seat{c.UUID, f.PID, f.Unseen}
			t := cmp.Or(w.tenants[place], &tenant{innocent: w.last})
			tenants[place], t.bytes = t, *cmp.Or(f.Bytes, new(int64))
			if first || follow && f.Unseen {
				t.base, t.grown = t.bytes, false
			}
			if first && f.BusyPercent != nil {
				t.pace = c.pace(*f.BusyPercent)
			}
			switch {
			case f.MaybeOwn:
				seen = append(seen, Sighting{f, w.last})
			case f.BusyPercent != nil:
				seen = append(seen, t.measured(f, c, w.last, at))
			default:
				t.weigh(f, c, own, state, i == blamed, w.last, at)
				if sighting := t.inferred(f, c, w.last); !f.Unseen || sighting.Competes() {
					seen = append(seen, sighting)
				}
			}
		}
	}
	for place, t := range w.tenants {
		if c, listed := s.Card(place.card); !listed || c.WhyUnreadable(FieldProcesses) != "" {
			tenants[place] = t
		}
	}
	w.tenants, w.last = tenants, at
	return seen
}

// UnexplainedWork reports whether a GPU shows work that a [Resting] reading would blame on a neighbour whose own activity is not known.
// Utilization trails by up to a second, so it may still be the engine's: wait a little for it to end before such a reading.
func UnexplainedWork(s Snapshot, cards []string, own []int) bool {
	return slices.ContainsFunc(s.Cards, func(c Card) bool {
		return slices.Contains(cards, c.UUID) && c.UtilizationPercent != nil && c.activity(own) != quiet && suspect(neighboursOf(s, c, own)) >= 0
	})
}

// neighboursOf lists a card's foreign processes, and last the memory that none of them accounts for.
func neighboursOf(s Snapshot, c Card, own []int) []ForeignProcess {
	bytes, _ := unaccounted(c, own)
	return append(Foreign(s, []string{c.UUID}, own), ForeignProcess{Card: c.UUID, Unseen: true, Process: Process{Kind: Compute, Bytes: &bytes}})
}

// suspect picks the largest neighbour whose activity is not known, or gives -1.
func suspect(neighbours []ForeignProcess) int {
	found, most := -1, int64(-1)
	for i, f := range neighbours {
		bytes := *cmp.Or(f.Bytes, new(int64))
		if f.BusyPercent == nil && !f.MaybeOwn && (!f.Unseen || bytes >= smallBytes) && bytes > most {
			found, most = i, bytes
		}
	}
	return found
}

// measured judges a process whose activity the driver gives. One that draws must work through
// two readings, or twice as hard in one, so that a window that opens is no game.
func (t *tenant) measured(f ForeignProcess, c Card, last, at time.Duration) Sighting {
	pace := c.pace(*f.BusyPercent)
	if f.draws() && (pace+t.pace)/2 < workPercent {
		f.Display, f.Evidence = true, ""
	}
	t.pace = pace
	if f.Competes() {
		t.charge = f.Evidence
		return Sighting{f, max(0, min(last, at-activityLag))}
	}
	t.base, t.known, t.innocent, t.grown, t.charge = t.bytes, true, at, false, ""
	return Sighting{f, last}
}

// weigh brings a tenant whose activity is not known up to date.
func (t *tenant) weigh(f ForeignProcess, c Card, own []int, state activity, blamed bool, last, at time.Duration) {
	arrival := int64(arrivalBytes)
	if _, mayBeOwn := unaccounted(c, own); f.Unseen && mayBeOwn && c.MemoryTotalBytes != nil {
		arrival = max(arrival, *c.MemoryTotalBytes/4) // the engine's buffers grow with its prompts
	}
	growth := t.bytes - t.base
	switch grown := f.Unseen && growth >= smallBytes; {
	case grown && !t.grown && t.charge == "":
		t.grown, t.innocent = true, last
	case !grown && t.grown:
		t.grown, t.charge, t.innocent = false, "", at // what came has gone
	}
	switch {
	case state == quiet:
		t.base, t.known, t.innocent, t.grown, t.charge = t.bytes, true, at, false, ""
	case blamed:
		t.charge = fmt.Sprintf("the GPU was %d%% busy while the engine had no work", *c.UtilizationPercent)
	case growth >= arrival && t.charge == "":
		t.charge = plain.Bytes(growth) + " of memory was taken, and the driver does not say for what work"
	}
	t.base = min(t.base, t.bytes)
}

// inferred judges a tenant whose activity is not known.
func (t *tenant) inferred(f ForeignProcess, c Card, last time.Duration) Sighting {
	if t.charge != "" {
		f.Display, f.Evidence = false, t.charge
		return Sighting{f, t.innocent}
	}
	bytes := t.bytes
	if f.Bytes == nil {
		bytes, _ = unaccounted(c, nil)
	}
	f.Idle = f.Unseen || !f.draws() && t.known && bytes <= smallBytes
	return Sighting{f, last}
}
