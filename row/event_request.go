package row

import (
	"time"

	"github.com/benchrow/benchrow/energy"
	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/tokenize"
)

// Workload names a kind of work. It is an open set.
type Workload string

// The workloads.
const (
	WorkloadWarmUp      Workload = "warm-up"     // The first requests; they enter no figure.
	WorkloadLadder      Workload = "ladder"      // Generated prompts, by depth.
	WorkloadPrompts     Workload = "prompts"     // The user's own prompts.
	WorkloadDecode      Workload = "decode"      // A short prompt and a long output.
	WorkloadPrefill     Workload = "prefill"     // A long prompt and one output token.
	WorkloadTTFT        Workload = "ttft"        // Fresh prompts, for the time to the first token.
	WorkloadConcurrency Workload = "concurrency" // Several streams at once.
	WorkloadDomain      Workload = "domain"      // The built-in prompts of code, prose, editing and extraction.
	WorkloadTask        Workload = "task"        // A scored task.
	WorkloadTraffic     Workload = "traffic"     // Sustained load.
)

// Text is a prompt or an output.
type Text struct {
	// SHA256 is the digest by which requests name it.
	SHA256 identity.Digest `json:"sha256"`
	// Body is the text.
	Body string `json:"body"`
}

// Ask says what a request was for.
type Ask struct {
	// Workload is the work that it belongs to.
	Workload Workload `json:"workload"`
	// Name names a prompt from a file.
	Name string `json:"name,omitempty"`
	// Group names the set of prompts that it is summarised with.
	Group string `json:"group,omitempty"`
	// Depth is the nominal prompt length in tokens.
	Depth int `json:"depth,omitempty"`
	// Repeat counts from 0: the repeat in this group and at this depth, the batch of streams, or the item of a task.
	Repeat int `json:"repeat"`
	// Streams is the number of requests sent at once.
	Streams int `json:"streams,omitempty"`
	// PromptSHA256 is the digest of the untemplated message text.
	PromptSHA256 identity.Digest `json:"prompt_sha256,omitzero"`
}

// Request is one request and its reply, as the supervisor saw them.
type Request struct {
	Ask
	// Task is the index of the task in the plan.
	Task int `json:"task,omitempty"`
	// Fill is true if it was sent only to fill an energy window or, as a second warm-up, the engine's batch.
	Fill bool `json:"fill,omitempty"`
	// Spare counts from 1 the spares of a row, and is absent in a planned request. The streams of a spare batch share it.
	Spare int `json:"spare,omitempty"`
	// Replaces is, for a spare, the index among the journal's requests of the planned one that was lost.
	Replaces int `json:"replaces,omitempty"`
	// Messages counts the prompt's messages.
	Messages int `json:"messages,omitempty"`
	// Replayed is true for a whole request body of the user's, which may hold more than its messages.
	Replayed bool `json:"replayed,omitempty"`
	// Unsent are the keys of such a body that did not reach the engine; it is then not replayed.
	Unsent []string `json:"unsent,omitempty"`
	// MaxTokens limits the output; absent if the request set no limit.
	MaxTokens int `json:"max_tokens,omitempty"`
	// Due is when it was meant to be sent, on the row's clock; absent if that was at once.
	Due time.Duration `json:"due_ns,omitempty"`
	// Arrival is present in a request of traffic.
	Arrival *Arrival `json:"arrival,omitempty"`
	// Span runs from just before the request was written, on an open connection, to the end of the reply.
	Span energy.Span `json:"span"`
	// ChunkGapsUS has one entry for each chunk with output: the microseconds since the one before, or for the first since the request.
	ChunkGapsUS []int64 `json:"chunk_gaps_us,omitempty"`
	// ChunkBytes has the length of each such chunk's text.
	ChunkBytes []int `json:"chunk_bytes,omitempty"`
	// FirstAnswerChunk is the index of the first chunk with answer text, as against reasoning.
	FirstAnswerChunk *int `json:"first_answer_chunk,omitempty"`
	// OutputSHA256 is the digest of the output: the reasoning followed by the answer.
	OutputSHA256 identity.Digest `json:"output_sha256,omitzero"`
	// ThinkingBytes is the length of the reasoning in the output.
	ThinkingBytes int `json:"thinking_bytes,omitempty"`
	// FirstChunkBytes is the length of the first chunk's text.
	FirstChunkBytes int `json:"first_chunk_bytes,omitempty"`
	// TokenIDs are the sampled ids that the engine sent.
	TokenIDs []int32 `json:"token_ids,omitempty"`
	// LogprobEntries counts the tokens that came with log probabilities.
	LogprobEntries int `json:"logprob_entries,omitempty"`
	// Choice is what the answer to a task's item said.
	Choice *Choice `json:"choice,omitempty"`
	// Report is what the engine claimed.
	Report Report `json:"report"`
	// HTTPStatus is the status with which the engine refused the request.
	HTTPStatus int `json:"http_status,omitempty"`
	// Error says why the reply is not whole.
	Error string `json:"error,omitempty"`
}

