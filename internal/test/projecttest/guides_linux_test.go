package projecttest

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/benchrow/benchrow/internal/demo/tinymodel"
	"github.com/benchrow/benchrow/internal/test/testenv"
)

// A guide says what the test puts into a page of docs/guides, and what that page promises.
type guide struct {
	// prepare gives the reader what the page says that they need. $TINY is the tiny model, and $TRAINED the trained one.
	prepare func(r *reader)
	// small has pairs of what the page says and what is run in its place.
	small []string
	// promises are by a part of the command that must keep them. Any other command must succeed.
	promises map[string]promise
}

// A promise is what a command must do. Its texts are regular expressions.
type promise struct {
	before string // a script that is run first
	exit   int
	prints string // however busy the machine is
	timed  string // unless a busy machine has cost a row some figure
	leaves string // a file
}

const quantize = `llama-quantize "$TINY" q4.gguf Q4_0 1; llama-quantize "$TINY" q8.gguf Q8_0 1`

var guides = map[string]guide{
	"first-row": {
		prepare: func(r *reader) {
			r.sh(`ln -s "$TINY" model.gguf; echo "FROM $(realpath "$TRAINED")" > Modelfile`)
			r.sh("OLLAMA_HOST=" + startServer(r.t, "ollama-row", r.home, "") + " ollama create qwen3:8b")
		},
		small: []string{"qwen3:8b --out", "qwen3:8b --max-tokens 24 --out", " --out", " --threads 1 --depths 64 --out"},
		promises: map[string]promise{
			"doctor":     {prints: `\(netns\) +ok.*ollama +ok`},
			"ollama-row": {prints: `qwen3:8b.*isolated by: network namespace.*\nladder 64 `, timed: `: valid\n.* 6 of 6 `, leaves: "rows/first/report.html"},
			"verify":     {prints: `\bconsistent`},
			"show":       {prints: `\|[^\n]*ollama`, timed: `\|[^\n]*llamacpp`},
		},
	},
	"choosing": {
		prepare: func(r *reader) { r.sh(quantize) },
		small:   []string{" --depths 16384", "", " --out", " --threads 1 --depths 256 --limit 3 --repetitions 1 --out"},
		promises: map[string]promise{
			"--out quants": {prints: `against llamacpp[^\n]*q8.gguf.*same token.*\nollama q4 [^\n]* [1-8]\d\.\d% `, leaves: "quants/sweep-report.html"},
			"compare":      {timed: `prefill[^\n]*ladder 256.*baseline`},
			"--out cache":  {exit: 1, prints: `needs flash attention.*same token.*q8_0 flash attention on [^\n]*\d% `, leaves: "cache/sweep-report.html"},
		},
	},
	"sizing": {
		prepare: func(r *reader) { r.sh(`ln -s "$TINY" model.gguf`) },
		small: []string{
			"model.gguf --no-ladder --depths 4096 --max-tokens 256", "$TRAINED --no-ladder --depths 32 --max-tokens 12 --duration 1s", "ttft=2s", "ttft=1s",
			"--depths 4096 --rate 0.5,2", "--depths 256 --duration 2s --rate 1,2", "--depths 8192", "--depths 1024", " --out", " --threads 1 --out",
		},
		promises: map[string]promise{
			"--users":    {prints: `attainment.*goodput.*\n1 user `, timed: `\nCapacity`},
			"--rate":     {prints: `attainment.*\n1 req.*\n2 req`},
			"--sessions": {prints: `reusable +cached.*\n2 +6 edit`, timed: `\n2 +5 append +\d+ +\d{4} +\d{4} .*Session 2: `},
		},
	},
	"energy": {
		prepare: func(r *reader) {
			r.sh(`ln -s "$TINY" model.gguf`)
			r.replace("plug.lan", plug(r.t)+"?refresh=100ms")
		},
		small: []string{" --out", " --threads 1 --depths 64 --repeats 1 --out", "-m model.gguf", "-m model.gguf -t 1 -p 0 -n 8 -r 1"},
		promises: map[string]promise{
			"doctor":         {prints: `smart plug +ok +Shelly[^\n]* 100 W`},
			"llama-row":      {prints: `\nladder 64 `, timed: `J/output token.*\nwhole machine \(Shelly\) +[\d.]+ `},
			"benchrow meter": {prints: `tg8.*\nwhole machine [^\n]*(withheld|verified)`},
		},
	},
	"publishing": {
		prepare: func(r *reader) {
			// A suite cannot be shortened, but leaves out what does not fit the model's context.
			check(r.t, tinymodel.WriteFile(filepath.Join(r.home, "model.gguf"), tinymodel.Options{Context: 2048}))
			r.sh(`mkdir .ssh; ssh-keygen -q -t ed25519 -N '' -f .ssh/id_ed25519`)
		},
		small: []string{"--out rows/mine", "--threads 1 --out rows/mine"},
		promises: map[string]promise{
			"--suite":          {prints: `quick/v1`},
			"benchrow publish": {leaves: "site/rows.md"},
			"verify":           {before: `test -s site/index.html && ! grep -rF "$HOME" site`, prints: `\bconsistent[^\n]*signed by lab@example.org`},
			"rerun":            {prints: `6 of the row's 6 [^\n]*has the row's digest`, leaves: "rows/again/SHA256SUMS"},
			"compare":          {timed: `The rows agree.*ladder 512.*baseline`},
		},
	},
	"regression-gate": {
		prepare: func(r *reader) {
			r.sh(`ln -s "$TINY" model.gguf; for build in {old,new}/build/bin; do mkdir -p $build; ln -s "$(command -v llama-server)" $build; done`)
		},
		// No noise makes like rows differ a hundredfold, and none makes the trained model as fast as the tiny one.
		small: []string{"repetitions = 3", "repetitions = 1", "depths = [512, 4096]", "depths = [64]\nthreads = 1", "below = 0.9", "below = 0.01", "below 0.9", "below 0.01"},
		promises: map[string]promise{
			"--out gate": {timed: `gate at 0.01 passed`},
			"compare":    {timed: `prefill[^\n]*ladder 64.*gate at 0.01 passed`},
			"RUNNER_TEMP": {
				before: `sed -i -e "/variants.new/a model = '$TRAINED'" -e '/^threads/a max_tokens = 24' -e 's/= 0.01/= 0.9/' gate.toml`,
				exit:   1, timed: `\nnew [^\n]* 0\.\d+ \(.*gate at 0.9 FAILED`, leaves: "runner/gate/gate-report.html",
			},
		},
	},
	"go": {
		prepare: func(r *reader) { r.sh(quantize) },
		small:   []string{"[]int{4096}", "[]int{256}, Threads: 1", "go mod tidy", `go work init . "$CHECKOUT"`},
		promises: map[string]promise{
			"go run": {timed: `q4.gguf: [\d.]+ tok/s\nq8.gguf: [\d.]+ tok/s\n[^\n]*256 tokens`},
			"verify": {prints: `\bconsistent`},
		},
	},
}

