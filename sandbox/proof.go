package sandbox

import (
	"fmt"
	"slices"
	"strings"
)

// Fence names one barrier between the payload and the network.
type Fence string

// The fences.
const (
	// NetNS is a network namespace that has only a loopback interface.
	NetNS Fence = "netns"
	// IPFilter is a cgroup filter that passes only loopback traffic.
	IPFilter Fence = "ip_filter"
)

// State is what the probe of a fence found.
type State string

// The states of a fence.
const (
	// Held means that every check and every control passed.
	Held State = "held"
	// Open means that the probe worked and got through.
	Open State = "open"
	// Unprobed means that the probe could not run, or that a control failed.
	Unprobed State = "could-not-probe"
)

// Origin says who put a fence in place.
type Origin string

// The origins of a fence.
const (
	// Attached means that this package put the fence in place.
	Attached Origin = "attached"
	// Inherited means that the caller already ran behind it, as in a systemd unit.
	Inherited Origin = "inherited"
)

// Check is one observation made by a probe.
type Check struct {
	// Name says what was checked. Names that start with "control-" show that the probe itself works.
	Name string `json:"name"`
	// Passed is true if the observation is the one that a held fence gives.
	Passed bool `json:"passed"`
	// Detail is what was observed.
	Detail string `json:"detail,omitempty"`
}

// Proof is the result of probing one fence once.
type Proof struct {
	// Fence is the fence that was probed.
	Fence Fence `json:"fence"`
	// State is what the probe found.
	State State `json:"state"`
	// Origin says who put the fence in place. It is absent unless the fence is held.
	Origin Origin `json:"origin,omitempty"`
	// Checks are the observations behind the state.
	Checks []Check `json:"checks,omitempty"`
	// Reason says why the fence is not held.
	Reason string `json:"reason,omitempty"`
	// Cure says what would make it hold.
	Cure string `json:"cure,omitempty"`
}

// String gives the fence and its state, with any reason.
func (p Proof) String() string {
	return strings.TrimSuffix(fmt.Sprintf("%s: %s: %s", p.Fence, p.State, p.Reason), ": ")
}

const (
	controlLoopback = "control-loopback"
	controlCanary   = "control-canary"
	controlCgroup   = "control-same-cgroup"

	checkNamespace  = "own-namespace"
	checkInterfaces = "only-loopback"
	checkRoutes     = "no-routes"
	checkCanary     = "canary-refused"
	checkUDP4       = "udp4-denied"
	checkUDP6       = "udp6-denied"
	checkTCP4       = "tcp4-unanswered"
)

// Checks returns the names of the checks that a proof of the fence must pass,
// or nil for an unknown fence.
func (f Fence) Checks() []string {
	switch f {
	case NetNS:
		return []string{checkNamespace, checkInterfaces, checkRoutes, checkCanary, controlCanary, controlLoopback}
	case IPFilter:
		return []string{checkUDP4, checkUDP6, checkTCP4, controlLoopback, controlCgroup}
	}
	return nil
}

// Holds reports whether the proof says held and its checks bear that out: all
// of [Fence.Checks] are there, and no check failed. A verifier calls it instead
// of trusting State.
func (p Proof) Holds() bool {
	needed := p.Fence.Checks()
	for _, name := range needed {
		if !slices.ContainsFunc(p.Checks, func(c Check) bool { return c.Name == name }) {
			return false
		}
	}
	failed := slices.ContainsFunc(p.Checks, func(c Check) bool { return !c.Passed })
	return p.State == Held && len(needed) > 0 && !failed
}
