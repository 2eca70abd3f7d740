package llamacpp

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/internal/llamalog"
)

// loadVerbosity is the least at which the server logs its buffers.
const loadVerbosity = 4

// The limits of a log. What lies beyond them is passed over.
const (
	maxLogBytes  = 64 << 20
	maxLineBytes = 4 << 10
	maxBuffers   = 256
)

// Log is what a server's log says of its last start.
type Log struct {
	// Threads is the number of CPU threads that generate.
	Threads int `json:"threads,omitempty"`
	// Model says where the model went.
	Model Load `json:"model"`
	// Draft says where the draft model went, if there is one.
	Draft *Load `json:"draft,omitempty"`
}

// Load says where one model went.
type Load struct {
	// Layers counts its layers, the output among them; absent if the server could use no GPU.
	Layers *int `json:"layers,omitempty"`
	// OffloadedLayers counts those that were given to a GPU.
	OffloadedLayers *int `json:"offloaded_layers,omitempty"`
	// Buffers lists the memory that was allocated.
	Buffers []Buffer `json:"buffers,omitempty"`
	// KeyType is the type of the KV cache's keys.
	KeyType string `json:"key_type,omitempty"`
	// ValueType is the type of its values.
	ValueType string `json:"value_type,omitempty"`
	// FlashAttention says whether flash attention is in use.
	FlashAttention *bool `json:"flash_attention,omitempty"`
}

// Use says what a buffer holds.
type Use string

// The uses of a buffer.
const (
	Weights Use = "weights" // Tensors of the model.
	Cache   Use = "cache"   // The KV cache, or recurrent state.
	Compute Use = "compute" // Room for intermediate results.
)

// Buffer is all the memory of one use and one type.
type Buffer struct {
	// Use says what it holds.
	Use Use `json:"use"`
	// Type is llama.cpp's name for the memory, such as CUDA0, CUDA_Host or CPU_Mapped.
	Type string `json:"type"`
	// Bytes is its size, to a hundredth of a MiB. A mapped buffer also spans what lies between its tensors in the file.
	Bytes int64 `json:"size_bytes"`
}

// onGPU is false for the host's memory and for other machines'.
func (b Buffer) onGPU() bool {
	return !strings.HasSuffix(b.Type, "_Host") &&
		!slices.ContainsFunc([]string{"CPU", "AMX", "BLAS", "RPC"}, func(name string) bool { return strings.HasPrefix(b.Type, name) })
}

// ReadLog reads what llama-server wrote at verbosity 4 or more. Of several
// starts it takes the last, and it passes over the trial loads by which the
// server fits a model to memory. It reads the last 64 MiB, and no line of more than 4 KiB.
func ReadLog(text []byte) Log {
	var log Log
	var load *Load // nil outside a start
	for raw := range bytes.Lines(text[max(len(text)-maxLogBytes, 0):]) {
		if len(raw) > maxLineBytes {
			continue
		}
		switch line := llamalog.Parse(raw); {
		case line.Threads > 0:
			log.Threads = line.Threads
		case line.Start:
			log = Log{Threads: log.Threads}
			load = &log.Model
		case load == nil:
		case line.DraftStart:
			log.Draft = new(Load)
			load = log.Draft
		case line.Loaded:
			load = nil
		case line.Header:
			*load = Load{} // what came before was a trial
		case line.Layers != nil:
			load.OffloadedLayers, load.Layers = line.OffloadedLayers, line.Layers
		case line.KeyType != "" && load.KeyType == "":
			load.KeyType, load.ValueType = line.KeyType, line.ValueType
		case line.FlashAttention != nil:
			load.FlashAttention = line.FlashAttention
		case line.Buffer != "":
			load.add(line.Buffer, line.Memory, line.Bytes)
		}
	}
	return log
}

// add sums a model's shards and caches. The compute buffer is logged anew each time that it is reserved.
func (l *Load) add(word, memory string, size int64) {
	use := cmp.Or(map[string]Use{"model": Weights, "compute": Compute}[word], Cache)
	at := slices.IndexFunc(l.Buffers, func(b Buffer) bool { return b.Use == use && b.Type == memory })
	switch {
	case at < 0 && len(l.Buffers) < maxBuffers:
		l.Buffers = append(l.Buffers, Buffer{Use: use, Type: memory, Bytes: size})
	case at < 0:
	case use == Compute:
		l.Buffers[at].Bytes = size
	default:
		l.Buffers[at].Bytes = min(l.Buffers[at].Bytes+size, 1<<50)
	}
}
