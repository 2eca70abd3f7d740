package runner_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/internal/test/fakeengine"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/runner"
)

func TestAGuessedCodePageIsAWarningInTheRow(t *testing.T) {
	r := parallel(t)
	r.engine = &fakeengine.Engine{Script: r.script}
	r.spec.Depths, r.spec.Repeats = nil, 0
	r.check(runner.ReadSpec(r.write("row.toml", "label = 'caf\xe9'"), &r.spec))
	r.spec.Prompts = r.write("turkish.jsonl", "\"I\xfe\xfdk\"")
	r.spec.Tasks = []string{
		r.write("polish.csv", "question,answer\nGdzie le\xbfy \xa3\xf3d\x9f?,yes"),
		r.write("clean.csv", "question,answer\nGdzie leży Łódź?,yes"),
	}
	preview, err := runner.DryRun(t.Context(), r.engine, r.spec, r.options)
	r.check(err)
	for name, findings := range map[string][]row.Finding{"dry run": preview.Row.Findings, "row": r.run().Findings} {
		var files []string
		for _, f := range findings {
			if f.Code == row.CodeEncodingGuessed && f.Severity == row.Warning {
				files = append(files, strings.Fields(f.Message)[0])
			}
		}
		if !slices.Equal(files, []string{"row.toml", "turkish.jsonl", "polish.csv"}) {
			t.Errorf("the %s warns of %q", name, files)
		}
	}
}
