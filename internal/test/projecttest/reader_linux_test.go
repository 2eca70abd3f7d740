package projecttest

import (
	"encoding/json"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/internal/demo/tinymodel"
	"github.com/benchrow/benchrow/internal/test/testenv"
	"github.com/benchrow/benchrow/row"
)

// A reader follows a guide in a home folder of their own.
type reader struct {
	t          *testing.T
	home, page string
	env        []string
}

// readersEnv builds the commands and the tiny model, and returns an environment that has them.
func readersEnv(t *testing.T) []string {
	testenv.Tool(t, "ssh-keygen")
	trained := testenv.Model(t, "smollm2-q8_0.gguf")
	tiny := filepath.Join(t.TempDir(), "tiny.gguf")
	check(t, tinymodel.WriteFile(tiny, tinymodel.Options{}))
	path := []string{build(t, "./cmd/..."), filepath.Dir(testenv.Tool(t, "llama-quantize")), filepath.Dir(testenv.Tool(t, "llama-bench")), os.Getenv("PATH")}
	env := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "OLLAMA_") || strings.HasPrefix(v, "XDG_CACHE_HOME=") })
	env = append(env, "TINY="+tiny, "TRAINED="+trained, "CHECKOUT="+testenv.Root(), "PATH="+strings.Join(path, ":"))
	for _, name := range []string{"GOCACHE", "GOMODCACHE", "GOENV"} { // which would move with HOME
		value, err := exec.Command("go", "env", name).Output()
		check(t, err)
		env = append(env, name+"="+strings.TrimSpace(string(value)))
	}
	return env
}

func (r *reader) run(script string) (output string, exit int) {
	cmd := exec.CommandContext(r.t.Context(), "bash", "-eo", "pipefail", "-c", script)
	cmd.Dir, cmd.Env = r.home, slices.Concat(r.env, []string{"HOME=" + r.home, "RUNNER_TEMP=" + filepath.Join(r.home, "runner")})
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		r.t.Fatal(err)
	}
	return string(out), cmd.ProcessState.ExitCode()
}

func (r *reader) sh(script string) {
	if out, exit := r.run(script); exit != 0 {
		r.t.Fatalf("%s\nexit %d\n%s", script, exit, out)
	}
}

// replace edits the page by pairs of an old text and a new one.
func (r *reader) replace(pairs ...string) {
	for pair := range slices.Chunk(pairs, 2) {
		if !strings.Contains(r.page, pair[0]) {
			r.t.Fatalf("the page no longer says %q", pair[0])
		}
		r.page = strings.ReplaceAll(r.page, pair[0], pair[1])
	}
}

// follow saves the page's files, each under the name in its first line, and runs its commands in order.
func (r *reader) follow(promises map[string]promise) {
	for _, text := range slices.Concat(blocks(r.page, "toml"), blocks(r.page, "go")) {
		put(r.t, r.home, strings.Fields(text)[1], text)
	}
	left := maps.Clone(promises)
	for _, line := range steps(r.page) {
		var p promise
		for part := range left {
			if strings.Contains(line, part) {
				p = left[part]
				delete(left, part)
			}
		}
		r.keep(line, p)
	}
	for part := range left {
		r.t.Errorf("no command has %q", part)
	}
}

func (r *reader) keep(line string, p promise) {
	r.sh(p.before)
	out, exit := r.run(line)
	r.t.Logf("$ %s\n%s", line, out)
	if r.disturbed() {
		r.t.Log("the machine is too busy for timed figures")
		if p.timed = ""; exit == 1 {
			exit = p.exit
		}
	}
	if exit != p.exit {
		r.t.Fatalf("exit %d, want %d", exit, p.exit)
	}
	for _, want := range []string{p.prints, p.timed} {
		if !regexp.MustCompile("(?s)" + want).MatchString(out) {
			r.t.Errorf("the output lacks %s", want)
		}
	}
	if _, err := os.Stat(filepath.Join(r.home, p.leaves)); err != nil {
		r.t.Error(err)
	}
}

// What a busy machine alone can cause.
var disturbances = []row.Code{
	row.CodeStreamDisturbed, row.CodeClockDisagrees, row.CodeRunsLost, row.CodeClientBehind, row.CodePromptCached, row.CodeEngineRestarted,
	row.CodeTooFewRequests, row.CodeWindowShort, row.CodeWindowUncovered, row.CodeWindowPaused, row.CodeIdleUnsettled, row.CodeSensorStale,
}

// disturbed says whether a busy machine has cost any row so far a figure. A row that ran may have no other error.
func (r *reader) disturbed() (found bool) {
	check(r.t, filepath.WalkDir(r.home, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Name() != "row.json" {
			return err
		}
		var got row.Row
		check(r.t, json.Unmarshal([]byte(read(r.t, path)), &got))
		for _, g := range got.Groups { // a valid row may still lack a prefill rate
			found = found || g.Workload == row.WorkloadLadder && g.Prefill.N < g.Prefill.Of
		}
		for _, f := range got.Findings {
			if slices.Contains(disturbances, f.Code) {
				found = found || f.Severity == row.Error || got.Verdict != row.VerdictValid
			} else if f.Severity == row.Error && got.State != row.Refused {
				r.t.Errorf("%s: %s", path, f)
			}
		}
		return nil
	}))
	return found
}
