// Package testenv finds the outside programs and sample files that tests use.
package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
)

// Root returns the root of the checkout.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Dir(filepath.Dir(filepath.Dir(file)))
}

// Tool returns the path of a program, from bin/ or from PATH. Without it the
// test is skipped, except in CI, where it fails.
func Tool(t testing.TB, name string) string {
	t.Helper()
	for _, candidate := range []string{filepath.Join(Root(), "bin", name), name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	Missing(t, name+" is not installed; `make tools` installs it")
	return ""
}

// Missing skips a test that lacks a tool. In CI it fails the test instead, so
// that a broken installation cannot pass as a green run.
func Missing(t testing.TB, why string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatal(why)
	}
	t.Skip(why)
}

// Sample returns the path of a file of third-party data, which is kept outside
// the project: under $BENCHROW_SAMPLES, or in shared/samples beside the
// checkout. Without it the test is skipped.
func Sample(t testing.TB, name string) string {
	t.Helper()
	dir := os.Getenv("BENCHROW_SAMPLES")
	if dir == "" {
		dir = filepath.Join(Root(), "..", "shared", "samples")
	}
	path := filepath.Join(dir, filepath.FromSlash(name))
	if _, err := os.Stat(path); err != nil {
		t.Skipf("third-party sample %s is not here", name)
	}
	return path
}
