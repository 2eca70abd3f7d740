package worktest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/benchrow/benchrow/internal/demo/tinymodel"
	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/internal/test/fakeengine"
	"github.com/benchrow/benchrow/internal/test/testenv"
	"github.com/benchrow/benchrow/openai"
	"github.com/benchrow/benchrow/residency/residencytest"
	"github.com/benchrow/benchrow/row/runner"
	"github.com/benchrow/benchrow/row/runner/chat"
	"github.com/benchrow/benchrow/row/workload"
	"github.com/benchrow/benchrow/tokenize"
)

type request struct {
	Messages  []workload.Message `json:"messages"`
	Prompt    string             `json:"prompt"`
	Tools     json.RawMessage    `json:"tools"`
	MaxTokens int                `json:"max_tokens"`
}

func (q request) last() string { return q.Messages[len(q.Messages)-1].Content }

type call struct {
	Name      string `json:"name,omitempty"`
	Arguments string `json:"arguments"`
}

type reply struct {
	text              string // default: words up to the limit
	calls             []call
	offered, accepted int
}

// standIn is a simulated server with OpenAI's chat route, a chat template and a prefix cache.
type standIn struct {
	remembers int                           // prompts in its cache
	says      func(cached, prompt int) *int // default: the true count
	perToken  time.Duration                 // the time that it claims for a computed prompt token
	inVain    bool                          // it computes the cached tokens too
	answer    func(request) reply
	completes func(w http.ResponseWriter, prompt string)

	tokenizer *tokenize.Tokenizer
	mu        sync.Mutex
	cache     [][]int32
	replies   int
}

func (s *standIn) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var q request
	if err := json.NewDecoder(r.Body).Decode(&q); err == nil && r.URL.Path == "/v1/completions" && s.completes != nil {
		s.completes(w, q.Prompt)
		return
	} else if err != nil || r.URL.Path != chat.Path {
		http.NotFound(w, r)
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	prompt := "[chat]" + string(q.Tools)
	for _, m := range q.Messages {
		prompt += "<" + m.Role[:1] + ">\n" + m.Content + "</>\n"
	}
	ids, cached := s.tokenizer.Encode(prompt+"<a>\n", tokenize.Options{}), 0
	for _, earlier := range s.cache[max(len(s.cache)-s.remembers, 0):] {
		cached = max(cached, each.Common(ids[:len(ids)-1], earlier))
	}
	s.cache = append(s.cache, ids)

	var out reply
	if s.answer != nil {
		out = s.answer(q)
	}
	pieces, finish := []string{out.text}, "stop"
	if words := tinymodel.Words(); out.text == "" && out.calls == nil {
		pieces, finish = nil, "length"
		for range q.MaxTokens {
			pieces, s.replies = append(pieces, " "+words[s.replies%len(words)]), s.replies+1
		}
	}
	type function struct {
		Index    int  `json:"index"`
		Function call `json:"function"`
	}
	type delta struct {
		Content string     `json:"content,omitempty"`
		Calls   []function `json:"tool_calls,omitempty"`
	}
	output := 0
	send := func(d delta, text string) {
		data, _ := json.Marshal(d)
		fmt.Fprintf(w, "data: {\"choices\":[{\"delta\":%s}]}\n\n", data)
		w.(http.Flusher).Flush()
		output += s.tokenizer.Count(text)
		time.Sleep(200 * time.Microsecond)
	}
	took := time.Duration(len(ids)-cached) * s.perToken
	if s.inVain {
		took = time.Duration(len(ids)) * s.perToken
	}
	time.Sleep(took)
	began := time.Now()
	for _, piece := range pieces {
		send(delta{Content: piece}, piece)
	}
	for i, c := range out.calls {
		send(delta{Calls: []function{{i, call{Name: c.Name}}}}, c.Name)
		for _, part := range strings.SplitAfter(c.Arguments, ",") {
			send(delta{Calls: []function{{i, call{Arguments: part}}}}, part)
		}
	}
	usage, timings := chat.Usage{PromptTokens: new(len(ids)), CompletionTokens: &output}, chat.Timings{}
	if usage.PromptDetails.CachedTokens = &cached; s.says != nil {
		usage.PromptDetails.CachedTokens = s.says(cached, len(ids))
	}
	timings.PromptMS, timings.PredictedMS = new(max(took.Seconds()*1000, 0.01)), new(time.Since(began).Seconds()*1000)
	if out.offered > 0 {
		timings.DraftN, timings.DraftNAccepted = &out.offered, &out.accepted
	}
	counts, _ := json.Marshal(usage)
	times, _ := json.Marshal(timings)
	fmt.Fprintf(w, "data: {\"choices\":[{\"delta\":{},\"finish_reason\":%q}],\"usage\":%s,\"timings\":%s}\n\ndata: [DONE]\n\n", finish, counts, times)
}

// measure runs a row without the ladder against the stand-in, and verifies its bundle.
func (s *standIn) measure(t *testing.T, spec runner.Spec) *fakeengine.Sealed {
	t.Helper()
	result, err := s.run(t, spec)
	testenv.Check(t, err)
	return fakeengine.Verified(t, result.Dir)
}

func (s *standIn) run(t *testing.T, spec runner.Spec) (*runner.Result, error) {
	dir := t.TempDir()
	spec.Tokenizer, spec.Out = cmp.Or(spec.Tokenizer, fakeengine.Model(t, dir)), filepath.Join(dir, "row")
	var err error
	s.tokenizer, err = tokenize.Open(spec.Tokenizer)
	testenv.Check(t, err)
	server := httptest.NewServer(s)
	defer server.Close()
	spec.URL, spec.Model, spec.NoLadder, spec.NoEnergy = server.URL, "stand-in", true, true
	spec.MaxTokens, spec.Thresholds = cmp.Or(spec.MaxTokens, 16), fakeengine.Thresholds()
	// Nothing here is about the pace of a stream, so a busy machine must not decide.
	spec.Spares, spec.Thresholds.LeastSpanShare, spec.Thresholds.ClockShort.Seconds, spec.Thresholds.OverheadSeconds = new(50), 0, 1e3, 1e3
	return runner.Run(t.Context(), openai.New(openai.Options{}), spec, runner.Options{Driver: residencytest.New()})
}
