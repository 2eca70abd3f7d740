package residency

import (
	"fmt"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/internal/plain"
)

// tally is the driver's account of an engine's memory.
type tally struct {
	cards          []CardUse
	allowed, stray int64  // bytes on the cards that may hold the model, and on the rest
	holders        int64  // cards on which the engine is listed
	mismatch       string // what it holds on the rest
	blind          string // why the account is incomplete, if it is
}

// traceBytes is what an engine may hold on a card that it has only opened, as Vulkan does with every card.
const traceBytes = 64 * mib

func (r Rules) attribute(e Evidence) tally {
	var t tally
	if len(e.After.Cards) == 0 {
		t.blind = e.After.whyNoCards()
		return t
	}
	hidden := whyHidden(e)
	blind := []string{hidden}
	for _, uuid := range e.Cards {
		if _, ok := e.After.Card(uuid); !ok {
			blind = append(blind, fmt.Sprintf("the driver does not list the chosen GPU %q", uuid))
		}
	}
	var strays []string
	for _, c := range e.After.Cards {
		h := held(c, e.PIDs)
		use := CardUse{UUID: c.UUID, Allowed: c.among(e.Cards), BoardGrowthBytes: growth(e.Before, c)}
		if r >= 2 && !use.Allowed && !h.unreadable && h.bytes <= traceBytes {
			h.listed = false
		}
		why := r.whyUnattributable(c, h)
		if why == "" && hidden == "" {
			use.OwnBytes = &h.bytes
		}
		t.cards = append(t.cards, use)
		if h.listed {
			t.holders++
		}
		if use.Allowed {
			t.allowed = add(t.allowed, h.bytes)
			blind = append(blind, why)
		} else if h.listed {
			t.stray = add(t.stray, h.bytes)
			amount := plain.Bytes(h.bytes)
			if h.unreadable {
				amount = "memory"
				blind = append(blind, why)
			}
			strays = append(strays, amount+" on "+c.label())
		}
	}
	if len(strays) > 0 {
		t.mismatch = "the engine holds " + strings.Join(strays, " and ") + ", outside the chosen GPUs"
	}
	t.blind = strings.Join(slices.DeleteFunc(blind, func(why string) bool { return why == "" }), "; ")
	return t
}

func (r Rules) whyUnattributable(c Card, h holding) string {
	switch why := c.WhyUnreadable(FieldProcesses); {
	case c.UnifiedMemory && (r < 2 || !h.listed):
		return c.label() + " has unified memory, so what is on it cannot be told from what is on the host"
	case why != "":
		return "the processes of " + c.label() + " cannot be read: " + why
	case c.Unlisted == OnWindows && (h.unreadable || !h.listed):
		return "under WSL2 the driver does not say what a process holds on " + c.label() + ", and a spill to system memory is silent"
	case h.unreadable:
		return "the driver does not say how much the engine's processes hold on " + c.label()
	}
	return ""
}

// whyHidden says why the engine's absence from the driver's lists may mean
// nothing. From a container the driver gives the host's pids, or none, so it
// counts as absent only if nothing on the allowed cards could be it.
func whyHidden(e Evidence) string {
	if len(e.PIDs) == 0 {
		return "the engine's processes are not known"
	}
	if matches(e.After, e.PIDs) {
		return ""
	}
	const cure = "; in a container, share the host's pid namespace (docker run --pid=host)"
	for _, c := range e.After.Cards {
		if !c.among(e.Cards) || c.Unlisted == OnWindows {
			continue
		}
		for _, p := range c.Processes {
			if !isDisplay(p) {
				return fmt.Sprintf("the driver lists none of the engine's pids, but %s on %s may be the engine under another id%s", p, c.label(), cure)
			}
		}
		if bytes, known := unowned(c); known && bytes > e.ContextBytes {
			return fmt.Sprintf("the driver lists none of the engine's pids, but %s on %s has no listed owner%s", plain.Bytes(bytes), c.label(), cure)
		}
	}
	return ""
}

func growth(before Snapshot, now Card) *int64 {
	was, ok := before.Card(now.UUID)
	if !ok || was.MemoryUsedBytes == nil || now.MemoryUsedBytes == nil {
		return nil
	}
	return new(*now.MemoryUsedBytes - *was.MemoryUsedBytes)
}

// whyTooFew says that the cards in all hold less than the model, where sizes are not given but totals are: under WSL2.
func whyTooFew(e Evidence) string {
	var used int64
	for _, c := range e.After.Cards {
		if !c.among(e.Cards) {
			continue
		}
		if c.Unlisted != OnWindows || c.MemoryUsedBytes == nil {
			return ""
		}
		used = add(used, *c.MemoryUsedBytes)
	}
	if used == 0 || float64(used) >= e.LeastShare*float64(e.ExpectedBytes) {
		return ""
	}
	return fmt.Sprintf("only %s of the GPUs' memory is in use, and the model needs %s", plain.Bytes(used), plain.Bytes(e.ExpectedBytes))
}

// WhyNeverWhole says why no model can be shown to be whole on the card, or gives "".
func (c Card) WhyNeverWhole() string {
	if c.Unlisted == OnWindows || c.WhyUnreadable(FieldProcesses) != "" {
		return latest.whyUnattributable(c, holding{listed: true, unreadable: true})
	}
	return ""
}
