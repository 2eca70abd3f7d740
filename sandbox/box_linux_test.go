package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

func TestExit(t *testing.T) {
	bothModes(t, func(t *testing.T, unfenced bool) {
		for script, want := range map[string]string{
			"exit 0": "exit code 0", "exit 137": "exit code 137", "kill -KILL $$": "signal SIGKILL",
		} {
			if got := awaitExit(t, open(t, Config{Argv: shell(script), Unfenced: unfenced})); got.String() != want {
				t.Errorf("%s: got %v, want %s", script, got, want)
			}
		}
	})
}

func TestPayloadThatCannotBeExecuted(t *testing.T) {
	dir := t.TempDir()
	bothModes(t, func(t *testing.T, unfenced bool) {
		for program, want := range map[string]error{
			filepath.Join(dir, "absent"):                                       syscall.ENOENT,
			write(t, filepath.Join(dir, "junk"), "\x00\x01"):                   syscall.ENOEXEC,
			write(t, filepath.Join(dir, "script"), "#!/no/such/interpreter\n"): syscall.ENOENT,
		} {
			_, err := Start(t.Context(), Config{Argv: []string{program}, Unfenced: unfenced, Bubblewrap: bwrap(t)})
			if _, ok := errors.AsType[*ExecError](err); !ok || !errors.Is(err, want) || !strings.Contains(err.Error(), program) {
				t.Errorf("%s: got %v, want an ExecError for %v", program, err, want)
			}
		}
	})
}

