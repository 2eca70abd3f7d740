package runner_test

import (
	"maps"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/runner"
)

func TestARowHasItsSuiteAndTags(t *testing.T) {
	r := parallel(t)
	r.spec.Depths, r.spec.Repeats, r.spec.MaxTokens, r.spec.Suite = nil, 0, 0, row.SuiteQuick
	r.spec.Tag = map[string]string{"box": "a=b, c", "api_key": "sk-0123456789abcdef"}
	got := r.run()
	if got.Suite == nil || len(got.Suite.LeftOut) > 0 || got.Suite.String() != "quick/v1" {
		t.Fatalf("%+v: %+v", got.Suite, got.Findings)
	}
	if got.Tags["box"] != "a=b, c" || len(got.Tags) != 2 || maps.Equal(got.Tags, r.spec.Tag) {
		t.Errorf("tags %q", got.Tags)
	}
}

func TestASuitesWorkCannotBeChanged(t *testing.T) {
	for want, spec := range map[string]runner.Spec{
		"depths": {Depths: []int{512}}, "repeats": {Repeats: 3}, "max_tokens": {MaxTokens: 8}, "turns": {Turns: 2}, "sessions": {Sessions: 3},
		"no_ladder": {NoLadder: true}, "prompts": {Prompts: "p"}, "salt": {Salt: new("x")}, "think": {Think: true}, "think_level": {ThinkLevel: "low"}, "limit": {Limit: 1},
	} {
		spec.Suite = row.SuiteStandard
		if err := spec.Check(); err == nil || !strings.Contains(err.Error(), want+" would change") {
			t.Errorf("%s: %v", want, err)
		}
	}
	if err := (runner.Spec{Suite: row.SuiteQuick, Depths: []int{512, 4096}, Domains: true, Fidelity: true, Limit: 2}).Check(); err != nil {
		t.Error(err)
	}
	for _, spec := range []runner.Spec{{Suite: "long"}, {Tag: map[string]string{"": "x"}}, {Tag: map[string]string{"a": "two\nlines"}}} {
		if spec.Check() == nil {
			t.Errorf("%+v passed", spec)
		}
	}
}
