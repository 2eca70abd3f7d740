package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os/exec"
	"slices"
	"sync"
	"syscall"
	"time"
)

// portable is an unfenced payload that is a plain child of the caller. What keeps its descendants
// together, and ends them with the caller, is its kin: a process group, or a job on Windows.
type portable struct {
	cmd    *exec.Cmd
	output *output

	mu       sync.Mutex
	kin      *kin // nil once closed
	closeErr error
}

func startPortable(ctx context.Context, cfg Config) (*Box, error) {
	path, err := cfg.settle()
	if err = errors.Join(err, ctx.Err()); err != nil {
		return nil, err
	}
	p := &portable{cmd: &exec.Cmd{Path: path, Args: cfg.Argv, Env: append([]string{}, cfg.Env...), Dir: cfg.Dir}}
	if p.output, err = openOutput(cfg.Stdout, cfg.Stderr); err != nil {
		return nil, err
	}
	defer p.output.release()
	p.cmd.Stdout, p.cmd.Stderr = p.output.stdout, p.output.stderr
	if p.kin, err = startKin(p.cmd); err != nil {
		if failure, ok := errors.AsType[*fs.PathError](err); ok && failure.Path == path {
			err = &ExecError{Program: cfg.Argv[0], Err: failure.Err}
		}
		return nil, err
	}
	b := &Box{sys: p, pid: p.cmd.Process.Pid, done: make(chan struct{})}
	go b.await(p.wait, p.output)
	return b, nil
}

func (p *portable) wait() Exit {
	if _ = p.cmd.Wait(); p.cmd.ProcessState == nil { // the state says more than the error
		return Exit{Lost: true}
	}
	return exitOf(p.cmd.ProcessState.Sys().(syscall.WaitStatus))
}

func (*portable) prove(context.Context) []Proof { return nil }

func (*portable) dial(ctx context.Context, network, addr string) (net.Conn, error) {
	target, err := loopbackAddr(network, addr)
	if err != nil {
		return nil, fmt.Errorf("dial %s %s: %w", network, addr, err)
	}
	return new(net.Dialer).DialContext(ctx, network, target.String())
}

func (p *portable) pids() ([]int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.kin == nil {
		return nil, nil
	}
	pids, err := p.kin.pids()
	slices.Sort(pids)
	return pids, err
}

func (p *portable) terminate(context.Context) {
	_, _ = p.pids() // the last chance to see whose children they are
	if askToEnd(p.cmd.Process) != nil {
		p.kill()
	}
}

func (p *portable) kill() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for deadline := time.Now().Add(killTimeout); p.kin != nil; time.Sleep(10 * time.Millisecond) {
		left, _ := p.kin.pids()
		if p.kin.kill(left); len(left) == 0 || time.Now().After(deadline) {
			return
		}
	}
}

func (p *portable) close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.kin != nil {
		if left, _ := p.kin.pids(); len(left) > 0 {
			p.closeErr = fmt.Errorf("the processes %v outlived their kill by %v; look for a stuck driver or file system", left, killTimeout)
		}
		p.kin.close()
		p.kin, p.closeErr = nil, errors.Join(p.closeErr, p.output.close())
	}
	return p.closeErr
}
