package machine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/energy"
	"github.com/benchrow/benchrow/energy/nut"
	"github.com/benchrow/benchrow/energy/rapl"
	"github.com/benchrow/benchrow/internal/program"
	"github.com/benchrow/benchrow/nvml"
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

// Examine tries the fences, the cards, the meters and the outside programs. It changes nothing.
func Examine(ctx context.Context, o Options) Checkup {
	cards, simulated := checkCards(ctx, o)
	return Checkup{Simulated: simulated, Checks: slices.Concat(
		checkFences(ctx), []Check{checkCgo()}, cards, []Check{checkRAPL(o.RAPLRoot), checkUPS(ctx, o.NUT)},
		[]Check{
			checkProgram("ollama", "Install Ollama for ollama-row, or name it with --engine."),
			checkProgram("llama-server", "Install llama.cpp for llama-row, or name its server with --engine."),
			checkProgram("git", "Install git, to tie an engine to its source tree."),
			checkProgram("ssh-keygen", "Install OpenSSH's client, to sign rows and check signatures."),
		},
	)}
}

func checkFences(ctx context.Context) []Check {
	proofs, err := sandbox.Probe(ctx)
	var checks []Check
	for _, fence := range []sandbox.Fence{sandbox.NetNS, sandbox.IPFilter} {
		c := Check{Name: string(fence), State: Unknown, Detail: fmt.Sprint("it could not be probed: ", err), Cure: "Run this again."}
		if at := slices.IndexFunc(proofs, func(p sandbox.Proof) bool { return p.Fence == fence }); at >= 0 {
			proof := proofs[at]
			c.State, c.Detail, c.Cure = Missing, proof.Reason, proof.Cure
			if proof.Holds() {
				c.State, c.Detail, c.Cure = OK, fmt.Sprintf("held, by %d checks and controls", len(proof.Checks)), ""
			}
		}
		checks = append(checks, c)
	}
	return checks
}

func checkCgo() Check {
	const name, cure = "cgo", "Build benchrow with CGO_ENABLED=1 and a C compiler."
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, s := range info.Settings {
			if s.Key == "CGO_ENABLED" && s.Value == "1" {
				return Check{Name: name, State: OK, Detail: "this build can load a card's driver"}
			} else if s.Key == "CGO_ENABLED" {
				return Check{Name: name, State: Missing, Detail: "this build cannot read cards", Cure: cure}
			}
		}
	}
	return Check{Name: name, State: Unknown, Detail: "this build does not say how it was made", Cure: cure}
}

func checkCards(ctx context.Context, o Options) (checks []Check, simulated bool) {
	none := func(why, cure string) []Check {
		const needsCard, first = "it needs a card", "See cards."
		return []Check{
			{Name: "cards", State: Missing, Detail: why, Cure: cure},
			{Name: "process_memory", State: Unknown, Detail: needsCard, Cure: first},
			{Name: "energy_counter", State: Unknown, Detail: needsCard, Cure: first},
		}
	}
	const needsDriver = "Whole residency and a card's energy need an NVIDIA card and its driver on Linux; nvidia-smi should list it."
	library, err := nvml.Open(o.NVML...)
	if absent, ok := errors.AsType[*nvml.UnavailableError](err); ok && absent.Cause == nvml.NoCgo {
		return none(err.Error(), "See cgo."), false
	} else if err != nil {
		return none(err.Error(), needsDriver), false
	}
	defer library.Close()
	snapshot := residency.Read(ctx, library)
	if len(snapshot.Cards) == 0 {
		return none(cmp.Or(snapshot.Unavailable, "the driver lists no card"), needsDriver), library.Simulated()
	}
	var names []string
	for _, card := range snapshot.Cards {
		names = append(names, fmt.Sprintf("%d: %s", card.Index, cmp.Or(card.Name, "unreadable")))
	}
	checks = []Check{{Name: "cards", State: OK, Detail: fmt.Sprintf("%s (driver %s)", strings.Join(names, ", "), snapshot.DriverVersion)}}
	for _, card := range snapshot.Cards {
		var reading energy.Reading
		if card.UUID != "" {
			reading = library.Meter(card.UUID).Read(ctx)[0]
		}
		for _, c := range []Check{checkProcessMemory(card), checkCounter(reading)} {
			c.Card, c.Detail = card.UUID, fmt.Sprintf("card %d: %s", card.Index, c.Detail)
			checks = append(checks, c)
		}
	}
	return checks, library.Simulated()
}

