package trainedtest

import (
	"testing"

	"github.com/benchrow/benchrow/internal/test/testenv"
	"github.com/benchrow/benchrow/llamacpp"
	"github.com/benchrow/benchrow/ollama"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/runner"
	"github.com/benchrow/benchrow/row/workload"
)

func TestTrainedSessionsReuseTheirHistory(t *testing.T) {
	for name, c := range map[string]struct {
		engine    runner.Engine
		sessions  int
		args      []string
		low, high float64
	}{
		"llama-server, in turns":   {llamacpp.New(llamacpp.Options{}), 2, nil, 0.9, 1},
		"llama-server, no cache":   {llamacpp.New(llamacpp.Options{}), 1, []string{"--no-cache-prompt"}, 0, 0},
		"ollama, with one session": {ollama.New(ollama.Options{}), 1, nil, 0.9, 1},
	} {
		t.Run(name, func(t *testing.T) {
			m := measure(t, c.engine, runner.Spec{Model: testenv.Model(t, "smollm2-q8_0.gguf"), NoLadder: true, Sessions: c.sessions, Turns: 3, Depths: []int{256}, MaxTokens: 12, EngineArgs: c.args})
			for i, s := range m.Sessions {
				if reuse, ok := s.Reuse.Get(); !ok || reuse < c.low || reuse > c.high {
					t.Errorf("session %d: reuse %s; findings %v", i+1, s.Reuse, m.Findings)
				}
			}
			if len(m.Sessions) != c.sessions || len(m.errors()) > 0 {
				t.Errorf("%d sessions; findings %v", len(m.Sessions), m.Findings)
			}
		})
	}
}

func TestTrainedModelDraftsEditsAndFindsNeedles(t *testing.T) {
	m := measure(t, llamacpp.New(llamacpp.Options{}), runner.Spec{Model: testenv.Model(t, "smollm2-q8_0.gguf"), NoLadder: true, Domains: true, Repeats: 1, MaxTokens: 96,
		Checks: []workload.Check{workload.CheckRecall}, Limit: 5, Depths: []int{160}, EngineArgs: []string{"--spec-type", "ngram-simple"}})
	// The counts hold on a busy machine too, where a rate may not.
	perRound := map[string]float64{}
	for _, run := range m.ProbeRuns {
		if perRound[run.Group] = 1; run.TokensPerRound != nil {
			perRound[run.Group] = *run.TokensPerRound
		}
	}
	if len(perRound) != 4 || perRound["editing"] < 1.3*perRound["prose"] {
		t.Errorf("tokens a round: %v", perRound)
	}
	if task := m.Tasks[0]; task.Accuracy.Status != row.Verified || *task.Correct < 4 {
		t.Errorf("plain needles: %s, %+v", task.Accuracy, task.Decisions)
	}
}
