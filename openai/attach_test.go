package openai

import (
	"bytes"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/demo/tinymodel"
	"github.com/benchrow/benchrow/internal/test/testenv"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/runner"
)

// A load on the machine spoils single runs, so one run that agrees is enough: a token too many or too few would be 2.6% in all.
func TestAPacedServerIsReadWithinOnePercent(t *testing.T) {
	t.Parallel()
	const wait = 60 * time.Millisecond
	f := (&fake{change: func(q asked, a *answer) {
		a.opening, a.noDone = `data: {"choices":[{"index":0,"delta":{"role":"assistant","content":""}}]}`+"\n\n: keepalive 1/2\n\n", true
		if q.measured() {
			a.wait, a.pace = wait, 15*time.Millisecond
		}
	}}).start(t)
	for range 20 {
		r := run(t, Options{}, f.spec(runner.Spec{})).Row
		if r.Verdict != row.VerdictValid {
			continue
		}
		if ttft := *r.Runs[0].TTFT.Value; ttft < wait.Seconds() {
			t.Fatalf("the TTFT is %g s: the role's chunk stopped the clock", ttft)
		}
		f.mu.Lock()
		sent := f.rates[len(f.rates)-1]
		f.mu.Unlock()
		if math.Abs(*r.Runs[0].Decode.Value/sent-1) < 0.01 {
			return
		}
	}
	t.Error("no row was valid and within 1% of the rate at which the server sent")
}

func TestFaultsCostTheirFigures(t *testing.T) {
	t.Parallel()
	const vllm = `{"data":[{"id":"m","owned_by":"vllm","max_model_len":128}]}`
	for name, c := range map[string]struct {
		models string
		change func(*answer)
		status row.Status
		code   row.Code
		words  string
	}{
		"a count inflated by 15%":       {"", func(a *answer) { a.words = a.words[:len(a.words)*100/115] }, row.Void, row.CodeCountMismatch, "recount"},
		"a count past the limit":        {"", func(a *answer) { a.claimed += a.claimed * 15 / 100 }, row.Void, row.CodeCountMismatch, "allowed only"},
		"a prompt run uncut":            {vllm, func(a *answer) { a.prompt = 140 }, row.Void, row.CodeStreamIncomplete, "past the context of 128"},
		"an output cut in silence":      {"", func(a *answer) { a.words, a.claimed = a.words[:20], 20 }, row.Void, row.CodeCountMismatch, "stopped at the limit"},
		"an empty stream":               {"", func(a *answer) { a.words, a.finish = nil, "" }, row.Void, row.CodeStreamIncomplete, "ended before"},
		"a stream cut off, with [DONE]": {"", func(a *answer) { a.words, a.finish = a.words[:9], "" }, row.Void, row.CodeStreamIncomplete, "ended before"},
		"an error in the stream":        {"", func(a *answer) { a.opening = `data: {"object":"error","message":"no room"}` + "\n\n" }, row.Void, row.CodeStreamIncomplete, "no room"},
		"a reload behind llama-swap": {`{"data":[{"id":"m","owned_by":"llama-swap"}]}`, func(a *answer) {
			a.opening = `data: {"choices":[{"delta":{"reasoning_content":"llama-swap loading model: m"}}]}` + "\n\n"
		}, row.Void, row.CodeEngineRestarted, "loaded the model again"},
	} {
		t.Run(name, func(t *testing.T) {
			f := (&fake{pages: map[string]string{"/v1/models": c.models}, change: func(q asked, a *answer) {
				if q.measured() && q.MaxTokens == 40 {
					c.change(a)
				}
			}}).start(t)
			r := run(t, Options{}, f.spec(runner.Spec{})).Row
			if r.Verdict == row.VerdictValid || r.Runs[0].Decode.Status != c.status || r.Runs[0].TTFT.Status != c.status || !has(r.Findings, c.code, c.words) {
				t.Errorf("%s, with decode %+v and %+v", r.Verdict, r.Runs[0].Decode, r.Findings)
			}
		})
	}
}

func TestAnOutputThatFillsTheContextIsNoMiscount(t *testing.T) {
	t.Parallel()
	f := (&fake{pages: map[string]string{"/v1/models": `{"data":[{"id":"m","owned_by":"vllm","max_model_len":128}]}`}, change: func(q asked, a *answer) {
		if q.measured() && q.MaxTokens == 40 {
			a.prompt, a.words, a.claimed = 110, a.words[:18], 18
		}
	}}).start(t)
	r := run(t, Options{}, f.spec(runner.Spec{})).Row
	if got := r.Runs[0]; got.Finish != row.FinishContext || got.Recount.Output.Difference != 0 || has(r.Findings, row.CodeCountMismatch, "limit") {
		t.Errorf("%+v, %+v", got, r.Findings)
	}
}

