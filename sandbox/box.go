package sandbox

import (
	"context"
	"errors"
	"net"
	"runtime"
	"slices"
)

// Box is a running sandbox. Its methods are safe for concurrent use. The caller
// must Close it, even after the payload has ended.
type Box struct {
	sys    system
	argv   []string
	proofs []Proof
	pid    int
	done   chan struct{}
	exit   Exit // written once, before done is closed
}

// system is the part of a Box that depends on the operating system.
type system interface {
	prove(ctx context.Context) []Proof
	dial(ctx context.Context, network, addr string) (net.Conn, error)
	pids() ([]int, error)
	terminate(ctx context.Context)
	kill()
	close() error
}

// Start builds a sandbox, proves its fences and then starts the payload. The
// context bounds the start, not the payload's life: that ends with Stop, Kill or
// Close, or with the calling process, however it dies.
//
// If bubblewrap is missing or blocked, or a required fence is not held, the
// error is a [*RefusedError]. If the payload cannot be executed, it is an
// [*ExecError].
func Start(ctx context.Context, cfg Config) (*Box, error) {
	if cfg.Unfenced && (cfg.Portable || runtime.GOOS != "linux") {
		return startPortable(ctx, cfg)
	}
	return start(ctx, cfg)
}

// Probe builds a sandbox with no payload and returns one proof for each fence.
// If none can be built, the error is a [*RefusedError] and the proofs give its
// cause and cure too.
func Probe(ctx context.Context) ([]Proof, error) {
	proofs, err := probe(ctx, Config{})
	if refused, ok := errors.AsType[*RefusedError](err); ok {
		proofs = refused.Proofs
	}
	return proofs, err
}

// Sweep removes the cgroups that this user's dead supervisors left under the
// caller's own cgroup, with any process still in them, and returns their paths.
// Start does the same, so a stale cgroup never blocks it.
func Sweep() (removed []string, err error) { return sweep() }

// Proofs returns the proofs made before the payload started: [NetNS], then
// [IPFilter]. An unfenced box has none.
func (b *Box) Proofs() []Proof {
	proofs := slices.Clone(b.proofs)
	for i := range proofs {
		proofs[i].Checks = slices.Clone(proofs[i].Checks)
	}
	return proofs
}

// Prove probes the fences again. It works until Close, whether or not the
// payload still runs.
func (b *Box) Prove(ctx context.Context) []Proof { return b.sys.prove(ctx) }

// Dial connects to a TCP port on the sandbox's loopback interface; any other
// address is an error. It fits [net/http.Transport.DialContext]. A port on which
// nothing listens gives an error that wraps [syscall.ECONNREFUSED].
func (b *Box) Dial(ctx context.Context, network, addr string) (net.Conn, error) {
	return b.sys.dial(ctx, network, addr)
}

// PID returns the payload's process id on the host.
func (b *Box) PID() int { return b.pid }

// PIDs returns the host process ids of the payload and all its descendants,
// orphans included, in ascending order. The sandbox's own processes are left out.
func (b *Box) PIDs() ([]int, error) { return b.sys.pids() }

// Argv returns bubblewrap's command line, or nil for an unfenced box. It ends
// with the agent, which is told the payload's command line later.
func (b *Box) Argv() []string { return slices.Clone(b.argv) }

// Done is closed when the payload has ended. Its descendants may still run.
func (b *Box) Done() <-chan struct{} { return b.done }

// Exit says how the payload ended. It is the zero Exit until Done is closed.
func (b *Box) Exit() Exit {
	select {
	case <-b.done:
		return b.exit
	default:
		return Exit{}
	}
}

// Stop sends SIGTERM to the payload, waits until it ends or the context does,
// and then kills whatever is left.
func (b *Box) Stop(ctx context.Context) Exit {
	b.sys.terminate(ctx)
	select {
	case <-b.done:
	case <-ctx.Done():
	}
	b.Kill()
	return b.exit
}

// Kill sends SIGKILL to the payload and all its descendants, and waits until
// they are gone. The fences stay up.
func (b *Box) Kill() {
	b.sys.kill()
	<-b.done
}

// Close kills what is left, waits until it is gone and removes the cgroup. It
// also reports output that could not be written. Later calls return the same
// result.
func (b *Box) Close() error {
	b.Kill()
	return b.sys.close()
}
