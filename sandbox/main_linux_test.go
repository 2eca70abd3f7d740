package sandbox

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/benchrow/benchrow/internal/test/testenv"
)

const (
	roleArg  = "role" // makes the test binary play a payload or a supervisor
	nobody   = 65534
	patience = 60 * time.Second
)

func TestMain(m *testing.M) {
	if len(os.Args) < 3 || os.Args[1] != roleArg {
		os.Exit(m.Run())
	}
	if err := play(os.Args[2], os.Args[3:]); err != nil {
		fmt.Println(err)
		syscall.Exit(1)
	}
	syscall.Exit(0)
}

func play(name string, args []string) error {
	switch name {
	case "echo":
		listener, err := net.Listen("tcp", args[0])
		if err != nil {
			return err
		}
		fmt.Println(listener.Addr())
		for {
			conn, err := listener.Accept()
			if err != nil {
				return err
			}
			go func() {
				defer conn.Close()
				_, _ = io.Copy(conn, conn)
			}()
		}
	case "connect":
		for _, path := range args {
			if conn, err := net.Dial("unix", path); err == nil {
				conn.Close()
				fmt.Println(path)
			}
		}
	case "trace-parent":
		fmt.Println(unix.PtraceSeize(os.Getppid()))
	case "supervise-portably":
		return supervisePortably()
	case "list-devices":
		return listDevices(args[0], args[1])
	case "supervise":
		return supervise(args[0])
	}
	return nil
}

// report is what the "supervise" role prints once its payload has a family.
type report struct {
	Proofs []Proof
	PIDs   []int // the sandbox's own too
	Cgroup string
}

// family is a script with a child, an orphan in its own session, and a trap. It
// prints a line when it has three processes.
const family = `trap '' TERM; sleep 600 & (setsid sleep 600 &); echo ready; wait`

func supervise(bubblewrap string) error {
	r, w, err := os.Pipe()
	if err != nil {
		return err
	}
	box, err := Start(context.Background(), Config{
		Argv: []string{"sh", "-c", family}, Stdout: w, Bubblewrap: bubblewrap, Unfenced: bubblewrap == "",
	})
	if err != nil {
		return err
	}
	defer box.Close()
	if _, err := bufio.NewReader(r).ReadString('\n'); err != nil {
		return err
	}
	rep := report{Proofs: box.Proofs(), PIDs: descendants(os.Getpid())}
	if group := inner(box).group; group != nil {
		rep.Cgroup = group.path
	}
	if err := json.NewEncoder(os.Stdout).Encode(rep); err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, os.Stdin)
	return err
}

func inner(box *Box) *sandbox { return box.sys.(*sandbox) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func role(args ...string) []string {
	return append([]string{must(os.Executable()), roleArg}, args...)
}

func shell(script string, args ...string) []string {
	return append([]string{"sh", "-c", script, "sh"}, args...)
}

func bwrap(t testing.TB) string { return testenv.Tool(t, "bwrap") }

func bothModes(t *testing.T, test func(t *testing.T, unfenced bool)) {
	t.Run("fenced", func(t *testing.T) { test(t, false) })
	t.Run("unfenced", func(t *testing.T) { test(t, true) })
}

// open starts a box that is closed with the test.
func open(t testing.TB, cfg Config) *Box {
	t.Helper()
	if cfg.Bubblewrap == "" && !cfg.Unfenced {
		cfg.Bubblewrap = bwrap(t)
	}
	box, err := Start(t.Context(), cfg)
	check(t, err)
	t.Cleanup(func() { check(t, box.Close()) })
	return box
}

// openReady also waits for the payload's first line, and returns it.
func openReady(t testing.TB, cfg Config) (*Box, string) {
	t.Helper()
	r, w, err := os.Pipe()
	check(t, err)
	t.Cleanup(func() { r.Close() })
	defer w.Close()
	cfg.Stdout = w
	box := open(t, cfg)
	check(t, r.SetReadDeadline(time.Now().Add(patience)))
	line, err := bufio.NewReader(r).ReadString('\n')
	check(t, err)
	return box, strings.TrimSpace(line)
}

// run returns what a payload prints.
func run(t *testing.T, cfg Config) string {
	t.Helper()
	var out bytes.Buffer
	cfg.Stdout = &out
	box := open(t, cfg)
	awaitExit(t, box)
	check(t, box.Close())
	return strings.TrimSpace(out.String())
}

func awaitExit(t *testing.T, box *Box) Exit {
	t.Helper()
	if !waitFor(box.Done(), patience) {
		t.Fatal("the payload did not end")
	}
	return box.Exit()
}

func awaitDeath(t *testing.T, pids []int) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for _, pid := range pids {
		for alive(pid) {
			if time.Now().After(deadline) {
				t.Fatalf("process %d survived", pid)
			}
			time.Sleep(2 * time.Millisecond)
		}
	}
}

