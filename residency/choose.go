package residency

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Selection says which cards a run may use.
type Selection struct {
	// Cards holds indices, PCI addresses, UUIDs or unambiguous beginnings of UUIDs.
	// If it is empty, Choose picks.
	Cards []string `json:"cards,omitempty"`
	// Visible lists the cards that were granted, for instance by Slurm, or is nil. Indices in Cards then count within it.
	Visible *string `json:"visible,omitempty"`
	// Grant says where Visible comes from, for messages; default: CUDA_VISIBLE_DEVICES and its value.
	Grant string `json:"grant,omitempty"`
	// Shared allows a busy card, for a caller that only reads it.
	Shared bool `json:"shared,omitempty"`
	// Own lists the pids that are not foreign: those of a server to be measured
	// that already runs.
	Own []int `json:"own,omitempty"`
	// Skip lists the UUIDs of cards that another run has locked.
	Skip []string `json:"skip,omitempty"`
}

var (
	// ErrNoSuchCard means that a selection names a card that is not there, or
	// was not granted.
	ErrNoSuchCard = errors.New("no such GPU")
	// ErrLocked means that the card needed is in [Selection.Skip].
	ErrLocked = errors.New("locked by another run")
)

// Choose resolves a selection to UUIDs, in the order given.
//
// If no card is named, it takes those on which the own pids already hold
// memory, or else one quiet card: the one with the most memory, then one with
// no desktop on it, then the first. If there is no card to be had, because the
// machine has none or none was granted, it returns no cards and no error.
//
// The error is a [*BusyError], or wraps [ErrNoSuchCard] or [ErrLocked], except
// for a selection that is malformed.
func Choose(s Snapshot, sel Selection) ([]string, error) {
	if len(s.Cards) == 0 {
		if len(sel.Cards) > 0 {
			return nil, fmt.Errorf("%w: %q was chosen, but %s", ErrNoSuchCard, sel.Cards[0], s.whyNoCards())
		}
		return nil, nil
	}
	pool, err := Granted(s, sel)
	if err != nil {
		return nil, err
	}
	chosen, err := named(pool, sel)
	if err != nil {
		return nil, err
	}
	if len(chosen) == 0 {
		chosen = slices.DeleteFunc(slices.Clone(pool), func(c Card) bool { return !held(c, sel.Own).listed })
	}
	if len(chosen) == 0 {
		return quietest(s, pool, sel)
	}
	uuids := make([]string, len(chosen))
	for i, c := range chosen {
		if err := obstacle(s, c, sel); err != nil {
			return nil, err
		}
		uuids[i] = c.UUID
	}
	return uuids, nil
}

func (sel Selection) grant() string {
	return cmp.Or(sel.Grant, fmt.Sprintf("CUDA_VISIBLE_DEVICES=%q", *sel.Visible))
}

// Granted gives the cards of a selection's grant, or all if it has none. It reads the grant as GPU runtimes do:
// a number counts only the cards that can be opened, and the list ends at the first entry that names no card.
func Granted(s Snapshot, sel Selection) ([]Card, error) {
	if sel.Visible == nil {
		return s.Cards, nil
	}
	var pool []Card
	open := slices.DeleteFunc(slices.Clone(s.Cards), func(c Card) bool { return c.UUID == "" })
	for entry := range strings.SplitSeq(*sel.Visible, ",") {
		entry = strings.TrimSpace(entry)
		if strings.HasPrefix(entry, "MIG-") {
			return nil, fmt.Errorf("%w: %s grants the slice %q, whose memory and energy cannot be told from its GPU's; ask for a whole GPU", ErrNoSuchCard, sel.grant(), entry)
		}
		c, ok := lookUp(open, entry, true)
		if !ok || contains(pool, c) {
			break
		}
		pool = append(pool, c)
	}
	return pool, nil
}

func named(pool []Card, sel Selection) ([]Card, error) {
	var chosen []Card
	for _, name := range sel.Cards {
		c, ok := lookUp(pool, strings.TrimSpace(name), sel.Visible != nil)
		if !ok {
			return nil, fmt.Errorf("%w: %q; %s", ErrNoSuchCard, name, offer(pool, sel))
		}
		if contains(chosen, c) {
			return nil, fmt.Errorf("%s is chosen twice; name each GPU once", c.label())
		}
		chosen = append(chosen, c)
	}
	return chosen, nil
}

func contains(cards []Card, c Card) bool {
	return slices.ContainsFunc(cards, func(other Card) bool { return other.Index == c.Index && other.UUID == c.UUID })
}

// lookUp finds the one card that a name fits. A number is a position in cards
// if relative, and otherwise the driver's index.
func lookUp(cards []Card, name string, relative bool) (Card, bool) {
	number, err := strconv.Atoi(name)
	var fits []Card
	for i, c := range cards {
		if !relative {
			i = c.Index
		}
		switch {
		case err == nil:
			if i == number {
				return c, true
			}
		case name == "":
		case strings.EqualFold(c.UUID, name):
			return c, true
		case len(name) >= len("00:00.0") && strings.HasSuffix(strings.ToLower(c.BusID), strings.ToLower(name)):
			fits = append(fits, c)
		case len(name) > len("GPU-") && strings.HasPrefix(strings.ToLower(c.UUID), strings.ToLower(name)):
			fits = append(fits, c)
		}
	}
	if len(fits) != 1 {
		return Card{}, false
	}
	return fits[0], true
}

func offer(pool []Card, sel Selection) string {
	choices := make([]string, len(pool))
	for i, c := range pool {
		number := c.Index
		if sel.Visible != nil {
			number = i
		}
		choices[i] = fmt.Sprintf("%d (%s, %s)", number, c.Name, c.UUID)
	}
	if sel.Visible != nil {
		return fmt.Sprintf("%s grants %s", sel.grant(), cmp.Or(strings.Join(choices, ", "), "no GPU"))
	}
	return "the GPUs are " + strings.Join(choices, ", ")
}

func quietest(s Snapshot, pool []Card, sel Selection) ([]string, error) {
	total := func(c Card) int64 { return *cmp.Or(c.MemoryTotalBytes, new(int64)) }
	pool = slices.Clone(pool)
	slices.SortStableFunc(pool, func(a, b Card) int {
		return cmp.Or(cmp.Compare(total(b), total(a)), cmp.Compare(len(a.Processes), len(b.Processes)))
	})
	var refusal error
	for _, c := range pool {
		err := obstacle(s, c, sel)
		if err == nil {
			return []string{c.UUID}, nil
		}
		// A lock is the better news, since the caller can wait for it.
		if refusal == nil || errors.Is(err, ErrLocked) && !errors.Is(refusal, ErrLocked) {
			refusal = err
		}
	}
	if len(pool) > 1 {
		return nil, fmt.Errorf("none of the %d GPUs is free: %w", len(pool), refusal)
	}
	return nil, refusal
}

// obstacle returns the reason that a card cannot be used, if there is one.
func obstacle(s Snapshot, c Card, sel Selection) error {
	if c.UUID == "" {
		return fmt.Errorf("%w: the driver cannot identify %s: %s", ErrNoSuchCard, c.label(), c.WhyUnreadable("uuid"))
	}
	if slices.Contains(sel.Skip, c.UUID) {
		return fmt.Errorf("%s is %w; wait for it or choose another GPU", c.label(), ErrLocked)
	}
	if sel.Shared {
		return nil
	}
	if err := busy(s, c, sel.Own); err != nil {
		return err
	}
	return nil
}
