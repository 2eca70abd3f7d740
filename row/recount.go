package row

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/row/workload"
	"github.com/benchrow/benchrow/tokenize"
)

// ErrNoTexts means that a journal's prompts and outputs were left out.
var ErrNoTexts = errors.New("the prompts and outputs were left out of this copy")

// CountTokens makes the recount of a journal's requests: an observation, to be
// appended to it.
func CountTokens(ctx context.Context, journal Journal, t *tokenize.Tokenizer) (*Recount, error) {
	return countFrom(ctx, journal, t, 0)
}

// countFrom is CountTokens, but leaves out the counts of the requests before first.
func countFrom(ctx context.Context, journal Journal, t *tokenize.Tokenizer, first int) (*Recount, error) {
	digest, err := identity.ParseDigest(t.Digest())
	if err != nil {
		return nil, err
	}
	var turns histories
	recount := &Recount{Vocabulary: &Vocabulary{Family: t.Family(), SHA256: digest, SpellsOnly: t.SpellsOnly()}}
	texts, earlier, splits, index := journal.Texts(), openings{}, splitFinder{own: t}, -1
	for _, e := range journal {
		q := e.Request
		if q == nil {
			continue
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		prompt, hasPrompt := texts[q.PromptSHA256]
		output, hasOutput := texts[q.OutputSHA256]
		if !hasPrompt || !hasOutput {
			return nil, ErrNoTexts
		}
		if q.Workload == WorkloadWarmUp && !q.Fill {
			splits.warmUp, splits.claimed = prompt, q.Report.PromptTokens
		}
		if index++; index < first {
			continue
		}
		count := countRequest(t, q, earlier, prompt, output)
		if q.Workload.Traits().Reuses {
			turns.observe(&count, t, prompt)
		}
		splits.observe(&count, q, prompt)
		if tokens := countChunks(t, q, output, count); tokens != nil {
			recount.Chunks = append(recount.Chunks, ChunkCount{Request: index, Tokens: tokens})
		}
		recount.Counts = append(recount.Counts, count)
	}
	if err := t.Err(); err != nil {
		return nil, err
	}
	return recount, nil
}

// cutAt splits text at a byte, or as near to it as the text allows.
func cutAt(text string, at int) (before, after string) {
	at = min(max(at, 0), len(text))
	return text[:at], text[at:]
}

func countRequest(t *tokenize.Tokenizer, q *Request, earlier openings, prompt, output string) Count {
	thinking, answer := cutAt(output, q.ThinkingBytes)
	first, _ := cutAt(output, q.FirstChunkBytes)
	// A tag stood between the reasoning and the answer, so no token spans them.
	a, b := t.Recount(thinking), t.Recount(answer)
	ids := func(text string) []int32 { return t.Encode(text, tokenize.Options{}) }
	promptIDs := ids(prompt)
	c := Count{
		PromptSHA256: q.PromptSHA256, OutputSHA256: q.OutputSHA256,
		PromptTokens:     len(promptIDs),
		Output:           tokenize.Recount{Tokens: a.Tokens + b.Tokens, Fewest: a.Fewest + b.Fewest, Bytes: a.Bytes + b.Bytes},
		FirstChunkTokens: t.Recount(first).Tokens,
	}
	if t.SpellsOnly() {
		c.PromptTokens = t.Recount(prompt).Fewest
	}
	if parts := workload.PartsOf(prompt); parts != "" && (q.Replayed || len(q.Unsent) > 0) {
		c.PartTokens = min(len(ids(parts))+2, c.PromptTokens) // with the marks around them
	}
	if claimed := q.Report.OutputTokens; claimed != nil && *claimed > len(q.ChunkBytes) {
		rest := output
		for _, size := range q.ChunkBytes {
			var chunk string
			chunk, rest = cutAt(rest, size)
			c.ChunkTokens += max(t.Recount(chunk).Fewest, 1)
		}
	}
	c.observeRepeats(q, earlier, promptIDs, ids(thinking), ids(answer))
	if len(q.TokenIDs) > 0 {
		spelt, err := t.Decode(q.TokenIDs)
		c.IDsMatch = err == nil && strings.TrimSpace(spelt) == strings.TrimSpace(output)
	}
	return c
}

// countChunks counts the text of each chunk. It returns nil where that would
// tell no more than the number of chunks does.
func countChunks(t *tokenize.Tokenizer, q *Request, output string, whole Count) []int {
	chunks, claimed := len(q.ChunkBytes), cmp.Or(q.Report.OutputTokens, new(0))
	if !q.isTimed() || chunks < 2 || min(whole.Output.Tokens, *claimed) <= chunks+1 {
		return nil
	}
	tokens := make([]int, chunks)
	for i, size := range q.ChunkBytes {
		var text string
		text, output = cutAt(output, size)
		tokens[i] = t.Recount(text).Tokens
	}
	return tokens
}

// RecountWith makes a recount with the vocabulary at path, as [tokenize.Open]
// takes it, after checking that it is the row's own: it must equal the
// vocabulary of an earlier recount, or be a file that the row pins. Another file
// is taken only where the row never saw a vocabulary, or a tokenizer.json where
// it saw one whose rule is not known. That is marked as unpinned, and most of
// the engine's counts must agree with it.
func RecountWith(ctx context.Context, journal Journal, path string) (*Recount, error) {
	t, err := tokenize.Open(path)
	if err != nil {
		return nil, err
	}
	return recountWith(ctx, journal, path, t)
}

func recountWith(ctx context.Context, journal Journal, path string, t *tokenize.Tokenizer) (*Recount, error) {
	o, err := gather(journal)
	if err != nil {
		return nil, err
	}
	recount, err := CountTokens(ctx, journal, t)
	if err != nil {
		return nil, err
	}
	var earlier *Vocabulary
	if o.recount != nil {
		earlier = o.recount.Vocabulary
	}
	if earlier != nil && earlier.SHA256 == recount.Vocabulary.SHA256 {
		recount.Vocabulary.Unpinned = earlier.Unpinned
		return recount, nil
	}
	pinned, err := o.pinsFile(ctx, path)
	unknownRule := earlier != nil && earlier.SpellsOnly || o.recount != nil && o.recount.Unsupported
	switch {
	case err != nil || pinned:
		return recount, err
	case unknownRule && t.Family() != "tokenizer.json":
		return nil, fmt.Errorf("%s is not the model of this row (%s), whose vocabulary has an unknown rule; name that model's tokenizer.json", path, o.plan.Model.Name)
	case !unknownRule && earlier != nil:
		return nil, fmt.Errorf("%s is not the model of this row (%s): neither its vocabulary nor its digest is the row's; name the file that the row was counted with (%s)",
			path, o.plan.Model.Name, earlier.Family)
	}
	recount.Vocabulary.Unpinned = true
	trial, err := Derive(append(slices.Clone(journal), Event{Recount: recount}))
	if err != nil {
		return nil, err
	}
	asked, against := len(trial.Runs)+len(trial.ProbeRuns)+len(trial.SpareRuns), map[string]bool{}
	for _, f := range trial.Findings {
		if f.Code == CodeCountMismatch || f.Code == CodePromptTruncated {
			against[f.Path] = true
		}
	}
	for _, task := range trial.Tasks {
		asked += len(task.Decisions)
	}
	if trial.Traffic != nil {
		asked += len(trial.Traffic.Points)
	}
	if 2*len(against) > asked {
		return nil, fmt.Errorf("%s does not seem to be the model of this row (%s): %d of %d counts disagree with it; name that model's own file", path, o.plan.Model.Name, len(against), asked)
	}
	return recount, nil
}

// pinsFile reports whether the file at path is one that the row pinned as its model or tokenizer.
func (o *observed) pinsFile(ctx context.Context, path string) (bool, error) {
	var digests []identity.Digest
	for _, set := range o.pinSets {
		for _, p := range set.Files {
			if (p.Role == RoleModel || p.Role == RoleTokenizer) && p.OK() {
				digests = append(digests, p.SHA256)
			}
		}
	}
	if len(digests) == 0 {
		return false, nil
	}
	pins, err := identity.PinFiles(ctx, []identity.File{{Path: path}}, identity.Options{})
	return err == nil && pins[0].OK() && slices.Contains(digests, pins[0].SHA256), err
}