// plug serves a made-up Shelly plug that reads 100 W, and returns its address.
func plug(t *testing.T) string {
	var polls atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"gen": 2, "switch:0": {"apower": 100, "aenergy": {"total": %d}}}`, polls.Add(1))
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func TestEveryGuideIsRun(t *testing.T) {
	entries, err := os.ReadDir(filepath.Join(testenv.Root(), guidesDir))
	check(t, err)
	for _, entry := range entries {
		if _, run := guides[strings.TrimSuffix(entry.Name(), ".md")]; !run {
			t.Errorf("no test follows %s", entry.Name())
		}
	}
}

func TestTrainedGuides(t *testing.T) {
	useTools(t)
	env := readersEnv(t)
	for name, g := range guides {
		t.Run(name, func(t *testing.T) {
			r := &reader{t: t, home: t.TempDir(), env: env, page: pages(t)[guidesDir+name+".md"]}
			g.prepare(r)
			r.replace(g.small...)
			r.follow(g.promises)
		})
	}
}

func TestTheGoExampleInTheReadmeCompiles(t *testing.T) {
	dir := t.TempDir()
	put(t, dir, "readme.go", `package readme
import ("context"; "fmt"; "github.com/benchrow/benchrow/ollama"; "github.com/benchrow/benchrow/row/runner")
func Example(ctx context.Context) error {
`+blocks(pages(t)["README.md"], "go")[0]+"return nil }")
	cmd := exec.CommandContext(t.Context(), "go", "build", filepath.Join(dir, "readme.go"))
	cmd.Dir = testenv.Root()
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}