// sinceRequest gives the time from the request to the arrival of a chunk.
func (q *Request) sinceRequest(chunk int) time.Duration {
	var us int64
	for _, gap := range q.ChunkGapsUS[:chunk+1] {
		us += gap
	}
	return time.Duration(us) * time.Microsecond
}

// outputSpan spans the first to the last chunk; the request must have a chunk.
func (q *Request) outputSpan() energy.Span {
	return energy.Span{From: q.Span.From + q.sinceRequest(0), To: q.Span.From + q.sinceRequest(len(q.ChunkGapsUS)-1)}
}

// Finish says why an engine ended a reply. It is an open set.
type Finish string

// The ends of a whole reply. A reply that was cut off has none.
const (
	FinishStop    Finish = "stop"    // The model ended it, or a stop string did.
	FinishLength  Finish = "length"  // It reached the request's limit.
	FinishContext Finish = "context" // It filled the context.
)

// Report is what an engine claimed of one request. What it did not say is absent.
type Report struct {
	// Finish says why the reply ended; absent if the engine never said that it had.
	Finish Finish `json:"finish,omitempty"`
	// PromptTokens counts the whole templated prompt, cached tokens included.
	PromptTokens *int `json:"prompt_tokens,omitempty"`
	// CachedTokens counts the prompt tokens that were not computed again.
	CachedTokens *int `json:"cached_tokens,omitempty"`
	// OutputTokens counts every generated token.
	OutputTokens *int `json:"output_tokens,omitempty"`
	// HiddenTokens is the most tokens that the count may hold without text: an end token, a stop string, think tags.
	HiddenTokens int `json:"hidden_tokens,omitempty"`
	// LoadSeconds is the time before the engine began on the prompt.
	LoadSeconds *float64 `json:"load_s,omitempty"`
	// PromptSeconds is the time spent on the uncached prompt tokens.
	PromptSeconds *float64 `json:"prompt_s,omitempty"`
	// DecodeSeconds is the time spent on the output after its first token.
	DecodeSeconds *float64 `json:"decode_s,omitempty"`
	// DecodeIncludesFirst is true if that time includes the first token after all.
	DecodeIncludesFirst bool `json:"decode_includes_first,omitempty"`
	// DraftsOffered counts speculative tokens.
	DraftsOffered *int `json:"drafts_offered,omitempty"`
	// DraftsAccepted counts those that were kept.
	DraftsAccepted *int `json:"drafts_accepted,omitempty"`
	// Truncated is true if the engine says that it cut the prompt.
	Truncated bool `json:"truncated,omitempty"`
	// Restarted is true if the engine or its model was loaded again for this request.
	Restarted bool `json:"restarted,omitempty"`
	// RepeatLimit is true if the engine broke the reply off because one token kept repeating.
	RepeatLimit bool `json:"repeat_limit,omitempty"`
}

// Purpose says what an energy window measures. It is an open set.
type Purpose string

// The purposes of energy windows.
const (
	IdleBeforeLoad Purpose = "idle-before-load"
	IdleResident   Purpose = "idle-resident"
	DecodeOnly     Purpose = "decode"
	PrefillOnly    Purpose = "prefill"
	TaskWork       Purpose = "task"
	TrafficWork    Purpose = "traffic"
)

