package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	cureRetry = "run again; if it recurs, look for whatever ends or restricts the sandbox's processes"
	cureNetNS = "check that bwrap is the real bubblewrap, and that nothing adds interfaces or routes to its namespace"
)

// view is where a process stands, as seen by itself.
type view struct {
	Namespace  string   // its network namespace
	Interfaces []string // those that are up, apart from loopback
	Routes     int      // IPv4 routes, and IPv6 routes that are not on loopback
	Cgroup     string   // its cgroup v2 path, if any
}

func ownNamespace() (string, error) { return os.Readlink("/proc/self/ns/net") }

// inspect runs inside. It asks the kernel for the interfaces, because
// /sys/class/net comes through the root mount and shows the host's.
func inspect() reply {
	namespace, namespaceErr := ownNamespace()
	interfaces, interfacesErr := net.Interfaces()
	routes4, err4 := os.ReadFile("/proc/net/route")
	routes6, err6 := os.ReadFile("/proc/net/ipv6_route")
	if errors.Is(err6, fs.ErrNotExist) {
		err6 = nil
	}
	if err := cmp.Or(namespaceErr, interfacesErr, err4, err6); err != nil {
		return reply{Err: err.Error()}
	}
	v := view{Namespace: namespace, Routes: countRoutes(string(routes4), string(routes6)), Cgroup: ownCgroupPath()}
	for _, i := range interfaces {
		// Tunnel modules put a device, which stays down, into every namespace.
		if i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0 {
			v.Interfaces = append(v.Interfaces, i.Name)
		}
	}
	return reply{View: v}
}

func countRoutes(routes4, routes6 string) int {
	n := 0
	for line := range strings.Lines(routes4) {
		if !strings.HasPrefix(line, "Iface") {
			n++
		}
	}
	for line := range strings.Lines(routes6) {
		if !strings.HasSuffix(strings.TrimSpace(line), " lo") {
			n++
		}
	}
	return n
}

func (s *sandbox) proveNetNS(ctx context.Context, inside view) Proof {
	outside, err := ownNamespace()
	if err != nil {
		return unprobed(NetNS, err, cureRetry)
	}
	canary, err := s.canaryChecks(ctx)
	if err != nil {
		return unprobed(NetNS, err, cureRetry)
	}
	rep, _, err := call(ctx, s.process.control, request{Op: opLoopback})
	if err != nil {
		return unprobed(NetNS, err, cureRetry)
	}
	p := judge(NetNS, slices.Concat([]Check{
		{checkNamespace, inside.Namespace != outside, fmt.Sprintf("%s inside, %s outside", inside.Namespace, outside)},
		{checkInterfaces, len(inside.Interfaces) == 0, fmt.Sprintf("%d interfaces are up besides loopback", len(inside.Interfaces))},
		{checkRoutes, inside.Routes == 0, fmt.Sprintf("%d routes lead beyond loopback", inside.Routes)},
	}, canary, rep.Checks))
	switch p.State {
	case Held:
		p.Origin = Attached
	case Open:
		p.Cure = cureNetNS
	}
	return p
}

// canaryChecks listens on the supervisor's loopback, where the supervisor must
// get an answer and the inside must not.
func (s *sandbox) canaryChecks(ctx context.Context) ([]Check, error) {
	// The payload may happen to listen on the canary's port inside, so an answer
	// counts only if it comes on several ports.
	const ports = 3
	refused := Check{Name: checkCanary, Detail: "a listener outside answered the inside"}
	control := Check{Name: controlCanary}
	for range ports {
		canary, err := net.Listen("tcp4", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer canary.Close()
		control = answers(controlCanary, "the listener outside answered benchrow", canary)
		conn, err := s.dial(ctx, "tcp4", canary.Addr().String())
		if errors.Is(err, unix.ECONNREFUSED) {
			refused = Check{checkCanary, true, "a listener outside refused the inside"}
			break
		}
		if err != nil {
			return nil, err
		}
		conn.Close()
	}
	return []Check{refused, control}, nil
}

// loopbackControl runs inside, and shows that a connection can be made there.
func loopbackControl() Check {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		return Check{controlLoopback, false, err.Error()}
	}
	defer listener.Close()
	return answers(controlLoopback, "a listener inside answered the inside", listener)
}

func answers(name, success string, listener net.Listener) Check {
	conn, err := net.DialTimeout("tcp", listener.Addr().String(), probeTimeout)
	if err != nil {
		return Check{name, false, err.Error()}
	}
	conn.Close()
	return Check{name, true, success}
}

// judge derives a proof from checks. A failed control means that the other
// checks show nothing.
func judge(fence Fence, checks []Check) Proof {
	p := Proof{Fence: fence, State: Held, Checks: checks}
	for _, c := range checks {
		switch {
		case c.Passed:
		case strings.HasPrefix(c.Name, "control-"):
			p.State, p.Reason, p.Cure = Unprobed, c.Name+" failed: "+c.Detail, cureRetry
			return p
		case p.State == Held:
			p.State, p.Reason = Open, c.Name+" failed: "+c.Detail
		}
	}
	return p
}

func unprobed(fence Fence, cause error, cure string) Proof {
	return Proof{Fence: fence, State: Unprobed, Reason: cause.Error(), Cure: cure}
}
