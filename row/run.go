package row

import "github.com/benchrow/benchrow/tokenize"

// Run is one request's figures. Decode, prefill and the two times are on the
// supervisor's monotonic clock.
type Run struct {
	Ask
	// StartSeconds is when the request was sent, since the row began.
	StartSeconds float64 `json:"start_s"`
	// Finish says why the reply ended.
	Finish Finish `json:"finish,omitempty"`
	// PromptTokens is the engine's count of the templated prompt.
	PromptTokens *int `json:"prompt_tokens,omitempty"`
	// CachedTokens is the engine's count of those that it did not compute again.
	CachedTokens *int `json:"cached_tokens,omitempty"`
	// OutputTokens is the engine's count of the output.
	OutputTokens *int `json:"output_tokens,omitempty"`
	// Drafts are the engine's counts of speculative tokens; absent if it gave none.
	Drafts *Drafts `json:"drafts,omitempty"`
	// Recount holds the independent counts, and how the engine's compare.
	Recount *RunRecount `json:"recount,omitempty"`

	// Decode is the output tokens after the first chunk, over the time from that chunk to the last. Chunks that arrive with the first are part of it.
	Decode Figure `json:"decode"`
	// Prefill is the prompt tokens over the time to the first token.
	Prefill Figure `json:"prefill"`
	// TTFT is the time from the request to the first chunk with output, reasoning included.
	TTFT Figure `json:"ttft"`
	// FirstAnswer is the time from the request to the first chunk with answer text.
	FirstAnswer Figure `json:"first_answer"`
	// DecodeEngine is the decode rate on the engine's clock.
	DecodeEngine Figure `json:"decode_engine"`
	// PrefillEngine is the prefill rate on the engine's clock.
	PrefillEngine Figure `json:"prefill_engine"`

	// DecodeTokens is the numerator of a verified decode.
	DecodeTokens int `json:"decode_tokens,omitempty"`
	// DecodeSeconds is its denominator.
	DecodeSeconds float64 `json:"decode_s,omitempty"`
	// EngineLoadSeconds is the part of a verified TTFT that the engine says it spent before the prompt.
	EngineLoadSeconds *float64 `json:"engine_load_s,omitempty"`
	// EnginePromptSeconds is the part that it says it spent on the prompt.
	EnginePromptSeconds *float64 `json:"engine_prompt_s,omitempty"`
	// Chunks counts the chunks with output. A chunk may hold several tokens.
	Chunks int `json:"chunks"`
	// ChunkGaps describes the pauses between the chunks of a verified decode.
	ChunkGaps *ChunkGaps `json:"chunk_gaps,omitempty"`
	// Limits are the rates above which this run's decode is void.
	Limits
}

// RunRecount sets the independent counts beside the engine's.
type RunRecount struct {
	// PromptTokens counts the untemplated prompt.
	PromptTokens int `json:"prompt_tokens"`
	// OutputTokens counts the visible output.
	OutputTokens int `json:"output_tokens"`
	// Output says how the engine's count of the output compares.
	Output *tokenize.Judgement `json:"output,omitempty"`
}

// ChunkGaps describes the pauses between chunks, which are not pauses between tokens.
type ChunkGaps struct {
	// MedianSeconds is the median pause.
	MedianSeconds float64 `json:"median_s"`
	// P95Seconds is their 95th percentile by nearest rank.
	P95Seconds float64 `json:"p95_s"`
	// MaxSeconds is the longest.
	MaxSeconds float64 `json:"max_s"`
}

// Group summarises the runs of one workload at one depth or number of streams.
type Group struct {
	// Workload is the work that the runs belong to.
	Workload Workload `json:"workload"`
	// Group names their set of prompts, if it has a name.
	Group string `json:"group,omitempty"`
	// Depth is their nominal prompt length in tokens.
	Depth int `json:"depth,omitempty"`
	// Streams is the number of requests sent at once.
	Streams int `json:"streams,omitempty"`
	// Runs counts them.
	Runs int `json:"runs"`
	// Verified counts those whose decode and TTFT are verified, or whose TTFT is where no decode was asked for.
	Verified int `json:"verified"`
	// Lost counts those whose decode or TTFT a disturbance cost.
	Lost int `json:"lost,omitempty"`
	// Replaced counts the lost ones that a spare made good. They count as verified, and the summaries have the spare's figures.
	Replaced int `json:"replaced,omitempty"`
	// PromptTokens is the median of the engine's prompt counts.
	PromptTokens *float64 `json:"prompt_tokens,omitempty"`
	// OutputTokens is the median of its output counts, in the runs whose decode or TTFT is verified.
	OutputTokens *float64 `json:"output_tokens,omitempty"`
	// Decode summarises the decode rates, of each stream.
	Decode Summary `json:"decode"`
	// Prefill summarises the prefill rates.
	Prefill Summary `json:"prefill"`
	// TTFT summarises the times to the first token, of the prompts that no cache served.
	TTFT Summary `json:"ttft"`
	// FirstAnswer summarises the times to the first answer token, of the same prompts.
	FirstAnswer Summary `json:"first_answer"`
	// DecodeEngine summarises the decode rates on the engine's clock.
	DecodeEngine Summary `json:"decode_engine"`
	// PrefillEngine summarises the prefill rates on the engine's clock.
	PrefillEngine Summary `json:"prefill_engine"`
	// Throughput summarises, for each batch of streams, all output tokens over the time from the first request to the last chunk.
	Throughput *Summary `json:"throughput,omitempty"`
	// StreamsAtOnce is the most streams that were seen to yield output at the same time.
	StreamsAtOnce int `json:"streams_at_once,omitempty"`
	// TokensPerRound is the output tokens over the rounds that made them, in the runs whose decode is verified; absent in a row without drafts.
	TokensPerRound *Figure `json:"tokens_per_round,omitempty"`
	// Acceptance is the share of those runs' draft tokens that were kept.
	Acceptance *Figure `json:"acceptance,omitempty"`
	// Bandwidth is the memory traffic behind the decode rate, where the bytes and the tokens of a round are known.
	Bandwidth *Bandwidth `json:"bandwidth,omitempty"`
}

// Name is a short name for the group, such as "ladder 4096", "prompts/code" or "concurrency x4".
func (g Group) Name() string { return g.key().GroupName() }