func TestBadConfig(t *testing.T) {
	dir := t.TempDir()
	file := write(t, filepath.Join(dir, "file"), "")
	locked := write(t, filepath.Join(dir, "locked"), "")
	check(t, os.Chmod(locked, 0))
	loop := filepath.Join(dir, "loop")
	check(t, os.Symlink(loop, loop))
	argv := []string{"true"}
	for want, cfg := range map[string]Config{
		"no command":              {},
		"KEY=VALUE":               {Argv: argv, Env: []string{"HOME"}},
		`unknown fence "wall"`:    {Argv: argv, Require: []Fence{"wall"}},
		"no such file":            {Argv: argv, Inputs: []string{dir + "/absent"}},
		"path is empty":           {Argv: argv, Inputs: []string{""}},
		"too many levels":         {Argv: argv, Inputs: []string{loop}},
		"locked cannot be used":   {Argv: argv, Inputs: []string{locked}},
		"not a folder":            {Argv: argv, Scratch: file},
		"working folder":          {Argv: argv, Dir: dir + "/absent"},
		"use a new folder inside": {Argv: argv, Scratch: "/tmp"},
		"both read-only and":      {Argv: argv, Scratch: dir, Inputs: []string{dir}},
		"neither a file nor":      {Argv: argv, Inputs: []string{os.DevNull}},
	} {
		cfg.Bubblewrap = bwrap(t)
		if _, err := Start(t.Context(), cfg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestContextBoundsOnlyTheStart(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	box, err := Start(ctx, Config{Argv: shell("exec sleep 600"), Bubblewrap: bwrap(t)})
	check(t, err)
	defer box.Close()
	cancel()
	if got := box.Stop(t.Context()); got.Signal != "SIGTERM" {
		t.Errorf("the payload ended by %v before it was stopped", got)
	}
}

func TestCancelEndsAHungStart(t *testing.T) {
	dir := t.TempDir()
	pipe := filepath.Join(dir, "pipe")
	check(t, unix.Mkfifo(pipe, 0o600))
	hung := write(t, filepath.Join(dir, "bwrap"), "#!/bin/sh\ncase $1 in --unshare-user) exit 1;; esac\necho $$ >"+pipe+"\nexec sleep 600\n")
	ctx, cancel := context.WithCancel(t.Context())
	pids := make(chan []int, 1)
	go func() {
		pids <- must(readPIDs(pipe))
		cancel()
	}()
	if _, err := Start(ctx, Config{Argv: []string{"true"}, Bubblewrap: hung}); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	if pid := (<-pids)[0]; alive(pid) {
		t.Errorf("process %d survived", pid)
	}
}

func TestDial(t *testing.T) {
	bothModes(t, func(t *testing.T, unfenced bool) {
		box, addr := openReady(t, Config{Argv: role("echo", "127.0.0.1:0"), Unfenced: unfenced})
		_, port, err := net.SplitHostPort(addr)
		check(t, err)
		var dials errgroup.Group
		for i := range 32 {
			dials.Go(func() error {
				conn, err := box.Dial(t.Context(), "tcp", []string{addr, "localhost:" + port}[i%2])
				if err != nil {
					return err
				}
				defer conn.Close()
				fmt.Fprintln(conn, i)
				var echo int
				if _, err := fmt.Fscanln(conn, &echo); err != nil || echo != i {
					return errors.Join(fmt.Errorf("sent %d, got %d", i, echo), err)
				}
				return nil
			})
		}
		check(t, dials.Wait())

		box.Kill()
		if _, err := box.Dial(t.Context(), "tcp", addr); !errors.Is(err, syscall.ECONNREFUSED) {
			t.Errorf("after the payload's death: got %v", err)
		}
		check(t, box.Close())
		if _, err := box.Dial(t.Context(), "tcp", addr); !errors.Is(err, errAgentGone) {
			t.Errorf("after Close: got %v", err)
		}
	})
}

func TestOnlyLoopbackIsDialled(t *testing.T) {
	for target, ok := range map[string]bool{
		"tcp 127.0.0.9:1": true, "tcp [::1]:1": true, "tcp6 localhost:1": true,
		"tcp 192.0.2.1:1": false, "tcp name.invalid:1": false, "tcp :1": false, "tcp 0.0.0.0:1": false,
		"tcp 127.0.0.1": false, "udp 127.0.0.1:1": false, "unix /a": false,
	} {
		network, addr, _ := strings.Cut(target, " ")
		if _, err := loopbackAddr(network, addr); (err == nil) != ok {
			t.Errorf("%s: got %v", target, err)
		}
	}
}

func TestPIDsAndClose(t *testing.T) {
	bothModes(t, func(t *testing.T, unfenced bool) {
		box, _ := openReady(t, Config{Argv: shell(family), Unfenced: unfenced})
		s := inner(box)
		pids := must(box.PIDs())
		if len(pids) != 3 || !slices.Contains(pids, box.PID()) {
			t.Fatalf("got %v, want the payload %d and two more", pids, box.PID())
		}
		if cmdline := must(os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", box.PID()))); !bytes.Contains(cmdline, []byte(family)) {
			t.Errorf("PID names %q", cmdline)
		}
		s.probing.Lock()
		byTree := must(box.PIDs())
		s.probing.Unlock()
		if !slices.Equal(pids, byTree) {
			t.Errorf("got %v, but %v during a probe", pids, byTree)
		}
		if fast, slow := children(s.agent), scanChildren(s.agent); len(slow) != 2 || !slices.Equal(slices.Sorted(slices.Values(fast)), slices.Sorted(slices.Values(slow))) {
			t.Errorf("the agent's children are %v, but %v by scanning", fast, slow)
		}

		check(t, box.Close())
		if i := slices.IndexFunc(append(pids, s.agent, s.process.pid), alive); i >= 0 {
			t.Errorf("process number %d outlived Close", i)
		}
		if s.group != nil && exists(s.group.path) {
			t.Error("the cgroup outlived Close")
		}
		if left := must(box.PIDs()); len(left) > 0 || box.Exit().Signal != "SIGKILL" {
			t.Errorf("after Close: %v, %v", left, box.Exit())
		}
	})
}

func TestStop(t *testing.T) {
	bothModes(t, func(t *testing.T, unfenced bool) {
		polite, _ := openReady(t, Config{Argv: shell("trap 'exit 7' TERM; sleep 600 & echo; wait"), Unfenced: unfenced})
		if got := polite.Stop(t.Context()); got.String() != "exit code 7" {
			t.Errorf("a payload that handles SIGTERM: got %v", got)
		}
		deaf, _ := openReady(t, Config{Argv: shell(family), Unfenced: unfenced})
		ctx, cancel := context.WithTimeout(t.Context(), drainTimeout/5)
		defer cancel()
		if got := deaf.Stop(ctx); got.Signal != "SIGKILL" {
			t.Errorf("a payload that ignores SIGTERM: got %v", got)
		}
		if left := append(must(polite.PIDs()), must(deaf.PIDs())...); len(left) > 0 {
			t.Errorf("%v outlived Stop", left)
		}
	})
}

func TestLostAgent(t *testing.T) {
	bothModes(t, func(t *testing.T, unfenced bool) {
		box, _ := openReady(t, Config{Argv: shell("sleep 600 & echo; wait"), Unfenced: unfenced})
		pids := must(box.PIDs())
		check(t, unix.Kill(inner(box).agent, unix.SIGKILL))
		if got := awaitExit(t, box); !got.Lost {
			t.Errorf("got %v", got)
		}
		awaitDeath(t, pids)
		for _, p := range box.Prove(t.Context()) {
			wantState(t, p, Unprobed)
		}
	})
}

func TestNothingSurvivesTheSupervisor(t *testing.T) {
	bothModes(t, func(t *testing.T, unfenced bool) {
		cmd := supervisor("")
		if !unfenced {
			cmd = supervisor(bwrap(t))
		}
		rep := startSupervisor(t, cmd, nil)
		if len(rep.PIDs) < 4 {
			t.Fatalf("got %v, want the agent and a family of three", rep.PIDs)
		}
		// A terminal signals only processes of its own session.
		for _, pid := range rep.PIDs {
			if must(unix.Getsid(pid)) == must(unix.Getsid(cmd.Process.Pid)) {
				t.Errorf("process %d is in the supervisor's session, where Ctrl-C reaches it", pid)
			}
		}
		check(t, cmd.Process.Kill())
		awaitDeath(t, rep.PIDs)
		_ = cmd.Wait()
		must(Sweep())
	})
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, syscall.ENOSPC }

func TestOutput(t *testing.T) {
	const size = 1 << 20 // more than a pipe holds
	flood := shell(fmt.Sprintf("head -c %d /dev/zero && echo end >&2", size))
	var both bytes.Buffer
	box := open(t, Config{Argv: flood, Stdout: &both, Stderr: &both})
	awaitExit(t, box)
	check(t, box.Close())
	if both.Len() != size+4 || !strings.HasSuffix(both.String(), "end\n") {
		t.Errorf("got %d bytes", both.Len())
	}

	box, err := Start(t.Context(), Config{Argv: flood, Stdout: fullDisk{}, Stderr: io.Discard, Bubblewrap: bwrap(t)})
	check(t, err)
	exit := awaitExit(t, box)
	if err := box.Close(); !errors.Is(err, syscall.ENOSPC) || exit.String() != "exit code 0" {
		t.Errorf("with a writer that fails: %v, %v", exit, err)
	}
}

func BenchmarkStart(b *testing.B) {
	cfg := Config{Argv: []string{"true"}, Scratch: b.TempDir(), Bubblewrap: bwrap(b), Require: []Fence{NetNS}}
	for b.Loop() {
		box, err := Start(b.Context(), cfg)
		b.StopTimer()
		check(b, err)
		check(b, box.Close())
		if filter := box.Proofs()[1]; filter.State == Unprobed {
			b.Fatalf("the second proof was not made: %s", filter.Reason)
		}
		b.StartTimer()
	}
}

func BenchmarkDial(b *testing.B) {
	box, addr := openReady(b, Config{Argv: role("echo", "127.0.0.1:0")})
	for b.Loop() {
		must(box.Dial(b.Context(), "tcp", addr)).Close()
	}
}

// BenchmarkRoundTrip compares a socket from the sandbox with a plain one.
func BenchmarkRoundTrip(b *testing.B) {
	for _, name := range []string{"sandbox", "plain"} {
		b.Run(name, func(b *testing.B) {
			box, addr := openReady(b, Config{Argv: role("echo", "127.0.0.1:0"), Unfenced: name == "plain"})
			dial := box.Dial
			if name == "plain" {
				dial = new(net.Dialer).DialContext
			}
			conn := must(dial(b.Context(), "tcp", addr))
			defer conn.Close()
			one := make([]byte, 1)
			for b.Loop() {
				must(conn.Write(one))
				must(conn.Read(one))
			}
		})
	}
}

func BenchmarkPIDs(b *testing.B) {
	box, _ := openReady(b, Config{Argv: shell(family)})
	for b.Loop() {
		must(box.PIDs())
	}
}
