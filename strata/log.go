package strata

import (
	"fmt"
	"io"
	"strings"

	"github.com/benchrow/benchrow/internal/textfile"
)

// The limits of a log, well above months of one engine's use.
const (
	maxLogBytes  = 64 << 20
	maxLineBytes = 64 << 10
	maxRequests  = 200_000
	maxStarts    = 10_000 // and as many deaths
	maxCards     = 64
	maxSlots     = 256 // of a batch, and the requests that pass through them at a stretch
	maxQuoted    = 600 // characters of a line that are kept
)

var errLogLimit = fmt.Errorf("the log is beyond the limit of %d MiB, %d requests, or %d starts or deaths; read its end, cut with tail",
	maxLogBytes>>20, maxRequests, maxStarts)

// Log is what a file of Strata's output says.
type Log struct {
	// Starts has an entry for each start of the engine, in order. Requests that come before any get an empty one.
	Starts []Start `json:"starts"`
	// Requests are the finished requests of all starts, in order.
	Requests []Request `json:"requests"`
	// Deaths are the times that the server found its engine dead.
	Deaths []Death `json:"deaths,omitempty"`
	// CutOff is true if the file ends in the middle of a line.
	CutOff bool `json:"cut_off,omitempty"`
}

// Start is one start of the engine. What its lines do not say is absent.
type Start struct {
	// Line is where it begins in the log, from 1.
	Line int `json:"line"`
	// Up is true if the engine got as far as its session.
	Up bool `json:"up"`
	// Version is the engine's version.
	Version string `json:"version,omitempty"`
	// GPU is the first card's name.
	GPU string `json:"gpu,omitempty"`
	// ArenaLine says how the experts in RAM are pinned and paged.
	ArenaLine string `json:"arena_line,omitempty"`
	// ArenaPages is the kind of page that the arena line names.
	ArenaPages Pages `json:"arena_pages,omitempty"`
	// Mmap is true if the experts are mapped from their file, in which case there is no arena.
	Mmap bool `json:"mmap,omitempty"`
	// TotalExperts counts the model's experts.
	TotalExperts *int `json:"total_experts,omitempty"`
	// ResidentExperts counts those on the cards.
	ResidentExperts *int `json:"resident_experts,omitempty"`
	// LeftVRAM is true if the engine said later that some had left the cards, and not that they were back.
	LeftVRAM bool `json:"left_vram,omitempty"`
	// CacheSlots counts the slots of the expert cache, over all cards. No more experts can be resident.
	CacheSlots *int `json:"cache_slots,omitempty"`
	// CacheBytes is their size.
	CacheBytes int64 `json:"cache_bytes,omitempty"`
	// DenseBytes is the size of the weights, projections and head, which every token uses.
	DenseBytes int64 `json:"dense_bytes,omitempty"`
	// BorrowSlots counts the cache slots, over all cards, that are lent to the prompt and refilled before decoding.
	BorrowSlots *int `json:"borrow_slots,omitempty"`
	// PoolWorkers counts the CPU's expert workers, beside the host thread.
	PoolWorkers *int `json:"pool_workers,omitempty"`
	// BatchSlots counts the requests that can decode together.
	BatchSlots *int `json:"batch_slots,omitempty"`
	// PromptChunk is the number of prompt tokens that the engine chose to read in one pass.
	PromptChunk *int `json:"prompt_chunk,omitempty"`
	// MTP is true if the draft layer was loaded.
	MTP bool `json:"mtp,omitempty"`
	// Windows has an entry for each card's window line.
	Windows []Window `json:"windows,omitempty"`
	// FreeVRAMMiB is the GPU memory that was left with everything loaded.
	FreeVRAMMiB *int `json:"free_vram_mib,omitempty"`
	// LowVRAM is true if the engine called that too little.
	LowVRAM bool `json:"low_vram,omitempty"`
}

// Pages names the pages of the expert arena.
type Pages string

// The kinds of page.
const (
	PagesLarge       Pages = "large"       // Huge pages that the system had reserved.
	PagesTransparent Pages = "transparent" // Transparent huge pages were requested.
	PagesSmall       Pages = "4kb"         // Ordinary pages, since large ones were refused.
	PagesSkipped     Pages = "4kb-skipped" // Ordinary pages, since STRATA_NO_LARGEPAGES is set.
)

