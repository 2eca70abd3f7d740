package runner

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/machine"
)

const (
	waitInterval = 250 * time.Millisecond
	// lingering is how long the engine of a killed row may stay on its card after the lock has gone.
	lingering = 10 * time.Second
)

// A CardFilter is an engine that knows which cards its build can drive. Unless the spec names cards, one of
// those is chosen; if there are none, a discrete card still is. An engine that does not say gets a card of each vendor.
type CardFilter interface {
	Usable(ctx context.Context, spec Spec, cards []machine.Device) []machine.Device
}

// choose picks and locks the cards. A card that is busy or locked refuses the
// row; one that does not exist is bad input.
func (s *site) choose(ctx context.Context) error {
	var selection residency.Selection
	for _, card := range s.spec.Cards {
		selection.Cards = append(selection.Cards, string(card))
	}
	waited := lingering // since a card was last seen locked
	for lost, watched := 0, time.Duration(0); ; {
		all := s.machine.Devices(ctx)
		selection.Own, selection.Skip = s.server.PIDs(), nil
		for _, card := range all {
			if isLocked(card.UUID) {
				selection.Skip = append(selection.Skip, card.UUID)
			}
		}
		cards, err := s.machine.Choose(ctx, selection)
		if err == nil {
			// A row that started with this one may have been quicker, and left another card free.
			if err = s.locks.take(machine.UUIDs(cards)); err != nil && lost < len(all) {
				lost++
				continue
			}
		}
		busy, _ := errors.AsType[*residency.BusyError](err)
		locked := errors.Is(err, residency.ErrLocked)
		if locked {
			waited = 0
		}
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case err == nil:
			s.use(cards)
			s.tentative = s.mayLeaveAlone(cards)
			s.noteClosed(all)
			return nil
		case busy == nil && !locked:
			return err
		case s.spec.Wait && waited < lingering:
			s.awaitCard(ctx)
			waited += waitInterval
			continue
		case busy != nil && busy.Activity != "" && watched < calming: // it may be a burst, or the end of the last row's work
			s.log.clock.sleep(ctx, waitInterval)
			watched += waitInterval
			continue
		case s.settleFor(ctx):
			return nil
		case locked:
			s.log.finding(row.NewFinding(row.CodeCardLocked, row.Error, "/residency/cards", err.Error()))
		default:
			s.log.finding(row.NewFinding(row.CodeForeignProcess, row.Error, "/residency/cards", err.Error()))
		}
		s.use(nil)
		s.denied = true
		return nil
	}
}

func (s *site) mayLeaveAlone(cards []machine.Device) bool {
	return len(cards) == 1 && cards[0].Integrated && !s.filtered && len(s.spec.Cards) == 0 && !s.spec.requires(row.RequireWhole)
}

// settleFor takes a busy or locked GPU that the engine may well not use. If it does, its neighbours count against the runs.
func (s *site) settleFor(ctx context.Context) bool {
	cards, err := s.machine.Choose(ctx, residency.Selection{Shared: true})
	if s.tentative = err == nil && s.mayLeaveAlone(cards); s.tentative {
		s.use(cards)
	}
	return s.tentative
}

// noteClosed warns of the chosen cards that a launched engine may fail to open, or with none chosen, of all such.
func (s *site) noteClosed(all []machine.Device) {
	if len(s.devices) > 0 {
		all = s.devices
	}
	for _, card := range all {
		if card.Closed != "" && !s.occupied {
			why := fmt.Sprintf("the engine may not be able to use GPU %d (%s): %s", card.Index, card.Name, card.Closed)
			s.log.finding(row.Finding{Code: row.CodeCardClosed, Severity: row.Warning, Path: "/residency/cards", Message: why, Cure: card.Cure})
		}
	}
}

// cardVariables keep a launched engine to the chosen cards.
func (s *site) cardVariables(sandboxed bool) map[string]string {
	if sandboxed {
		return s.machine.Environment(s.devices)
	}
	return s.machine.UnconfinedEnvironment(s.devices)
}

// lockHeld locks the cards on which a server that already ran holds memory.
func (s *site) lockHeld(ctx context.Context) error {
	var cards []string
	pids := s.server.PIDs()
	for _, card := range s.machine.Devices(ctx) {
		if card.Serves(pids) {
			cards = append(cards, card.UUID)
		}
	}
	for {
		err := s.locks.take(cards)
		switch {
		case err == nil:
			return nil
		case !s.spec.Wait:
			return &stop{row.NewFinding(row.CodeCardLocked, row.Error, "/residency/cards", err.Error())}
		case !s.awaitCard(ctx):
			return context.Cause(ctx)
		}
	}
}

func (s *site) awaitCard(ctx context.Context) bool {
	s.log.progress("waiting for another row to free the GPU", 0, 0)
	return s.log.clock.sleep(ctx, waitInterval)
}

// noteUnlocked warns of cards that another row could take too.
func (s *site) noteUnlocked() {
	for _, uuid := range s.locks.failed {
		s.log.finding(row.Finding{Code: row.CodeCardLocked, Severity: row.Warning, Path: "/residency/cards",
			Message: "GPU " + uuid + " could not be locked, so another row may take it too", Cure: "Make /run/lock or /tmp writable."})
	}
	s.locks.failed = nil
}
