package trainedtest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/internal/test/rowtest"
	"github.com/benchrow/benchrow/internal/test/testenv"
	"github.com/benchrow/benchrow/llamacpp"
	"github.com/benchrow/benchrow/ollama"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/runner"
)

func TestTrainedModelMakesSenseAndIsRecountedExactly(t *testing.T) {
	prompts := promptFile(t,
		prompt{"prose", "What is the capital of France? Tell me about it."},
		prompt{"chinese", "Repeat this three times: 今天天气很好，我们去公园。"},
		prompt{"emoji", "Copy this line: I like 🎉 and 🚀 and 🌍 and 🍕 very much."},
		prompt{"code", "Write a Python function that adds two numbers."})
	for file, engine := range map[string]runner.Engine{
		"smollm2-f16.gguf":  llamacpp.New(llamacpp.Options{}),
		"smollm2-q8_0.gguf": ollama.New(ollama.Options{}),
	} {
		t.Run(file, func(t *testing.T) {
			m := measure(t, engine, runner.Spec{Model: testenv.Model(t, file), Prompts: prompts, MaxTokens: 48})
			for name, want := range map[string]string{"prose": "Paris", "chinese": "天", "emoji": "🎉", "code": "return"} {
				if !strings.Contains(m.replies[name], want) {
					t.Errorf("%s: no %q in %q", name, want, m.replies[name])
				}
			}
			for _, run := range m.Runs {
				want := *run.OutputTokens
				if run.Finish == row.FinishStop {
					want-- // the end token
				}
				// The limit may fall within a character, whose first tokens then have no text.
				cut := run.Finish == row.FinishLength && (run.Name == "chinese" || run.Name == "emoji")
				if got := run.Recount.OutputTokens; got != want && (!cut || got > want || got < want-2) {
					t.Errorf("%s: the recount is %d, want %d, of %q", run.Name, got, want, m.replies[run.Name])
				}
			}
			if len(m.Runs) != 4 || len(m.errors()) > 0 || rowtest.Count(m.Findings, row.CodeVocabularySuspect) > 0 {
				t.Errorf("%d runs, findings %v", len(m.Runs), m.Findings)
			}
		})
	}
}

// Ollama's own import of the folder names the wrong pre-tokenizer.
func TestTrainedModelWithAWrongVocabulary(t *testing.T) {
	store, file := importFolder(t, testenv.Model(t, "smollm2"), "imported")
	stands := func(t *testing.T, engine runner.Engine, spec runner.Spec) {
		m := measure(t, engine, spec)
		run := m.Runs[0]
		t.Logf("%s: %s", m.Verdict, run.Recount.Output.Reason)
		if len(m.errors()) > 0 || rowtest.Count(m.Findings, row.CodeVocabularySuspect) != 1 || run.Recount.OutputTokens <= *run.OutputTokens {
			t.Errorf("want a note and no error: %v", m.Findings)
		}
		if n := run.DecodeTokens; n >= *run.OutputTokens {
			t.Errorf("%d tokens are credited after the first of %d", n, *run.OutputTokens)
		}
	}
	code := promptFile(t, prompt{"code", "Write a C function that multiplies two matrices with three nested loops. Give only the code."})
	t.Run("ollama", func(t *testing.T) {
		stands(t, ollama.New(ollama.Options{Store: store}), runner.Spec{Model: "imported", Prompts: code, MaxTokens: 160})
	})
	t.Run("llama-server", func(t *testing.T) {
		stands(t, llamacpp.New(llamacpp.Options{}), runner.Spec{Model: file, Prompts: code, MaxTokens: 160})
	})
	t.Run("markup, which is recounted too low", func(t *testing.T) {
		markup := promptFile(t, prompt{"xml", "Write an XML document, indented with four spaces, with five books, each with title, author and year."})
		m := measure(t, ollama.New(ollama.Options{Store: store}), runner.Spec{Model: "imported", Prompts: markup, MaxTokens: 160})
		run := m.Runs[0]
		t.Logf("%s: %s", m.Verdict, run.Recount.Output.Reason)
		if len(m.errors()) > 0 || run.Decode.Status == row.Verified && run.DecodeTokens < *run.OutputTokens-4 {
			t.Errorf("%d of %d tokens are credited: %v", run.DecodeTokens, *run.OutputTokens, m.Findings)
		}
	})
	t.Run("sample", func(t *testing.T) {
		stands(t, ollama.New(ollama.Options{Store: store}), runner.Spec{Model: "imported", Prompts: testenv.Sample(t, "inputs/misspelt-vocabulary/prompts.jsonl")})
	})
}

func TestTrainedModelRepeatsOneToken(t *testing.T) {
	model := testenv.Model(t, "smollm2-q8_0.gguf")
	loses := func(t *testing.T, prompts string, runs int) {
		m := measure(t, ollama.New(ollama.Options{}), runner.Spec{Model: model, Prompts: prompts, MaxTokens: 96})
		for i := range runs {
			var about []row.Finding
			for _, f := range m.Findings {
				if strings.HasPrefix(f.Path, fmt.Sprintf("/runs/%d", i)) {
					about = append(about, f)
				}
			}
			if len(about) != 1 || about[0].Code != row.CodeStreamIncomplete || !strings.Contains(about[0].Message, "31 equal tokens") || !strings.Contains(about[0].Cure, "Reword") {
				t.Errorf("run %d, %q: want the cause and nothing else: %v", i, m.replies[m.Runs[i].Name], about)
			}
		}
		if len(m.errors()) != runs {
			t.Errorf("want %d errors: %v", runs, m.errors())
		}
	}
	nines := promptFile(t, prompt{"nines", "Repeat exactly: 0." + strings.Repeat("9", 50)})
	t.Run("ollama gives up", func(t *testing.T) { loses(t, nines, 1) })
	t.Run("sample", func(t *testing.T) { loses(t, testenv.Sample(t, "inputs/equal-tokens/prompts.jsonl"), 2) })
	t.Run("llama-server goes on", func(t *testing.T) {
		m := measure(t, llamacpp.New(llamacpp.Options{}), runner.Spec{Model: model, Prompts: nines, MaxTokens: 96})
		if len(m.errors()) > 0 || !strings.Contains(m.replies["nines"], strings.Repeat("9", 33)) {
			t.Errorf("%q: %v", m.replies["nines"], m.Findings)
		}
	})
}

func TestTrainedModelOnTheLadder(t *testing.T) {
	m := measure(t, llamacpp.New(llamacpp.Options{}), runner.Spec{Model: testenv.Model(t, "smollm2-q4_0.gguf"), Depths: []int{128}, Repeats: 2, MaxTokens: 64})
	if len(m.Runs) != 2 || len(m.errors()) > 0 || m.Model.Quantization != "Q4_0" {
		t.Errorf("%s, %d runs: %v", m.Model.Quantization, len(m.Runs), m.Findings)
	}
}