func TestWithoutUsageNoFigureIsVerified(t *testing.T) {
	t.Parallel()
	f := (&fake{change: func(_ asked, a *answer) { a.noUsage = true }}).start(t)
	r := run(t, Options{}, f.spec(runner.Spec{})).Row
	if r.Runs[0].Decode.Status != row.Withheld || !has(r.Findings, row.CodeCountUnverified, "has no token counts") {
		t.Errorf("%+v, %+v", r.Runs[0].Decode, r.Findings)
	}
}

func wrongVocabulary(t *testing.T) string {
	path, v := filepath.Join(t.TempDir(), "other"), tinymodel.Vocabulary()
	v.Merges = v.Merges[:len(v.Merges)/8]
	testenv.Check(t, v.WriteStrata(path))
	return path
}

func TestAWrongTokenizerIsRefusedBeforeTheRuns(t *testing.T) {
	t.Parallel()
	f, other, out := new(fake).start(t), wrongVocabulary(t), filepath.Join(t.TempDir(), "row")
	_, err := runner.Run(t.Context(), New(Options{}), f.spec(runner.Spec{Tokenizer: other, Out: out}), runner.Options{})
	wantError(t, err, "other is not the tokenizer of the server's model")
	if _, statErr := os.Stat(out); statErr == nil || strings.Contains(err.Error(), "\n") || slices.ContainsFunc(f.requests(), asked.measured) {
		t.Errorf("there is a bundle, a second message or a run: %v", err)
	}
}

func TestDigitsThatAreSplitOtherwiseAreAFinding(t *testing.T) {
	t.Parallel()
	for _, more := range []int{0, 3} {
		f := (&fake{change: func(q asked, a *answer) { a.prompt += more * strings.Count(q.text(), digits) }}).start(t)
		r := run(t, Options{}, f.spec(runner.Spec{})).Row
		if has(r.Findings, row.CodeSplitDiffers, "12345") != (more > 0) || r.Verdict == row.VerdictVoid {
			t.Errorf("%d more tokens: %s, %+v", more, r.Verdict, r.Findings)
		}
	}
}

func TestWithoutATokenizerARecountGivesTheFigures(t *testing.T) {
	t.Parallel()
	f := new(fake).start(t)
	spec := f.spec(runner.Spec{})
	spec.Tokenizer = ""
	result := run(t, Options{}, spec)
	v, err := row.Verify(t.Context(), result.Dir, row.VerifyOptions{})
	testenv.Check(t, err)
	recount, err := row.RecountWith(t.Context(), v.Journal, f.vocabulary)
	testenv.Check(t, err)
	if !has(result.Row.Findings, row.CodeCountUnverified, "--tokenizer") || recount.Counts[len(recount.Counts)-1].Output.Tokens != 40 {
		t.Errorf("%+v, %+v", result.Row.Findings, recount)
	}
}

func TestServersAreRecognised(t *testing.T) {
	t.Parallel()
	list := func(owner string) string { return `{"data":[{"id":"m","owned_by":"` + owner + `"}]}` }
	for version, c := range map[string]struct {
		fake  *fake
		model string
	}{
		"generic":                 {&fake{}, ""},
		"generic b9222":           {&fake{pages: map[string]string{"/v1/models": list("llamacpp")}, extra: `"system_fingerprint":"b9222",`}, "m"},
		"LM Studio":               {&fake{pages: map[string]string{"/v1/models": list("organization_owner")}}, "m"},
		"TabbyAPI":                {&fake{pages: map[string]string{"/v1/models": list("tabbyAPI")}}, "m"},
		"llama-swap 250":          {&fake{pages: map[string]string{"/v1/models": list("llama-swap"), "/api/version": `{"version":"250"}`}}, "m"},
		"transformers":            {&fake{pages: map[string]string{"/v1/models": list("org"), "/openapi.json": `{"paths":{"/load_model":{}}}`}}, ""},
		"mlx_lm 0.32.2":           {&fake{pages: map[string]string{"/v1/models": list("")}, extra: `"system_fingerprint": "0.32.2-0.32.4-macOS-15.5-arm64-applegpu_g16s",`}, ""},
		"llama-cpp-python 0.3.16": {&fake{pages: map[string]string{"/v1/models": list("me"), "/openapi.json": `{"openapi":"3.1.0","info":{"title":"x","version":"0.3.16"}}`}}, "m"},
	} {
		claim, _, err := c.fake.start(t).plan(t, Options{}, runner.Spec{})
		if err != nil || claim.Version != version {
			t.Errorf("%s was taken for %q: %v", version, claim.Version, err)
		}
		for _, q := range c.fake.requests()[1:] { // mlx_lm would load whichever model is named
			if q.Model != c.model || c.fake.requests()[0].Model != "" {
				t.Errorf("%s was asked for the model %q", version, q.Model)
			}
		}
	}
}

