package openai

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/benchrow/benchrow/internal/test/testenv"
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/runner"
	"github.com/benchrow/benchrow/row/runner/runnertest"
	"github.com/benchrow/benchrow/tokenize"
)

var record = flag.Bool("record", false, "launch vLLM and SGLang, and write testdata/ again")

// realSpec asks for the least work, on a server that scripts/servers has installed.
func realSpec(t *testing.T, server Server, args ...string) runner.Spec {
	env := filepath.Join(testenv.Root(), ".tools", string(server))
	if _, err := os.Stat(filepath.Join(env, "lock.txt")); err != nil {
		testenv.Missing(t, fmt.Sprintf("%s is not installed; `scripts/servers %[1]s` installs it", server))
	}
	testenv.Tool(t, "bwrap")
	return runner.Spec{Model: testenv.Model(t, "smollm2"), Engine: env, EngineArgs: args, Threads: 1, Depths: []int{64}, Repeats: 1, MaxTokens: 16, Spares: new(0), NoEnergy: true,
		Guard: row.Guard{SilenceSeconds: 900}}
}

// checkReal wants a row whose only faults can be a busy machine's, and so small a model's answers.
func checkReal(t *testing.T, r *row.Row) {
	t.Helper()
	for _, f := range r.Findings {
		if f.Severity == row.Error && f.Code != row.CodeStreamDisturbed && f.Code != row.CodeAnswersUnparsed || f.Code == codeIgnored {
			t.Errorf("%+v", f)
		}
	}
	if r.State != row.Ended || !slices.Contains(r.FencesHeld, "netns") || !r.Identity.PinsHeld {
		t.Fatalf("the row is %s, behind %v", r.State, r.FencesHeld)
	}
	// The template adds a system prompt of 30 tokens.
	if run := r.Runs[0]; *run.OutputTokens != 16 || run.Recount.OutputTokens != 16 || *run.PromptTokens != run.Recount.PromptTokens+30 {
		t.Errorf("the server counts %d and %d tokens, and the recount is %+v", *run.PromptTokens, *run.OutputTokens, run.Recount)
	}
}

func TestTrainedModelOnRealServers(t *testing.T) {
	for server, c := range map[Server]struct {
		args    []string
		version string
		cached  bool
	}{Transformers: {[]string{"--dtype float32"}, "transformers 5.23.0", false}, MLX: {nil, "mlx_lm 0.32.2", true}} {
		t.Run(string(server), func(t *testing.T) {
			t.Parallel() // each takes one thread
			r := run(t, Options{Server: server}, realSpec(t, server, c.args...)).Row
			checkReal(t, r)
			var detail Detail
			testenv.Check(t, json.Unmarshal(r.Engine.Detail, &detail))
			if diff := cmp.Diff(Seen{Counts: true, CachedCounts: c.cached, RunsOn: new(true), Repeats: true}, detail.Seen); diff != "" || r.Engine.Version != c.version || len(detail.Refused) > 0 {
				t.Errorf("%s refused %v\n%s", r.Engine.Version, detail.Refused, diff)
			}
		})
	}
}

// A recording holds a server's log, and its answers by what was asked.
type recording struct {
	Log     []string            `json:"log"`
	Answers map[string][]string `json:"answers"`
}

// key tells the trial's requests apart.
func key(r *http.Request, body []byte) string {
	var q asked
	if json.Unmarshal(body, &q) != nil || len(q.Messages) == 0 {
		return r.URL.Path
	}
	return fmt.Sprintf("%d to %d tokens: %s", q.MinTokens, q.MaxTokens, q.text())
}

// recorder makes the trial once more, through a proxy that keeps the answers.
type recorder struct {
	runner.Engine
	t *testing.T
	recording
}

// told matches the lines of logs and of metrics that the arm reads; the rest would only be bulk.
var told = regexp.MustCompile(`non-default args|Initializing a V1|cache_config_info\{|spec_decode|Load weight end|KV Cache is allocated|max_total_num_tokens=|^[{d]`)

func (c *recorder) keep(text string) []string {
	text = regexp.MustCompile(`(?:/[\w.+-]+)*(?:/\.tools|/tmp|/root|/home)(?:/[\w.+-]+)*`).ReplaceAllString(text, "/path")
	return slices.DeleteFunc(strings.Split(text, "\n"), func(line string) bool { return !told.MatchString(line) })
}

func (c *recorder) Claim(ctx context.Context, server *runner.Server) (runner.Claim, error) {
	if c.Answers == nil {
		c.Log, c.Answers = c.keep(string(server.Log(0))), map[string][]string{}
		proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			if err := server.Read(ctx, r.Method, r.URL.Path, bytes.NewReader(body), int64(len(body)), func(answer io.Reader) error {
				data, err := io.ReadAll(answer)
				c.Answers[key(r, body)] = c.keep(string(data))
				_, _ = w.Write(data)
				return err
			}); err != nil {
				http.Error(w, err.Error(), max(status(err), http.StatusBadRequest))
			}
		}))
		defer proxy.Close()
		e, setup := attach(c.t, proxy.URL)
		checkLead(c.t, e, setup.Server)
	}
	return c.Engine.Claim(ctx, server)
}

func attach(t *testing.T, url string) (runner.Engine, *runner.Setup) {
	e, setup := New(Options{}), runnertest.Setup(t, runner.Spec{URL: url, Tokenizer: testenv.Model(t, "smollm2"), Depths: []int{64}})
	_, err := e.Plan(t.Context(), setup)
	testenv.Check(t, err)
	return e, setup
}

