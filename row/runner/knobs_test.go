package runner_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/internal/test/testenv"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/runner"
	"github.com/benchrow/benchrow/row/runner/runnertest"
)

func TestNeutralSettingsAsPeopleWriteThem(t *testing.T) {
	path := filepath.Join(t.TempDir(), "row.toml")
	testenv.Check(t, os.WriteFile(path, []byte("flash_attention = true\nkv_type = 'Q8_0'\nthink_level = 'Low'\n"), 0o644))
	var spec runner.Spec
	testenv.Check(t, runner.ReadSpec(path, &spec))
	if s := runnertest.Setup(t, spec).Spec; s.FlashAttention != row.On || s.KVType != "q8_0" || s.ThinkLevel != "low" || !s.Think {
		t.Errorf("got %+v", s)
	}
	err := runner.Spec{FlashAttention: "auto", KVType: "f16,q8_0", Batch: -1, ThinkLevel: "off"}.Check()
	for _, want := range []string{"on or off", "give one type", "batch is -1", "leave out think_level"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("no %q in: %v", want, err)
		}
	}
}

func TestTheContextHasRoomForToolsAndALongSystemPrompt(t *testing.T) {
	fit := func(spec runner.Spec, template string) int {
		t.Helper()
		setup := runnertest.Setup(t, spec)
		setup.Template = template
		n, err := setup.FitContext(nil, 0)
		testenv.Check(t, err)
		return n
	}
	ladder := runner.Spec{Depths: []int{512}}
	code, prose := strings.Repeat("{% if tools %}{{ message.content }}{% endif %}", 500), "{% set system = '"+strings.Repeat("Be of help. ", 300)+"' %}"
	if bare, long := fit(ladder, ""), fit(ladder, code+prose); fit(ladder, code) != bare || bare != 2048 || long < 512+256+1200 {
		t.Errorf("the contexts are %d, and %d with a system prompt of 1,200 tokens", bare, long)
	}
	path := filepath.Join(t.TempDir(), "prompts.jsonl")
	tools := strings.Repeat(`{"name": "look", "description": "Looks at one file"}, `, 200) // 16 tokens each
	testenv.Check(t, os.WriteFile(path, []byte(`{"messages": [{"role": "user", "content": "Hi"}], "tools": [`+tools+`{}]}`), 0o644))
	if n := fit(runner.Spec{Prompts: path}, ""); n < 200*16+256 {
		t.Errorf("with tools the context is %d", n)
	}
}