func TestTheTrialShowsWhatAServerDoes(t *testing.T) {
	t.Parallel()
	calls := 0
	for name, c := range map[string]struct {
		fake    *fake
		seen    Seen
		refused []string
		finding string
	}{
		"it obeys": {&fake{}, Seen{Counts: true, RunsOn: new(true), Repeats: true}, nil, ""},
		"a penalty of its own is undone": {&fake{change: func(q asked, a *answer) {
			if string(q.fields["repetition_penalty"]) != "1.0" || string(q.fields["repeat_penalty"]) != "1.0" || string(q.fields["temperature"]) != "0" {
				a.status = http.StatusTeapot
			}
		}}, Seen{Counts: true, RunsOn: new(true), Repeats: true}, nil, ""},
		"it wants its one model named": {&fake{pages: map[string]string{"/v1/models": `{"data":[{"id":"m"}]}`}, change: func(q asked, a *answer) {
			if q.Model != "m" {
				a.status = http.StatusBadRequest
			}
		}}, Seen{Counts: true, RunsOn: new(true), Repeats: true}, nil, ""},
		"it samples": {&fake{change: func(_ asked, a *answer) { calls++; a.words = tinymodel.Words()[calls:][:len(a.words)] }},
			Seen{Counts: true, RunsOn: new(true)}, nil, "may not be greedy"},
		"it takes only OpenAI's fields": {
			&fake{takes: strings.Fields("model messages max_tokens stream stream_options temperature top_p presence_penalty frequency_penalty chat_template_kwargs logit_bias")},
			Seen{Counts: true, RunsOn: new(false), Repeats: true}, strings.Fields("min_p repeat_penalty repetition_penalty ignore_eos min_tokens"), "lets the model end"},
		"it refuses a temperature": {&fake{change: func(q asked, a *answer) {
			if q.fields["temperature"] != nil {
				a.opening = `data: {"error":"no"}` + "\n\n"
			}
		}}, Seen{Counts: true, RunsOn: new(true), Repeats: true}, []string{"temperature"}, "refused temperature"},
	} {
		claim, detail, err := c.fake.start(t).plan(t, Options{}, runner.Spec{})
		if diff := cmp.Diff(c.seen, detail.Seen) + cmp.Diff(c.refused, detail.Refused); err != nil || diff != "" ||
			c.finding == "" && len(claim.Findings) > 0 || c.finding != "" && !has(claim.Findings, codeIgnored, c.finding) {
			t.Errorf("%s: %v, %+v\n%s", name, err, claim.Findings, diff)
		}
	}
}

func TestANameThatTheServerIgnoresIsAFinding(t *testing.T) {
	t.Parallel()
	f := (&fake{pages: map[string]string{"/v1/models": `{"data":[{"id":"small:latest","owned_by":"sglang","max_model_len":512}]}`}}).start(t)
	for _, name := range []string{"", "small", "small:latest", "large"} {
		claim, detail, err := f.plan(t, Options{}, runner.Spec{Model: name})
		if err != nil || detail.ContextTokens != 512 || has(claim.Findings, codeIgnored, `its only model is "small:latest"`) != (name == "large") {
			t.Errorf("%q: %v, a context of %d, %+v", name, err, detail.ContextTokens, claim.Findings)
		}
	}
}

// A server compiles for the first request of a kind, so that must be none of the row's.
func TestEveryKindOfRequestIsSentBeforeTheRuns(t *testing.T) {
	t.Parallel()
	f := new(fake).start(t)
	_, _, err := f.plan(t, Options{}, runner.Spec{Think: true, ThinkBudget: 8, Concurrency: []int{3}, Tasks: []string{filepath.Join(testenv.Root(), "examples", "tasks", "everyday.csv")}})
	testenv.Check(t, err)
	all := f.requests()
	scored := slices.IndexFunc(all, func(q asked) bool {
		return q.Logprobs && string(q.fields["chat_template_kwargs"]) == `{"thinking":true,"enable_thinking":true}`
	})
	if scored < 0 || len(all[scored+1:]) != 3 {
		t.Errorf("request %d of %d had log probabilities and reasoning; the 3 streams should follow it", scored, len(all))
	}
}

