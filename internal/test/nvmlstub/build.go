// Package nvmlstub builds a stand-in libnvidia-ml.so.1, so that tests run the
// real NVML binding with no GPU.
//
// The stand-in keeps no state. At every call it reads the file that
// $BENCHROW_NVML_STATE names, which a test changes through a [Machine] while
// the code under test runs. It exports one symbol that no real library has, by
// which package nvml marks what it reads as simulated.
//
// For a child process:
//
//	m := nvmlstub.New(t, nvmlstub.TwoCards())
//	cmd.Env = append(os.Environ(), m.Env(nvmlstub.Build(t, nvmlstub.Options{}))...)
//
// In the test's own process:
//
//	t.Setenv(nvmlstub.StateVariable, m.Path())
//	lib, err := nvml.Open(nvml.WithPath(filepath.Join(dir, nvmlstub.FileName)))
package nvmlstub

import (
	"embed"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/internal/test/testenv"
)

const (
	// FileName is the name of the library in the folder that Build returns.
	FileName = "libnvidia-ml.so.1"
	// StateVariable is the environment variable that names the state file.
	StateVariable = "BENCHROW_NVML_STATE"
)

//go:embed c
var sources embed.FS

// Options changes what is built.
type Options struct {
	// Omit lists functions that the library lacks. A name may hold a *.
	Omit []string
}

// Build compiles the stand-in, and returns its folder. It skips the test where
// package nvml could not load it: off Linux, or without cgo.
func Build(t testing.TB, o Options) (dir string) {
	t.Helper()
	info, ok := debug.ReadBuildInfo()
	if runtime.GOOS != "linux" || ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "CGO_ENABLED", Value: "0"}) {
		t.Skip("NVML needs Linux and cgo")
	}
	gcc := testenv.Tool(t, "gcc")
	dir = t.TempDir()
	c, err := fs.Sub(sources, "c")
	if err == nil {
		err = os.CopyFS(dir, c)
	}
	testenv.Check(t, err)
	// The library gets no soname, so that loading it by path does not make it
	// the answer to a later search by name in the same process.
	args := []string{"-shared", "-fPIC", "-Wall", "-o", FileName, "nvml.c", "-lm"}
	if len(o.Omit) > 0 {
		script := "{ local: " + strings.Join(o.Omit, "; ") + "; };\n"
		testenv.Check(t, os.WriteFile(filepath.Join(dir, "omit.map"), []byte(script), 0o644))
		args = append(args, "-Wl,--version-script=omit.map")
	}
	cmd := exec.CommandContext(t.Context(), gcc, args...)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("building the stand-in NVML: %v\n%s", err, out)
	}
	return dir
}
