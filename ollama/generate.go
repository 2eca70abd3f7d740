package ollama

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/benchrow/benchrow/internal/jsontree"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/runner"
	"github.com/benchrow/benchrow/row/workload"
)

// The limits of one line of a stream. A real one has a few hundred bytes, or a few thousand with log probabilities.
const (
	maxLineBytes  = 4 << 20
	maxLineDepth  = 16
	maxLineValues = 1 << 17
)

func (e *engine) Generate(ctx context.Context, x *runner.Exchange, request runner.Request) (row.Report, error) {
	chat := e.chat(request)
	if request.Body != nil {
		unsent, err := chat.translate(request.Body)
		if err != nil {
			return row.Report{}, fmt.Errorf("the request body: %w", err)
		}
		x.Translated(unsent...)
	}
	body, err := json.Marshal(chat)
	if err != nil {
		return row.Report{}, err
	}
	evicted := false
	if !x.Launched() {
		// Another client may have displaced the model, or loaded it with another context.
		loaded, _, err := list(ctx, x.Server, "/api/ps", e.tag)
		evicted = err == nil && (loaded == nil || (loaded.ContextLength != nil && *loaded.ContextLength != e.load.Context))
	}
	e.mu.Lock()
	logFrom := e.logRead
	e.mu.Unlock()

	stream, err := x.Stream(ctx, "/api/chat", body)
	if err != nil {
		return explainRepeats(row.Report{}, err, nil)
	}
	last, thought, err := readStream(stream, x.Emit)
	var report row.Report
	if err == nil {
		report = last.report(request, e.load.Context)
		report.HiddenTokens = e.hiddenTokens(report.Finish, thought, chat.Options.Stop) + last.markup
	}
	if report.Finish != "" {
		x.Complete()
	}
	if x.Launched() {
		e.consultLog(ctx, x.Server, logFrom, &report)
	}
	report.Restarted = e.reloaded(x.PIDs()) || evicted
	if errors.Is(err, errNoDone) && x.Launched() {
		return explainRepeats(report, err, x.Log(logFrom))
	}
	return explainRepeats(report, err, nil)
}

// line is one line of a chat stream.
type line struct {
	Message struct {
		Content  string `json:"content"`
		Thinking string `json:"thinking"`
		Calls    []struct {
			Function struct {
				Name      string          `json:"name"`
				Arguments json.RawMessage `json:"arguments"`
			} `json:"function"`
		} `json:"tool_calls"`
	} `json:"message"`
	Logprobs []struct {
		row.Logprob
		Top []row.Logprob `json:"top_logprobs"`
	} `json:"logprobs"`
	Error string `json:"error"`

	Done         bool           `json:"done"`
	DoneReason   string         `json:"done_reason"`
	PromptTokens *int           `json:"prompt_eval_count"`
	CachedTokens *int           `json:"prompt_eval_cached_count"`
	OutputTokens *int           `json:"eval_count"`
	Load         *time.Duration `json:"load_duration"`
	Prompt       *time.Duration `json:"prompt_eval_duration"`
	Decode       *time.Duration `json:"eval_duration"`

	markup int // the most tokens that the stream's tool calls took beyond their text
}

// The most tokens around a tool call, and around each of its arguments, which Ollama parses and writes anew.
const callMarkup, argumentMarkup = 32, 12

