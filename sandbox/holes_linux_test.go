package sandbox

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// Where it can, a test runs the same payload unfenced, to show that it would see the hole.

func wantOutput(t *testing.T, cfg Config, want string) {
	t.Helper()
	if got := run(t, cfg); got != want {
		t.Errorf("unfenced %v: got %q, want %q", cfg.Unfenced, got, want)
	}
}

func TestOnlyScratchIsWritable(t *testing.T) {
	dir := tempIn(t, "/tmp")
	input, scratch := filepath.Join(dir, "input"), filepath.Join(dir, "input", "scratch")
	paths := []string{
		write(t, filepath.Join(input, "model"), ""),
		write(t, filepath.Join(scratch, "imported"), ""),
		filepath.Join(input, "new"),
		filepath.Join(tempIn(t, "/dev/shm"), "new"),
		filepath.Join(dir, "new"),
		filepath.Join(scratch, "new"),
	}
	cfg := Config{Argv: shell(`for f; do echo x >"$f"; done`, paths...), Inputs: []string{input, paths[1]}, Scratch: scratch}
	for _, cfg.Unfenced = range []bool{false, true} {
		run(t, cfg)
		for i, path := range paths {
			text, _ := os.ReadFile(path)
			if written := len(text) > 0; written != (cfg.Unfenced || i == len(paths)-1) {
				t.Errorf("unfenced %v: %s written: %v", cfg.Unfenced, path, written)
			}
		}
	}
}

func TestTheHostIsReadOnly(t *testing.T) {
	script := `for f in / /etc /var /sys/fs/cgroup/* /proc/sys/kernel/* /proc/sysrq-trigger; do test -w $f && echo $f; done
		find /dev -type b; echo checked`
	wantOutput(t, Config{Argv: shell(script)}, "checked")
}

func TestNoCapabilities(t *testing.T) {
	got := run(t, Config{Argv: shell(`grep -E '^(CapInh|CapPrm|CapEff|CapAmb|NoNewPrivs)' /proc/self/status | cut -f2`)})
	if want := strings.Repeat("0000000000000000\n", 4) + "1"; got != want {
		t.Errorf("got %q", got)
	}
}

func TestEnvironment(t *testing.T) {
	t.Setenv("CALLERS_OWN", "not for the payload")
	bothModes(t, func(t *testing.T, unfenced bool) {
		wantOutput(t, Config{Argv: []string{"env"}, Env: []string{"A=\xff b"}, Unfenced: unfenced}, "A=\xff b")
		wantOutput(t, Config{Argv: []string{"env"}, Unfenced: unfenced}, "")
	})
	got := run(t, Config{Argv: shell("cat /proc/[0-9]*/environ"), Env: []string{"GIVEN=1"}})
	if strings.Contains(got, "CALLERS_OWN") || !strings.Contains(got, "GIVEN=1") {
		t.Errorf("/proc shows %q", got)
	}
	s := inner(open(t, Config{Argv: []string{"true"}}))
	for _, pid := range []int{s.process.pid, s.agent} {
		// Only root can read the agent's.
		if environ, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid)); strings.Contains(string(environ), "CALLERS_OWN") {
			t.Errorf("process %d of the sandbox has the caller's environment", pid)
		}
	}
}

func TestNoDescriptorIsInherited(t *testing.T) {
	null := must(os.Open(os.DevNull))
	defer null.Close()
	leaked := must(unix.FcntlInt(null.Fd(), unix.F_DUPFD, 50)) // not close-on-exec
	defer unix.Close(leaked)
	bothModes(t, func(t *testing.T, unfenced bool) {
		wantOutput(t, Config{Argv: shell("ls /proc/$$/fd; true"), Unfenced: unfenced}, "0\n1\n2")
	})
}

