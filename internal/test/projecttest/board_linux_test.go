package projecttest

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/internal/test/rowtest"
	"github.com/benchrow/benchrow/internal/test/testenv"
)

// The scripts of the example workflow run as they stand, in folders laid out as its checkouts are.
func TestTheBoardsWorkflowRuns(t *testing.T) {
	example := func(name string) string {
		text, err := os.ReadFile(filepath.Join(testenv.Root(), "examples", "board", name))
		check(t, err)
		return string(text)
	}
	steps := regexp.MustCompile(`run: \|\n((?: {10}.*\n)+)`).FindAllStringSubmatch(example("board.yml"), -1)
	if len(steps) != 3 {
		t.Fatalf("the workflow has %d scripts", len(steps))
	}
	verify, add, push := steps[0][1], steps[1][1], steps[2][1]
	bin, dir := build(t, "./cmd/benchrow"), t.TempDir()
	run := func(script string, code int, want string) {
		t.Helper()
		cmd := exec.Command("bash", "-e", "-o", "pipefail", "-c", script)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "PATH="+bin+":"+os.Getenv("PATH"), "GITHUB_STEP_SUMMARY=summary.md", "GIT_CONFIG_GLOBAL=/dev/null")
		if out, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != code || !strings.Contains(string(out), want) {
			t.Fatalf("%s\nwant exit %d and %q, got %d and\n%s", script, code, want, cmd.ProcessState.ExitCode(), out)
		}
	}
	submit := func(id string) {
		bundle := rowtest.Bundle(t, rowtest.Journal(t, rowtest.Options{ID: id, Depths: []int{64}, Repeats: 2, NotSimulated: true}))
		run("benchrow publish '"+bundle+"' --out "+id+"; cp "+id+"/*.zip proposed/submissions", 0, "")
	}
	run("mkdir -p proposed/submissions; ln -s base main; git init -q --bare remote; git clone -q remote board", 0, "")

	put(t, dir, "base/policy.toml", example("policy.toml"))
	submit("first")
	run(verify, 1, "**Does not meet** `suites`")
	run("cat summary.md", 0, "## 0 of 1 passed")

	put(t, dir, "base/policy.toml", "depths = [64]\npins = true\nreal_hardware = true")
	run(verify, 0, "## 1 of 1 passed")
	run("cp -r proposed/submissions base\n"+add+push, 0, "2 of 2 passed")
	submit("second")
	run(verify, 0, "## 1 of 1 passed")
	run("cp -r proposed/submissions base\n"+add+push, 0, "4 of 4 passed")
	run("git -C remote show HEAD:docs/index.html", 0, "second.zip")

	put(t, dir, "base/policy.toml", example("policy.toml"))
	run(add, 1, "FAILED the policy")
}
