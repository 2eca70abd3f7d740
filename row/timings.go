package row

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/benchrow/benchrow/energy"
	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/tokenize"
)

// Timings are requests that a program sent and timed itself. [Timings.Write]
// makes a row of them, whose figures are judged like any others. The row says
// whose clock it was, and has no fence, pin, residency, energy or watch for pauses.
type Timings struct {
	// ID names the row, Kind the engine in lower case, and Label, if any, the configuration.
	ID, Kind, Label string
	// URL is where the engine ran: its address, or a word such as "in-process".
	URL string
	// Simulated must be true if the engine or the times are made up.
	Simulated bool
	// Model describes the model, and Tokenizer is its own; package modelfile gives both.
	Model     Model
	Tokenizer *tokenize.Tokenizer
	// Replies are in the order sent, one at a time. The first is the warm-up:
	// it enters no figure, and shows what the chat template adds to a prompt.
	Replies []TimedReply
}

// TimedReply is one prompt and its streamed reply. Take every time from [time.Now].
type TimedReply struct {
	// Prompt is the one message, before any template.
	Prompt string
	// Depth is its nominal length in tokens. Replies of one depth form a group.
	Depth int
	// MaxTokens is the limit that the request set, if any.
	MaxTokens int
	// Sent is just before the request was written.
	Sent time.Time
	// Chunks are the pieces of the reply, with any reasoning first.
	Chunks []TimedChunk
	// Ended is when the engine said that it was done.
	Ended time.Time
	// Report is what the engine claimed. No figure stands without its Finish and token counts, and no prefill without CachedTokens.
	Report Report
}

// TimedChunk is a piece of a reply, and when it arrived.
type TimedChunk struct {
	At             time.Time
	Thinking, Text string
}

// Write recounts the tokens, and seals a bundle in dir, which must be new or empty.
func (t Timings) Write(ctx context.Context, dir string) (*Row, error) {
	journal, err := t.journal(ctx)
	if err != nil {
		return nil, err
	}
	w, err := Create(dir)
	if err != nil {
		return nil, err
	}
	defer w.Close()
	if err := w.Append(journal...); err != nil {
		return nil, err
	}
	return w.Seal(ctx)
}

func (t Timings) journal(ctx context.Context) (Journal, error) {
	switch {
	case t.ID == "" || t.Kind == "" || t.URL == "" || t.Model.Name == "" || t.Tokenizer == nil:
		return nil, errors.New("the timings need an ID, a Kind, a URL, the Model's Name and its Tokenizer")
	case strings.ContainsAny(t.URL, "@?"):
		return nil, errors.New("the URL goes into the row, so it must be a plain address, without a user or a query")
	case len(t.Replies) < 2:
		return nil, errors.New("the timings need a warm-up and at least one more reply")
	}
	epoch, now := t.Replies[0].Sent, t.Replies[0].Sent
	var journal Journal
	add := func(events ...Event) {
		for _, e := range events {
			e.At, e.Time = now.Sub(epoch), now.UTC()
			journal = append(journal, e)
		}
	}
	unread := func(when Moment) {
		add(Event{Posture: &Posture{When: when, Snapshot: residency.Snapshot{Unavailable: "the GPUs were not read"}}})
		if when != AtStart {
			add(Event{Claim: &Claim{When: when, Residency: residency.Claim{Verdict: residency.Unknown}}})
		}
	}
	plan := &Plan{Model: t.Model, URL: t.URL, Generator: "own"}
	add(Event{Start: &Start{
		Schema: JournalSchema, Rules: RulesVersion, ID: t.ID, Kind: t.Kind, Label: t.Label, Simulated: t.Simulated,
		Thresholds: DefaultThresholds(), Harness: Harness{Program: identity.Self()}, Host: identity.ReadHost(),
	}}, Event{Plan: plan}, Event{Finding: new(NewFinding(CodeOwnTimings, Warning, "/harness",
		"the program that wrote this row kept the clock; benchrow checked its counts and times, but sent no request and watched nothing"))})
	unread(AtStart)
	repeats := map[int]int{}
	for i, r := range t.Replies {
		q, texts, inOrder := r.request(epoch)
		if r.Sent.IsZero() || r.Sent.Before(now) || !inOrder {
			return nil, fmt.Errorf("reply %d is out of order: it needs Sent, every chunk's At and Ended, each no earlier than the last, and its reasoning before its text", i)
		}
		if _, err := encode(&r.Report, ""); err != nil {
			return nil, fmt.Errorf("the report of reply %d: %w", i, err)
		}
		if now = r.Ended; i > 0 {
			q.Workload, q.Depth, q.Repeat = WorkloadPrompts, r.Depth, repeats[r.Depth]
			repeats[r.Depth]++
			plan.Prompts = append(plan.Prompts, q.PromptSHA256)
		}
		if add(Event{Text: &texts[0]}, Event{Text: &texts[1]}, Event{Request: q}); i == 0 {
			unread(AtReady)
		}
	}
	unread(AtClose)
	add(Event{End: &End{State: Ended, LastPhase: PhaseDone}})
	recount, err := CountTokens(ctx, journal, t.Tokenizer)
	if err != nil {
		return nil, err
	}
	recount.Vocabulary.Unpinned = true
	add(Event{Recount: recount})
	return journal, nil
}

// request gives the reply as a warm-up, with its prompt and output.
func (r TimedReply) request(epoch time.Time) (q *Request, texts [2]Text, inOrder bool) {
	q = &Request{Messages: 1, MaxTokens: r.MaxTokens, Report: r.Report, Span: energy.Span{From: r.Sent.Sub(epoch), To: r.Ended.Sub(epoch)}}
	var thinking, answer strings.Builder
	var last time.Duration
	for _, c := range r.Chunks {
		at, size := c.At.Sub(r.Sent), len(c.Thinking)+len(c.Text)
		if size == 0 {
			continue
		}
		if at < last || c.Thinking != "" && answer.Len() > 0 {
			return nil, texts, false
		}
		if c.Text != "" && answer.Len() == 0 {
			q.FirstAnswerChunk = new(len(q.ChunkBytes))
		}
		thinking.WriteString(c.Thinking)
		answer.WriteString(c.Text)
		q.ChunkGapsUS, q.ChunkBytes = append(q.ChunkGapsUS, at.Microseconds()-last.Microseconds()), append(q.ChunkBytes, size)
		q.FirstChunkBytes, last = cmp.Or(q.FirstChunkBytes, size), at
	}
	for i, body := range []string{r.Prompt, thinking.String() + answer.String()} {
		body = string([]rune(body)) // the journal can hold only UTF-8
		texts[i] = Text{SHA256: identity.Sum([]byte(body)), Body: body}
	}
	q.Ask, q.OutputSHA256, q.ThinkingBytes = Ask{Workload: WorkloadWarmUp, PromptSHA256: texts[0].SHA256}, texts[1].SHA256, thinking.Len()
	return q, texts, r.Ended.Sub(r.Sent) >= last
}
