package main

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/benchrow/benchrow/internal/files"
	"github.com/benchrow/benchrow/row/runner"
)

func TestRerunSavesASpecOrSaysWhyNot(t *testing.T) {
	theirs, dir := verifyFixture(t), filepath.Join(t.TempDir(), "again")
	rerun := func(args ...string) []string { return append([]string{"rerun", theirs, "--save", dir}, args...) }
	verifyRun(t, rerun(), 2, "--model", "SHA-256")
	verifyRun(t, rerun("--model", "mine"), 2, `no engine of the kind "made-up"`, "llamacpp")
	verifyRun(t, rerun("second"), 2, "one row")
	if files.IsDir(dir) {
		t.Error("a refusal left its folder")
	}
	verifyRun(t, rerun("--model", "mine", "--kind", "ollama", "--", "--cards", "1"), 0, "left out: ", "ollama-row --spec ", " --cards 1")
	verifyRun(t, rerun("--model", "other", "--kind", "ollama"), 2, "a new folder")
	var spec runner.Spec
	if err := runner.ReadSpec(filepath.Join(dir, "spec.json"), &spec); err != nil || spec.Model != "mine" || !slices.Equal(spec.Depths, []int{64}) || spec.Repeats != 2 {
		t.Errorf("%+v, %v", spec, err)
	}
}
