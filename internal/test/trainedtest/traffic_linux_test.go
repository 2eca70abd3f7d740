package trainedtest

import (
	"testing"
	"time"

	"github.com/benchrow/benchrow/internal/test/testenv"
	"github.com/benchrow/benchrow/llamacpp"
	"github.com/benchrow/benchrow/ollama"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/runner"
)

func TestTrainedModelServesTraffic(t *testing.T) {
	for name, engine := range map[string]runner.Engine{"llama-server": llamacpp.New(llamacpp.Options{}), "ollama": ollama.New(ollama.Options{})} {
		t.Run(name, func(t *testing.T) {
			m := measure(t, engine, runner.Spec{Model: testenv.Model(t, "smollm2-q8_0.gguf"), NoLadder: true, Depths: []int{64}, MaxTokens: 12, Slots: 2,
				Rate: runner.Loads{List: []float64{1}}, Users: runner.Loads{List: []float64{2}}, Duration: runner.Duration(3 * time.Second), SLO: runner.SLO{TTFT: runner.Duration(time.Minute)}})
			for _, p := range m.Traffic.Points {
				// Lateness is judged last, so the counts and the cache have stood even then.
				if share, _ := p.Attainment.Get(); share != 1 && p.Attainment.Reason != row.CodeClientBehind || p.Failed > 0 {
					t.Errorf("%s: attainment %s; findings %v", p.Name(), p.Attainment, m.Findings)
				}
			}
			if p := m.Traffic.Points; len(p) != 2 || p[0].Requests != 3 || m.Engine.Ran.Slots != 2 {
				t.Errorf("got %+v with %d slots", p, m.Engine.Ran.Slots)
			}
		})
	}
}