// Window is one card's verification window.
type Window struct {
	// Tokens is the most that a round can yield.
	Tokens int `json:"tokens"`
	// ZeroDoorbell is true if the card runs the graph that needs every expert resident.
	ZeroDoorbell bool `json:"zero_doorbell"`
	// Text is the line itself.
	Text string `json:"text"`
}

// Source names who reported a request.
type Source string

// The sources of a request.
const (
	FromEngine  Source = "engine"  // The engine's summary line.
	FromServer  Source = "server"  // The server's done line, whose rate is on the wall clock and absurd for a short reply.
	FromMetrics Source = "metrics" // A record of /metrics that a client logged.
)

// Request is one finished request, as Strata claims it. What its lines do not say is absent.
type Request struct {
	// Line is where the log reports it, from 1.
	Line int `json:"line"`
	// Start is the index of the start that served it.
	Start int `json:"start"`
	// Source says who reported it.
	Source Source `json:"source"`
	// Finish says why it ended.
	Finish string `json:"finish,omitempty"`
	// PromptTokens counts the whole prompt.
	PromptTokens *int `json:"prompt_tokens,omitempty"`
	// Reused counts the prompt tokens that the cache served.
	Reused *int `json:"reused,omitempty"`
	// Generated counts the output tokens.
	Generated int `json:"generated"`
	// Batched is true if it decoded in a batch slot. The engine then gives no rate for the whole, and its hit rate is that of one leg.
	Batched bool `json:"batched,omitempty"`
	// AtLeast is true if Generated lacks what it decoded there, which the log does not always tell.
	AtLeast bool `json:"generated_at_least,omitempty"`
	// PromptMilliseconds is the time spent on the rest of the prompt.
	PromptMilliseconds *float64 `json:"prompt_ms,omitempty"`
	// DecodeMilliseconds is the time spent on the output, its first round included.
	DecodeMilliseconds *float64 `json:"decode_ms,omitempty"`
	// DecodeRate is the rate that Strata claims. Nothing has verified it.
	DecodeRate *float64 `json:"claimed_decode_tok_s,omitempty"`
	// DraftsOffered counts speculative tokens.
	DraftsOffered *int `json:"drafts_offered,omitempty"`
	// DraftsAccepted counts those that were kept, even beyond the end of the reply.
	DraftsAccepted *int `json:"drafts_accepted,omitempty"`
	// HitRate is the share, from 0 to 1, of expert lookups that the cards served. A wholly resident engine makes none.
	HitRate *float64 `json:"hit_rate,omitempty"`
	// PCIeShare is the share, from 0 to 1, of routed experts that a card read from elsewhere.
	PCIeShare *float64 `json:"pcie_share,omitempty"`
}

// missed reports whether the request used an expert that was not on its card.
func (q Request) missed() bool {
	return (q.HitRate != nil && *q.HitRate < 1) || (q.PCIeShare != nil && *q.PCIeShare > 0)
}

// Death is one time that the server found its engine dead.
type Death struct {
	// Line is where the log says so, from 1.
	Line int `json:"line"`
	// Text is what it says.
	Text string `json:"text"`
}

// Empty reports whether nothing of Strata's was found, as in another program's log.
func (l *Log) Empty() bool { return len(l.Starts)+len(l.Deaths) == 0 }

// ReadLog reads the engine's log, the server's output, or a client's log with
// a /metrics record under "engine" in each line. The file may hold many starts
// and other programs' output, have any line ending, be UTF-16, and be cut off.
// It refuses more than 64 MiB, 200,000 requests, or 10,000 starts or deaths,
// and passes over lines of more than 64 KiB.
func ReadLog(r io.Reader) (*Log, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxLogBytes+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxLogBytes {
		return nil, errLogLimit
	}
	text, err := textfile.UTF8(data)
	if err != nil {
		text = string(data) // a crash leaves NULs in a log, and the lines around them are still good
	}
	if strings.Count(text, " generated in ")+strings.Count(text, "] done: ")+strings.Count(text, recordMark) > maxRequests {
		return nil, errLogLimit
	}
	p := newParser()
	p.feed(text)
	if p.full {
		return nil, errLogLimit
	}
	return &p.Log, nil
}
