package runner

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/workload"
	"github.com/benchrow/benchrow/tokenize"
)

func (w *work) fidelity() ([]Workload, error) {
	l := w.leading
	if l == nil {
		return nil, nil
	}
	all := Workload{Kind: row.WorkloadFidelity}
	for i, r := range l.replies {
		prompt := workload.Prompt{Name: r.Name, Repeat: i, Messages: []workload.Message{{Role: "user", Content: r.Prompt}}}
		all.Planned = append(all.Planned, []Job{{Prompt: prompt, MaxTokens: workload.FidelityTokens, Think: w.spec.Think, NaturalEnd: true, label: "the fidelity prompt " + r.Name}})
	}
	all.Run = func(ctx context.Context, a *Asker) error {
		step := l.score
		if l.plan.Mode == row.FidelityRecord {
			step = l.record
		}
		for i, batch := range all.Planned {
			a.s.log.progress("fidelity", i+1, len(all.Planned))
			led, err := step(ctx, a, &l.replies[i], batch[0])
			if err != nil {
				return err
			}
			led.Name = l.replies[i].Name
			a.s.log.offer(row.Event{Led: &led})
			if err := a.s.checkpoint(ctx); err != nil {
				return err
			}
		}
		return nil
	}
	return []Workload{all}, nil
}

// lead gives the engine's alternatives along a path, or nil if it cannot be led.
func (l *leading) lead(ctx context.Context, s *schedule, path *TokenPath) ([]row.Alternatives, error) {
	leader, ok := s.arm.engine.(Leader)
	if l.unled = l.unled || !ok; l.unled {
		return nil, nil
	}
	patience := seconds(s.arm.limits.SilenceSeconds * (1 + float64(len(path.IDs))/4096))
	given, err := leader.Lead(ctx, s.arm.server.within(patience), path)
	top := make([]row.Alternatives, len(path.IDs)-path.From)
	copy(top, each.Map(given, best))
	silent := err == nil && len(top) > 0 && !slices.ContainsFunc(top, func(a row.Alternatives) bool { return len(a.IDs) > 1 })
	switch {
	case (silent || errors.Is(err, ErrCannotLead)) && !l.led:
		l.unled = true
		return nil, nil
	case err != nil && !errors.Is(err, ErrCannotLead):
		return nil, s.arm.cause(ctx, err)
	}
	l.led = true
	return top, nil
}

// ownReply asks a prompt as any other, and gives the reply's tokens.
func (l *leading) ownReply(ctx context.Context, a *Asker, j Job) ([]int32, *row.Request, error) {
	replies, err := a.Ask(ctx, j)
	if err != nil {
		return nil, nil, err
	}
	r := replies[0]
	ids := l.words.Encode(r.Thinking+r.Text, tokenize.Options{Generated: true})
	return ids[:min(len(ids), workload.FidelityTokens)], r.Request, nil
}

// record leads the engine along its own reply, since free generation gives no alternatives for drafted tokens or parts of a character.
func (l *leading) record(ctx context.Context, a *Asker, r *reply, j Job) (row.Led, error) {
	ids, _, err := l.ownReply(ctx, a, j)
	if err != nil {
		return row.Led{}, err
	}
	path := l.words.path(fill(cmp.Or(a.s.log.template(), row.TemplateProbe+"\n\n"), r.Prompt), true, ids)
	top, err := l.lead(ctx, a.s, path)
	if top == nil {
		return row.Led{}, err
	}
	trace := &row.Trace{PromptSHA256: idsDigest(path.IDs[:path.From]), IDs: ids, Top: top}
	trace.SpellingSHA256 = spelling(l.words.Tokenizer, trace)
	return row.Led{Prompt: path.prompt, Trace: trace}, nil
}

func fill(template, prompt string) string {
	return strings.Replace(template, row.TemplateProbe, prompt, 1)
}

// templateDate matches the day that some templates put into every prompt.
var templateDate = regexp.MustCompile(`\d{1,2} \pL{3,9} \d{4}|\d{4}-\d\d-\d\d`)

func (l *leading) score(ctx context.Context, a *Asker, r *reply, j Job) (led row.Led, _ error) {
	if r.path == nil {
		// An output shows what a model wrote only for the prompt that it really had.
		own := a.s.log.template()
		template := cmp.Or(l.template, own)
		r.path = l.words.path(fill(template, r.Prompt), true, r.IDs)
		if r.path.From != r.PromptTokens { // many templates trim a message
			r.path = l.words.path(fill(template, strings.TrimSpace(r.Prompt)), true, r.IDs)
		}
		led.OtherTemplate = r.path.From != r.PromptTokens || template == "" || own != "" && templateDate.ReplaceAllString(own, "") != templateDate.ReplaceAllString(template, "")
	}
	if led.OtherTemplate && l.led {
		return led, nil
	}
	top, err := l.lead(ctx, a.s, r.path)
	switch {
	case err != nil:
	case top == nil:
		return l.compare(ctx, a, r, j)
	case led.OtherTemplate:
	case r.trace != nil:
		led.Trace, led.Top = r.trace, top
	default:
		for i, id := range r.IDs {
			led.Ranks = append(led.Ranks, top[i].Rank(id))
		}
	}
	return led, err
}

// compare finds where the own reply of an engine that cannot be led leaves the other's.
func (l *leading) compare(ctx context.Context, a *Asker, r *reply, j Job) (row.Led, error) {
	ids, q, err := l.ownReply(ctx, a, j)
	if err != nil {
		return row.Led{}, err
	}
	return row.Led{Agreed: new(each.Common(ids, r.IDs)), OtherTemplate: q.Report.PromptTokens != nil && *q.Report.PromptTokens != r.PromptTokens}, nil
}

// template gives what the engine last made of [row.TemplateProbe], if the arm could read that.
func (l *rowLog) template() string {
	for _, e := range slices.Backward(l.events) {
		if e.Claim != nil && strings.Contains(e.Claim.Ran.RenderedTemplate, row.TemplateProbe) {
			return e.Claim.Ran.RenderedTemplate
		}
	}
	return ""
}
