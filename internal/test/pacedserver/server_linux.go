package pacedserver

import (
	"cmp"
	"encoding/json"
	"fmt"
	"hash/crc64"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/benchrow/benchrow/internal/demo/tinymodel"
	"github.com/benchrow/benchrow/row/runner/chat"
	"github.com/benchrow/benchrow/tokenize"
)

// Model is the name of the one model that it lists.
const Model = "paced"

// Script says how every reply is made and delivered.
type Script struct {
	// TTFT is the time from a request to its first token, and Step that from each token to the next.
	TTFT, Step time.Duration
	// Round is the number of tokens that are made at once after the first, as with drafts; default: 1.
	Round int
	// EndAfter, if set, is the number of tokens after which the model ends a reply.
	EndAfter int
	// Reasoning is the number of tokens that come as reasoning, in a reply that is longer.
	Reasoning int
	// Times adds the engine's true times, as llama-server gives them.
	Times bool
	// Inflation is the share that it adds to its count of output tokens.
	Inflation float64
	// The path delivers nothing for Hold, from HoldFrom after the first token on, and then a chunk each Drain until it has caught up.
	HoldFrom, Hold, Drain time.Duration
}

// made gives the time from the first of n tokens to token i.
func (s Script) made(i, n int) time.Duration {
	round := cmp.Or(s.Round, 1)
	return s.Step * time.Duration(min((i+round-1)/round*round, n-1))
}

// delivered gives the time from the making of the first of n tokens to the delivery of token i, given that of the one before.
func (s Script) delivered(i, n int, before time.Duration) time.Duration {
	at := s.made(i, n)
	if at >= s.HoldFrom {
		at = max(at, s.HoldFrom+s.Hold)
	}
	if i > 0 {
		at = max(at, before+s.Drain)
	}
	return at
}

// Server answers chat requests by its script.
type Server struct {
	*http.ServeMux
	script    Script
	tokenizer *tokenize.Tokenizer
	words     []string

	requests, promptTokens, outputTokens, late atomic.Int64
}

// New makes a server whose words are one token each for that tokenizer.
func New(tokenizer *tokenize.Tokenizer, script Script) *Server {
	s := &Server{ServeMux: http.NewServeMux(), script: script, tokenizer: tokenizer}
	s.words = slices.DeleteFunc(slices.Clone(tinymodel.Words()), func(word string) bool { return tokenizer.Count(" "+word) != 1 })
	s.HandleFunc("GET /health", func(http.ResponseWriter, *http.Request) {})
	s.HandleFunc("GET /v1/models", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"object":"list","data":[{"id":%q,"object":"model"}]}`, Model)
	})
	s.HandleFunc("POST "+chat.Path, s.reply)
	return s
}

// Served is the work that a server has done.
type Served struct {
	Requests, PromptTokens, OutputTokens int64
	// Late is the mean time by which it wrote a token later than its script says.
	Late time.Duration
}

// Served counts the whole replies so far.
func (s *Server) Served() Served {
	tokens := s.outputTokens.Load()
	return Served{s.requests.Load(), s.promptTokens.Load(), tokens, time.Duration(s.late.Load() / max(tokens, 1))}
}

type request struct {
	Messages            []struct{ Content content }
	MaxTokens           int `json:"max_tokens"`
	MaxCompletionTokens int `json:"max_completion_tokens"`
}

// content is a message's text, which clients send whole or in parts.
type content string

func (c *content) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return json.Unmarshal(data, (*string)(c))
	}
	var parts []struct{ Text content }
	err := json.Unmarshal(data, &parts)
	for _, part := range parts {
		*c += part.Text
	}
	return err
}

const event = `data: {"created":1767323045,"id":"chatcmpl-0123456789abcdef01234567","model":"` + Model + `","object":"chat.completion.chunk",`

func (s *Server) reply(w http.ResponseWriter, r *http.Request) {
	var q request
	err := json.NewDecoder(r.Body).Decode(&q)
	n, finish := cmp.Or(q.MaxCompletionTokens, q.MaxTokens), "length"
	if err != nil || n < 1 {
		http.Error(w, "give messages and a limit on tokens, as JSON", http.StatusBadRequest)
		return
	}
	first := time.Now().Add(s.script.TTFT)
	if end := s.script.EndAfter; end > 0 && end < n {
		n, finish = end, "stop"
	}
	var prompt string
	for _, m := range q.Messages {
		prompt += string(m.Content)
	}
	// Like a greedy model, it has one reply to each prompt.
	random := rand.New(rand.NewPCG(crc64.Checksum([]byte(prompt), crc64.MakeTable(crc64.ISO)), 0))

	w.Header().Set("Content-Type", "text/event-stream")
	var at, late time.Duration
	var promptTokens int
	for i := range n {
		field := "content"
		if i < s.script.Reasoning && n > s.script.Reasoning {
			field = "reasoning_content"
		}
		at = s.script.delivered(i, n, at)
		s.await(first.Add(at))
		late += time.Since(first.Add(at))
		fmt.Fprintf(w, event+`"choices":[{"index":0,"delta":{"%s":" %s"},"finish_reason":null}]}`+"\n\n", field, s.words[random.IntN(len(s.words))])
		if http.NewResponseController(w).Flush() != nil {
			return
		}
		if i == n/2 { // where counting holds up neither end of the stream
			promptTokens = s.tokenizer.Count(prompt)
		}
	}
	s.requests.Add(1)
	s.promptTokens.Add(int64(promptTokens))
	s.outputTokens.Add(int64(n))
	s.late.Add(int64(late))
	fmt.Fprintf(w, event+`"choices":[{"index":0,"delta":{},"finish_reason":%q}]}`+"\n\n"+event+`"choices":[],%s}`+"\n\ndata: [DONE]\n\n", finish, s.script.claims(promptTokens, n))
}

// claims gives the members with which the engine closes a reply of n tokens.
func (s Script) claims(promptTokens, n int) string {
	claimed := int(float64(n) * (1 + s.Inflation))
	members := fmt.Sprintf(`"usage":{"prompt_tokens":%d,"completion_tokens":%d,"total_tokens":%d}`, promptTokens, claimed, promptTokens+claimed)
	if !s.Times {
		return members
	}
	var drafts string
	if s.Round > 1 {
		accepted := n - 1 - (n+s.Round-2)/s.Round
		drafts = fmt.Sprintf(`,"draft_n":%d,"draft_n_accepted":%[1]d`, accepted)
	}
	return members + fmt.Sprintf(`,"timings":{"cache_n":0,"prompt_n":%d,"prompt_ms":%g,"predicted_n":%d,"predicted_ms":%g%s}`,
		promptTokens, s.TTFT.Seconds()*1000, claimed, s.made(n-1, n).Seconds()*1000, drafts)
}

func (s *Server) await(due time.Time) {
	if s.script.Step >= 10*time.Millisecond { // a thread for each of many streams could not keep the pace
		time.Sleep(time.Until(due))
	}
	// Go's timers can be a millisecond late, which may be a whole step.
	for wait := time.Until(due); wait > 0; wait = time.Until(due) {
		_ = syscall.Nanosleep(new(syscall.NsecToTimespec(int64(wait))), nil)
	}
}
