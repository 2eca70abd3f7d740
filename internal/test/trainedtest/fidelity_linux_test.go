package trainedtest

import (
	"strings"
	"testing"

	"github.com/benchrow/benchrow/internal/test/testenv"
	"github.com/benchrow/benchrow/llamacpp"
	"github.com/benchrow/benchrow/ollama"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/runner"
)

// The first three prompts are prose, code and Chinese.
func TestTrainedQuantsDepartInOrder(t *testing.T) {
	reference := measure(t, llamacpp.New(llamacpp.Options{}), runner.Spec{Model: testenv.Model(t, "smollm2-f16.gguf"), NoLadder: true, Fidelity: true, Limit: 3})
	if f := reference.Fidelity; !f.Recorded || f.Scored != f.Positions || f.Scored < 128 {
		t.Fatalf("the reference is %+v; findings %v", f, reference.Findings)
	}
	if text := reference.Engine.Ran.RenderedTemplate; !strings.HasSuffix(text, "{prompt}<|im_end|>\n<|im_start|>assistant\n") {
		t.Errorf("the template is %q", text)
	}
	score := func(engine runner.Engine, file, against string) *row.Fidelity {
		m := measure(t, engine, runner.Spec{Model: testenv.Model(t, file), NoLadder: true, FidelityTo: against})
		if m.Verdict != row.VerdictValid {
			t.Fatalf("%s on %s is %s: %v", file, m.Kind, m.Verdict, m.Findings)
		}
		t.Logf("%s on %s: top1 %s, KL %s, over %d of %d", file, m.Kind, m.Fidelity.Top1, m.Fidelity.KL, m.Fidelity.Scored, m.Fidelity.Positions)
		return m.Fidelity
	}
	q8, q4 := score(llamacpp.New(llamacpp.Options{}), "smollm2-q8_0.gguf", reference.dir), score(llamacpp.New(llamacpp.Options{}), "smollm2-q4_0.gguf", reference.dir)
	if *q8.KL.Value < 0.0005 || q8.KL.Interval.High > 0.01 || q4.KL.Interval.Low < 0.05 || *q4.KL.Value > 0.4 || *q8.Top1.Value < 0.9 || *q4.Top1.Value >= *q8.Top1.Value {
		t.Errorf("Q8_0 has %s and %s, and Q4_0 %s and %s", q8.Top1, q8.KL, q4.Top1, q4.KL)
	}
	if q8.Scored != q8.Positions {
		t.Errorf("llama-server scored %d of %d positions", q8.Scored, q8.Positions)
	}
	// A row without a reference is scored from its outputs.
	outputs := measure(t, llamacpp.New(llamacpp.Options{}), runner.Spec{Model: testenv.Model(t, "smollm2-q8_0.gguf"), MaxTokens: 32,
		Prompts: promptFile(t, prompt{"tides", "Explain why the sea has tides."}, prompt{"sum", "Write a Python function that sums a list."})})
	if own := score(llamacpp.New(llamacpp.Options{}), "smollm2-q8_0.gguf", outputs.dir); own.Mode != row.FidelityOutputs || *own.Top1.Value < 0.95 {
		t.Errorf("the model would have written %s of its own text", own.Top1)
	}
	// Ollama cannot be asked within a character, but gives the same where it can be.
	other := score(ollama.New(ollama.Options{}), "smollm2-q4_0.gguf", reference.dir)
	if a, b := other.Prompts[0], q4.Prompts[0]; a.KL < 0.75*b.KL || a.KL > 1.25*b.KL || other.Scored == other.Positions {
		t.Errorf("Ollama has %+v, and llama-server %+v", other.Prompts, q4.Prompts)
	}
}
