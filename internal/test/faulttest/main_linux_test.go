package faulttest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/prometheus/procfs"
	"github.com/urfave/cli/v3"

	"github.com/benchrow/benchrow/internal/command"
	"github.com/benchrow/benchrow/internal/test/fakeengine"
	"github.com/benchrow/benchrow/internal/test/testenv"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/runner"
	"github.com/benchrow/benchrow/row/runner/armcmd"
)

const (
	program = "fake-row"
	nobody  = 65534
	gib     = 1 << 30
)

// specFile is what the fake arm reads with --spec.
type specFile struct {
	runner.Spec
	Script string `json:"script"`
}

func TestMain(m *testing.M) {
	fakeengine.Enter()
	if filepath.Base(os.Args[0]) != program {
		// Most of these tests wait, so more of them than there are cores can run at once.
		_ = flag.Set("test.parallel", "4")
		os.Exit(m.Run())
	}
	var file specFile
	armcmd.Arm{
		Name: program, File: &file, Spec: &file.Spec,
		Commands: []*cli.Command{{Name: "recover", Action: func(ctx context.Context, cmd *cli.Command) error {
			_, err := runner.Recover(ctx, cmd.Args().First())
			return err
		}}},
		Engine: func(context.Context) (runner.Engine, error) {
			engine := &fakeengine.Engine{}
			return engine, json.Unmarshal([]byte(file.Script), &engine.Script)
		},
	}.Main()
}

// rig is one row of the fake arm: three short runs, with no meter.
type rig struct {
	*testing.T
	dir    string
	script fakeengine.Script
	spec   runner.Spec
	env    []string
	user   uint32   // 0 for the test's own
	stdout *os.File // default: captured

	cmd      *exec.Cmd
	out, err output
	done     chan struct{}
}

// output is a buffer that can be read while a process writes to it.
type output struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buf.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buf.String()
}

func newRig(t *testing.T) *rig {
	r := &rig{T: t}
	var err error
	r.dir, err = os.MkdirTemp("", "faulttest") // unlike t.TempDir, within another user's reach
	r.check(err)
	t.Cleanup(func() { r.check(os.RemoveAll(r.dir)) })
	r.check(os.Chmod(r.dir, 0o755))
	r.script.Gates = r.folder("gates")
	r.spec = runner.Spec{
		Model: fakeengine.Model(t, r.dir), Out: filepath.Join(r.folder("out"), "row"),
		Depths: []int{128}, Repeats: 3, MaxTokens: 16, NoEnergy: true,
	}
	r.spec.Thresholds = fakeengine.Thresholds()
	r.env = []string{
		"PATH=" + filepath.Dir(testenv.Tool(t, "bwrap")), "TMPDIR=" + r.folder("tmp"),
		"CUDA_VISIBLE_DEVICES=", "GORACE=atexit_sleep_ms=0",
	}

	// Its own copy of the binary tells this row's processes from all others.
	self, err := os.Open("/proc/self/exe")
	r.check(err)
	defer self.Close()
	r.install(program, self)
	return r
}

// parallel is newRig for a test that runs beside others.
func parallel(t *testing.T) *rig {
	t.Parallel()
	return newRig(t)
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) path(name string) string { return filepath.Join(r.dir, name) }

func (r *rig) folder(name string) string {
	r.check(os.MkdirAll(r.path(name), 0o777))
	r.check(os.Chmod(r.path(name), 0o777))
	return r.path(name)
}

func (r *rig) install(name string, content io.Reader) {
	syscall.ForkLock.RLock() // a child that held the file open would make it busy
	defer syscall.ForkLock.RUnlock()
	f, err := os.OpenFile(r.path(name), os.O_WRONLY|os.O_CREATE, 0o755)
	r.check(err)
	_, err = io.Copy(f, content)
	r.check(errors.Join(err, f.Close()))
}

// unprivileged runs the row as an ordinary user: as nobody, if the test runs as root.
func (r *rig) unprivileged() {
	if os.Geteuid() != 0 {
		return
	}
	r.user = nobody
	cmd := exec.Command(testenv.Tool(r, "bwrap"), "--unshare-net", "--ro-bind", "/", "/", "true")
	cmd.Dir, cmd.SysProcAttr = "/", &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	if out, err := cmd.CombinedOutput(); err != nil {
		r.Skipf("user %d cannot run bubblewrap here: %v %s", nobody, err, out)
	}
}

func (r *rig) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(r.Context(), r.path(program), args...)
	cmd.Dir, cmd.Env = r.dir, r.env
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // as a shell's job
	if r.user != 0 {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: r.user, Gid: r.user}
	}
	return cmd
}

func (r *rig) start(args ...string) {
	r.Helper()
	script, err := json.Marshal(r.script)
	r.check(err)
	spec, err := json.Marshal(specFile{r.spec, string(script)})
	r.check(err)
	r.check(os.WriteFile(r.path("spec.json"), spec, 0o644))

	r.out, r.err = output{}, output{}
	cmd := r.command(append([]string{"--spec", "spec.json"}, args...)...)
	cmd.Stdout, cmd.Stderr = &r.out, &r.err
	if r.stdout != nil {
		cmd.Stdout = r.stdout
	}
	r.check(cmd.Start())
	done := make(chan struct{})
	r.cmd, r.done = cmd, done
	go func() {
		defer close(done)
		_ = cmd.Wait()
	}()
	r.Cleanup(func() { <-done })
}