// Window marks a stretch of time whose energy is wanted. Its work is the
// requests that lie within it.
type Window struct {
	// Purpose says what it measures.
	Purpose Purpose `json:"purpose"`
	// Task is the index of the task in the plan, or of the point of traffic.
	Task int `json:"task,omitempty"`
	// Span is the stretch of time.
	Span energy.Span `json:"span"`
	// PerformanceState is the fastest state of the serving cards through an idle window, if they have one and kept it.
	PerformanceState *int `json:"performance_state,omitempty"`
	// Awake means that they still had their clocks up when the wait for that idle ran out.
	Awake bool `json:"awake,omitempty"`
}

// Vocabulary describes the tokenizer of a recount.
type Vocabulary struct {
	// Family names its algorithm and split rule.
	Family string `json:"family"`
	// SHA256 is the digest of the vocabulary itself, whatever file held it.
	SHA256 identity.Digest `json:"sha256"`
	// Unpinned is true if nothing but the agreeing counts ties it to the model.
	Unpinned bool `json:"unpinned,omitempty"`
	// SpellsOnly is true if its rule is not known. The counts are then the fewest tokens that can spell each text.
	SpellsOnly bool `json:"spells_only,omitempty"`
}

// Recount holds independent token counts, or the reason why there are none.
type Recount struct {
	// Vocabulary is the one that was used.
	Vocabulary *Vocabulary `json:"vocabulary,omitempty"`
	// Counts has one entry for each request, in order.
	Counts []Count `json:"counts,omitempty"`
	// Chunks has the tokens in each chunk, for those requests whose chunks hold more than one.
	Chunks []ChunkCount `json:"chunks,omitempty"`
	// Continued marks a line that only carries on the counts and chunks of the line before, which could not hold them all.
	Continued bool `json:"continued,omitempty"`
	// Error says why there was no vocabulary.
	Error string `json:"error,omitempty"`
	// Unsupported is true if the model has a vocabulary that this release cannot use.
	Unsupported bool `json:"unsupported,omitempty"`
}

// ChunkCount divides one request's recount among its chunks.
type ChunkCount struct {
	// Request is the index of its entry in counts.
	Request int `json:"request"`
	// Tokens has an entry for each chunk.
	Tokens []int `json:"tokens"`
}

// Count is the recount of one request.
type Count struct {
	// PromptSHA256 is the digest of the prompt that was counted.
	PromptSHA256 identity.Digest `json:"prompt_sha256,omitzero"`
	// OutputSHA256 is the digest of the output that was counted.
	OutputSHA256 identity.Digest `json:"output_sha256,omitzero"`
	// PromptTokens counts the untemplated prompt.
	PromptTokens int `json:"prompt_tokens"`
	// Split names a common rule of splitting text that comes nearer to the engine's count of the prompt than the vocabulary's own.
	Split string `json:"split,omitempty"`
	// SplitTokens counts the prompt under that rule, less what the rule adds to the warm-up, which the template's count holds.
	SplitTokens int `json:"split_tokens,omitempty"`
	// PartTokens counts those of them that are a request body's tools, calls and the like.
	PartTokens int `json:"part_tokens,omitempty"`
	// Output counts the visible output.
	Output tokenize.Recount `json:"output"`
	// FirstChunkTokens counts the text of the first chunk.
	FirstChunkTokens int `json:"first_chunk_tokens"`
	// ChunkTokens sums the fewest tokens that can spell each chunk; absent unless the engine counted more tokens than chunks.
	ChunkTokens int `json:"chunk_tokens,omitempty"`
	// IDsMatch is true if the ids that the engine sent spell the output.
	IDsMatch bool `json:"ids_match,omitempty"`
	// RepeatedShare is the share of the output's long stretches of tokens that came earlier in it.
	RepeatedShare float64 `json:"repeated_share,omitempty"`
	// CopiedShare is the share of its stretches that a generated prompt has.
	CopiedShare float64 `json:"copied_share,omitempty"`
	// SharedTokens counts, in whole blocks of 16, the prompt's leading tokens that an earlier prompt had.
	SharedTokens int `json:"shared_tokens,omitempty"`
	// ReusableTokens counts exactly the leading tokens of a session's prompt that an earlier turn had.
	ReusableTokens int `json:"reusable_tokens,omitempty"`
	// LaterMessages counts its messages that begin after those tokens.
	LaterMessages int `json:"later_messages,omitempty"`
}
