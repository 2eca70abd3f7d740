package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/internal/command"
	"github.com/benchrow/benchrow/internal/test/testenv"
	"github.com/benchrow/benchrow/row/sweep"
)

func TestTrainedSweepRanksQuantsOnTwoEngines(t *testing.T) {
	models := testenv.Model(t, "smollm2-q4_0.gguf") + "," + testenv.Model(t, "smollm2-q8_0.gguf")
	path := []string{t.TempDir()}
	for _, tool := range []string{"ollama", "llama-server", "bwrap"} {
		path = append(path, filepath.Dir(testenv.Tool(t, tool)))
	}
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-o", path[0], "../ollama-row", "../llama-row").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	t.Setenv("PATH", strings.Join(append(path, os.Getenv("PATH")), ":"))
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	var stdout, stderr strings.Builder
	// A busy machine may cost a row its speeds, and so the exit code.
	command.Run(t.Context(), newCommand(), []string{"benchrow", "sweep", "--model", models, "--kind", "ollama,llamacpp", "--out", t.TempDir(), "--json", "--no-energy",
		"--threads", "1", "--depths", "64", "--max-tokens", "16", "--repeats", "1", "--limit", "1", "--repetitions", "1"}, &stdout, &stderr)
	var result sweep.Result
	if err := json.Unmarshal([]byte(stdout.String()), &result); err != nil || result.Answer == nil || len(result.Answer.Configurations) != 4 || len(result.Answer.Floors) != 1 {
		t.Fatalf("%v\n%s\n%s", err, &stderr, &stdout)
	}
	if said := result.Answer.Sentence; strings.Contains(said, "quality was not measured") {
		t.Errorf("the answer is %q", said)
	}
	for _, c := range result.Answer.Configurations {
		if kl, ok := c.KL.Get(); !ok || (kl > 0.02) != strings.Contains(strings.ToLower(c.Name), "q4_0") {
			t.Errorf("%s has a KL of %s", c.Name, c.KL.Figure)
		}
	}
}
