package stratasim

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/benchrow/benchrow/tokenize"
)

const (
	templateTokens = 12 // around one message, as in Strata's model
	messageTokens  = 5  // around each further one
	levelTokens    = 40 // the system turn that names the thinking level
	spareTokens    = 8
)

type chatRequest struct {
	Messages []struct {
		Content json.RawMessage `json:"content"`
	} `json:"messages"`
	MaxTokens           int    `json:"max_tokens"`
	MaxCompletionTokens int    `json:"max_completion_tokens"`
	Stream              bool   `json:"stream"`
	Effort              string `json:"reasoning_effort"`
	Budget              int    `json:"reasoning_budget_tokens"`
	Template            struct {
		Think *bool `json:"enable_thinking"`
	} `json:"chat_template_kwargs"`
}

// text joins the messages, whose content is a string or a list of parts.
func (q *chatRequest) text() string {
	var texts []string
	for _, m := range q.Messages {
		var text string
		var parts []struct{ Text string }
		if json.Unmarshal(m.Content, &text) != nil && json.Unmarshal(m.Content, &parts) == nil {
			for _, part := range parts {
				text += part.Text
			}
		}
		texts = append(texts, text)
	}
	return strings.Join(texts, "\n")
}

func (s *server) encode(text string) []int32 {
	if !s.mock {
		return s.tokenizer.Encode(text, tokenize.Options{})
	}
	ids := make([]int32, len(text))
	for i := range len(text) {
		ids[i] = int32(text[i])
	}
	return ids
}

func (s *server) chat(w http.ResponseWriter, r *http.Request) {
	arrived := time.Now()
	refuse := func(format string, args ...any) {
		s.say("400 invalid request: "+format, args...)
		answer(w, http.StatusBadRequest, failure("invalid_request_error", fmt.Sprintf(format, args...)))
	}
	var q chatRequest
	// A chunked body has no length, and so reads as empty.
	body, _ := io.ReadAll(io.LimitReader(r.Body, min(r.ContentLength, 64<<20)))
	if err := json.Unmarshal(body, &q); err != nil || len(q.Messages) == 0 {
		refuse("the body is not JSON with messages")
		return
	}
	if !strings.Contains("||none|low|medium|high|xhigh|", "|"+q.Effort+"|") {
		refuse("unknown reasoning effort %q: use none, low, medium or high", q.Effort)
		return
	}
	g := &generation{server: s, ids: s.encode(q.text()), think: q.Effort != "none" && (q.Template.Think == nil || *q.Template.Think), begun: arrived}
	g.prompt = len(g.ids) + templateTokens + messageTokens*(len(q.Messages)-1)
	if g.budget = q.Budget; g.think && q.Effort != "" {
		g.prompt += levelTokens
	}
	room := s.context - g.prompt - spareTokens
	switch g.limit = cmp.Or(q.MaxCompletionTokens, q.MaxTokens); {
	case g.limit <= 0 && room < 1:
		refuse("prompt (%d tokens) leaves no room to answer in the context (%d)", g.prompt, s.context)
		return
	case g.limit > room:
		refuse("prompt (%d tokens) + max tokens (%d) exceeds the context (%d)", g.prompt, g.limit, s.context)
		return
	case g.limit <= 0:
		g.limit = room
	}

	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer conn.Close()
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	go func() {
		_, _ = io.Copy(io.Discard, conn) // however the client leaves, it cancels the request
		cancel()
	}()
	g.out = &reply{conn: conn, stream: q.Stream, model: s.model(), id: fmt.Sprintf("chatcmpl-%024x", arrived.UnixNano()), created: arrived.Unix()}
	g.run(ctx)
}

// reply writes a stream, or gathers it into one document. It speaks HTTP/1.0, so only the close ends it.
type reply struct {
	conn      net.Conn
	stream    bool
	id, model string
	created   int64
	held      bool
	pending   bytes.Buffer
	message   delta
}

type delta struct {
	Role      string `json:"role,omitempty"`
	Reasoning string `json:"reasoning_content,omitempty"`
	Content   string `json:"content,omitempty"`
}

func (r *reply) header(status int, kind string) {
	fmt.Fprintf(&r.pending, "HTTP/1.0 %d %s\r\nContent-Type: %s\r\n\r\n", status, http.StatusText(status), kind)
}

func (r *reply) flush() {
	if !r.held {
		_, _ = r.pending.WriteTo(r.conn) // a client that left has cancelled the request
	}
}

func (r *reply) event(body object) {
	data, _ := json.Marshal(body)
	fmt.Fprintf(&r.pending, "data: %s\n\n", data)
}

func (r *reply) envelope(kind string, choice object) object {
	choice["index"] = 0
	return object{"id": r.id, "object": kind, "created": r.created, "model": r.model, "choices": []object{choice}}
}

func (r *reply) open() {
	if r.stream {
		r.header(http.StatusOK, "text/event-stream")
		r.event(r.envelope("chat.completion.chunk", object{"delta": object{"role": "assistant", "content": ""}, "finish_reason": nil}))
		r.flush()
	}
}

func (r *reply) keepAlive() {
	if r.stream {
		r.pending.WriteString(": keep-alive\n\n")
		r.flush()
	}
}

func (r *reply) token(d delta) {
	switch {
	case d == delta{}:
	case r.stream:
		r.event(r.envelope("chat.completion.chunk", object{"delta": d, "finish_reason": nil}))
	default:
		r.message = delta{"assistant", r.message.Reasoning + d.Reasoning, r.message.Content + d.Content}
	}
}

func (r *reply) finish(reason string, usage, timings object) {
	body := r.envelope("chat.completion", object{"message": r.message, "finish_reason": reason})
	if r.stream {
		body = r.envelope("chat.completion.chunk", object{"delta": object{}, "finish_reason": reason})
	}
	if body["usage"] = usage; timings != nil {
		body["timings"] = timings
	}
	r.end(http.StatusOK, body)
}

// end sends the last document. In a stream the status is already 200, and even an error is followed by [DONE].
func (r *reply) end(status int, body object) {
	if r.stream {
		r.event(body)
		r.pending.WriteString("data: [DONE]\n\n")
	} else {
		r.header(status, "application/json")
		_ = json.NewEncoder(&r.pending).Encode(body)
	}
	r.held = false
	r.flush()
}
