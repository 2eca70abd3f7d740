// Package testenv finds the outside programs, models and sample files that tests use.
package testenv

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// started is the folder in which the tests began, since a test may leave it.
var started, _ = os.Getwd()

// No row of a test keeps a compile cache among the user's own.
func init() { os.Setenv("BENCHROW_COMPILE_CACHE", "off") }

// Root returns the root of the checkout.
func Root() string {
	for dir := started; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	return started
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

// Model returns the path of something that `make model` makes of the trained
// model: smollm2-f16.gguf, smollm2-q8_0.gguf, smollm2-q4_0.gguf, or smollm2,
// the folder as Hugging Face serves it. It looks in $BENCHROW_MODELS, or in
// .tools/models. Without it the test is skipped, except in CI, where it fails.
func Model(t testing.TB, name string) string {
	t.Helper()
	path := filepath.Join(cmp.Or(os.Getenv("BENCHROW_MODELS"), filepath.Join(Root(), ".tools", "models")), name)
	if _, err := os.Stat(path); err != nil {
		Missing(t, path+" is not there; `make model` makes it")
	}
	return path
}

// Missing skips a test that lacks a tool or a file. In CI it fails the test instead, so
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
// checkout. Without it the test is skipped, except in CI, where it fails.
func Sample(t testing.TB, name string) string {
	t.Helper()
	path, found := FindSample(name)
	if !found {
		Missing(t, "the third-party sample "+path+" is not there; BENCHROW_SAMPLES names the samples' folder")
	}
	return path
}

// FindSample is [Sample] for a test that can do without.
func FindSample(name string) (path string, found bool) {
	path = filepath.Join(cmp.Or(os.Getenv("BENCHROW_SAMPLES"), filepath.Join(Root(), "..", "shared", "samples")), filepath.FromSlash(name))
	_, err := os.Stat(path)
	return path, err == nil
}

// Check ends a test at an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