func checkProcessMemory(card residency.Card) Check {
	c := Check{Name: "process_memory", State: Missing, Cure: "Run on the host, or in a container that shares its process ids (--pid=host); until then residency is unknown."}
	computing := slices.DeleteFunc(slices.Clone(card.Processes), func(p residency.Process) bool { return p.Kind != residency.Compute })
	switch why := card.WhyUnreadable(residency.FieldProcesses); {
	case card.UnifiedMemory:
		c.Detail, c.Cure = "its memory is the host's", "None: a card with unified memory cannot prove whole residency."
	case why != "":
		c.Detail = "its processes cannot be listed: " + why
	case len(computing) == 0:
		c.State, c.Detail, c.Cure = Unknown, "its processes can be listed, but none is computing", "Run this again while a model is loaded."
	case slices.ContainsFunc(computing, func(p residency.Process) bool { return p.Bytes != nil && !p.Outside }):
		c.State, c.Detail, c.Cure = OK, "the driver says what each process holds", ""
	case computing[0].Outside:
		c.Detail = "the driver's process ids are not those of this container"
	default:
		c.Detail = "the driver does not say what its processes hold"
	}
	return c
}

func checkCounter(r energy.Reading) Check {
	c := Check{Name: "energy_counter", State: Missing, Cure: "Use a card from Volta on, or read a UPS with --nut."}
	switch {
	case r.CounterJoules != nil:
		c.State, c.Detail, c.Cure = OK, "it can be read", ""
	case r.Watts != nil:
		c.Detail = "there is none, so joules come from sampled power"
	default:
		c.Detail = "neither energy nor power can be read: " + cmp.Or(r.Error, "the card does not answer")
	}
	return c
}

func checkRAPL(root string) Check {
	meter, err := rapl.Open(root)
	if err != nil {
		detail, _, _ := strings.Cut(err.Error(), "; ") // the rest is a cure
		cure := "On an Intel or AMD processor, run `modprobe intel_rapl_msr`; a virtual machine has no such counters."
		if errors.Is(err, fs.ErrPermission) {
			cure = "Run as root, or have root make the energy_uj files under " + rapl.DefaultRoot + " readable."
		}
		return Check{Name: "rapl", State: Missing, Detail: detail, Cure: cure}
	}
	var ids []string
	for _, source := range meter.Sources() {
		ids = append(ids, source.ID)
	}
	return Check{Name: "rapl", State: OK, Detail: strings.Join(ids, ", ")}
}

func checkUPS(ctx context.Context, target string) Check {
	if target == "" {
		return Check{Name: "nut", State: Unknown, Detail: "no UPS was named", Cure: "Name one with --nut UPS@HOST:PORT, for the power of the whole box."}
	}
	failed := Check{Name: "nut", State: Missing, Cure: "Check that `upsc " + target + "` shows ups.realpower, or ups.load and ups.realpower.nominal."}
	meter, err := nut.Open(ctx, target)
	if err != nil {
		failed.Detail = err.Error()
		return failed
	}
	defer meter.Close()
	reading := meter.Read(ctx)[0]
	if reading.Watts == nil {
		failed.Detail = reading.Error
		return failed
	}
	how := "measured"
	if meter.Sources()[0].Estimate {
		how = "estimated from its load"
	}
	return Check{Name: "nut", State: OK, Detail: fmt.Sprintf("%.0f W, %s", *reading.Watts, how)}
}

func checkProgram(name, cure string) Check {
	path, err := program.Find(name)
	if err != nil {
		return Check{Name: name, State: Missing, Detail: "it is not on PATH", Cure: cure}
	}
	return Check{Name: name, State: OK, Detail: path}
}
