package row

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/benchrow/benchrow/tokenize"
)

// recount counts the journal's texts again, and compares with its recount.
func (v *verifier) recount(ctx context.Context) error {
	o, err := gather(v.Journal)
	if err != nil {
		return err
	}
	if o.recount == nil || o.recount.Vocabulary == nil {
		v.note(CodeCountUnverified, Warning, "/vocabulary", "the row has no recount to redo")
		return nil
	}
	t, err := o.tokenizerAt(v.options.Model)
	if err != nil {
		return err
	}
	again, err := recountWith(ctx, v.Journal, v.options.Model, t)
	if errors.Is(err, ErrNoTexts) {
		return nil // texts has said so
	}
	if err != nil {
		return err
	}
	var faults []string
	for i, c := range again.Counts {
		if i >= len(o.recount.Counts) || !c.confirms(o.recount.Counts[i], o.start.Rules) {
			faults = append(faults, fmt.Sprintf("%s: counted again, it has %d prompt and %d output tokens, which is not the journal's recount", o.requests[i].subject(), c.PromptTokens, c.Output.Tokens))
		}
	}
	// The first release did not count chunks.
	if stated := o.recount.Chunks; (o.start.Rules >= 2 || len(stated) > 0) && len(faults) == 0 &&
		!slices.EqualFunc(again.Chunks, stated, func(a, b ChunkCount) bool { return a.Request == b.Request && slices.Equal(a.Tokens, b.Tokens) }) {
		faults = append(faults, "counted again, the chunks of the replies hold other numbers of tokens than the journal's recount gives them")
	}
	if was := o.recount.Vocabulary; len(faults) > 0 && (was.Family != t.Family() || was.SpellsOnly != t.SpellsOnly()) {
		return fmt.Errorf("%s (%s) does not confirm the recount, which was made with another kind of vocabulary (%s); name that one, or count the row anew with `benchrow recount`",
			v.options.Model, t.Family(), was.Family)
	}
	for _, fault := range faults {
		v.add(Finding{Code: CodeCountMismatch, Severity: Error, Path: "/vocabulary", Message: fault, Cure: CodeDerivationMismatch.Cure()})
	}
	return nil
}

// tokenizerAt reads a vocabulary as the journal's recount read it.
func (o *observed) tokenizerAt(path string) (*tokenize.Tokenizer, error) {
	t, err := tokenize.Open(path)
	switch was := o.recount.Vocabulary; {
	case was.SpellsOnly && tokenize.Speller(err) != nil:
		return tokenize.Speller(err), nil
	case err == nil && o.start.Rules < 2 && was.Family == "gpt2/default" && t.Family() == "gpt2/llama-bpe":
		return t.Resplit("default"), nil // the first release did not mend a Llama 3 file that names no rule
	}
	return t, err
}
