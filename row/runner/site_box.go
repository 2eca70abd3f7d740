package runner

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/benchrow/benchrow/energy"
	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/machine"
)

// longestUnasked is the longest least window of a box's meter that a row waits for unless energy is required.
const longestUnasked = 2 * time.Minute

// box gives the source that speaks for the box, if windows are made long enough for it.
// What Spec.NUT alone names is read in passing.
func (s *site) box() *energy.Source {
	boxes := s.sources(energy.Box)
	id := energy.MainBox(boxes)
	box := each.First(boxes, func(b energy.Source) bool { return b.ID == id })
	if box == nil || s.spec.requires(row.RequireEnergy) {
		return box
	}
	if s.spec.NUT != "" && len(s.spec.Meter) == 0 || s.energyRules().LeastWindow(*box) > longestUnasked {
		return nil
	}
	return box
}

// warnOfSlowBox tells before the runs that a meter which was named will give no figure.
func (s *site) warnOfSlowBox() {
	if len(s.spec.Meter) > 0 && len(s.sources(energy.Box)) > 0 && s.box() == nil {
		s.log.finding(row.Finding{
			Code: row.CodeWindowShort, Severity: row.Warning, Path: "/energy/box", Message: "the whole machine's meter takes new values too rarely to be waited for unasked",
			Cure: "If it is faster than assumed, add ?refresh=5s to its URL; or wait with --require energy.",
		})
	}
}

// flank keeps the engine at work outside any window, for as long as the box's meter trails the load. A
// window with such work on both sides has no step at its edges, which a slow meter would place too late.
func (s *site) flank(ctx context.Context, work func() (ok bool, err error)) error {
	box := s.box()
	if box == nil || box.Averaging <= 0 {
		return nil
	}
	for until := s.log.now() + box.Averaging*3/2 + 2*box.Interval; s.log.now() < until && ctx.Err() == nil; {
		if ok, err := work(); !ok || err != nil {
			return err
		}
	}
	return nil
}

// hideMeters gives a command line without what may be secret in the meters' URLs, and the secrets that they surely hold.
func hideMeters(command, urls []string) (shown, secrets []string) {
	shown = slices.Clone(command)
	for _, url := range urls {
		hidden, found := machine.HideURL(url)
		secrets = append(secrets, found...)
		for i, word := range shown {
			if flag, ends := strings.CutSuffix(word, url); ends {
				shown[i] = flag + hidden
			}
		}
	}
	return shown, secrets
}
