package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/workload"
	"github.com/benchrow/benchrow/tokenize"
)

// mostOutputs is how many of another row's outputs are scored.
const mostOutputs = 24

// leading is a row's work for fidelity.
type leading struct {
	plan     row.FidelityPlan
	replies  []reply
	template string // the other row's, rendered
	words    *vocabulary
	// The engine has shown that it can be led, or that it cannot.
	led, unled bool
}

// A reply is a prompt, with what the other row made of it.
type reply struct {
	row.Output
	templated string     // the prompt of a reference
	trace     *row.Trace // and its tokens
	path      *TokenPath
}

func (s *Spec) checkFidelity(reject func(bool, string, ...any)) {
	reject(s.Fidelity && s.FidelityTo != "", "fidelity records a reference, and fidelity_to scores against one; give each a row of its own")
	reject(!(s.LeastFidelity >= 0 && s.LeastFidelity <= 1), "least_fidelity is %g; give it as a share from 0 to 1", s.LeastFidelity)
	reject(s.LeastFidelity > 0 && s.FidelityTo == "", "least_fidelity needs a reference; add --fidelity-to ROW")
}

// readFidelity reads the row that the spec is scored against.
func (w *work) readFidelity(ctx context.Context) error {
	l, spec := &leading{plan: row.FidelityPlan{Mode: row.FidelityRecord, Generator: workload.FidelityGenerator, LeastTop1: w.spec.LeastFidelity}}, w.spec
	prompts := workload.FidelityPrompts()
	switch {
	case spec.Fidelity:
		if spec.Limit > 0 {
			prompts = prompts[:min(len(prompts), spec.Limit)]
		}
		for _, p := range prompts {
			l.replies = append(l.replies, reply{Output: row.Output{Name: p.Name, Prompt: p.Text()}})
		}
	case spec.FidelityTo != "":
		other, journal, err := row.Load(ctx, spec.FidelityTo, row.VerifyOptions{})
		if err == nil {
			err = l.follow(other, journal, prompts)
		}
		if err != nil {
			return fmt.Errorf("the row of fidelity_to: %w", err)
		}
	default:
		return nil
	}
	l.plan.Prompts, w.leading = len(l.replies), l
	return nil
}

// follow takes a row's reference, or else its outputs.
func (l *leading) follow(other *row.Row, journal row.Journal, prompts []workload.Prompt) error {
	l.template = other.Engine.Ran.RenderedTemplate
	if other.Verdict == row.VerdictVoid || other.Imported != nil {
		return fmt.Errorf("%s is void or imported, so nothing shows what wrote its text; name a row that ran to its end", other.ID)
	}
	if f := other.Fidelity; f != nil && f.Recorded {
		l.plan.Mode, l.plan.Reference = row.FidelityReference, f.Reference
		templated := 0
		for _, e := range journal {
			if e.Request != nil {
				templated = *cmp.Or(e.Request.Report.PromptTokens, new(0))
			}
			if at := len(l.replies); e.Led != nil && e.Led.Trace != nil && at < len(prompts) && e.Led.Name == prompts[at].Name && len(e.Led.Trace.IDs) == len(e.Led.Trace.Top) {
				l.replies = append(l.replies, reply{Output: row.Output{Name: e.Led.Name, Prompt: prompts[at].Text(), PromptTokens: templated}, templated: e.Led.Prompt, trace: e.Led.Trace})
			} else if e.Led != nil {
				return fmt.Errorf("%s has other prompts than %s; record the reference again with this release", other.ID, workload.FidelityGenerator)
			}
		}
		return nil
	}
	outputs, looped, digest := journal.Outputs(mostOutputs)
	l.plan.Mode, l.plan.Generator, l.plan.Reference, l.plan.Looped = row.FidelityOutputs, "", row.FidelitySource{ID: other.ID, SHA256: digest}, looped
	for _, out := range outputs {
		l.replies = append(l.replies, reply{Output: out})
	}
	switch {
	case other.Redacted != nil && other.Redacted.TextsLeftOut:
		return fmt.Errorf("%s has no reference, and its outputs were left out of this copy; ask for a copy with its texts", other.ID)
	case len(outputs) == 0:
		return fmt.Errorf("%s has no reference, and no plain reply to a lone message that does not loop (%d loop); name a row that ran with --fidelity or --domains, and without --think", other.ID, looped)
	}
	return nil
}

// spelling covers the text of every token of a trace.
func spelling(t *tokenize.Tokenizer, trace *row.Trace) identity.Digest {
	var text []byte
	for i, top := range trace.Top {
		for _, id := range append(slices.Clone(top.IDs), trace.IDs[i]) {
			piece, _ := t.Decode([]int32{id}) // an id beyond the vocabulary has no text, like a control token
			text = fmt.Appendf(text, "%q", piece)
		}
	}
	return identity.Sum(text)
}

func idsDigest(ids []int32) identity.Digest { return identity.Sum(fmt.Append(nil, ids)) }

// adopt refuses a vocabulary in which the other row's tokens mean something else.
func (l *leading) adopt(plan *Plan) error {
	t := plan.Tokenizer
	if t == nil {
		return errors.Join(errors.New("fidelity needs the model's tokenizer; name it with --tokenizer"), plan.TokenizerError)
	}
	l.words = &vocabulary{Tokenizer: t}
	for i := range l.replies {
		r, same := &l.replies[i], true
		switch l.plan.Mode {
		case row.FidelityReference:
			for _, bos := range []bool{true, false} { // a GGUF file and a tokenizer.json may differ on that
				if p := l.words.path(r.templated, bos, r.trace.IDs); r.path == nil && idsDigest(p.IDs[:p.From]) == r.trace.PromptSHA256 {
					r.path, r.IDs = p, r.trace.IDs
				}
			}
			same = r.path != nil && spelling(t, r.trace) == r.trace.SpellingSHA256
		case row.FidelityOutputs:
			same = t.Count(r.Prompt) == r.Count.PromptTokens && t.Recount(r.Text) == r.Count.Output
			if spelt, err := t.Decode(r.IDs); err != nil || spelt != r.Text {
				r.IDs = t.Encode(r.Text, tokenize.Options{Generated: true})
			}
			r.IDs = r.IDs[:min(len(r.IDs), workload.FidelityTokens)]
		}
		if !same {
			return fmt.Errorf("%s has another vocabulary than this model (%s), which splits or spells its prompt %q otherwise, so their tokens cannot be compared; "+
				"score a file of the same model, or record the reference with this one", l.plan.Reference.ID, t.Family(), r.Name)
		}
	}
	return nil
}
