package machine

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/energy"
	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/internal/program"
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/sandbox"
)

// Checkup is what a row could prove on this machine.
type Checkup struct {
	// Simulated is true if a stand-in for the driver answered for the cards.
	Simulated bool `json:"simulated"`
	// Checks has one entry for each thing that was tried.
	Checks []Check `json:"checks"`
}

// State is the outcome of a check.
type State string

// The outcomes.
const (
	OK      State = "ok"      // It was tried, and works.
	Missing State = "missing" // It was tried, and does not.
	Unknown State = "unknown" // It could not be tried.
)

// Check is one thing that was tried.
type Check struct {
	// Name names it.
	Name string `json:"name"`
	// Card is the UUID of the card that it is about, if any.
	Card string `json:"card,omitempty"`
	// State is the outcome.
	State State `json:"state"`
	// Detail says what was seen.
	Detail string `json:"detail"`
	// Cure says how to get it, unless it is there.
	Cure string `json:"cure,omitempty"`
}

// Program is an outside program to look for on PATH, and how to get it.
type Program struct{ Name, Cure string }

// Examine tries the fences, the cards and the meters, and looks for the engines and the other outside programs. It changes nothing.
func Examine(ctx context.Context, o Options, engines ...Program) Checkup {
	m := Open(o)
	defer m.Close()
	snapshot := residency.Read(ctx, m)
	checks := slices.Concat(checkFences(ctx), []Check{checkCgo()}, m.checkCards(ctx, snapshot))
	for _, kind := range m.options.Meters {
		checks = append(checks, checkMeter(ctx, kind, o.Addresses[kind.Name]))
	}
	checks = append(checks, checkURLs(ctx, o.URLs)...)
	for _, p := range slices.Concat(engines, []Program{
		{"git", "Install git, to tie an engine to its source tree."},
		{"ssh-keygen", "Install OpenSSH's client, to sign rows and check signatures."},
	}) {
		c := Check{Name: p.Name, State: Missing, Detail: "it is not on PATH", Cure: p.Cure}
		if path, err := program.Find(p.Name); err == nil {
			c = Check{Name: p.Name, State: OK, Detail: path}
		}
		checks = append(checks, c)
	}
	return Checkup{Simulated: snapshot.Simulated, Checks: checks}
}

func checkFences(ctx context.Context) []Check {
	proofs, err := sandbox.Probe(ctx)
	var checks []Check
	for _, fence := range []sandbox.Fence{sandbox.NetNS, sandbox.IPFilter} {
		c := Check{Name: string(fence), State: Unknown, Detail: fmt.Sprint("it could not be probed: ", err), Cure: "Run this again."}
		if proof := each.First(proofs, func(p sandbox.Proof) bool { return p.Fence == fence }); proof != nil {
			c.State, c.Detail, c.Cure = Missing, proof.Reason, proof.Cure
			if proof.Holds() {
				c.State, c.Detail, c.Cure = OK, fmt.Sprintf("works, as %d tests show", len(proof.Checks)), ""
			}
		}
		checks = append(checks, c)
	}
	return checks
}

func checkCgo() Check {
	const name, cure = "cgo", "Build benchrow with CGO_ENABLED=1 and a C compiler."
	switch info, ok := debug.ReadBuildInfo(); {
	case ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "CGO_ENABLED", Value: "1"}):
		return Check{Name: name, State: OK, Detail: "this build can load NVIDIA's driver"}
	case ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "CGO_ENABLED", Value: "0"}):
		return Check{Name: name, State: Missing, Detail: "this build cannot read NVIDIA's GPUs", Cure: cure}
	}
	return Check{Name: name, State: Unknown, Detail: "this build does not say how it was made", Cure: cure}
}

func checkMeter(ctx context.Context, kind MeterKind, address string) Check {
	if kind.Unnamed != "" && address == "" {
		return Check{Name: kind.Name, State: Unknown, Detail: kind.Unnamed, Cure: kind.Cure("", nil)}
	}
	seen, err := tryMeter(ctx, kind, address)
	if err == nil {
		return Check{Name: kind.Name, State: OK, Detail: strings.Join(seen, ", ")}
	}
	detail := err.Error()
	if address == "" {
		detail, _, _ = strings.Cut(detail, "; ") // the rest is the cure again
	}
	return Check{Name: kind.Name, State: Missing, Detail: detail, Cure: kind.Cure(address, err)}
}

// tryMeter reads a meter once, and gives each source's power, or the ID of one that only counts.
func tryMeter(ctx context.Context, kind MeterKind, address string) (seen []string, _ error) {
	meter, err := kind.Open(ctx, address)
	if err != nil {
		return nil, err
	}
	defer release(meter)
	for _, r := range meter.Read(ctx) {
		switch {
		case r.CounterJoules != nil:
			seen = append(seen, r.Source)
		case r.Watts == nil:
			return nil, errors.New(r.Error)
		case slices.ContainsFunc(meter.Sources(), func(s energy.Source) bool { return s.ID == r.Source && s.Estimate }):
			seen = append(seen, fmt.Sprintf("%.0f W, estimated from its load", *r.Watts))
		default:
			seen = append(seen, fmt.Sprintf("%.0f W, measured", *r.Watts))
		}
	}
	return seen, nil
}
