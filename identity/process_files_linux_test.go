package identity

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

func TestAProcessesFiles(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	log, err := os.Create(filepath.Join(dir, "log"))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	cmd := exec.Command("sleep", "60")
	cmd.Dir, cmd.Stderr = dir, log
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	pid := cmd.Process.Pid

	same(t, PathIn(pid, "log"), log.Name())
	if open, err := OpenFiles(pid); err != nil || !slices.Contains(open, log.Name()) {
		t.Errorf("it has %q open, %v", open, err)
	}
	files := []File{{Path: log.Name()}}
	for change, fails := range map[time.Duration]bool{-time.Hour: false, time.Hour: true} {
		if err := os.Chtimes(log.Name(), time.Time{}, time.Now().Add(change)); err != nil {
			t.Fatal(err)
		}
		if err := CheckUnchanged(pid, files); (err != nil) != fails {
			t.Errorf("a file written %s from its start gives %v", change, err)
		}
	}
}
