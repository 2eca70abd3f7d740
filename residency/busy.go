package residency

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/internal/plain"
)

// BusyError means that someone else is working on the card needed, or holds much of it.
type BusyError struct {
	// Card is the busy card.
	Card Card
	// Processes lists the competitors. It is empty if they cannot be seen, and
	// show only as used memory or as utilization.
	Processes []Process
	// Activity says what work was seen, if the card is busy for that alone. It may soon be over.
	Activity string
}

func (e *BusyError) Error() string {
	cause, cure := e.Why()
	return fmt.Sprintf("%s is busy: %s; %s", e.Card.label(), cause, cure)
}

// Why splits the error into what keeps the GPU busy, and what to do about it.
func (e *BusyError) Why() (cause, cure string) {
	var activity string
	if e.Activity != "" {
		activity = " (" + e.Activity + ")"
	}
	if len(e.Processes) == 0 {
		bytes, _ := unaccounted(e.Card, nil)
		return plain.Bytes(bytes) + " is held by " + e.Card.Unlisted.Who() + activity, e.Card.Unlisted.Cure() + ", or choose another GPU"
	}
	cure = "stop it or choose another GPU"
	for _, p := range e.Processes {
		if strings.Contains(strings.ToLower(p.Name), "ollama") {
			cure = "unload the model with `ollama stop MODEL` (`ollama ps` names it) or choose another GPU"
		}
	}
	return "it is used by " + strings.Join(each.Map(e.Processes, Process.String), ", ") + activity, cure
}

// Who names those who go unlisted, for a message.
func (u Unlisted) Who() string {
	return "processes that cannot be seen from here" + map[Unlisted]string{
		OutsideContainer: " (those outside this container)", OnWindows: " (under WSL2, Windows' programs)", OtherUsers: " (those of other users)",
	}[u]
}

// Cure says how to find and stop those who go unlisted.
func (u Unlisted) Cure() string {
	return cmp.Or(map[Unlisted]string{
		OutsideContainer: "stop them on the host (docker run --pid=host shows them)",
		OnWindows:        "close what Windows' Task Manager shows on the GPU",
		OtherUsers:       "have them stopped (`benchrow doctor` names them when run as root)",
	}[u], "stop them")
}

// busy says why a card cannot be measured on, or gives nil. The own pids are those of a server that already runs.
func busy(s Snapshot, c Card, own []int) *BusyError {
	stage := Resting
	if len(own) > 0 && c.activity(own) != quiet {
		stage = Serving // the work may be the server's
	}
	e, lasting, found := &BusyError{Card: c}, false, false
	for _, f := range new(Watch).See(s, []string{c.UUID}, own, stage, 0) {
		if !f.Competes() {
			continue
		}
		found, lasting, e.Activity = true, lasting || f.Evidence == "", cmp.Or(e.Activity, f.Evidence)
		if !f.Unseen {
			e.Processes = append(e.Processes, f.Process)
		}
	}
	// Memory with no listed owner is a hidden tenant's once it passes a quarter of the card. A desktop alone takes more on Windows, and of an APU.
	if bytes, mayBeOwn := unaccounted(c, own); c.MemoryTotalBytes != nil && !mayBeOwn && (len(own) == 0 || matches(s, own)) {
		most := max(gib, *c.MemoryTotalBytes/4)
		if c.Unlisted == OnWindows || c.UnifiedMemory {
			most = *c.MemoryTotalBytes / 4 * 3
		}
		found, lasting = found || bytes > most, lasting || bytes > most
	}
	if lasting {
		e.Activity = ""
	}
	if !found {
		return nil
	}
	return e
}
