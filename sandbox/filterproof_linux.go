package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"
)

const (
	// probeTimeout bounds a step that takes milliseconds, with room for a busy machine.
	probeTimeout = 20 * time.Second

	cureFilter = "run as root on a machine with cgroup v2, or in a systemd system unit with IPAddressDeny=any and " +
		"IPAddressAllow=localhost (systemd ignores both in user units)"
	cureFilterProbe = "allow this user to make user and network namespaces, or run as root"
)

// filterProbe is the answer of the process that probed the IP filter.
type filterProbe struct {
	reply
	err error
}

// probeFilter runs a second agent in the sandbox's cgroup and in a throw-away
// network namespace. It is bubblewrap's sibling, because giving that namespace
// addresses takes a capability that nothing in the sandbox has.
func (s *sandbox) probeFilter(ctx context.Context) filterProbe {
	s.probing.Lock()
	defer s.probing.Unlock()
	if s.closed {
		return filterProbe{err: errAgentGone}
	}
	direct := s.runFilterProbe(ctx, []string{agentPath, agentArg}, throwAwayNamespace())
	if direct.err == nil || ctx.Err() != nil {
		return direct
	}
	// Where AppArmor restricts user namespaces, only bubblewrap may make one.
	if wrapped := s.runFilterProbe(ctx, wrappedProbe(s.argv[0]), syscall.SysProcAttr{}); wrapped.err == nil {
		return wrapped
	}
	return direct
}

func throwAwayNamespace() syscall.SysProcAttr {
	if os.Geteuid() == 0 {
		return syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	}
	return syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
	}
}

func wrappedProbe(bubblewrap string) []string {
	return []string{
		bubblewrap, "--unshare-user", "--unshare-net", "--die-with-parent", "--cap-add", "CAP_NET_ADMIN",
		"--ro-bind", "/", "/", "--", agentPath, agentArg,
	}
}

func (s *sandbox) runFilterProbe(ctx context.Context, argv []string, attr syscall.SysProcAttr) filterProbe {
	outside, err := ownNamespace()
	if err != nil {
		return filterProbe{err: err}
	}
	p, err := spawn(argv, attr, s.group)
	if err != nil {
		return filterProbe{err: fmt.Errorf("the probe could not start in a namespace of its own: %w", err)}
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	rep, _, err := call(ctx, p.control, request{Op: opProbeFilter, Namespace: outside})
	if errors.Is(err, errAgentGone) {
		err = errors.New("the probe died: " + p.complaint())
	}
	grace := probeTimeout
	if err != nil {
		grace = 0
	}
	return filterProbe{rep, errors.Join(err, p.stop(grace))}
}

// judgeFilter turns a probe into a proof about the sandbox whose agent saw inside.
func (s *sandbox) judgeFilter(probe filterProbe, inside view) Proof {
	if probe.err != nil {
		return unprobed(IPFilter, probe.err, cureFilterProbe)
	}
	same := Check{controlCgroup, true, "the probe ran in the sandbox's cgroup"}
	if probe.View.Cgroup != inside.Cgroup {
		same = Check{controlCgroup, false, "the sandbox is not in the cgroup that was probed"}
	}
	p := judge(IPFilter, append(probe.Checks, same))
	switch {
	case p.State == Held && s.notAttached == nil:
		p.Origin = Attached
	case p.State == Held:
		p.Origin = Inherited
	case p.State == Open && s.notAttached == nil:
		p.Cure = "look for whatever detached the filter from the sandbox's cgroup"
	case p.State == Open:
		p.Reason = fmt.Sprintf("no inherited filter holds (%s), and none was attached (%v)", p.Reason, s.notAttached)
		p.Cure = cureFilter
	}
	return p
}
