package machine

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/residency"
)

// pool is the cards that may be used.
type pool struct {
	snapshot residency.Snapshot // of the whole machine
	cards    []Device           // within each vendor's grant
	given    []Device           // those that a grant names
	grants   []string           // the variables with their values
	discrete bool               // the machine has a discrete card, or may have, granted or not
}

// grant gives the first of a vendor's variables that is set.
func (m *Machine) grant(v Vendor) (name, value string, set bool) {
	for _, name := range v.Grants {
		if value, set := m.options.Env[name]; set {
			return name, value, true
		}
	}
	for _, name := range slices.Concat(v.Variables, v.Grants) {
		if value, set := os.LookupEnv(name); set {
			return name, value, true
		}
	}
	return "", "", false
}

func (m *Machine) pool(ctx context.Context) (p pool, _ error) {
	p.snapshot, p.discrete = residency.Read(ctx, m), m.HasUnlisted()
	for i, g := range m.gpus {
		var own []Device
		for _, card := range p.snapshot.Cards {
			if card.Index >= g.first && (i == len(m.gpus)-1 || card.Index < m.gpus[i+1].first) {
				own = append(own, g.device(card))
			}
		}
		p.discrete = p.discrete || slices.ContainsFunc(own, func(d Device) bool { return !d.Integrated && !d.shut() })
		name, value, set := m.grant(g.Vendor)
		if !set || len(own) == 0 {
			p.cards = append(p.cards, own...)
			continue
		}
		grant := fmt.Sprintf("%s=%q", name, value)
		entries := strings.Split(value, ",")
		for _, d := range own {
			if at := slices.Index(entries, d.Handle); d.Handle != "" && at >= 0 {
				entries[at] = d.UUID
			}
		}
		own = keep(own, func(d Device) bool { return !d.shut() })
		granted, err := residency.Granted(snapshotOf(own), residency.Selection{Visible: new(strings.Join(entries, ",")), Grant: grant})
		if err != nil {
			return p, err
		}
		for _, card := range granted {
			p.cards, p.given = append(p.cards, g.device(card)), append(p.given, g.device(card))
		}
		p.grants = append(p.grants, grant)
	}
	return p, nil
}

func snapshotOf(cards []Device) (s residency.Snapshot) {
	for _, d := range cards {
		s.Cards = append(s.Cards, d.Card)
	}
	return s
}

// candidates are the cards to use if none is named: those that a grant names, or else the discrete ones, or else the rest.
func (p pool) candidates() []Device {
	if len(p.given) > 0 {
		return preferDiscrete(p.given)
	}
	return keep(p.cards, func(d Device) bool { return !d.shut() && d.Integrated != p.discrete })
}

func preferDiscrete(cards []Device) []Device {
	if discrete := keep(cards, func(d Device) bool { return !d.Integrated }); len(discrete) > 0 {
		return discrete
	}
	return cards
}

// Choose is [residency.Choose] within the vendors' grants; numbers then count through the granted cards.
//
// If no card is named, those that a grant names come first, then discrete ones. With [Options.Usable] it takes one card, of the
// vendor that has the largest which the engine can drive, even if that vendor's are busy; if the engine can drive
// none, it takes no integrated one. Without it, it takes a card of each vendor.
func (m *Machine) Choose(ctx context.Context, want residency.Selection) (chosen []Device, _ error) {
	p, err := m.pool(ctx)
	if err != nil {
		return nil, err
	}
	groups := [][]Device{p.cards}
	if want.Visible, want.Grant = nil, strings.Join(p.grants, " with "); len(want.Cards) == 0 {
		groups = m.groups(p)
	}
	for _, group := range groups {
		// The snapshot stays whole, since own pids are recognised on any card.
		if len(want.Cards) == 0 || len(p.grants) > 0 {
			want.Visible = new(strings.Join(UUIDs(keep(group, func(d Device) bool { return d.UUID != "" })), ","))
		}
		snapshot := p.snapshot
		if len(want.Cards) == 0 && *want.Visible == "" {
			snapshot, want.Visible = snapshotOf(group), nil // for the reason why none can be identified
		}
		uuids, err := residency.Choose(snapshot, want)
		if err != nil {
			return nil, err
		}
		for _, uuid := range uuids {
			chosen = append(chosen, keep(group, func(d Device) bool { return d.UUID == uuid })...)
		}
	}
	return chosen, nil
}

// groups gives the sets of cards from each of which one is chosen.
func (m *Machine) groups(p pool) (groups [][]Device) {
	cards := p.candidates()
	if m.options.Usable != nil {
		narrowed := p
		narrowed.cards = m.options.Usable(keep(p.cards, func(d Device) bool { return !d.shut() }))
		narrowed.given = keep(p.given, func(d Device) bool { return slices.Contains(UUIDs(narrowed.cards), d.UUID) })
		// A grant of no card asks for the CPU, and not for the integrated GPU beside them.
		if len(p.grants) == 0 && !m.HasUnlisted() {
			narrowed.discrete = slices.ContainsFunc(narrowed.cards, func(d Device) bool { return !d.Integrated })
		}
		if usable := narrowed.candidates(); len(usable) > 0 {
			cards = usable
		} else {
			cards = keep(cards, func(d Device) bool { return !d.Integrated })
		}
	}
	for _, g := range m.gpus {
		if own := g.Among(cards); len(own) > 0 && cmp.Or(m.options.Only, g.Name) == g.Name {
			groups = append(groups, own)
		}
	}
	if m.options.Usable == nil || len(groups) == 0 {
		return groups
	}
	largest := func(group []Device) (most int64) {
		for _, d := range group {
			most = max(most, *cmp.Or(d.MemoryTotalBytes, new(int64)))
		}
		return most
	}
	return [][]Device{slices.MaxFunc(groups, func(a, b []Device) int { return cmp.Compare(largest(a), largest(b)) })}
}

// InReach gives the cards that a server which already runs may come to use: the discrete ones, and any that it is on.
func (m *Machine) InReach(ctx context.Context, pids []int) []Device {
	all := m.Devices(ctx)
	likely := UUIDs(preferDiscrete(all))
	return keep(all, func(d Device) bool { return d.Serves(pids) || slices.Contains(likely, d.UUID) })
}