// checkLead wants each token of the model's own reply to be the likeliest at its place.
func checkLead(t *testing.T, e runner.Engine, server *runner.Server) {
	words, err := tokenize.Open(testenv.Model(t, "smollm2"))
	testenv.Check(t, err)
	prompt := words.Encode("<|im_start|>user\n"+brief+"<|im_end|>\n<|im_start|>assistant\nThe capital of", tokenize.Options{})
	reply := words.Encode(" France is Paris", tokenize.Options{})
	all, err := e.(runner.Leader).Lead(t.Context(), server, &runner.TokenPath{IDs: slices.Concat(prompt, reply), From: len(prompt)})
	var best []int32
	for _, top := range all {
		best = append(best, top.IDs[slices.Index(top.Logprobs, slices.Max(top.Logprobs))])
	}
	if err != nil || !slices.Equal(best, reply) {
		t.Errorf("the likeliest tokens are %v, not %v: %v", best, reply, err)
	}
}

func TestRecord(t *testing.T) {
	if !*record {
		t.Skip("it needs -record")
	}
	for server, args := range map[Server][]string{VLLM: {"--enforce-eager"}, SGLang: {"--attention-backend torch_native", "--disable-overlap-schedule"}} {
		t.Run(string(server), func(t *testing.T) {
			spec := realSpec(t, server, append(args, "--dtype float32")...)
			spec.Env = map[string]string{"VLLM_CPU_OMP_THREADS_BIND": "nobind"}
			if server == SGLang {
				spec.Env = map[string]string{"PYTHONPATH": filepath.Join(spec.Engine, "stub")}
			}
			spec.Out, spec.Batch, spec.Concurrency = filepath.Join(t.TempDir(), "row"), 256, []int{2}
			spec.Tasks, spec.Limit = []string{filepath.Join(testenv.Root(), "examples", "tasks", "everyday.csv")}, 1
			c := &recorder{Engine: New(Options{Server: server}), t: t}
			result, err := runner.Run(t.Context(), c, spec, runner.Options{})
			testenv.Check(t, err)
			data, err := json.MarshalIndent(c.recording, "", " ")
			testenv.Check(t, err)
			testenv.Check(t, os.WriteFile(filepath.Join("testdata", string(server)+".json"), append(data, '\n'), 0o644))
			checkReal(t, result.Row)
			t.Logf("%+v\n%+v", result.Row.Findings, result.Row.Tasks[0].Decisions)
		})
	}
}

func TestRecordedServers(t *testing.T) {
	t.Parallel()
	for server, version := range map[Server]string{VLLM: "vLLM 0.32.0", SGLang: "SGLang 0.5.23"} {
		t.Run(string(server), func(t *testing.T) {
			var r recording
			data, err := os.ReadFile(filepath.Join("testdata", string(server)+".json"))
			testenv.Check(t, err)
			testenv.Check(t, json.Unmarshal(data, &r))
			replay := http.HandlerFunc(func(w http.ResponseWriter, q *http.Request) {
				body, _ := io.ReadAll(q.Body)
				lines, ok := r.Answers[key(q, body)]
				if !ok {
					t.Errorf("%q was not recorded; run this package's tests with -record", key(q, body))
				}
				fmt.Fprintln(w, strings.Join(lines, "\n\n"))
			})
			running := httptest.NewServer(replay)
			defer running.Close()
			e, setup := attach(t, running.URL)
			checkLead(t, e, setup.Server)

			// The model ends this reply with a token that has no text, and so is not timed.
			x, emitted := runnertest.Exchange(t, setup.Server)
			report, err := e.Generate(t.Context(), x, question(brief, briefTokens, true))
			testenv.Check(t, err)
			reply, chunks := emitted()
			if report.Finish != row.FinishStop || *report.OutputTokens != chunks+1 || len(reply.IDs) != chunks || report.HiddenTokens != 1 || !strings.Contains(reply.Text, "Paris") ||
				(report.DecodeSeconds != nil) != (server == VLLM) {
				t.Errorf("%+v, with %+v in %d chunks", report, reply, chunks)
			}

			claim, detail, err := claimOf(t, e, runnertest.Server(t, replay, strings.Join(r.Log, "\n")+"\n"))
			testenv.Check(t, err)
			diff := cmp.Diff(Seen{Counts: true, CachedCounts: true, TokenIDs: true, RunsOn: new(true), Repeats: true}, detail.Seen) +
				cmp.Diff(row.Ran{Backend: row.BackendCPU, Slots: 2, Batch: 256, KVType: "f32", Speculation: row.SpeculationNone}, claim.Ran)
			if diff != "" || claim.Version != version || detail.ContextTokens != 1024 || claim.Residency.Verdict != residency.CPU ||
				has(claim.Findings, row.CodeSplitDiffers, "") != (server == VLLM) || has(claim.Findings, codeIgnored, "") || has(claim.Findings, row.CodeSimulated, "") {
				t.Errorf("%+v\n%s", claim, diff)
			}

			other := runnertest.Setup(t, runner.Spec{URL: running.URL, Tokenizer: wrongVocabulary(t), Depths: []int{64}})
			_, err = New(Options{}).Plan(t.Context(), other)
			wantError(t, err, "is not the tokenizer")
		})
	}
}
