package machine

import (
	"slices"

	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/row"
)

// Device is a card, with what an engine needs to use it. Its Index counts through all vendors.
type Device struct {
	residency.Card
	Vendor string
	// Ordinal is its number among its vendor's cards.
	Ordinal int
	// Handle is another name that a grant may give it.
	Handle string
	// Backends lists those that can reach it, the best first.
	Backends []row.Backend
	// Integrated means that it shares the processor's memory, and gives way to a discrete card.
	Integrated bool
	// Nodes are the device files that serve it, and that stay out of a sandbox unless they serve a chosen card.
	Nodes []string
	// Closed says which node an engine cannot open, and Cure what to do. With no back end left, the card is chosen only by name.
	Closed, Cure string
	// Unmetered says why it has no meter, if its vendor's other cards may have one.
	Unmetered string
}

// Reaches reports whether one of some back ends can use the card.
func (d Device) Reaches(backends ...row.Backend) bool {
	return slices.ContainsFunc(backends, func(b row.Backend) bool { return slices.Contains(d.Backends, b) })
}

// Serves reports whether one of some processes is a client of the card.
func (d Device) Serves(pids []int) bool {
	return slices.ContainsFunc(d.Processes, func(p residency.Process) bool { return slices.Contains(pids, p.PID) })
}

func (d Device) shut() bool { return d.Closed != "" && len(d.Backends) == 0 }

// UUIDs names the cards.
func UUIDs(cards []Device) []string {
	return each.Map(cards, func(card Device) string { return card.UUID })
}

func keep[T any](list []T, wanted func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(list), func(item T) bool { return !wanted(item) })
}
