package tokenize

import (
	"fmt"
	"math"
)

// Claim is an engine's count of the tokens it generated, and what the client
// saw of the stream that carried them.
type Claim struct {
	// Tokens is the engine's count.
	Tokens int
	// Limit is the most tokens the request allowed; 0 if it set no limit.
	Limit int
	// HitLimit says that the engine gave length as its reason for stopping.
	HitLimit bool
	// ContextFull says that the context filled, which also stops an engine for length.
	ContextFull bool
	// Chunks is the number of chunks that carried text. Each holds one token or more.
	Chunks int
	// LogprobEntries is the number of log probability entries; 0 if none were asked for.
	LogprobEntries int
	// IDs is the number of sampled ids received, if the caller has checked that
	// they decode to the text; otherwise 0.
	IDs int
	// Hidden is the most tokens that may be counted without being visible: the
	// end token, a stop string, think tags.
	Hidden int
	// ChunkTokens is the sum of the fewest pieces that can spell each chunk; 0 if
	// that was not counted. Judge does not use it.
	ChunkTokens int
}

// Tolerance is how far a count may lie from the canonical recount: the larger of its two fields.
type Tolerance struct {
	// Share is a fraction of the recount, such as 0.03.
	Share float64 `json:"share"`
	// Tokens is a number of tokens, which matters for short texts.
	Tokens int `json:"tokens"`
}

// DefaultTolerance is 3% or 4 tokens, whichever is more.
func DefaultTolerance() Tolerance { return Tolerance{Share: 0.03, Tokens: 4} }

// wireFactor widens the tolerance for a count that the chunks bear out. At the
// default, a count inflated by 10% still fails if the chunks are split to match.
const wireFactor = 3

// allowance is the tolerance in tokens for a recount of n.
func (t Tolerance) allowance(n int) int {
	allowed := min(max(t.Tokens, 0), math.MaxInt32/wireFactor)
	// The small term keeps a product such as 0.03 × 300 from falling just short of 9.
	if share := float64(t.Share*float64(n)) + 1e-9; share > float64(allowed) {
		return int(min(share, math.MaxInt32/wireFactor))
	}
	return allowed
}

// Outcome says whether an engine's count stands.
type Outcome string

// The outcomes.
const (
	// Exact means that the count was confirmed to the token.
	Exact Outcome = "exact"
	// WithinTolerance means that the count is as close as the evidence can show.
	WithinTolerance Outcome = "within-tolerance"
	// Mismatch means that the evidence contradicts the count.
	Mismatch Outcome = "mismatch"
)

// Method names the evidence that decided an outcome.
type Method string

// The methods.
const (
	// ByLimit compares the count with the request's limit.
	ByLimit Method = "limit"
	// ByBounds compares it with the fewest and the most tokens that can spell the text.
	ByBounds Method = "bounds"
	// ByIDs compares it with the sampled ids.
	ByIDs Method = "ids"
	// ByLogprobs compares it with the log probability entries.
	ByLogprobs Method = "logprobs"
	// ByChunks compares it with the chunks of the stream, and those with the recount.
	ByChunks Method = "chunks"
	// ByRecount compares it with the canonical recount.
	ByRecount Method = "recount"
)

// Judgement is the result of checking an engine's count.
type Judgement struct {
	// Outcome says whether the count stands.
	Outcome Outcome `json:"outcome"`
	// Method names the evidence that decided it.
	Method Method `json:"method"`
	// Difference is the engine's count minus the canonical recount.
	Difference int `json:"difference_tokens"`
	// Reason explains the outcome in a sentence.
	Reason string `json:"reason"`
}

// Judge checks an engine's count against a recount of its text. It is a pure
// function and does not tokenize.
func Judge(c Claim, r Recount, t Tolerance) Judgement {
	c.Hidden = max(c.Hidden, 0)
	j, impossible := contradiction(c, r)
	if !impossible {
		j = weigh(c, r, t.allowance(r.Tokens))
	}
	j.Difference = c.Tokens - r.Tokens
	j.Reason = fmt.Sprintf("The engine counted %d tokens, %s.", c.Tokens, j.Reason)
	return j
}

