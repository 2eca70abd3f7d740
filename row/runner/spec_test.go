package runner_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/internal/test/testenv"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/runner"
)

func TestReadSpec(t *testing.T) {
	path := filepath.Join(t.TempDir(), "row.toml")
	read := func(text string) (spec runner.Spec, err error) {
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
		err = runner.ReadSpec(path, &spec)
		return spec, err
	}
	spec, err := read("out = 'here'\ncards = [1, 'GPU-abc']\n[guard]\nruntime_s = 7200\n[thresholds.energy]\nleast_s = 1\n")
	want := row.DefaultThresholds()
	want.Energy.LeastSeconds = 1
	if err != nil || spec.Out != filepath.Join(filepath.Dir(path), "here") || !slices.Equal(spec.Cards, []runner.Card{"1", "GPU-abc"}) ||
		spec.Guard.RuntimeSeconds != 7200 || spec.Thresholds != want {
		t.Errorf("got %+v, %v", spec, err)
	}
	if _, err := read("[guard]\nsilence = 3\n"); err == nil || !strings.Contains(err.Error(), "silence_s") {
		t.Errorf("a misspelt key: %v", err)
	}
}

func TestCheckListsEveryProblem(t *testing.T) {
	if err := (runner.Spec{}).Check(); err != nil {
		t.Errorf("the zero spec: %v", err)
	}
	err := runner.Spec{Depths: []int{512, 512}, URL: "localhost:8080", Limit: 3, Guard: row.Guard{SilenceSeconds: -1}}.Check()
	for _, want := range []string{"512 twice", "http://HOST:PORT", "add --tasks", "under guard"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("no %q in: %v", want, err)
		}
	}
}

func TestFoldersStartFromTheSpecs(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"org/m/config.json", "org/m/tokenizer.json", "venv/bin/python", "ollama/README"} {
		testenv.Check(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		testenv.Check(t, os.WriteFile(filepath.Join(dir, name), nil, 0o644))
	}
	model := filepath.Join(dir, "org", "m")
	for text, want := range map[string][3]string{
		"model = 'org/m'\ntokenizer = './org/m'\nengine = 'venv'":      {model, model, filepath.Join(dir, "venv")},
		"model = 'org/m'\ntokenizer = 'org/m'\nurl = 'http://[::1]:1'": {"org/m", model, ""},
		"model = 'org/other'\nengine = 'ollama'":                       {"org/other", "", "ollama"},
	} {
		var spec runner.Spec
		testenv.Check(t, os.WriteFile(filepath.Join(dir, "row.toml"), []byte(text), 0o644))
		testenv.Check(t, runner.ReadSpec(filepath.Join(dir, "row.toml"), &spec))
		if got := [3]string{spec.Model, spec.Tokenizer, spec.Engine}; got != want {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}
