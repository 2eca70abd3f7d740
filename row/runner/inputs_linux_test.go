package runner_test

import (
	"slices"
	"testing"

	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/row"
)

func TestAPromptFileNamesItsGroups(t *testing.T) {
	r := parallel(t)
	r.spec.Prompts = r.write("p.jsonl", `{"prompt": "Sort a list.", "group": "code"} {"prompt": "Tell a story.", "group": "long prose"}
{"prompt": "Parse a date.", "group": "code"} {"prompt": "Read a log.", "group": "code", "depth": 64} "Say hello."`)
	got := r.run()
	if names := each.Map(got.Groups, row.Group.Name); !slices.Equal(names, []string{"prompts/code", `prompts/"long prose"`, "prompts/code 64", "prompts"}) {
		t.Errorf("groups %q", names)
	}
	if got.Groups[0].Runs != 2 || slices.ContainsFunc(got.Findings, func(f row.Finding) bool { return f.Code == row.CodeEvidenceMissing }) {
		t.Errorf("%d runs of code, and %v", got.Groups[0].Runs, got.Findings)
	}
}
