package openai

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/benchrow/benchrow/internal/prose"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/runner"
	"github.com/benchrow/benchrow/row/workload"
)

const (
	// brief draws a reply that most models end within briefTokens.
	brief       = "What is the capital of France? Answer in one word."
	briefTokens = 12
	// digits is a text that rules of splitting disagree on.
	digits = " a  1\n\n2.  3 12345"
)

// errBroken marks a reply that began with success, and then failed.
var errBroken = errors.New("the server's reply is not whole")

// A wrongTokenizer is not the one that the server counts with.
type wrongTokenizer struct{ error }

// reply is the answer to an untimed request.
type reply struct {
	row.Report
	text, raw string
	ids       []int32
}

func question(text string, limit int, naturalEnd bool) runner.Request {
	return runner.Request{Messages: []workload.Message{{Role: "user", Content: text}}, MaxTokens: limit, NaturalEnd: naturalEnd}
}

func (e *engine) ask(ctx context.Context, server *runner.Server, request runner.Request) (r reply, _ error) {
	body, err := e.dialect.body(request)
	if err != nil {
		return r, err
	}
	err = server.Read(ctx, http.MethodPost, e.dialect.route(), bytes.NewReader(body), int64(len(body)), func(stream io.Reader) (err error) {
		var raw, text strings.Builder
		r.Report, err = e.read(io.TeeReader(io.LimitReader(stream, maxPageBytes), &raw), request, func(c runner.Chunk) {
			text.WriteString(c.Thinking + c.Text)
			r.ids = append(r.ids, c.IDs...)
		})
		r.text, r.raw = text.String(), raw.String()
		if err == nil && r.Finish == "" {
			err = errors.New("its stream ended without a finish_reason")
		}
		if err != nil {
			return fmt.Errorf("%w: %w", errBroken, err)
		}
		return nil
	})
	return r, err
}

// objects reports whether an error may be the server's answer to a field that it does not take.
func objects(err error) bool {
	return errors.Is(err, errBroken) ||
		slices.Contains([]int{http.StatusBadRequest, http.StatusUnprocessableEntity, http.StatusInternalServerError, http.StatusNotImplemented}, status(err))
}

// negotiate asks, and if the server objects, finds the fields that it objects to and leaves them out from then on.
func (e *engine) negotiate(ctx context.Context, server *runner.Server, request runner.Request) (reply, error) {
	r, objection := e.ask(ctx, server, request)
	if !objects(objection) {
		return r, objection
	}
	d, before, short := &e.dialect, e.dialect.refused, request
	short.MaxTokens = 1
	optional := slices.DeleteFunc(d.fieldNames(request), func(name string) bool {
		return slices.Contains([]string{"model", "messages", "max_tokens", "stream"}, name)
	})
	d.refused = slices.Concat(before, optional)
	if _, err := e.ask(ctx, server, short); err != nil {
		d.refused = before
		return r, err
	}
	for _, name := range optional {
		d.refused = slices.DeleteFunc(d.refused, func(other string) bool { return other == name })
		if _, err := e.ask(ctx, server, short); objects(err) {
			d.refused = append(d.refused, name)
		} else if err != nil {
			return r, err
		}
	}
	return e.ask(ctx, server, request)
}

// try makes the trial once: untimed requests that show what the server does. A launched
// server's wrong tokenizer is left to Claim, which can give it as a finding.
func (e *engine) try(ctx context.Context, server *runner.Server) error {
	e.trial.Do(func() {
		natural, err := e.negotiate(ctx, server, question(brief, briefTokens, true))
		if err == nil {
			err = e.checkTokenizer(ctx, server, natural)
		}
		if err == nil {
			err = e.prove(ctx, server, natural)
		}
		if err == nil {
			err = e.warm(ctx, server)
		}
		e.failed = err
	})
	if _, wrong := errors.AsType[wrongTokenizer](e.failed); wrong && server.Launched() {
		return nil
	}
	return e.failed
}

// checkTokenizer compares what some words add to the server's count of a prompt with what they add to ours, so the template cancels out.
func (e *engine) checkTokenizer(ctx context.Context, server *runner.Server, plain reply) error {
	if e.tokenizer == nil || plain.PromptTokens == nil {
		return nil
	}
	for _, words := range append(prose.Telling(), digits) {
		r, err := e.ask(ctx, server, question(brief+words, 1, true))
		if words == digits && objects(err) {
			return nil // it could only have given a note
		}
		if err != nil || r.PromptTokens == nil {
			return err
		}
		theirs, ours := *r.PromptTokens-*plain.PromptTokens, e.tokenizer.Count(brief+words)-e.tokenizer.Count(brief)
		if words == digits && theirs != ours {
			e.split = fmt.Sprintf("the server splits text otherwise than the tokenizer: it counts %d tokens in %q, and the tokenizer %d", theirs, digits, ours)
		} else if max(theirs-ours, ours-theirs) > prose.TellingSlack {
			return wrongTokenizer{fmt.Errorf("%s is not the tokenizer of the server's model: it makes %d tokens of some words in which the server counts %d; give that model's own with --tokenizer", e.source, ours, theirs)}
		}
	}
	return nil
}

