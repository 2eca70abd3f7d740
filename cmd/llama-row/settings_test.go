//go:build linux

package main

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/internal/demo/tinymodel"
	"github.com/benchrow/benchrow/internal/test/testenv"
	"github.com/benchrow/benchrow/row"
)

func TestSettingsAreReadBack(t *testing.T) {
	testenv.Tool(t, "llama-server")
	testenv.Tool(t, "bwrap")
	for template, want := range map[string]row.ThinkLevel{"{{ reasoning_effort }} " + tinymodel.ChatTemplate: "high", tinymodel.ChatTemplate: ""} {
		_, stdout, stderr := run(t, "--demo", "--json", "--out", filepath.Join(t.TempDir(), "row"), "--depths", "128", "--repeats", "1", "--max-tokens", "16", "--no-energy", "--spares", "0",
			"--flash-attention", "off", "--kv-type", "f32", "--batch", "64", "--think-level", "high", "--engine-arg", "--chat-template-file="+write(t, "chat.jinja", template))
		var r row.Row
		if err := json.Unmarshal([]byte(stdout), &r); err != nil {
			t.Fatal(err, stderr)
		}
		ran := r.Engine.Ran
		if ran.FlashAttention != row.Off || ran.KVType != "f32" || ran.MicroBatch != 64 || ran.Slots != 1 || ran.Threads != 1 || r.Engine.Options.Threads != 1 ||
			ran.Speculation != row.SpeculationNone || !strings.Contains(ran.RenderedTemplate, row.TemplateProbe) {
			t.Errorf("%+v ran, with %+v", ran, r.Engine.Options)
		}
		if ran.ThinkLevel != want || found(&r, row.CodeEnvMismatch) != (want == "") {
			t.Errorf("the level is %q, not %q; findings %v", ran.ThinkLevel, want, r.Findings)
		}
	}
}
