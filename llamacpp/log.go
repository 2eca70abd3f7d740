package llamacpp

import (
	"github.com/benchrow/benchrow/internal/llamalog"
)

// loadVerbosity is the least at which the server logs its buffers.
const loadVerbosity = 4

// Log is what a server's log says of its last start.
type Log struct {
	// Threads is the number of CPU threads that generate.
	Threads int `json:"threads,omitempty"`
	// Model says where the model went.
	Model Load `json:"model"`
	// Draft says where the draft model went, or the cache of the model's own draft heads.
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

// ReadLog reads what llama-server wrote at verbosity 4 or more. Of several
// starts it takes the last, and it passes over the trial loads by which the
// server fits a model to memory. It reads the last 64 MiB, and no line of more than 4 KiB.
func ReadLog(text []byte) Log { return publicLog(llamalog.Read(text)) }

func publicLog(read llamalog.Log) Log {
	log := Log{Threads: read.Threads, Model: publicLoad(read.Model)}
	if read.Draft != nil {
		log.Draft = new(publicLoad(*read.Draft))
	}
	return log
}

func publicLoad(l llamalog.Load) Load {
	load := Load{Layers: l.Layers, OffloadedLayers: l.OffloadedLayers, KeyType: l.KeyType, ValueType: l.ValueType, FlashAttention: l.FlashAttention}
	for _, b := range l.Buffers {
		load.Buffers = append(load.Buffers, Buffer{Use: Use(b.Use), Type: b.Type, Bytes: b.Bytes})
	}
	return load
}
