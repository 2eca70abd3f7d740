package sandbox

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
)

func TestSweepTakesOnlyWhatIsAbandoned(t *testing.T) {
	parent := testCgroup(t)
	mkdir := func(name string) string {
		path := filepath.Join(parent.path, name)
		check(t, os.Mkdir(path, 0o755))
		return path
	}
	ticks, _ := startTime(os.Getpid())
	reused := mkdir(fmt.Sprintf(cgroupName, os.Getpid(), ticks-1, "REUSEDID"))
	check(t, os.Mkdir(filepath.Join(reused, "nested"), 0o755))
	straggler := exec.Command("sleep", "600")
	dir := must(os.Open(reused))
	defer dir.Close()
	straggler.SysProcAttr = &syscall.SysProcAttr{UseCgroupFD: true, CgroupFD: int(dir.Fd())}
	check(t, straggler.Start())
	defer func() { _ = straggler.Wait() }()

	mkdir(fmt.Sprintf(cgroupName, os.Getpid(), ticks, "UNLOCKED"))
	mkdir("benchrow-row.service")
	// A supervisor in another PID namespace has an id that means nothing here.
	locked := must(lockCgroup(mkdir(fmt.Sprintf(cgroupName, os.Getpid(), ticks-1, "ELSEWHER"))))
	defer locked.dir.Close()
	if os.Geteuid() == 0 {
		check(t, os.Chown(mkdir(fmt.Sprintf(cgroupName, os.Getpid(), ticks-1, "NOTOURS1")), nobody, nobody))
	}

	removed, err := sweepFolder(parent.path, patience)
	if err != nil || !slices.Equal(removed, []string{reused}) || exists(reused) {
		t.Errorf("removed %v, %v; want only %s", removed, err, reused)
	}
	if !exists(reused) {
		awaitDeath(t, []int{straggler.Process.Pid})
	}
	_ = straggler.Process.Kill()
}

func TestStartSweeps(t *testing.T) {
	parent := testCgroup(t)
	live := startSupervisor(t, supervisor(bwrap(t)), parent)
	cmd := supervisor(bwrap(t))
	dead := startSupervisor(t, cmd, parent)
	check(t, cmd.Process.Kill())
	_ = cmd.Wait()
	awaitDeath(t, dead.PIDs)
	if !exists(dead.Cgroup) {
		t.Fatal("the killed supervisor left no cgroup to sweep")
	}
	startSupervisor(t, supervisor(bwrap(t)), parent)
	if exists(dead.Cgroup) || !exists(live.Cgroup) || !alive(live.PIDs[0]) {
		t.Errorf("the dead one's cgroup exists: %v; the live one's: %v", exists(dead.Cgroup), exists(live.Cgroup))
	}
}