// prove finds the way to run on to the limit, and notes what the replies held.
func (e *engine) prove(ctx context.Context, server *runner.Server, natural reply) (err error) {
	d, fixed := &e.dialect, question(brief, briefTokens, false)
	var first reply
	for d.way = range d.runOn {
		if first, err = e.negotiate(ctx, server, fixed); err != nil {
			return err
		}
		if first.Finish == row.FinishLength {
			break
		}
	}
	second, err := e.ask(ctx, server, fixed)
	e.seen = Seen{
		Counts: first.PromptTokens != nil && first.OutputTokens != nil, CachedCounts: cmp.Or(second.CachedTokens, first.CachedTokens) != nil,
		Repeats: first.text == second.text,
	}
	if natural.Finish == row.FinishStop {
		e.seen.RunsOn = new(first.Finish == row.FinishLength)
	}
	if e.tokenizer != nil && len(first.ids) > 0 {
		spelt, err := e.tokenizer.Decode(first.ids)
		e.seen.TokenIDs = err == nil && strings.TrimSpace(spelt) == strings.TrimSpace(first.text)
	}
	return err
}

// warm sends each further kind of request that the row will, since a server may compile code for the first of a kind.
func (e *engine) warm(ctx context.Context, server *runner.Server) error {
	kind := question(brief, 2, true)
	kind.Think, kind.ThinkLevel = e.spec.Think, e.spec.ThinkLevel
	if len(e.spec.Tasks) > 0 {
		kind.TopLogprobs = 20
	}
	if kind.Think || kind.TopLogprobs > 0 {
		if _, err := e.negotiate(ctx, server, kind); err != nil {
			return err
		}
	}
	for _, streams := range e.spec.Streams() {
		var batch errgroup.Group
		for range streams {
			batch.Go(func() error {
				_, err := e.ask(ctx, server, question(brief, 4, false))
				return err
			})
		}
		// How it bears several streams is for the runs to show.
		if err := batch.Wait(); unanswered(err) {
			return err
		}
	}
	return nil
}

// findings says what the trial showed to be amiss.
func (e *engine) findings() (list []row.Finding) {
	add := func(code row.Code, severity row.Severity, message, cure string) {
		list = append(list, row.Finding{Code: code, Severity: severity, Path: "/engine", Message: message, Cure: cure})
	}
	if e.failed != nil {
		message, cure, _ := strings.Cut(e.failed.Error(), "; give")
		add(row.CodeCountMismatch, row.Error, message, "Give"+cure+".")
		return list
	}
	if e.split != "" {
		add(row.CodeSplitDiffers, row.Info, e.split, row.CodeSplitDiffers.Cure())
	}
	if !e.seen.Counts {
		add(row.CodeCountUnverified, row.Warning, "the server's stream has no token counts, so no speed can be verified",
			"Use a server that honours stream_options.include_usage; for a GGUF file, llama-row.")
	}
	if e.seen.RunsOn != nil && !*e.seen.RunsOn {
		add(codeIgnored, row.Info, "the server lets the model end a reply that was asked to run on, so replies may be shorter than --max-tokens",
			"Compare with rows whose replies are as long. The model's folder as --tokenizer names the end tokens, against which a bias may work.")
	}
	if !e.seen.Repeats {
		add(codeIgnored, row.Warning, "one request at temperature 0 got two different replies, so sampling may not be greedy",
			"Remove any sampling that the server or a proxy forces. A prompt cache can also change a near tie.")
	}
	if lost := slices.DeleteFunc(slices.Clone(e.dialect.refused), func(name string) bool {
		return !slices.Contains([]string{"temperature", "chat_template_kwargs", "generation_config"}, name)
	}); len(lost) > 0 {
		add(codeIgnored, row.Warning, "the server refused "+strings.Join(lost, " and ")+", so its own defaults decide sampling or reasoning", "Give the server those settings as its defaults.")
	}
	return list
}

const codeIgnored row.Code = "request-ignored"
