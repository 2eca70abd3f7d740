//go:build linux

package projecttest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/benchrow/benchrow/internal/test/rowtest"
	"github.com/benchrow/benchrow/internal/test/testenv"
)

// build builds main packages into a new folder, and returns it.
func build(t *testing.T, pattern string) string {
	t.Helper()
	dir := t.TempDir()
	cmd := exec.Command("go", "build", "-o", dir+"/", pattern)
	cmd.Dir = testenv.Root()
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return dir
}

func TestExamples(t *testing.T) {
	bin := build(t, "./examples/...")
	_, model := rowtest.Tokenizer(t)
	path := "PATH=" + filepath.Dir(testenv.Tool(t, "bwrap")) + ":" + os.Getenv("PATH")
	cases := map[string]struct {
		args []string
		want string
	}{
		"energy":    {nil, `J a call, at \d+ W|withheld`},
		"residency": {[]string{fmt.Sprint(os.Getpid()), model}, `^(cpu|unknown): \w`},
		"fenced":    {[]string{"cat", "/proc/net/dev"}, `lo:.*\nnetns: held\n.*\nexit code 0`},
		"tokens":    {[]string{model, " the the the"}, `^3 tokens`},
		"verify":    {[]string{rowtest.Bundle(t, rowtest.Journal(t, rowtest.Options{}))}, `is valid .*\n  depth 64: 100.0 tok/s`},
		"arm":       {[]string{"--model", model, "--depths", "1024", "--engine", testenv.Tool(t, "llama-server"), "--engine-arg", "-m {model} --port {port} -c {ctx} -t 1"}, `(?s): valid\n.*\nladder 1024 .* 6 of 6`},
	}
	programs, _ := os.ReadDir(bin)
	for _, program := range programs {
		t.Run(program.Name(), func(t *testing.T) {
			t.Parallel()
			c, known := cases[program.Name()]
			if !known {
				t.Fatal("this example is not run")
			}
			cmd := exec.Command(filepath.Join(bin, program.Name()), c.args...)
			cmd.Dir, cmd.Env = t.TempDir(), append(os.Environ(), path, "CUDA_VISIBLE_DEVICES=")
			if out, err := cmd.CombinedOutput(); err != nil || !regexp.MustCompile(c.want).Match(out) {
				t.Errorf("error %v, and want %s in:\n%s", err, c.want, out)
			}
		})
	}
}
