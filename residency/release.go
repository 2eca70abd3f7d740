package residency

import (
	"cmp"
	"fmt"

	"github.com/benchrow/benchrow/internal/plain"
)

// ReleaseState says what became of an engine's GPU memory.
type ReleaseState string

// The states of release.
const (
	// ReleaseFreed means that the memory came back.
	ReleaseFreed ReleaseState = "released"
	// ReleaseHeld means that the engine's processes still hold some.
	ReleaseHeld ReleaseState = "held"
	// ReleaseUnknown means that the driver cannot show either.
	ReleaseUnknown ReleaseState = "unknown"
	// ReleaseNoGPU means that the machine has no card to release.
	ReleaseNoGPU ReleaseState = "no_gpu"
)

// releaseSlackBytes is how far a card's memory may drift with nothing leaked.
const releaseSlackBytes = 256 * mib

// Release is the state of an engine's GPU memory after unloading.
type Release struct {
	// State says what became of the memory.
	State ReleaseState `json:"state"`
	// Reason says why.
	Reason string `json:"reason"`
	// HeldBytes is what the engine's processes still hold.
	HeldBytes *int64 `json:"held_bytes,omitempty"`
}

// Released checks a snapshot taken after unloading against one taken before
// loading. The pids, which may have exited, must hold nothing on any card, and
// the cards (UUIDs; none means all) must not have kept memory that could be
// theirs. Growth that belongs to another visible process does not count.
func Released(before, after Snapshot, cards []string, pids []int) Release {
	return latest.Released(before, after, cards, pids)
}

// Released does what the function [Released] does, under this version of the rules.
func (r Rules) Released(before, after Snapshot, cards []string, pids []int) Release {
	if after.NoGPU() && len(before.Cards) == 0 {
		return Release{State: ReleaseNoGPU, Reason: after.whyNoCards()}
	}
	if len(after.Cards) == 0 {
		return Release{State: ReleaseUnknown, Reason: after.whyNoCards()}
	}
	var all holding
	for _, c := range after.Cards {
		h := held(c, pids)
		all = holding{add(all.bytes, h.bytes), all.listed || h.listed, all.unreadable || h.unreadable}
	}
	switch {
	case all.unreadable:
		return Release{State: ReleaseHeld, Reason: "the driver still lists the engine's processes"}
	case all.listed:
		return Release{State: ReleaseHeld, Reason: "the engine's processes still hold " + plain.Bytes(all.bytes), HeldBytes: &all.bytes}
	}
	var doubt string
	for _, uuid := range cards {
		if _, ok := after.Card(uuid); !ok {
			doubt = cmp.Or(doubt, fmt.Sprintf("the driver does not list the chosen GPU %q", uuid))
		}
	}
	for _, c := range after.Cards {
		// Unified memory has no total to watch, and its list of processes is all that there is.
		listOnly := r >= 2 && c.UnifiedMemory && c.MemoryUsedBytes == nil && len(pids) > 0 && c.WhyUnreadable(FieldProcesses) == ""
		if c.among(cards) && !listOnly {
			doubt = cmp.Or(doubt, whyNotReleased(before, c, pids))
		}
	}
	if doubt != "" {
		return Release{State: ReleaseUnknown, Reason: doubt}
	}
	return Release{State: ReleaseFreed, Reason: "the engine's processes hold nothing, and the GPUs have kept nothing that could be theirs", HeldBytes: new(int64(0))}
}

func whyNotReleased(before Snapshot, c Card, pids []int) string {
	if why := c.WhyUnreadable(FieldProcesses); why != "" {
		return "the processes of " + c.label() + " cannot be read: " + why
	}
	grown := growth(before, c)
	if grown == nil {
		return "the used memory of " + c.label() + " was not read both before and after"
	}
	was, _ := before.Card(c.UUID)
	var others []int
	for _, p := range c.Processes {
		if (p.Outside || len(pids) == 0) && !isDisplay(p) {
			return fmt.Sprintf("%s on %s may be the engine", p, c.label())
		}
		others = append(others, p.PID)
	}
	theirs := max(0, held(c, others).bytes-held(was, others).bytes)
	if kept := *grown - theirs; kept > releaseSlackBytes {
		return fmt.Sprintf("%s uses %s more than before loading, and no visible process accounts for it", c.label(), plain.Bytes(kept))
	}
	return ""
}
