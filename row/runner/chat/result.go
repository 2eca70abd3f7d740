package chat

import (
	"cmp"

	"github.com/benchrow/benchrow/row"
)

// Result is what a stream said besides its text.
type Result struct {
	// FinishReason is the closing chunk's: "stop", "length" or "tool_calls". It is empty if none came.
	FinishReason string
	// Done is true if [DONE] came, which alone is no sign of success.
	Done bool
	// Reasoned is true if a chunk held reasoning, or Ask asked for it.
	Reasoned bool
	// ToolCalls counts the calls, whose names and arguments were emitted as text.
	ToolCalls int
	// TextlessIDs counts the token ids that came before the first text or after the last, and were not emitted.
	TextlessIDs int
	// Usage and Timings are the last that were sent.
	Usage   Usage
	Timings Timings
}

// Usage holds OpenAI's token counts. What was not sent is nil.
type Usage struct {
	PromptTokens     *int `json:"prompt_tokens"`
	CompletionTokens *int `json:"completion_tokens"`
	PromptDetails    struct {
		CachedTokens *int `json:"cached_tokens"`
	} `json:"prompt_tokens_details"`
}

// Timings holds the counts and times that llama-server, Strata and vLLM add. What was not sent is nil.
type Timings struct {
	CacheN         *int     `json:"cache_n"`
	PromptN        *int     `json:"prompt_n"` // only those that were computed
	PromptMS       *float64 `json:"prompt_ms"`
	PredictedN     *int     `json:"predicted_n"`
	PredictedMS    *float64 `json:"predicted_ms"`
	DraftN         *int     `json:"draft_n"`
	DraftNAccepted *int     `json:"draft_n_accepted"`
}

// The most tokens that a server counts but sends no text for.
const (
	endTokens       = 1
	reasoningTokens = 12 // the tags or channel headers around reasoning, and their line breaks
	toolCallTokens  = 32 // the markup around one call
)

// Report gives the result as an engine's claims. The counts are those of
// Usage, or else of Timings; where the two differ on the cache, the greater
// stands. The arm sets what only it can know, such as DecodeIncludesFirst.
func (r Result) Report() row.Report {
	u, t := r.Usage, r.Timings
	report := row.Report{
		PromptTokens:  u.PromptTokens,
		CachedTokens:  cmp.Or(u.PromptDetails.CachedTokens, t.CacheN),
		OutputTokens:  cmp.Or(u.CompletionTokens, t.PredictedN),
		HiddenTokens:  r.ToolCalls * toolCallTokens,
		PromptSeconds: seconds(t.PromptMS), DecodeSeconds: seconds(t.PredictedMS),
		DraftsOffered: t.DraftN, DraftsAccepted: t.DraftNAccepted,
	}
	if t.CacheN != nil && *t.CacheN > *report.CachedTokens {
		report.CachedTokens = t.CacheN
	}
	if u.PromptTokens == nil && t.PromptN != nil && t.CacheN != nil {
		report.PromptTokens = new(*t.PromptN + *t.CacheN)
	}
	switch r.FinishReason {
	case "stop", "tool_calls", "function_call":
		report.Finish = row.FinishStop
		report.HiddenTokens += endTokens
	case "length":
		report.Finish = row.FinishLength
	} // Any other reason, such as "error" or "abort", is not the end of a whole reply.
	if r.Reasoned {
		report.HiddenTokens += reasoningTokens
	}
	report.HiddenTokens = max(report.HiddenTokens, r.TextlessIDs)
	return report
}

func seconds(ms *float64) *float64 {
	if ms == nil {
		return nil
	}
	return new(*ms / 1000)
}
