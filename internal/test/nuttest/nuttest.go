// Package nuttest runs a real upsd on loopback, with NUT's dummy-ups driver
// standing in for the unit.
package nuttest

import (
	"bufio"
	"fmt"
	"maps"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/benchrow/benchrow/internal/test/testenv"
)

const (
	ups      = "bench"
	patience = 30 * time.Second
)

var escaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, `#`, `\#`)

// Server is a running upsd with one UPS. It stops when its test ends.
type Server struct {
	// Target is the UPS as UPS@HOST:PORT.
	Target string

	t                  testing.TB
	tools, dir, listen string
	reply              string // the latest that was not as expected
	vars               map[string]string
	driver, upsd       *exec.Cmd
}

// Start serves the variables, such as "ups.realpower": "267", and returns once
// they can be read, which takes a few seconds. The test is skipped, or fails in
// CI, unless scripts/nut has been run.
func Start(t testing.TB, vars map[string]string) *Server {
	t.Helper()
	s := &Server{t: t, tools: filepath.Join(testenv.Root(), ".tools", "nut"), vars: map[string]string{"ups.status": "OL"}}
	if _, err := os.Stat(filepath.Join(s.tools, "bin", "upsd")); err != nil {
		testenv.Missing(t, "upsd is not unpacked; scripts/nut unpacks it")
	}
	// The folder holds a unix socket, whose path must be shorter than t.TempDir's.
	dir, err := os.MkdirTemp("", "nut")
	testenv.Check(s.t, err)
	t.Cleanup(func() {
		s.StopServer()
		s.StopDriver()
		os.RemoveAll(dir)
	})
	free, err := net.Listen("tcp", "127.0.0.1:0")
	testenv.Check(s.t, err)
	s.dir, s.listen = dir, free.Addr().String()
	s.Target = ups + "@" + s.listen

	s.write("ups.conf", "pollinterval = 1\n["+ups+"]\ndriver = dummy-ups\nport = "+ups+".dev\n")
	s.write("upsd.conf", "LISTEN 127.0.0.1 "+strconv.Itoa(free.Addr().(*net.TCPAddr).Port)+"\n")
	s.write("upsd.users", "")
	s.writeVariables(vars)
	s.driver = s.run("dummy-ups", "-a", ups)
	s.await("the driver's socket", func() bool {
		_, err := os.Stat(filepath.Join(dir, "dummy-ups-"+ups))
		return err == nil
	})
	free.Close()
	s.StartServer()
	return s
}

// Set changes variables, and returns once upsd serves them.
func (s *Server) Set(vars map[string]string) {
	s.t.Helper()
	s.writeVariables(vars)
	s.await("the new values", s.serving)
}

// StartServer starts upsd, at the same address after [Server.StopServer].
func (s *Server) StartServer() {
	s.t.Helper()
	s.upsd = s.run("upsd")
	s.await("upsd", s.serving)
}

// StopServer kills upsd.
func (s *Server) StopServer() { kill(&s.upsd) }

// StopDriver kills the driver, after which upsd soon answers with errors.
func (s *Server) StopDriver() { kill(&s.driver) }

func kill(cmd **exec.Cmd) {
	if *cmd != nil {
		_ = (*cmd).Process.Kill()
		_ = (*cmd).Wait()
		*cmd = nil
	}
}

func (s *Server) run(program string, args ...string) *exec.Cmd {
	s.t.Helper()
	me, err := user.Current()
	testenv.Check(s.t, err)
	log, err := os.OpenFile(filepath.Join(s.dir, "log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	testenv.Check(s.t, err)
	defer log.Close()
	cmd := exec.Command(filepath.Join(s.tools, "bin", program), append(args, "-F", "-u", me.Username)...)
	cmd.Env = []string{
		"LD_LIBRARY_PATH=" + filepath.Join(s.tools, "lib"),
		"NUT_CONFPATH=" + s.dir, "NUT_STATEPATH=" + s.dir, "NUT_ALTPIDPATH=" + s.dir,
	}
	cmd.Stdout, cmd.Stderr = log, log
	dieWithParent(cmd)
	testenv.Check(s.t, cmd.Start())
	return cmd
}

func (s *Server) writeVariables(vars map[string]string) {
	s.t.Helper()
	maps.Copy(s.vars, vars)
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(s.vars)) {
		fmt.Fprintf(&text, "%s: \"%s\"\n", name, escaper.Replace(s.vars[name]))
	}
	s.write(ups+".dev", text.String())
}

// write replaces a file at once. The driver notices a change by the second of
// its modification time, so each version is dated after the last.
func (s *Server) write(name, text string) {
	s.t.Helper()
	path := filepath.Join(s.dir, name)
	testenv.Check(s.t, os.WriteFile(path+".new", []byte(text), 0o600))
	if old, err := os.Stat(path); err == nil {
		testenv.Check(s.t, os.Chtimes(path+".new", time.Time{}, old.ModTime().Add(time.Second)))
	}
	testenv.Check(s.t, os.Rename(path+".new", path))
}

func (s *Server) serving() bool {
	conn, err := net.DialTimeout("tcp", s.listen, time.Second)
	if err != nil {
		return false
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(time.Second))
	replies := bufio.NewReader(conn)
	for name, value := range s.vars {
		fmt.Fprintf(conn, "GET VAR %s %s\n", ups, name)
		if line, _ := replies.ReadString('\n'); line != fmt.Sprintf("VAR %s %s \"%s\"\n", ups, name, escaper.Replace(value)) {
			s.reply = line
			return false
		}
	}
	return true
}

func (s *Server) await(what string, ready func() bool) {
	s.t.Helper()
	for start := time.Now(); !ready(); time.Sleep(50 * time.Millisecond) {
		if time.Since(start) > patience {
			log, _ := os.ReadFile(filepath.Join(s.dir, "log"))
			s.t.Fatalf("waited %v for %s; upsd last said %q, and NUT logged:\n%s", patience, what, s.reply, log)
		}
	}
}
