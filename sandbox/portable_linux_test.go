package sandbox

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

func portably(argv []string) Config { return Config{Argv: argv, Unfenced: true, Portable: true} }

func TestPortableServesAndEnds(t *testing.T) {
	box, addr := openReady(t, portably(role("echo", "127.0.0.1:0")))
	conn, err := box.Dial(t.Context(), "tcp", addr)
	check(t, err)
	defer conn.Close()
	fmt.Fprintln(conn, "hello")
	if line, _ := bufio.NewReader(conn).ReadString('\n'); line != "hello\n" {
		t.Errorf("the echo is %q", line)
	}
	if pids := must(box.PIDs()); !slices.Equal(pids, []int{box.PID()}) || len(box.Proofs()) > 0 || box.Argv() != nil {
		t.Errorf("pids %v, proofs %v", pids, box.Proofs())
	}
	if exit := box.Stop(t.Context()); exit.Signal != "SIGTERM" {
		t.Errorf("it ended with %s", exit)
	}

	t.Setenv("NOT_PASSED", "1")
	cfg := portably(shell(`echo "$NOT_PASSED$GIVEN $PWD"`))
	cfg.Env, cfg.Scratch = []string{"GIVEN=2"}, must(filepath.EvalSymlinks(t.TempDir()))
	if got := run(t, cfg); got != "2 "+cfg.Scratch {
		t.Errorf("it printed %q", got)
	}
	if exit := awaitExit(t, open(t, portably(shell("exit 3")))); exit.Code == nil || *exit.Code != 3 {
		t.Errorf("it ended with %s", exit)
	}
	broken := filepath.Join(t.TempDir(), "broken")
	check(t, os.WriteFile(broken, []byte("#!/no/such/shell\n"), 0o700))
	if _, err := Start(t.Context(), portably([]string{broken})); !errors.As(err, new(*ExecError)) {
		t.Errorf("a script without its interpreter: %v", err)
	}
	cfg.Require = []Fence{NetNS}
	if _, err := Start(t.Context(), cfg); !errors.As(err, new(*RefusedError)) {
		t.Errorf("a required fence: %v", err)
	}
}

func TestPortableEndsTheWholeFamily(t *testing.T) {
	// A child, an orphan, and a child in a session of its own, whose parent may or may not heed SIGTERM.
	const children = `sleep 600 & (sleep 600 &); setsid sh -c 'echo ready; exec sleep 600' & wait`
	for _, script := range []string{children, "trap '' TERM; " + children} {
		box, _ := openReady(t, portably(shell(script)))
		pids := must(box.PIDs())
		if len(pids) != 4 {
			t.Errorf("%q has the processes %v", script, pids)
		}
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		box.Stop(ctx)
		if cancel(); slices.ContainsFunc(pids, alive) {
			t.Errorf("some of %v outlived %q", pids, script)
		}
	}
}

func TestPortableEndsWithAKilledSupervisor(t *testing.T) {
	argv := role("supervise-portably")
	supervisor := exec.Command(argv[0], argv[1:]...)
	defer must(supervisor.StdinPipe()).Close()
	out := must(supervisor.StdoutPipe())
	check(t, supervisor.Start())
	_, err := bufio.NewReader(out).ReadString('\n')
	pids := descendants(supervisor.Process.Pid)
	check(t, errors.Join(err, supervisor.Process.Kill()))
	if _ = supervisor.Wait(); len(pids) != 3 {
		t.Errorf("the keeper, the payload and its child are %v", pids)
	}
	awaitDeath(t, pids)
}

func supervisePortably() error {
	cfg := portably(shell(`trap '' TERM HUP; sleep 600 & echo ready; wait`))
	cfg.Stdout = os.Stdout
	box, err := Start(context.Background(), cfg)
	if err != nil {
		return err
	}
	defer box.Close()
	_, err = io.Copy(io.Discard, os.Stdin)
	return err
}