func (r *rig) over() bool {
	select {
	case <-r.done:
		return true
	default:
		return false
	}
}

// until waits for something that must happen before the row is over.
func (r *rig) until(what string, ok func() bool) {
	r.Helper()
	fakeengine.Eventually(r, what, func() bool { return ok() || r.over() })
	if !ok() {
		r.Fatalf("the row ended before %s:\n%s%s", what, &r.err, &r.out)
	}
}

func (r *rig) gate(p fakeengine.Point) *fakeengine.Gate {
	return fakeengine.NewGate(r, r.script.Gates, p)
}

// startUntil starts the row and holds its engine at a point.
func (r *rig) startUntil(p fakeengine.Point, args ...string) *fakeengine.Gate {
	r.Helper()
	g := r.gate(p)
	r.start(args...)
	r.until("the engine is at "+string(p), g.Reached)
	return g
}

func (r *rig) untilSaid(text string) {
	r.Helper()
	r.until("it says "+text, func() bool { return strings.Contains(r.err.String(), text) })
}

// signal sends to the whole job, as a terminal does.
func (r *rig) signal(s syscall.Signal) { r.check(syscall.Kill(-r.cmd.Process.Pid, s)) }

// exit waits for the supervisor's exit code, and until none of its processes is left.
func (r *rig) exit() int {
	r.Helper()
	<-r.done
	fakeengine.Eventually(r, "no process is left", func() bool { return len(r.processes()) == 0 })
	if strings.Contains(r.err.String(), "DATA RACE") {
		r.Error(&r.err)
	}
	return r.cmd.ProcessState.ExitCode()
}

// wait returns the row's bundle. The exit code must suit it, and nothing may be left behind.
func (r *rig) wait() *fakeengine.Sealed {
	r.Helper()
	code := r.exit()
	if code != 0 && code != command.Failed {
		r.Fatalf("exit code %d:\n%s", code, &r.err)
	}
	r.clean()
	sealed := fakeengine.Verified(r, r.spec.Out)
	if (code == 0) != (sealed.Verdict == row.VerdictValid) {
		r.Errorf("exit code %d for a row that is %s:\n%s", code, sealed.Verdict, &r.err)
	}
	return sealed
}

func (r *rig) run(args ...string) *fakeengine.Sealed {
	r.Helper()
	r.start(args...)
	return r.wait()
}

// processes lists what runs this row's binary or names its folder: all but zombies, which have neither.
func (r *rig) processes() []int {
	var pids []int
	all, err := procfs.AllProcs()
	r.check(err)
	for _, p := range all {
		exe, _ := p.Executable()
		args, _ := p.CmdLine()
		if strings.Contains(exe+strings.Join(args, " "), r.dir+"/") {
			pids = append(pids, p.PID)
		}
	}
	return pids
}

// cgroups lists those that the supervisor made.
func (r *rig) cgroups() []string {
	var found []string
	mounts, err := procfs.GetMounts()
	r.check(err)
	for _, m := range mounts {
		if m.FSType == "cgroup2" {
			_ = filepath.WalkDir(m.MountPoint, func(path string, e fs.DirEntry, err error) error {
				if err == nil && strings.HasPrefix(e.Name(), fmt.Sprintf("benchrow-%d-", r.cmd.Process.Pid)) {
					found = append(found, path)
				}
				return nil
			})
		}
	}
	return found
}

func (r *rig) clean() {
	r.Helper()
	// Another test's sweep may be in the middle of removing one.
	fakeengine.Eventually(r, "no cgroup is left", func() bool { return len(r.cgroups()) == 0 })
	if left, _ := filepath.Glob(r.path("tmp/*")); len(left) > 0 {
		r.Errorf("left behind: %s", left)
	}
}

// journal returns the whole lines of the journal as it stands.
func (r *rig) journal() row.Journal {
	r.Helper()
	data, _ := os.ReadFile(filepath.Join(r.spec.Out, row.JournalFile))
	journal, err := row.ReadJournal(bytes.NewReader(data[:bytes.LastIndexByte(data, '\n')+1]))
	r.check(err)
	return journal
}

// enginePID returns 0 until the launch is in the journal.
func (r *rig) enginePID() int {
	for _, e := range r.journal() {
		if e.Launch != nil {
			return e.Launch.PID
		}
	}
	return 0
}

// recover recovers the row as its own user, in its own environment.
func (r *rig) recover() ([]byte, error) { return r.command("recover", r.spec.Out).CombinedOutput() }

func (r *rig) recovered() *fakeengine.Sealed {
	r.Helper()
	if out, err := r.recover(); err != nil {
		r.Fatalf("recovering: %v\n%s", err, out)
	}
	r.clean()
	return fakeengine.Verified(r, r.spec.Out)
}

// finished counts the ladder's runs that the engine saw to their end.
func finished(s *fakeengine.Sealed) (n int) {
	for _, run := range s.Runs {
		if run.Finish != "" {
			n++
		}
	}
	return n
}

func setting(t *testing.T, name string, usual int) int {
	text := os.Getenv(name)
	if text == "" {
		return usual
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < 0 {
		t.Fatalf("%s is %q; give a whole number", name, text)
	}
	return n
}
