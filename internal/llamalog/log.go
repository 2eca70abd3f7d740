package llamalog

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/internal/llamaserver"
	"github.com/benchrow/benchrow/row"
)

// The limits of a log. What lies beyond them is passed over.
const (
	MaxBytes     = 64 << 20
	maxLineBytes = 4 << 10
	maxBuffers   = 256
)

// Log is what a log says of the server's last start.
type Log struct {
	Threads     int
	CPUFeatures []string
	Model       Load
	Draft       *Load // a draft model, or the context of the model's own draft heads

	drafter     string
	draftTokens int
}

// Load says where one model went, and how its context was made.
type Load struct {
	Layers, OffloadedLayers  *int
	Buffers                  []Buffer
	KeyType, ValueType       string
	FlashAttention           *bool
	Slots, Batch, MicroBatch int
}

// Use says what a buffer holds.
type Use string

// The uses of a buffer.
const (
	Weights Use = "weights"
	Cache   Use = "cache"
	Compute Use = "compute"
)

// Buffer is all the memory of one use and one type, such as CUDA0 or CPU_Mapped.
type Buffer struct {
	Use   Use
	Type  string
	Bytes int64
}

// Read reads what llama-server wrote at verbosity 4 or more. Of several starts it takes
// the last, and it passes over the trial loads by which the server fits a model to memory.
func Read(text []byte) Log { return read(text[max(len(text)-MaxBytes, 0):], false) }

// ReadStarted is [Read] for a text that is known to open with a start.
func ReadStarted(text []byte) Log { return read(text, true) }

func read(text []byte, started bool) Log {
	var log Log
	var load *Load // nil outside a start
	if started {
		load = &log.Model
	}
	for raw := range bytes.Lines(text) {
		l := parse(raw)
		// A trial allocates no weights. So whatever loads after a model that has some is a draft, however it is announced.
		if load == &log.Model && (l.DraftStart || (l.Header || l.Layers != nil && load.Layers != nil) && load.hasWeights()) {
			log.Draft = new(Load)
			load = log.Draft
		}
		switch {
		case l.Threads > 0 || l.CPUFeatures != nil:
			log.Threads, log.CPUFeatures = l.Threads, l.CPUFeatures
		case l.Start:
			log = Log{Threads: log.Threads, CPUFeatures: log.CPUFeatures}
			load = &log.Model
		case load == nil:
		case l.Loaded:
			load = nil
		case l.Header:
			*load = Load{} // what came before was a trial
		case l.Drafter != "":
			log.drafter += "," + l.Drafter
		case l.DraftTokens > 0:
			log.draftTokens = max(log.draftTokens, l.DraftTokens)
		default:
			load.note(l)
		}
	}
	return log
}

func (l *Load) note(said line) {
	l.Layers, l.OffloadedLayers = cmp.Or(said.Layers, l.Layers), cmp.Or(said.OffloadedLayers, l.OffloadedLayers)
	l.Slots, l.Batch, l.MicroBatch = cmp.Or(l.Slots, said.Slots), cmp.Or(l.Batch, said.Batch), cmp.Or(l.MicroBatch, said.MicroBatch)
	l.KeyType, l.ValueType = cmp.Or(l.KeyType, said.KeyType), cmp.Or(l.ValueType, said.ValueType)
	l.FlashAttention = cmp.Or(said.FlashAttention, l.FlashAttention)
	if said.Buffer == "" {
		return
	}
	// A model's shards and caches are summed. The compute buffer is logged anew each time that it is reserved.
	use := cmp.Or(map[string]Use{"model": Weights, "compute": Compute}[said.Buffer], Cache)
	at := slices.IndexFunc(l.Buffers, func(b Buffer) bool { return b.Use == use && b.Type == said.Memory })
	switch {
	case at < 0 && len(l.Buffers) < maxBuffers:
		l.Buffers = append(l.Buffers, Buffer{Use: use, Type: said.Memory, Bytes: said.Bytes})
	case at < 0:
	case use == Compute:
		l.Buffers[at].Bytes = said.Bytes
	default:
		l.Buffers[at].Bytes = min(l.Buffers[at].Bytes+said.Bytes, 1<<50)
	}
}

func (l *Load) hasWeights() bool {
	gpu, host, _ := l.sum(Weights)
	return gpu+host > 0
}

// Ran gives what ran by the log, and where that is silent, by other.
func (l Log) Ran(other row.Ran) row.Ran {
	m, r := l.Model, other
	if m.hasWeights() {
		r.Backend = row.BackendCPU
	}
	if at := slices.IndexFunc(m.Buffers, func(b Buffer) bool { return b.Use == Weights && b.onGPU() && b.Bytes > 0 }); at >= 0 {
		r.Backend = Backend(m.Buffers[at].Type)
	}
	if l.CPUFeatures != nil {
		r.CPUFeatures = l.CPUFeatures
	}
	if m.FlashAttention != nil {
		r.FlashAttention = row.SwitchOf(*m.FlashAttention)
	}
	r.Slots, r.Threads = cmp.Or(m.Slots, r.Slots), cmp.Or(l.Threads, r.Threads)
	r.Batch, r.MicroBatch = cmp.Or(m.Batch, r.Batch), cmp.Or(m.MicroBatch, r.MicroBatch)
	r.KVType = cmp.Or(llamaserver.KVType(m.KeyType, m.ValueType), r.KVType)
	r.Speculation, r.DraftTokens = cmp.Or(llamaserver.Speculation(l.drafter), r.Speculation), cmp.Or(l.draftTokens, r.DraftTokens)
	if r.Speculation == row.SpeculationNone {
		r.DraftTokens = 0
	}
	return r
}

// Backend names the back end of a device or of its memory, such as CUDA0 or MTL0_Mapped.
func Backend(device string) row.Backend {
	name, _, _ := strings.Cut(strings.ToLower(device), "_")
	name = strings.TrimRight(name, "0123456789")
	return cmp.Or(map[string]row.Backend{"mtl": row.BackendMetal, "hip": row.BackendROCm}[name], row.Backend(name))
}

// Timing is what the log says of one request.
type Timing struct {
	// PromptTokens counts those that were computed.
	PromptTokens int
	DecodeMS     float64
	// Offered and Accepted count its draft tokens, once Complete says that its lines have ended.
	Offered, Accepted int
	Complete          bool
}

// Timings finds the requests whose prompt took so long. A request's lines stand together, the prompt's first.
func Timings(text []byte, promptSeconds float64) []Timing {
	var found []Timing
	var open *Timing
	for raw := range bytes.Lines(text) {
		l := parse(raw)
		if open != nil && l.DecodeMS > 0 {
			open.DecodeMS = l.DecodeMS
		}
		if open != nil && (l.PromptMS != nil || l.Released || l.Offered != nil) {
			if l.Offered != nil {
				open.Offered, open.Accepted = *l.Offered, *l.Accepted
			}
			open.Complete, open = true, nil
		}
		if l.PromptMS != nil && math.Abs(*l.PromptMS-promptSeconds*1000) < 0.011 {
			found = append(found, Timing{PromptTokens: l.PromptTokens})
			open = &found[len(found)-1]
		}
	}
	return found
}
