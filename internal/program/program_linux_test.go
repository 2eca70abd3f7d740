package program

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestEngine(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", dir)
	for link, file := range map[string]string{"linked": "server-1.2", "snapped": "snap"} {
		if err := os.WriteFile(filepath.Join(dir, file), []byte("#!/bin/sh\n"), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.Symlink(file, filepath.Join(dir, link)); err != nil {
			t.Fatal(err)
		}
	}
	if path, err := Engine("linked", "install it"); err != nil || path != filepath.Join(dir, "server-1.2") {
		t.Errorf("a link gave %q, %v", path, err)
	}
	for name, want := range map[string]string{"snapped": "not the engine itself", "gone": "install it"} {
		if _, err := Engine(name, "install it"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", name, err, want)
		}
	}
}
