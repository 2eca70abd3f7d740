package residency

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
)

// ForeignProcess is a client of a card that is not among the caller's pids.
type ForeignProcess struct {
	// Card is the UUID of the card.
	Card string `json:"card"`
	Process
	// Display marks a process that draws and is not seen to work: a compositor, a terminal, a browser.
	Display bool `json:"display,omitempty"`
	// Idle marks a process that only computes, is small, and is seen to do nothing.
	Idle bool `json:"idle,omitempty"`
	// Unseen stands for all whom the driver does not list. It has no pid, and its bytes are those with no owner.
	Unseen bool `json:"unseen,omitempty"`
	// Evidence says what work was seen, if it competes for that.
	Evidence string `json:"evidence,omitempty"`
	// MaybeOwn marks a process that may be the caller's own under the host's
	// pid: it is outside the container, and none of the caller's pids matched.
	MaybeOwn bool `json:"maybe_own,omitempty"`
}

// Competes reports whether the process must be taken to work on the card. The others deserve a warning at most.
func (f ForeignProcess) Competes() bool { return !f.Display && !f.Idle && !f.MaybeOwn }

// Foreign lists the processes on some cards, given by UUID, whose pids are not
// in own, as one reading shows them; a [Watch] knows more. With no cards it lists nothing.
func Foreign(s Snapshot, cards []string, own []int) []ForeignProcess {
	unmatched := len(own) > 0 && !matches(s, own)
	var found []ForeignProcess
	for _, c := range s.Cards {
		if !slices.Contains(cards, c.UUID) {
			continue
		}
		for _, p := range c.Processes {
			if !slices.Contains(own, p.PID) {
				found = append(found, foreign(c, p, unmatched))
			}
		}
	}
	return found
}

func foreign(c Card, p Process, unmatched bool) ForeignProcess {
	f := ForeignProcess{Card: c.UUID, Process: p}
	works := p.BusyPercent != nil && *p.BusyPercent > 0 && (!p.draws() || c.pace(*p.BusyPercent) >= workPercent)
	switch {
	case p.draws() && !works:
		f.Display = true
	case unmatched && p.Outside:
		f.MaybeOwn = true
	case works:
		f.Evidence = fmt.Sprintf("it took %d%% of the GPU's time", *p.BusyPercent)
	default:
		// One that holds more than a context has a model, and may be asked at any moment.
		f.Idle = p.BusyPercent != nil && p.Bytes != nil && *p.Bytes <= DefaultContextBytes
	}
	return f
}

// isDisplay reports whether a process is too plainly a desktop's to be the engine under
// another pid. The names serve records that do not say which processes also draw.
func isDisplay(p Process) bool {
	if p.Kind == Graphics || p.Draws && p.Bytes != nil && *p.Bytes <= DefaultContextBytes {
		return true
	}
	switch strings.ToLower(path.Base(p.Name)) {
	case "xorg", "xwayland", "gnome-shell", "mutter", "kwin_wayland", "kwin_x11", "plasmashell", "gnome-remote-desktop-daemon":
		return true
	}
	return false
}

// matches reports whether the driver lists any of the pids on any card.
func matches(s Snapshot, pids []int) bool {
	return slices.ContainsFunc(s.Cards, func(c Card) bool { return held(c, pids).listed })
}

// holding is what a set of processes holds on one card.
type holding struct {
	bytes      int64
	listed     bool // the driver lists at least one of them
	unreadable bool // for at least one, it gives no size
}

// held counts a pid once, though the driver may list it for both kinds of
// context. A listed process always holds something, so a size of zero is the
// driver declining to say, as some do across pid namespaces.
func held(c Card, pids []int) holding {
	largest := map[int]int64{}
	for _, p := range c.Processes {
		if slices.Contains(pids, p.PID) {
			largest[p.PID] = max(largest[p.PID], *cmp.Or(p.Bytes, new(int64)))
		}
	}
	h := holding{listed: len(largest) > 0}
	for _, bytes := range largest {
		h.bytes = add(h.bytes, bytes)
		h.unreadable = h.unreadable || bytes == 0
	}
	return h
}

// unowned returns the card's used memory that no listed process accounts for.
// In a container, that is where other tenants show.
func unowned(c Card) (bytes int64, known bool) {
	h := held(c, c.pids())
	if c.MemoryUsedBytes == nil || h.unreadable || c.UnifiedMemory {
		return 0, false
	}
	return max(0, *c.MemoryUsedBytes-h.bytes), true
}
