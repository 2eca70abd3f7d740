package openai

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/benchrow/benchrow/internal/demo/tinymodel"
	"github.com/benchrow/benchrow/internal/test/testenv"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/runner"
	"github.com/benchrow/benchrow/row/runner/runnertest"
	"github.com/benchrow/benchrow/tokenize"
)

const (
	templateTokens = 9
	naturalTokens  = 5 // after which the fake ends its answer to the brief question
)

// asked is a request as the fake read it.
type asked struct {
	Model     string
	Messages  []struct{ Content string }
	MaxTokens int `json:"max_tokens"`
	MinTokens int `json:"min_tokens"`
	Logprobs  bool
	fields    map[string]json.RawMessage
	header    http.Header
}

func (a asked) text() string { return a.Messages[len(a.Messages)-1].Content }

// measured reports whether it is no part of the trial.
func (a asked) measured() bool { return len(a.text()) > 200 }

// answer is what the fake will send, for a test to change.
type answer struct {
	status          int
	opening         string        // events before the wait
	wait, pace      time.Duration // before the first token, and between two
	words           []string
	finish          string
	prompt, claimed int
	noUsage, noDone bool
}

// fake is a simulated server with the tiny model's vocabulary, and nothing but the chat route and its pages.
type fake struct {
	route  string
	pages  map[string]string
	takes  []string // if set, any other field is refused
	extra  string   // members of every event
	change func(asked, *answer)

	vocabulary string
	tokenizer  *tokenize.Tokenizer
	url        string

	mu    sync.Mutex
	asked []asked
	rates []float64 // at which it really sent each measured reply
}

func (f *fake) start(t *testing.T) *fake {
	f.vocabulary = filepath.Join(t.TempDir(), "tiny.gguf")
	testenv.Check(t, tinymodel.WriteFile(f.vocabulary, tinymodel.Options{Context: 1024}))
	var err error
	f.tokenizer, err = tokenize.Open(f.vocabulary)
	testenv.Check(t, err)
	server := httptest.NewServer(f)
	t.Cleanup(server.Close)
	f.url = server.URL
	return f
}

func (f *fake) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if page, ok := f.pages[r.URL.Path]; ok {
		fmt.Fprint(w, page)
		return
	}
	body, _ := io.ReadAll(r.Body)
	q := asked{header: r.Header}
	if r.URL.Path != cmp.Or(f.route, "/v1/chat/completions") || json.Unmarshal(body, &q) != nil || json.Unmarshal(body, &q.fields) != nil {
		http.NotFound(w, r)
		return
	}
	for name := range q.fields {
		if f.takes != nil && !slices.Contains(f.takes, name) {
			http.Error(w, "unexpected field", http.StatusUnprocessableEntity)
			return
		}
	}
	a := answer{pace: time.Millisecond, words: tinymodel.Words()[:q.MaxTokens], finish: "length", prompt: f.tokenizer.Count(q.text()) + templateTokens, claimed: q.MaxTokens}
	if q.text() == brief && q.MaxTokens > naturalTokens && q.MinTokens == 0 {
		a.words, a.finish, a.claimed = a.words[:naturalTokens], "stop", naturalTokens+1
	}
	f.mu.Lock()
	f.asked = append(f.asked, q)
	if f.change != nil {
		f.change(q, &a)
	}
	f.mu.Unlock()
	if a.status != 0 {
		http.Error(w, "not now", a.status)
		return
	}
	send := func(format string, args ...any) {
		fmt.Fprintf(w, format, args...)
		w.(http.Flusher).Flush()
	}
	send("%s", a.opening)
	time.Sleep(a.wait)
	first, last := time.Now(), time.Time{}
	for i, word := range a.words {
		time.Sleep(time.Until(first.Add(time.Duration(i) * a.pace)))
		last = time.Now()
		send(`data: {%s"choices":[{"index":0,"delta":{"content":" %s"}}]}`+"\n\n", f.extra, word)
	}
	if q.measured() {
		f.mu.Lock()
		f.rates = append(f.rates, float64(len(a.words)-1)/last.Sub(first).Seconds())
		f.mu.Unlock()
	}
	usage := fmt.Sprintf(`,"usage":{"prompt_tokens":%d,"completion_tokens":%d}`, a.prompt, a.claimed)
	if a.noUsage {
		usage = ""
	}
	if a.finish != "" {
		send(`data: {"choices":[{"index":0,"delta":{},"finish_reason":%q}]%s}`+"\n\n", a.finish, usage)
	}
	if !a.noDone {
		send("data: [DONE]\n\n")
	}
}

func (f *fake) requests() []asked {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.asked)
}

func (f *fake) spec(spec runner.Spec) runner.Spec {
	spec.URL, spec.Tokenizer, spec.NoEnergy = cmp.Or(spec.URL, f.url), cmp.Or(spec.Tokenizer, f.vocabulary), true
	spec.Repeats, spec.MaxTokens, spec.Spares = cmp.Or(spec.Repeats, 1), cmp.Or(spec.MaxTokens, 40), cmp.Or(spec.Spares, new(0))
	if spec.Depths == nil {
		spec.Depths = []int{64}
	}
	return spec
}

// plan goes as far as the trial, and gives what the engine then claims.
func (f *fake) plan(t *testing.T, options Options, spec runner.Spec) (runner.Claim, Detail, error) {
	t.Helper()
	e, setup := New(options), runnertest.Setup(t, f.spec(spec))
	if _, err := e.Plan(t.Context(), setup); err != nil {
		return runner.Claim{}, Detail{}, err
	}
	return claimOf(t, e, setup.Server)
}

func claimOf(t *testing.T, e runner.Engine, server *runner.Server) (claim runner.Claim, detail Detail, err error) {
	if claim, err = e.Claim(t.Context(), server); err == nil {
		err = json.Unmarshal(claim.Detail, &detail)
	}
	return claim, detail, err
}

// run makes a whole row, whose bundle must verify.
func run(t *testing.T, options Options, spec runner.Spec) *runner.Result {
	t.Helper()
	spec.Out = filepath.Join(t.TempDir(), "row")
	result, err := runner.Run(t.Context(), New(options), spec, runner.Options{Command: append([]string{"openai-row"}, options.Headers...)})
	testenv.Check(t, err)
	if v, err := row.Verify(t.Context(), result.Dir, row.VerifyOptions{}); err != nil || !v.OK {
		t.Fatalf("the bundle does not verify: %v, %+v", err, v)
	}
	return result
}

func has(findings []row.Finding, code row.Code, words string) bool {
	return slices.ContainsFunc(findings, func(f row.Finding) bool { return f.Code == code && strings.Contains(f.Message, words) })
}

func wantError(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got the error %v, want one with %q", err, words)
	}
}
