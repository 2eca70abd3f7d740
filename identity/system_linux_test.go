package identity

import (
	"bufio"
	"net"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/internal/test/testenv"
)

func TestHost(t *testing.T) {
	root := t.TempDir()
	var h Host
	h.addLinux(root)
	same(t, h, Host{})
	write(t, root, "proc/cpuinfo", "processor\t: 0\ncpu family\t: 25\nmodel name\t: Some CPU: 9\n")
	write(t, root, "proc/meminfo", "MemTotal:       2048 kB\n")
	write(t, root, "proc/sys/kernel/osrelease", "6.8.0\n")
	write(t, root, "sys/kernel/mm/transparent_hugepage/enabled", "always [madvise] never\n")
	for cpu, siblings := range map[string]string{"0": "0,2", "1": "1,3", "2": "0,2", "3": "1,3"} {
		write(t, root, "sys/devices/system/cpu/cpu"+cpu+"/topology/thread_siblings_list", siblings+"\n")
		write(t, root, "sys/devices/system/cpu/cpu"+cpu+"/cpufreq/scaling_governor", "powersave\n")
	}
	h.addLinux(root)
	same(t, h, Host{Kernel: "6.8.0", CPUModel: "Some CPU: 9", RAMBytes: new(int64(2 << 20)), THPEnabled: "madvise", PhysicalCores: 2, Governor: "powersave"})

	if h := ReadHost(); h.RAMBytes == nil || h.Kernel == "" || *h.UID != os.Getuid() {
		t.Errorf("this host: %+v", h)
	}
	exe, err := Executable(os.Getpid())
	must(t, err)
	same(t, []string{Self().Path, Self().GoVersion}, []string{exe, runtime.Version()})
}

func TestRunningProcess(t *testing.T) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	defer listener.Close()
	socket, err := listener.File()
	must(t, err)
	defer socket.Close()

	code, err := os.ReadFile("/bin/sh")
	must(t, err)
	dir, err := realPath(t.TempDir())
	must(t, err)
	exe := write(t, dir, "two  spaces/sh", string(code))
	cmd := exec.Command(exe, "-c", "echo ready; read line")
	cmd.Env, cmd.ExtraFiles = []string{"A=b"}, []*os.File{socket}
	stdin, _ := cmd.StdinPipe()
	stdout, _ := cmd.StdoutPipe()
	must(t, cmd.Start())
	stop := func() { stdin.Close(); _ = cmd.Wait() }
	defer stop()
	_, err = bufio.NewReader(stdout).ReadString('\n')
	must(t, err)
	pid, port := cmd.Process.Pid, listener.Addr().(*net.TCPAddr).Port

	args, _ := CommandLine(pid)
	env, _ := Environ(pid)
	same(t, [][]string{args, env}, [][]string{cmd.Args, cmd.Env})
	same(t, Descendants(os.Getpid()), []int{pid})

	owner, err := Listener(port)
	must(t, err)
	same(t, owner, os.Getpid())
	listener.Close()
	socket.Close()
	owner, err = Listener(port)
	must(t, err)
	same(t, owner, pid)

	const noProcess = 1 << 30
	paths, err := Mapped([]int{pid, noProcess})
	must(t, err)
	same(t, slices.Contains(paths, exe), true)

	must(t, os.Rename(write(t, dir, "new", "another build"), exe))
	paths, err = Mapped([]int{pid})
	must(t, err)
	same(t, []bool{slices.Contains(paths, exe), slices.Contains(paths, exe+deletedMark), Reachable(exe + deletedMark)}, []bool{false, true, false})
	same(t, strings.Contains(pin(t, Options{}, File{Path: exe + deletedMark})[0].Error, "replaced"), true)

	stop()
	_, err = Mapped([]int{pid})
	wantError(t, err, "is running")
	_, err = Listener(0)
	wantError(t, err, "nothing")
}

func TestMappedCode(t *testing.T) {
	same(t, mappedCode(`1000-2000 r-xp 00000000 08:01 11     /usr/lib/libcuda.so.1
2000-3000 r--s 00000000 08:01 12     /models/model.gguf
3000-4000 rwxs 00000000 00:05 13     /dev/nvidiactl
4000-5000 r-xs 00000000 00:01 14     /memfd:jit (deleted)
5000-6000 r-xp 00000000 00:00 0      [vdso]
6000-7000 rwxp 00000000 00:00 0
`), []string{"/usr/lib/libcuda.so.1"})
}

func TestMappedInAnotherMountNamespace(t *testing.T) {
	bwrap := testenv.Tool(t, "bwrap")
	if out, err := exec.Command(bwrap, "--ro-bind", "/", "/", "true").CombinedOutput(); err != nil {
		t.Skipf("bubblewrap is blocked: %s", out)
	}
	shell, err := realPath("/bin/sh")
	must(t, err)
	// Inside, this name leads to the shell; outside, to another file.
	shadowed, err := realPath(write(t, t.TempDir(), "sh", "not the shell"))
	must(t, err)
	for exe, want := range map[string]string{shell: shell, shadowed: shadowed + foreignMark} {
		cmd := exec.Command(bwrap, "--unshare-pid", "--ro-bind", "/", "/", "--ro-bind", shell, shadowed,
			exe, "-c", "echo ready; read line")
		stdin, _ := cmd.StdinPipe()
		stdout, _ := cmd.StdoutPipe()
		must(t, cmd.Start())
		_, readErr := bufio.NewReader(stdout).ReadString('\n')
		paths, err := Mapped(Descendants(cmd.Process.Pid))
		stdin.Close()
		_ = cmd.Wait()
		if readErr != nil || err != nil || !slices.Contains(paths, want) {
			t.Errorf("%q is not in %q: %v, %v", want, paths, readErr, err)
		}
	}
}
