//go:build linux

package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/internal/test/rowtest"
	"github.com/benchrow/benchrow/row"
)

func TestSettingsAndBodiesReachTheServer(t *testing.T) {
	useTools(t)
	bodies := filepath.Join(t.TempDir(), "bodies.jsonl")
	body := `{"messages":[{"role":"user","content":"the river"}],"max_tokens":200,"stop":["e","a"],"logit_bias":{"1":1}}`
	if err := os.WriteFile(bodies, []byte(body), 0o644); err != nil {
		t.Fatal(err)
	}
	r, _ := runRow(t, "--demo", "--no-energy", "--prompts", bodies, "--flash-attention", "on", "--kv-type", "q8_0", "--batch", "64")
	ran := r.Engine.Ran
	if ran.FlashAttention != row.On || ran.KVType != "q8_0" || ran.Batch != 64 || ran.Threads != 1 || r.Engine.Options.Threads != 1 ||
		ran.Backend != row.BackendCPU || ran.Speculation != row.SpeculationNone || !strings.Contains(ran.RenderedTemplate, row.TemplateProbe+"<|im_end|>") {
		t.Errorf("%+v ran, with %+v", ran, r.Engine.Options)
	}
	if r.Runs[0].Finish != row.FinishStop || rowtest.Count(r.Findings, row.CodeBodyUnsent) != 1 || rowtest.Count(r.Findings, row.CodeEnvMismatch) > 0 {
		t.Errorf("the reply ended by %s; findings %v", r.Runs[0].Finish, r.Findings)
	}
}
