//go:build linux

package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/test/testenv"
)

var table []string

func TestMain(m *testing.M) {
	switch os.Args[min(1, len(os.Args)-1)] {
	case "serve":
		serve(os.Args[2], os.Args[3], os.Args[4])
	case "time":
		timeChild(os.Args[2:])
	}
	code := m.Run()
	if len(table) > 0 {
		host := identity.ReadHost()
		fmt.Printf("\n%s, %d CPUs, Linux %s\n\n| Work | Measured | Peer | Target | |\n| --- | --- | --- | --- | --- |\n%s\n", host.CPUModel, host.LogicalCPUs, host.Kernel, strings.Join(table, "\n"))
	}
	os.Exit(code)
}

func result(work, measured, peer, target string, met bool) {
	verdict := map[bool]string{true: "met", false: "**missed**"}[met]
	if target == "" {
		verdict = ""
	}
	table = append(table, fmt.Sprintf("| %s | %s | %s | %s | %s |", work, measured, peer, target, verdict))
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func must[T any](v T, err error) func(testing.TB) T {
	return func(b testing.TB) T {
		b.Helper()
		if err != nil {
			b.Fatal(err)
		}
		return v
	}
}

// timeChild runs a program and prints its seconds, peak MiB and CPU seconds on stderr.
// A child's peak starts from its parent's, so the parent is this small process.
func timeChild(args []string) {
	cmd := exec.Command(args[0], args[1:]...)
	var errs strings.Builder
	cmd.Stdout, cmd.Stderr = os.Stdout, &errs
	start := time.Now()
	if err := cmd.Run(); err != nil {
		fmt.Fprintln(os.Stderr, err, errs.String())
		os.Exit(1)
	}
	fmt.Fprintln(os.Stderr, time.Since(start).Seconds(), float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)/1024,
		(cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds())
	os.Exit(0)
}

// A cost is a whole process's median time and memory, and its last output.
type cost struct {
	seconds, mib, cpu float64
	output            string
}

// race runs commands in turn, several times, so that a slow moment hits all alike.
func race(b *testing.B, rounds int, commands ...[]string) []cost {
	costs := make([]cost, len(commands))
	seconds, mib, cpu := make([][]float64, len(commands)), make([][]float64, len(commands)), make([][]float64, len(commands))
	outPath := filepath.Join(b.TempDir(), "out")
	for range rounds {
		for i, args := range commands {
			cmd := exec.Command(must(os.Executable())(b), append([]string{"time"}, args...)...)
			var report strings.Builder
			out := must(os.Create(outPath))(b)
			cmd.Stdout, cmd.Stderr = out, &report
			err := cmd.Run()
			out.Close()
			if err != nil {
				b.Fatalf("%.200s: %s", strings.Join(args, " "), &report)
			}
			var s, m, c float64
			must(fmt.Sscan(report.String(), &s, &m, &c))(b)
			seconds[i], mib[i], cpu[i] = append(seconds[i], s), append(mib[i], m), append(cpu[i], c)
			costs[i] = cost{median(seconds[i]), median(mib[i]), median(cpu[i]), string(must(os.ReadFile(outPath))(b))}
		}
	}
	return costs
}

// demo runs an arm's demo, and returns its bundle.
func demo(b *testing.B, name string, args ...string) string {
	dir := filepath.Join(b.TempDir(), "demo")
	if out, err := exec.Command(testenv.Tool(b, name), append(args, "--demo", "--out", dir)...).CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, out)
	}
	return dir
}