func alive(pid int) bool {
	_, running := startTime(pid)
	return running
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// tempIn makes a folder, with a name short enough for sockets, that any user can read.
func tempIn(t *testing.T, parent string) string {
	t.Helper()
	dir, err := os.MkdirTemp(parent, "box")
	if err != nil {
		t.Skipf("cannot write in %s: %v", parent, err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	check(t, os.Chmod(dir, 0o755))
	return dir
}

func write(t *testing.T, path, text string) string {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	check(t, os.WriteFile(path, []byte(text), 0o755))
	return path
}

// testCgroup makes a cgroup that no other process sweeps.
func testCgroup(t *testing.T) *cgroup {
	t.Helper()
	group, err := newCgroup()
	if err != nil {
		t.Skipf("needs a cgroup: %v", err)
	}
	t.Cleanup(func() { check(t, group.remove(patience)) })
	return group
}

// selfAs prepares a run of the test binary as another user, from a copy under /tmp.
func selfAs(t *testing.T, uid uint32, args ...string) *exec.Cmd {
	t.Helper()
	if os.Geteuid() != 0 {
		t.Skip("needs root")
	}
	user := syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uid, Gid: uid}}
	trial := exec.Command(bwrap(t), "--unshare-net", "--ro-bind", "/", "/", "true")
	trial.SysProcAttr, trial.Dir = &user, "/"
	if out, err := trial.CombinedOutput(); err != nil {
		t.Skipf("user %d cannot run bubblewrap here: %v %s", uid, err, out)
	}
	self := write(t, filepath.Join(tempIn(t, "/tmp"), "sandbox.test"), string(must(os.ReadFile("/proc/self/exe"))))
	cmd := exec.Command(self, args...)
	cmd.SysProcAttr, cmd.Dir = &user, "/"
	cmd.Env = []string{"PATH=" + filepath.Dir(bwrap(t)) + ":/usr/bin:/bin", "GORACE=atexit_sleep_ms=0"}
	return cmd
}

// startSupervisor runs cmd, which plays "supervise", in group unless that is nil.
func startSupervisor(t *testing.T, cmd *exec.Cmd, group *cgroup) report {
	t.Helper()
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Setpgid = true
	if group != nil {
		cmd.SysProcAttr.UseCgroupFD, cmd.SysProcAttr.CgroupFD = true, int(group.dir.Fd())
	}
	stdin, stdout := must(cmd.StdinPipe()), must(cmd.StdoutPipe())
	check(t, cmd.Start())
	t.Cleanup(func() {
		stdin.Close()
		_ = cmd.Wait()
	})
	line, _ := bufio.NewReader(stdout).ReadBytes('\n')
	var rep report
	if err := json.Unmarshal(line, &rep); err != nil {
		t.Fatalf("the supervisor said %q", line)
	}
	return rep
}

func supervisor(bubblewrap string) *exec.Cmd {
	argv := role("supervise", bubblewrap)
	return exec.Command(argv[0], argv[1:]...)
}

func TestEverythingAsAnOrdinaryUser(t *testing.T) {
	out, err := selfAs(t, nobody, "-test.v", "-test.run", "^Test", "-test.timeout", "5m").CombinedOutput()
	if err != nil || !bytes.Contains(out, []byte("--- PASS: TestProofs")) {
		t.Fatalf("as user %d: %v\n%s", nobody, err, out)
	}
}
