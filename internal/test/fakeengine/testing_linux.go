package fakeengine

import (
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/demo/tinymodel"
	"github.com/benchrow/benchrow/internal/test/testenv"
	"github.com/benchrow/benchrow/row"
)

// Patience is how long a test waits for what should happen at once.
const Patience = 2 * time.Minute

// Eventually waits until ok is true.
func Eventually(t testing.TB, what string, ok func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !ok(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// Model writes the tiny model into dir, and returns its path.
func Model(t testing.TB, dir string) string {
	t.Helper()
	path := filepath.Join(dir, "tiny.gguf")
	testenv.Check(t, tinymodel.WriteFile(path, tinymodel.Options{}))
	return path
}

// UUID returns a card's UUID that no other test has, since a card's lock holds
// for the whole machine. Its lock files go when the test ends.
func UUID(t testing.TB) string {
	uuid := "GPU-" + strings.ToLower(rand.Text())
	t.Cleanup(func() {
		for _, dir := range []string{"/run/lock", "/tmp"} {
			_ = os.Remove(filepath.Join(dir, "benchrow-card-"+identity.Sum([]byte(uuid)).Short()+".lock"))
		}
	})
	return uuid
}

// A Gate holds the server at one point until the test lets it pass. It is a
// plain file, which the server locks and waits on until it is removed.
type Gate struct{ path string }

// NewGate makes a gate in a script's Gates folder.
func NewGate(t testing.TB, dir string, p Point) *Gate {
	t.Helper()
	g := &Gate{filepath.Join(dir, string(p))}
	testenv.Check(t, os.WriteFile(g.path, nil, 0o644))
	t.Cleanup(g.Open)
	return g
}

// Reached reports whether the server is waiting at the gate.
func (g *Gate) Reached() bool {
	f, err := os.Open(g.path)
	if err != nil {
		return false
	}
	defer f.Close()
	if syscall.Flock(int(f.Fd()), syscall.LOCK_SH|syscall.LOCK_NB) != nil {
		return true
	}
	// A child that is being forked shares the descriptor, so closing may not unlock.
	_ = syscall.Flock(int(f.Fd()), syscall.LOCK_UN)
	return false
}

// Open lets the server pass.
func (g *Gate) Open() { _ = os.Remove(g.path) }

// Serve starts a server outside any sandbox, and returns its address and process.
func Serve(t testing.TB, model string, script Script) (url string, pid int) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "script.json")
	testenv.Check(t, script.WriteFile(path))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testenv.Check(t, err)
	defer listener.Close()
	socket, err := listener.(*net.TCPListener).File()
	testenv.Check(t, err)
	defer socket.Close()
	argv := command("/proc/self/exe", model, path, inherited)
	cmd := exec.CommandContext(t.Context(), argv[0], argv[1:]...)
	cmd.Env, cmd.ExtraFiles = []string{}, []*os.File{socket}
	testenv.Check(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	return "http://" + listener.Addr().String(), cmd.Process.Pid
}

// Sealed is a bundle that verifies.
type Sealed struct {
	*row.Row
	Journal row.Journal
	Dir     string
	t       testing.TB
}

// Verified fails the test unless dir is a bundle that verifies.
func Verified(t testing.TB, dir string) *Sealed {
	t.Helper()
	v, err := row.Verify(t.Context(), dir, row.VerifyOptions{})
	testenv.Check(t, err)
	if !v.OK {
		t.Fatalf("%s does not verify: %+v", dir, v.Findings)
	}
	return &Sealed{v.Row, v.Journal, dir, t}
}

// Is fails the test unless the row has this state and verdict.
func (s *Sealed) Is(state row.State, verdict row.Verdict) *Sealed {
	s.t.Helper()
	if s.State != state || s.Verdict != verdict {
		s.t.Fatalf("the row is %s and %s, want %s and %s; %s", s.State, s.Verdict, state, verdict, s.findings())
	}
	return s
}

// Has fails the test unless a finding has the code, the severity, and each text in its message or cure.
func (s *Sealed) Has(code row.Code, severity row.Severity, texts ...string) *Sealed {
	s.t.Helper()
	if !slices.ContainsFunc(s.Findings, func(f row.Finding) bool {
		lacks := func(text string) bool { return !strings.Contains(f.Message+"\n"+f.Cure, text) }
		return f.Code == code && f.Severity == severity && !slices.ContainsFunc(texts, lacks)
	}) {
		s.t.Errorf("no %s %s says %q; %s", code, severity, texts, s.findings())
	}
	return s
}

// Lacks fails the test if a finding has one of the codes.
func (s *Sealed) Lacks(codes ...row.Code) *Sealed {
	s.t.Helper()
	if slices.ContainsFunc(s.Findings, func(f row.Finding) bool { return slices.Contains(codes, f.Code) }) {
		s.t.Errorf("want none of %s; %s", codes, s.findings())
	}
	return s
}

func (s *Sealed) findings() string {
	text := "its findings are:"
	for _, f := range s.Findings {
		text += fmt.Sprintf("\n  %s %s: %s | %s", f.Severity, f.Code, f.Message, f.Cure)
	}
	return text
}

// Requests returns the journal's requests, of some workloads or of all.
func (s *Sealed) Requests(of ...row.Workload) []*row.Request {
	var list []*row.Request
	for _, e := range s.Journal {
		if e.Request != nil && (len(of) == 0 || slices.Contains(of, e.Request.Workload)) {
			list = append(list, e.Request)
		}
	}
	return list
}

// File returns one of the bundle's files.
func (s *Sealed) File(name string) string {
	s.t.Helper()
	data, err := os.ReadFile(filepath.Join(s.Dir, name))
	testenv.Check(s.t, err)
	return string(data)
}

// Hides fails the test if any of the bundle's files holds one of the texts.
func (s *Sealed) Hides(texts ...string) {
	s.t.Helper()
	entries, err := os.ReadDir(s.Dir)
	testenv.Check(s.t, err)
	for _, e := range entries {
		file := s.File(e.Name())
		for _, text := range texts {
			if i := strings.Index(file, text); i >= 0 {
				s.t.Errorf("%s holds %q, after %q", e.Name(), text, file[max(i-80, 0):i])
			}
		}
	}
}
