package trainedtest

import (
	"encoding/json"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/benchrow/benchrow/internal/test/testenv"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/runner"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// measured is a row whose bundle verifies.
type measured struct {
	*row.Row
	dir     string
	replies map[string]string // by the prompt's name
}

// measure runs a row on one thread, and keeps the machine's cards out of it.
func measure(t *testing.T, engine runner.Engine, spec runner.Spec) measured {
	t.Helper()
	for _, name := range []string{"ollama", "llama-server", "bwrap"} {
		t.Setenv("PATH", filepath.Dir(testenv.Tool(t, name))+":"+os.Getenv("PATH"))
	}
	t.Setenv("CUDA_VISIBLE_DEVICES", "")
	spec.Out, spec.Threads, spec.NoEnergy = filepath.Join(t.TempDir(), "row"), 1, true
	result, err := runner.Run(t.Context(), engine, spec, runner.Options{})
	check(t, err)
	v, err := row.Verify(t.Context(), result.Dir, row.VerifyOptions{})
	if err != nil || !v.OK || v.Row.State != row.Ended {
		t.Fatalf("the row did not end in a bundle that verifies: %v, %v", err, result.Row.Findings)
	}
	m, texts := measured{v.Row, result.Dir, map[string]string{}}, v.Journal.Texts()
	for _, e := range v.Journal {
		if q := e.Request; q != nil {
			m.replies[q.Name] = texts[q.OutputSHA256]
		}
	}
	return m
}

// errors lists the row's errors, but for those that a busy machine brings about.
func (m measured) errors() (list []row.Finding) {
	for _, f := range m.Findings {
		if f.Severity == row.Error && f.Code != row.CodeStreamDisturbed {
			list = append(list, f)
		}
	}
	return list
}

type prompt struct {
	Name   string `json:"name"`
	Prompt string `json:"prompt"`
}

func promptFile(t *testing.T, prompts ...prompt) string {
	var lines strings.Builder
	for _, p := range prompts {
		check(t, json.NewEncoder(&lines).Encode(p))
	}
	path := filepath.Join(t.TempDir(), "prompts.jsonl")
	check(t, os.WriteFile(path, []byte(lines.String()), 0o644))
	return path
}

// importFolder does on a private server what a user is told to do with a Hugging
// Face folder. It returns the store, which has the model under that name, and its GGUF file.
func importFolder(t *testing.T, folder, name string) (store, file string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	listener.Close()
	home := t.TempDir()
	ollama := func(args ...string) *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), testenv.Tool(t, "ollama"), args...)
		cmd.Dir, cmd.Env = folder, []string{"HOME=" + home, "OLLAMA_HOST=" + listener.Addr().String(), "OLLAMA_NO_CLOUD=1", "CUDA_VISIBLE_DEVICES=-1"}
		return cmd
	}
	server := ollama("serve")
	server.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	check(t, server.Start())
	defer func() {
		_ = syscall.Kill(-server.Process.Pid, syscall.SIGKILL)
		_ = server.Wait()
	}()
	for tries := 0; ollama("list").Run() != nil && tries < 300; tries++ {
		time.Sleep(200 * time.Millisecond)
	}
	if out, err := ollama("create", name).CombinedOutput(); err != nil {
		t.Fatalf("ollama create: %v\n%s", err, out)
	}
	modelfile, err := ollama("show", "--modelfile", name).Output()
	check(t, err)
	_, file, _ = strings.Cut(string(modelfile), "\nFROM ")
	file, _, _ = strings.Cut(file, "\n")
	return filepath.Join(home, ".ollama", "models"), file
}