// JudgeSpelling is Judge for a vocabulary that may split text otherwise than
// the model was trained to, as a file with the wrong pre-tokenizer does. A count
// that the chunks bear out also stands at any distance below the recount, if the
// text can be spelt with so few. Above the recount, Judge's widest tolerance holds.
// misspelt reports that a count stands although it is more than the tolerance
// below the recount.
func JudgeSpelling(c Claim, r Recount, t Tolerance) (j Judgement, misspelt bool) {
	j, c.Hidden = Judge(c, r, t), max(c.Hidden, 0)
	if _, impossible := contradiction(c, r); impossible {
		return j, false
	}
	seen, visible, allowed := c.Seen(r), c.Tokens-c.Hidden, t.allowance(r.Tokens)
	if j.Outcome == Mismatch && seen > 0 && visible-seen <= t.allowance(seen) && max(seen, visible)-r.Tokens <= wireFactor*allowed {
		j.Outcome, j.Method = WithinTolerance, ByChunks
		j.Reason = fmt.Sprintf("The engine counted %d tokens, and sent %d chunks of text, which need %d or more; the recount is %d.",
			c.Tokens, c.Chunks, seen, r.Tokens)
	}
	return j, j.Outcome != Mismatch && r.Tokens-c.Tokens > allowed
}

// Seen is the number of tokens that the chunks bear out. An engine joins the
// tokens of one character, or those that might start a stop string. Chunks that
// hold more than that, or need more than the count, were cut by something else.
func (c Claim) Seen(r Recount) int {
	const mostPerChunk = 3
	seen := c.Chunks
	for _, needed := range []int{r.Fewest, c.ChunkTokens} {
		if needed <= c.Tokens && needed <= mostPerChunk*c.Chunks {
			seen = max(seen, needed)
		}
	}
	return seen
}

func judged(o Outcome, m Method, format string, args ...any) Judgement {
	return Judgement{Outcome: o, Method: m, Reason: fmt.Sprintf(format, args...)}
}

// contradiction applies the checks that no tolerance relaxes.
func contradiction(c Claim, r Recount) (j Judgement, found bool) {
	switch {
	case c.Tokens < r.Fewest:
		j = judged(Mismatch, ByBounds, "but its text cannot be spelt with fewer than %d", r.Fewest)
	case c.Limit > 0 && c.Tokens > c.Limit:
		j = judged(Mismatch, ByLimit, "but the request allowed only %d", c.Limit)
	case c.Limit > 0 && c.Tokens < c.Limit && c.HitLimit && !c.ContextFull:
		j = judged(Mismatch, ByLimit, "but says that it stopped at the limit of %d", c.Limit)
	case c.IDs > c.Tokens || c.IDs > 0 && c.Tokens-c.IDs > c.Hidden:
		j = judged(Mismatch, ByIDs, "but sent %d token ids", c.IDs)
	case c.LogprobEntries > c.Tokens:
		j = judged(Mismatch, ByLogprobs, "but sent log probabilities for %d", c.LogprobEntries)
	case c.Chunks > c.Tokens:
		j = judged(Mismatch, ByChunks, "but sent %d chunks of text", c.Chunks)
	case c.IDs <= 0 && c.Tokens-r.Bytes > c.Hidden:
		j = judged(Mismatch, ByBounds, "but its text has only %d bytes", r.Bytes)
	}
	return j, j.Outcome == Mismatch
}

// weigh judges a count that is possible, by the strongest evidence there is.
func weigh(c Claim, r Recount, allowed int) Judgement {
	// near reports whether the count is within slack of n visible tokens.
	near := func(n, slack int) bool { return n-c.Tokens <= slack && c.Tokens-n-slack <= c.Hidden }
	wide := wireFactor * allowed
	switch {
	case c.IDs > 0 && c.IDs == c.Tokens:
		return judged(Exact, ByIDs, "and sent as many token ids, which spell its text")
	case c.IDs > 0:
		return judged(WithinTolerance, ByIDs, "and sent %d token ids, which spell its text; the rest have no text", c.IDs)
	case c.LogprobEntries > 0 && c.LogprobEntries == c.Tokens && near(r.Tokens, wide):
		return judged(Exact, ByLogprobs, "and sent log probabilities for as many")
	case c.Tokens == r.Tokens && c.Tokens == r.Fewest:
		return judged(Exact, ByRecount, "and so does the recount; no fewer can spell its text")
	case c.Tokens == r.Tokens && c.Tokens == c.Chunks:
		return judged(Exact, ByChunks, "and so does the recount; each came in a chunk of its own")
	case near(r.Tokens, allowed):
		return judged(WithinTolerance, ByRecount, "and the recount of its text is %d, within the tolerance of %d", r.Tokens, allowed)
	case c.Chunks > 0 && near(c.Chunks, allowed) && near(r.Tokens, wide) && c.Chunks-r.Tokens <= wide:
		return judged(WithinTolerance, ByChunks, "and sent %d chunks of text; the recount is %d, as the model did not use the canonical spelling",
			c.Chunks, r.Tokens)
	case c.Hidden > 0:
		return judged(Mismatch, ByRecount, "but the recount of its text is %d; the tolerance is %d, and at most %d more have no text",
			r.Tokens, allowed, c.Hidden)
	}
	return judged(Mismatch, ByRecount, "but the recount of its text is %d, and the tolerance is %d", r.Tokens, allowed)
}
