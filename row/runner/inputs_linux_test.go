package runner_test

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/benchrow/benchrow/identity"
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

func TestSettingsAsPeopleTypeThem(t *testing.T) {
	r := parallel(t)
	r.spec.Prompts, r.spec.Limit, r.spec.Repeats = r.write("p.csv", "question\nSay one.\nSay two.\nSay three."), 2, 5
	r.spec.Sums = r.write("SHA256SUMS", identity.Sum([]byte("x")).String()+"  "+filepath.Base(r.write("pinned", "x"))+" \t\n")
	r.spec.Kind = "FAKE"
	got := r.run()
	if got.Has(row.CodeSettingUnused, row.Info); len(got.Runs) != 2 {
		t.Errorf("%d runs", len(got.Runs))
	}
}
