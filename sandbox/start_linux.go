package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

func start(ctx context.Context, cfg Config) (*Box, error) {
	launch, err := resolve(&cfg)
	if err != nil {
		return nil, err
	}
	s, proofs, err := build(ctx, cfg)
	if err != nil {
		return nil, err
	}
	b := &Box{sys: s, argv: s.argv, proofs: proofs, done: make(chan struct{})}
	if err = require(cfg.Require, proofs); err == nil {
		b.pid, err = s.launch(ctx, cfg, launch)
	}
	if err != nil {
		_ = s.close() // the first error is the one that explains
		return nil, err
	}
	go b.await(s.wait, s.output)
	return b, nil
}

func probe(ctx context.Context, cfg Config) ([]Proof, error) {
	s, proofs, err := build(ctx, cfg)
	if err != nil {
		return nil, err
	}
	return proofs, s.close()
}

// resolve checks cfg, makes its paths absolute, adds the program and the working
// folder to its inputs, and returns the request that starts the payload.
func resolve(cfg *Config) (request, error) {
	path, err := cfg.settle()
	if err != nil {
		return request{}, err
	}
	req := request{Op: opStart, Argv: cfg.Argv, Env: cfg.Env, Program: path, Dir: cfg.Dir}
	// The agent checks these first: the payload's own failure would explain less.
	req.Needs = []need{{req.Dir, unix.X_OK}, {req.Program, unix.F_OK}}
	if cfg.Scratch != "" {
		req.Needs = append(req.Needs, need{cfg.Scratch, unix.W_OK})
	}
	for _, input := range cfg.Inputs {
		if path, err := filepath.Abs(input); err == nil && !cfg.Unfenced {
			req.Needs = append(req.Needs, need{path, unix.R_OK})
		}
	}
	cfg.Argv = slices.Concat([]string{req.Program}, cfg.Argv[1:])
	return req, nil
}

// build starts the agent behind every fence that this machine allows, and
// proves them.
func build(ctx context.Context, cfg Config) (*sandbox, []Proof, error) {
	if err := ctx.Err(); err != nil {
		return nil, nil, err
	}
	s := &sandbox{}
	if !cfg.Unfenced {
		var err error
		if s.argv, err = bubblewrapArgv(cfg); err != nil {
			return nil, nil, err
		}
	}
	if err := s.spawn(); err != nil {
		return nil, nil, err
	}

	// The filter's probe is a process of its own, so it runs while bubblewrap mounts.
	var filter filterProbe
	probed := make(chan struct{})
	go func() {
		defer close(probed)
		if s.fenced() {
			filter = s.probeFilter(ctx)
		}
	}()
	rep, env, err := call(ctx, s.process.control, request{Op: opInspect})
	<-probed
	if errors.Is(err, errAgentGone) {
		err = s.failedToStart(s.process.complaint())
	}
	var proofs []Proof
	if err == nil && s.fenced() {
		proofs = []Proof{s.proveNetNS(ctx, rep.View), s.judgeFilter(filter, rep.View)}
	}
	if err = cmp.Or(ctx.Err(), err); err != nil {
		s.process.kill()
		_ = s.close() // the first error is the one that explains
		return nil, nil, err
	}
	s.agent = env.sender
	return s, proofs, nil
}

// spawn starts the agent: in a cgroup of its own if it can, else in the caller's.
func (s *sandbox) spawn() error {
	argv := s.argv
	if !s.fenced() {
		argv = []string{agentPath, agentArg}
	}
	var err error
	if s.group, s.notAttached = newCgroup(); s.group != nil {
		if s.fenced() {
			s.notAttached = attachFilter(s.group)
		}
		if s.process, err = spawn(argv, syscall.SysProcAttr{}, s.group); err == nil {
			return nil
		}
		// Old kernels and container profiles lack the call that starts a child in a cgroup.
		s.notAttached = errors.Join(fmt.Errorf("cannot start a process in a new cgroup: %w", err), s.group.remove(killTimeout))
		s.group = nil
	}
	if s.process, err = spawn(argv, syscall.SysProcAttr{}, nil); err != nil {
		return s.failedToStart(err.Error())
	}
	return nil
}

func (s *sandbox) failedToStart(complaint string) error {
	if !s.fenced() {
		return fmt.Errorf("the agent that runs the payload did not start: %s", complaint)
	}
	return refuse(BubblewrapBlocked, "bubblewrap could not build the sandbox: "+complaint, bubblewrapCure(s.argv[0], complaint))
}

func require(fences []Fence, proofs []Proof) error {
	for _, p := range proofs {
		if slices.Contains(fences, p.Fence) && !p.Holds() {
			detail := fmt.Sprintf("isolation by %s is required but not held (%s): %s", p.Fence, p.State, p.Reason)
			return &RefusedError{Reason: FenceNotHeld, Detail: detail, Cure: p.Cure, Proofs: proofs}
		}
	}
	return nil
}

// launch starts the payload and returns its process id on the host.
func (s *sandbox) launch(ctx context.Context, cfg Config, req request) (int, error) {
	var err error
	if s.output, err = openOutput(cfg.Stdout, cfg.Stderr); err != nil {
		return 0, err
	}
	defer s.output.release()
	rep, _, err := call(ctx, s.process.control, req, s.output.stdout, s.output.stderr)
	switch {
	case rep.Errno != 0:
		return 0, &ExecError{Program: req.Argv[0], Err: rep.Errno}
	case err != nil:
		return 0, fmt.Errorf("start %s: %w", req.Argv[0], err)
	case !s.fenced():
		return rep.PID, nil
	}
	return hostPID(s.agent, rep.PID)
}