func TestTheAgentIsOutOfReach(t *testing.T) {
	wantOutput(t, Config{Argv: role("trace-parent")}, unix.EPERM.Error())
	script := `for f in mem environ; do (: </proc/1/$f) && echo $f; done; readlink /proc/1/fd/*
		for s in KILL STOP TERM INT; do kill -$s 1; done; echo checked`
	box, line := openReady(t, Config{Argv: shell(script)})
	if exit := awaitExit(t, box); line != "checked" || exit.Lost {
		t.Errorf("got %q, %v", line, exit)
	}
	wantState(t, box.Prove(t.Context())[0], Held)
}

func listen(t *testing.T, path string) string {
	t.Helper()
	listener, err := net.Listen("unix", path)
	check(t, err)
	t.Cleanup(func() { listener.Close() })
	return path
}

func TestSocketsAreMasked(t *testing.T) {
	parents := []string{"/tmp", "/var/tmp", "/dev/shm"}
	if os.Geteuid() == 0 {
		parents = append(parents, "/run", "/var/run")
	}
	scratch := tempIn(t, "/tmp")
	sockets := []string{listen(t, fmt.Sprintf("@%s", scratch)), listen(t, scratch+".sock"), listen(t, scratch+"/old")}
	var dirs []string
	for _, parent := range parents {
		dir := tempIn(t, parent)
		check(t, os.Mkdir(dir+"/sub", 0o755))
		dirs = append(dirs, dir)
		sockets = append(sockets, listen(t, dir+"/sub/socket"))
	}
	argv := role(append([]string{"connect"}, sockets...)...)
	wantOutput(t, Config{Argv: argv, Unfenced: true}, strings.Join(sockets, "\n"))
	for _, inputs := range [][]string{nil, dirs, {"/", "/var"}, {"/tmp", "/var/tmp"}} {
		wantOutput(t, Config{Argv: argv, Inputs: inputs, Scratch: scratch}, "")
	}
}

func TestRuntimeFolderIsMasked(t *testing.T) {
	input := tempIn(t, "/tmp")
	hidden, shown := write(t, input+"/runtime/file", "hidden"), write(t, input+"/file", "shown")
	t.Setenv("XDG_RUNTIME_DIR", filepath.Dir(hidden))
	wantOutput(t, Config{Argv: []string{"cat", hidden, shown}, Inputs: []string{input}}, "shown")
}

func TestInputsAreVisible(t *testing.T) {
	dir, other := tempIn(t, "/tmp"), tempIn(t, "/var/tmp")
	write(t, other+"/blobs/blob", "model")
	write(t, other+"/blobs/unlisted", "unlisted")
	check(t, os.MkdirAll(other+"/snapshots/1", 0o755))
	check(t, os.Symlink("../../blobs/blob", other+"/snapshots/1/model"))
	check(t, os.Symlink(other+"/snapshots/1", dir+"/latest"))
	model := dir + "/latest/model"
	for _, inputs := range [][]string{{model}, {model, model, dir}, {dir + "/latest", model}} {
		wantOutput(t, Config{Argv: []string{"cat", model, other + "/blobs/unlisted"}, Inputs: inputs}, "model")
	}

	loose := write(t, other+".file", "loose")
	defer os.Remove(loose)
	wantOutput(t, Config{Argv: []string{"cat", loose, other + "/blobs/blob"}, Inputs: []string{"/var/tmp"}}, "loose")

	t.Chdir(other)
	wantOutput(t, Config{Argv: []string{"cat", "blob"}, Dir: "blobs"}, "model")
	wantOutput(t, Config{Argv: []string{"pwd"}, Scratch: dir}, must(filepath.EvalSymlinks(dir)))
}

func TestGPUPathsAreMountedOverTheMasks(t *testing.T) {
	p := mountPlan{mounts: []mount{
		{kind: device, path: "/dev/nvidia0"}, {kind: implied, path: "/run/nvidia-persistenced"},
		{kind: mask, path: "/run"}, {kind: mask, path: "/dev"},
	}}
	want := strings.Fields(`--dev /dev --tmpfs /run --ro-bind-try /run/nvidia-persistenced /run/nvidia-persistenced
		--dev-bind-try /dev/nvidia0 /dev/nvidia0`)
	if got := must(p.args()); !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}