func TestEveryWorkloadRunsBehindAPrefixWithHeaders(t *testing.T) {
	t.Parallel()
	const key, token = "key-of-the-server", "word-of-the-gateway"
	loading := 2
	f := (&fake{route: "/team/api/chat/completions", change: func(q asked, a *answer) {
		a.pace = 0
		if loading--; loading >= 0 {
			a.status = http.StatusServiceUnavailable
		}
		if q.header.Get("Authorization") != "Bearer "+key || q.header.Get("X-Gate") != token || q.Model != "ours" {
			a.status = http.StatusUnauthorized
		}
	}}).start(t)
	prompts := filepath.Join(t.TempDir(), "prompts.jsonl")
	testenv.Check(t, os.WriteFile(prompts, []byte(`{"model":"theirs","stream":true,"max_tokens":9,"messages":[{"role":"user","content":"a <b>"}]}`), 0o600))
	spec := f.spec(runner.Spec{URL: f.url + "/team/api/chat/completions", Model: "ours", APIKey: key, ContextTokens: 8192, Prompts: prompts,
		Probes: true, Concurrency: []int{2}, Tasks: []string{filepath.Join(testenv.Root(), "examples", "tasks", "everyday.csv")}, Limit: 2})
	result := run(t, Options{Headers: []string{"X-Gate: " + token, "X-Pin: 4711"}}, spec)
	r := result.Row
	if r.State != row.Ended || len(r.Runs) != 1 || len(r.ProbeRuns) != 16 || len(r.Tasks[0].Decisions) != 2 ||
		has(r.Findings, row.CodeStreamIncomplete, "") || has(r.Findings, row.CodeCountMismatch, "") {
		t.Errorf("%s with %d and %d runs: %+v", r.State, len(r.Runs), len(r.ProbeRuns), r.Findings)
	}
	paths, err := identity.Walk(result.Dir)
	testenv.Check(t, err)
	for _, path := range paths {
		if data, _ := os.ReadFile(path); bytes.Contains(data, []byte(key)) || bytes.Contains(data, []byte(token)) || bytes.Contains(data, []byte("X-Pin: 4711")) {
			t.Errorf("%s holds a secret", path)
		}
	}
	spec.URL = f.url + "/team/api"
	_, _, err = f.plan(t, Options{}, spec)
	wantError(t, err, "--api-key")
}

func TestAttachingIsRefusedWithACure(t *testing.T) {
	t.Parallel()
	sglang := func(settings string) *fake {
		return &fake{pages: map[string]string{"/v1/models": `{"data":[{"id":"m","owned_by":"sglang","max_model_len":4096}]}`, "/server_info": settings}}
	}
	unknown := func(q asked, a *answer) { a.status = http.StatusNotFound }
	for words, c := range map[string]struct {
		fake    *fake
		options Options
		spec    runner.Spec
	}{
		"dummy weights":               {fake: sglang(`{"load_format":"dummy"}`)},
		"context is 100":              {fake: sglang(`{"max_total_num_tokens":100}`)},
		"the server takes 4096":       {fake: sglang(`{}`), spec: runner.Spec{ContextTokens: 512}},
		"the model's context is 1024": {fake: &fake{}, spec: runner.Spec{Depths: []int{2048}}},
		"with --model: a, b":          {fake: &fake{pages: map[string]string{"/v1/models": `{"data":[{"id":"a"},{"id":"b"}]}`}, change: unknown}},
		"check that the address":      {fake: &fake{route: "/elsewhere"}},
		"did not stream":              {fake: &fake{pages: map[string]string{"/v1/chat/completions": "<html>"}}},
		"--tokenizer: ":               {fake: &fake{}, spec: runner.Spec{Tokenizer: "no-such-file"}},
		"header 1 is not":             {fake: &fake{}, options: Options{Headers: []string{"Bearer abc"}}},
		"no server called":            {fake: &fake{}, options: Options{Server: "vlm"}},
		"drop one of them":            {fake: &fake{}, options: Options{Command: []string{"serve"}}},
	} {
		_, _, err := c.fake.start(t).plan(t, c.options, c.spec)
		wantError(t, err, words)
	}
}
