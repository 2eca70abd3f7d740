package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/internal/hubmodel"
	"github.com/benchrow/benchrow/internal/prose"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/workload"
	"github.com/benchrow/benchrow/tokenize"
)

// counter is what a row counts tokens with.
type counter struct {
	// tokenizer may only spell, and is nil if there is not even that.
	tokenizer *tokenize.Tokenizer
	// missing says why there is no whole tokenizer.
	missing error
	// unpinned marks the spec's tokenizer, where it is not the one that the arm found.
	unpinned bool
	// untried is its path, if nothing has shown yet that it is the model's.
	untried string
}

// newCounter takes the tokenizer that the spec names, or else the arm's, and lays it into the plan.
func newCounter(plan *Plan, path string) (counter, error) {
	c := counter{tokenizer: cmp.Or(plan.Tokenizer, tokenize.Speller(plan.TokenizerError))}
	if plan.Tokenizer == nil {
		c.missing = cmp.Or(plan.TokenizerError, errors.New("there is no tokenizer for this model"))
	}
	if path == "" {
		return c, nil
	}
	if found, err := hubmodel.Find(path); err == nil && !isRegular(path) {
		path = found.Dir
	}
	given, err := tokenize.Open(path)
	switch {
	case err != nil:
		return c, fmt.Errorf("--tokenizer: %w", err)
	case c.tokenizer == nil:
		c.untried = path
	case c.tokenizer.Digest() == given.Digest():
		return c, nil
	case !sameTokens(c.tokenizer, given):
		return c, fmt.Errorf("%s is not the tokenizer of the model: its ids spell other text there; give that model's own with --tokenizer, or leave the flag out", path)
	}
	plan.Tokenizer, plan.TokenizerError = given, nil
	return counter{tokenizer: given, unpinned: true, untried: c.untried}, nil
}

// sameTokens reports whether the ids that given makes of some words spell them in own too.
func sameTokens(own, given *tokenize.Tokenizer) bool {
	ids := given.Encode(strings.Join(prose.Telling(), ""), tokenize.Options{})
	want, _ := given.Decode(ids)
	got, err := own.Decode(ids)
	return err == nil && got == want
}

// warn tells in the preflight of figures that may be withheld at the end.
func (c counter) warn(log *rowLog) {
	if c.missing == nil {
		return
	}
	outcome := "every figure will be withheld"
	if c.tokenizer != nil {
		outcome += " unless the engine sends token ids that spell its replies, which are weaker evidence"
	}
	f := row.NewFinding(row.CodeVocabularyUnread, row.Warning, "/vocabulary", fmt.Sprintf("%v. Without a recount, %s", c.missing, outcome))
	log.finding(f)
	log.tell(Progress{Phase: log.phase, Step: "no tokenizer", Warning: log.secrets.hide(f.Message + ". " + f.Cure)})
}

// recount counts the tokens of a whole journal, or says why not.
func (c counter) recount(ctx context.Context, journal row.Journal) *row.Recount {
	err := c.missing
	if c.tokenizer != nil {
		recount, failed := row.CountTokens(ctx, journal, c.tokenizer)
		if failed == nil && (err == nil || slices.ContainsFunc(recount.Counts, func(c row.Count) bool { return c.IDsMatch })) {
			recount.Vocabulary.Unpinned = c.unpinned
			return recount
		}
		err = cmp.Or(failed, err)
	}
	return &row.Recount{Error: err.Error(), Unsupported: errors.Is(err, tokenize.ErrUnsupported)}
}

// tryTokenizer compares what some words add to the engine's count of the warm-up with what they add to ours, so the template cancels out.
func (s *schedule) tryTokenizer(ctx context.Context, warmUp Job, claimed *int) error {
	c := s.arm.counter
	if c.untried == "" || claimed == nil {
		return nil
	}
	for _, words := range prose.Telling() {
		j := warmUp
		j.MaxTokens, j.fill = 1, true
		j.Prompt.Messages = []workload.Message{{Role: "user", Content: warmUp.Prompt.Text() + words}}
		replies, err := s.ask(ctx, j)
		if err != nil || replies[0].Request.Report.PromptTokens == nil {
			return err
		}
		theirs, ours := *replies[0].Request.Report.PromptTokens-*claimed, j.tokens(c.tokenizer)-warmUp.tokens(c.tokenizer)
		if max(theirs-ours, ours-theirs) > prose.TellingSlack {
			wrong := stopf(row.CodeCountMismatch, "%s is not the tokenizer of the server's model: it makes %d tokens of some words in which the server counts %d", c.untried, ours, theirs)
			wrong.finding.Cure = "Give that model's own with --tokenizer."
			return wrong
		}
	}
	return nil
}
