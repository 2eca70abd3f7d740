package identity

import (
	"net"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
)

func TestAServerIsFoundWithoutItsDescriptors(t *testing.T) {
	socket, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer socket.Close()
	port := socket.Addr().(*net.TCPAddr).Port
	mark := "server-on-" + strconv.Itoa(port)
	start := func(program string) int {
		server := exec.CommandContext(t.Context(), "/bin/sh", "-c", "echo; read line", mark)
		server.Args[0] = program
		_, _ = server.StdinPipe() // it stays open
		out, _ := server.StdoutPipe()
		if err := server.Start(); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = server.Wait() })
		_, _ = out.Read(make([]byte, 1))
		return server.Process.Pid
	}
	accepts := func(args []string) bool { return slices.Contains(args, mark) }

	first := start("/bin/sh")
	if pid, err := LikelyListener(port, accepts); pid != first {
		t.Errorf("found %d, not %d: %v", pid, first, err)
	}
	second := start("sh")
	if pid, err := LikelyListener(port, accepts); err == nil {
		t.Errorf("of two servers, %d was taken", pid)
	}
	want, _ := filepath.EvalSymlinks("/bin/sh")
	if got, err := NamedProgram(first); got != want {
		t.Errorf("the program is %q, not %q: %v", got, want, err)
	}
	if got, err := NamedProgram(second); err == nil {
		t.Errorf("a bare name gave %s", got)
	}
}
