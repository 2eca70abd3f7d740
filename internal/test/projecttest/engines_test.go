//go:build linux

package projecttest

import (
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/internal/test/testenv"
	"github.com/benchrow/benchrow/llamacpp"
	"github.com/benchrow/benchrow/ollama"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/runner"
)

// useTools puts the real engines and bubblewrap on PATH, and keeps the machine's cards out of it.
func useTools(t *testing.T) {
	t.Helper()
	var dirs []string
	for _, name := range []string{"ollama", "llama-server", "bwrap"} {
		dirs = append(dirs, filepath.Dir(testenv.Tool(t, name)))
	}
	t.Setenv("PATH", strings.Join(append(dirs, os.Getenv("PATH")), ":"))
	t.Setenv("CUDA_VISIBLE_DEVICES", "")
}

func TestTwoRealEnginesAgree(t *testing.T) {
	useTools(t)
	spec := runner.Spec{Demo: true, Repeats: 2, Tasks: []string{filepath.Join(testenv.Root(), "examples", "tasks", "everyday.csv")}}
	run := func(engine runner.Engine) *runner.Result {
		spec.Out = filepath.Join(t.TempDir(), "row")
		result, err := runner.Run(t.Context(), engine, spec, runner.Options{})
		if err != nil {
			t.Fatal(err)
		}
		if result.Row.Verdict != row.VerdictValid {
			t.Fatalf("%s is %s: %v", result.Row.Kind, result.Row.Verdict, result.Row.Findings)
		}
		return result
	}
	first := run(ollama.New(ollama.Options{}))
	spec.Reference = first.Dir
	a, b := first.Row, run(llamacpp.New(llamacpp.Options{})).Row

	if *b.Prompts.EqualToReference != 4 || a.Prompts.SHA256 != b.Prompts.SHA256 || *a.Runs[0].PromptTokens != *b.Runs[0].PromptTokens {
		t.Errorf("prompts %+v and %+v", a.Prompts, b.Prompts)
	}
	letters := map[string]bool{}
	for i, ours := range a.Tasks[0].Decisions {
		theirs := b.Tasks[0].Decisions[i]
		if letters[ours.Letter] = true; ours.Outcome != row.OutcomeAnswered || theirs.Outcome != row.OutcomeAnswered {
			continue // the tiny model may answer a yes/no item with C or D
		}
		for option, p := range ours.Probabilities {
			if math.Abs(p-theirs.Probabilities[option]) > 0.02 {
				t.Errorf("item %d: Ollama gives %v, and llama-server %v", i, ours.Probabilities, theirs.Probabilities)
			}
		}
	}
	if len(letters) < 3 || min(a.Tasks[0].Calibrated, b.Tasks[0].Calibrated) < 12 {
		t.Errorf("too little was compared: letters %v, %d and %d calibrated items", letters, a.Tasks[0].Calibrated, b.Tasks[0].Calibrated)
	}
}
