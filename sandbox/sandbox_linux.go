package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"
)

// sandbox is the supervisor's side of a Box.
type sandbox struct {
	argv        []string // bubblewrap's; nil if unfenced
	process     *process
	agent       int     // host process id
	group       *cgroup // nil where none can be made
	notAttached error   // why the IP filter is not ours; nil if it is
	output      *output // nil until the payload is launched

	// probing is held while a probe is in the cgroup, and while the cgroup is removed.
	probing sync.RWMutex
	closed  bool // under probing

	closeOnce sync.Once
	closeErr  error
}

func (s *sandbox) fenced() bool { return s.argv != nil }

func (s *sandbox) prove(ctx context.Context) []Proof {
	if !s.fenced() {
		return nil
	}
	rep, _, err := call(ctx, s.process.control, request{Op: opInspect})
	if err != nil {
		return []Proof{unprobed(NetNS, err, cureRetry), unprobed(IPFilter, err, cureRetry)}
	}
	return []Proof{s.proveNetNS(ctx, rep.View), s.judgeFilter(s.probeFilter(ctx), rep.View)}
}

func (s *sandbox) dial(ctx context.Context, network, addr string) (net.Conn, error) {
	target, err := loopbackAddr(network, addr)
	if err != nil {
		return nil, fmt.Errorf("dial %s %s in the sandbox: %w", network, addr, err)
	}
	fail := func(err error) error {
		return &net.OpError{Op: "dial", Net: network, Addr: net.TCPAddrFromAddrPort(target), Err: err}
	}
	_, env, err := call(ctx, s.process.control, request{Op: opDial, Network: network, Addr: target.String()})
	defer env.close()
	if err != nil {
		return nil, fail(err)
	}
	if len(env.files) != 1 {
		return nil, fail(errors.New("the socket did not arrive; raise the limit on open files"))
	}
	return net.FileConn(env.files[0])
}

func (s *sandbox) pids() ([]int, error) {
	var pids []int
	var err error
	// While a probe is in the cgroup, the tree below the agent gives the answer.
	if s.group != nil && s.probing.TryRLock() {
		defer s.probing.RUnlock()
		if !s.closed {
			pids, err = s.group.pids()
		}
		pids = slices.DeleteFunc(pids, func(pid int) bool { return pid == s.agent || pid == s.process.pid })
	} else {
		select {
		case <-s.process.gone: // the agent's id may be another's by now
		default:
			pids = descendants(s.agent)
		}
	}
	slices.Sort(pids)
	return slices.Compact(pids), err
}

// wait blocks until the payload ends.
func (s *sandbox) wait() Exit {
	rep, _, err := call(context.Background(), s.process.control, request{Op: opWait})
	if err != nil {
		// With no one to report on it, the payload must not run on.
		_ = s.process.stop(killTimeout)
		return Exit{Lost: true}
	}
	return exitOf(rep.Status)
}

// terminate has nothing to report: if the signal is lost, kill follows.
func (s *sandbox) terminate(ctx context.Context) {
	_, _, _ = call(ctx, s.process.control, request{Op: opTerminate})
}

func (s *sandbox) kill() {
	ctx, cancel := context.WithTimeout(context.Background(), killTimeout)
	defer cancel()
	if _, _, err := call(ctx, s.process.control, request{Op: opKill}); err != nil {
		_ = s.process.stop(time.Second) // close reports what will not die
	}
}

func (s *sandbox) close() error {
	s.closeOnce.Do(func() {
		errs := []error{s.process.stop(killTimeout)}
		s.probing.Lock()
		s.closed = true
		if s.group != nil {
			errs = append(errs, s.group.remove(killTimeout))
		}
		s.probing.Unlock()
		if s.output != nil {
			errs = append(errs, s.output.close())
		}
		s.closeErr = errors.Join(errs...)
	})
	return s.closeErr
}