// readStream emits each chunk as it arrives, and returns the closing line and
// whether there was reasoning.
func readStream(r io.Reader, emit func(runner.Chunk)) (last line, thought bool, err error) {
	lines := bufio.NewScanner(r)
	lines.Buffer(make([]byte, 0, 32<<10), maxLineBytes)
	var repeats repeats
	markup := 0
	for lines.Scan() {
		if len(lines.Bytes()) == 0 {
			continue
		}
		var l line
		_, err := jsontree.Check(lines.Bytes(), jsontree.Limits{MaxDepth: maxLineDepth, MaxValues: maxLineValues})
		if err == nil {
			err = json.Unmarshal(lines.Bytes(), &l)
		}
		switch {
		case err != nil:
			return last, thought, errors.Join(lines.Err(), fmt.Errorf("the stream has a broken line: %w", err))
		case l.Error != "":
			return last, thought, fmt.Errorf("the stream ended with the error %q", l.Error)
		}
		chunk := runner.Chunk{Thinking: l.Message.Thinking, Text: l.Message.Content}
		for _, call := range l.Message.Calls {
			chunk.Text += call.Function.Name + string(call.Function.Arguments)
			chunk.Calls = append(chunk.Calls, workload.Call{Name: call.Function.Name, Arguments: string(call.Function.Arguments)})
			markup += callMarkup + argumentMarkup*bytes.Count(call.Function.Arguments, []byte(`":`))
		}
		for _, entry := range l.Logprobs {
			chunk.Logprobs = append(chunk.Logprobs, row.SampledToken{Logprob: entry.Logprob, Top: entry.Top})
		}
		emit(chunk)
		repeats.add(chunk.Thinking + chunk.Text)
		thought = thought || chunk.Thinking != ""
		if l.Done {
			l.markup = markup
			return l, thought, nil
		}
	}
	if err := lines.Err(); err != nil {
		return last, thought, fmt.Errorf("the stream broke off: %w", err)
	}
	if repeats.atLimit() {
		return last, thought, errRepeats
	}
	return last, thought, errNoDone
}

func (l line) report(request runner.Request, context int) row.Report {
	seconds := func(d *time.Duration) *float64 {
		if d == nil {
			return nil
		}
		return new(d.Seconds())
	}
	r := row.Report{
		PromptTokens: l.PromptTokens, CachedTokens: l.CachedTokens, OutputTokens: l.OutputTokens,
		LoadSeconds: seconds(l.Load), PromptSeconds: seconds(l.Prompt),
	}
	// The time starts after the first token; for a lone one it is absent or a made-up microsecond.
	if l.OutputTokens != nil && *l.OutputTokens > 1 {
		r.DecodeSeconds = seconds(l.Decode)
	}
	r.Finish = map[string]row.Finish{"stop": row.FinishStop, "length": row.FinishLength}[l.DoneReason]
	r.Finish = request.Finish(r, context-1)
	return r
}

// hiddenTokens bounds the tokens that Ollama counts but does not send.
func (e *engine) hiddenTokens(finish row.Finish, thought bool, stops []string) int {
	// Tags and the space around them; the channel markers of gpt-oss need the most.
	const thinkingMarkup = 12
	hidden := 0
	if thought || slices.Contains(e.detail.Capabilities, "thinking") {
		hidden += thinkingMarkup
	}
	if finish == row.FinishStop {
		longest := 1 // the end token
		for _, stop := range slices.Concat(e.detail.Stop, stops) {
			if e.tokenizer != nil {
				longest = max(longest, e.tokenizer.Count(stop))
			}
		}
		hidden += longest
	}
	return hidden
}

// consultLog adds what the API hides: whether the prompt was cut, how many drafts
// were accepted and, in older versions, how much of it a cache served.
func (e *engine) consultLog(ctx context.Context, server *runner.Server, from int64, report *row.Report) {
	e.mu.Lock()
	defer e.mu.Unlock()
	// The runner's lines pass through the server, and may come after the reply.
	deadline := time.Now().Add(2 * time.Second)
	for {
		text := server.Log(from)
		e.logRead = max(e.logRead, from+int64(len(text)))
		if report.PromptTokens == nil {
			return
		}
		logged, truncated := cacheUse(text, *report.PromptTokens, report.PromptSeconds)
		report.CachedTokens, report.Truncated = cmp.Or(report.CachedTokens, logged), truncated
		if e.drafting {
			report.DraftsOffered, report.DraftsAccepted = draftUse(text, *report)
		}
		if report.CachedTokens != nil && (!e.drafting || report.DraftsOffered != nil) {
			e.logSeen = true
			return
		}
		if e.logMute || ctx.Err() != nil || time.Now().After(deadline) {
			e.logMute = !e.logSeen
			return
		}
		time.Sleep(2 * time.Millisecond)
	}
}
