package runner

import (
	"context"
	"slices"
	"strconv"

	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/row/machine"
)

// Examine is [machine.Examine], and adds what else would refuse a row of any model now, under the guard's
// default limits: too little memory or disk, and a card that is too hot or that another row has locked.
func Examine(ctx context.Context, options Options, engines ...machine.Program) machine.Checkup {
	s := &site{spec: new(Spec{}.withDefaults()), host: options.host}
	instruments := options.instruments(s.spec)
	checkup := machine.Examine(ctx, instruments, engines...)
	before := len(checkup.Checks)
	refuses := func(card, why, cure string) {
		checkup.Checks = append(checkup.Checks, machine.Check{Name: "guard", Card: card, State: machine.Missing, Detail: "a row would be refused: " + why, Cure: cure})
	}
	if why := s.lowMemory(); why != nil {
		refuses("", why.finding.Message, "Close other programs, or lower that floor under [guard].")
	}
	for _, dir := range slices.Compact([]string{absolute("."), workParents()[0]}) {
		if free, ok := freeDisk(dir); ok && float64(free) < s.spec.Guard.DiskFloorMiB*mib {
			refuses("", "the disk under "+dir+" is nearly full (disk_floor_mib)", "Free some space, or move --out and $TMPDIR to another disk.")
		}
	}
	m := machine.Open(instruments)
	defer m.Close()
	for _, card := range residency.Read(ctx, m).Cards {
		if why := s.tooHot(card); why != nil {
			refuses(card.UUID, why.finding.Message, "Let it cool, or choose another GPU.")
		}
		if card.UUID != "" && isLocked(card.UUID) {
			refuses(card.UUID, "another row has locked GPU "+strconv.Itoa(card.Index), "Add --wait, or choose another GPU.")
		}
	}
	if len(checkup.Checks) == before {
		checkup.Checks = append(checkup.Checks, machine.Check{Name: "guard", State: machine.OK, Detail: "no limit or lock would refuse a row"})
	}
	return checkup
}
