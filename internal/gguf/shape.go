package gguf

import (
	"cmp"
	"math"
	"slices"
)

// maxBlocks bounds the per-layer values of a Shape. Real models have fewer than 200.
const maxBlocks = 4096

// Shape is what admission needs to know of a model. A field that the metadata
// does not give is zero, empty or nil.
type Shape struct {
	// Architecture is the model family, such as "qwen3".
	Architecture string
	// Name is general.name. Ollama leaves it out of /api/show.
	Name string
	// Quantization names general.file_type, such as "Q4_K_M".
	Quantization string
	// ContextLength is the context the model was trained for, in tokens.
	ContextLength int
	// Blocks is the number of layers.
	Blocks int
	// KVHeads has one entry for each block. A block that keeps no KV cache has 0.
	KVHeads []int
	// KeyLength and ValueLength are the elements of one head's key and value.
	KeyLength, ValueLength int
}

// Shape returns the model's shape.
func (f *File) Shape() Shape { return shapeOf(f) }

// Shape returns the model's shape. A per-layer head count is there only if
// /api/show was asked with "verbose"; without it KVHeads is nil.
func (m Info) Shape() Shape { return shapeOf(m) }

func shapeOf(m Metadata) Shape {
	var s Shape
	s.Architecture, _ = m.String("general.architecture")
	s.Name, _ = m.String("general.name")
	if fileType, ok := m.Uint("general.file_type"); ok {
		s.Quantization = quantizations[fileType]
	}
	prefix := s.Architecture + "."
	// largest reads a number, or the largest of a per-layer array.
	largest := func(key string) int {
		all, _ := m.Uints(prefix + key)
		if len(all) == 0 || slices.Max(all) > math.MaxInt32 {
			return 0
		}
		return int(slices.Max(all))
	}
	s.ContextLength = largest("context_length")
	if blocks := largest("block_count"); blocks <= maxBlocks {
		s.Blocks = blocks
	}

	s.KeyLength, s.ValueLength = largest("attention.key_length"), largest("attention.value_length")
	if heads := largest("attention.head_count"); heads > 0 {
		headSize := largest("embedding_length") / heads
		s.KeyLength, s.ValueLength = cmp.Or(s.KeyLength, headSize), cmp.Or(s.ValueLength, headSize)
	}

	key := prefix + "attention.head_count_kv"
	if !m.Has(key) {
		key = prefix + "attention.head_count"
	}
	heads, _ := m.Uints(key)
	s.KVHeads = perLayer(heads, s.Blocks, largest("full_attention_interval"))
	return s
}

// perLayer gives each block its head count. A hybrid model may state one count
// and an interval: only the last block of each interval then has attention.
func perLayer(heads []uint64, blocks, interval int) []int {
	if blocks == 0 || len(heads) != 1 && len(heads) != blocks || slices.Max(heads) > math.MaxInt32 {
		return nil
	}
	out := make([]int, blocks)
	for i := range out {
		switch {
		case len(heads) == blocks:
			out[i] = int(heads[i])
		case interval == 0 || (i+1)%interval == 0:
			out[i] = int(heads[0])
		}
	}
	return out
}

var quantizations = map[uint64]string{
	0: "F32", 1: "F16", 2: "Q4_0", 3: "Q4_1", 7: "Q8_0", 8: "Q5_0", 9: "Q5_1",
	10: "Q2_K", 11: "Q3_K_S", 12: "Q3_K_M", 13: "Q3_K_L", 14: "Q4_K_S", 15: "Q4_K_M",
	16: "Q5_K_S", 17: "Q5_K_M", 18: "Q6_K", 19: "IQ2_XXS", 20: "IQ2_XS", 21: "Q2_K_S",
	22: "IQ3_XS", 23: "IQ3_XXS", 24: "IQ1_S", 25: "IQ4_NL", 26: "IQ3_S", 27: "IQ3_M",
	28: "IQ2_S", 29: "IQ2_M", 30: "IQ4_XS", 31: "IQ1_M", 32: "BF16", 36: "TQ1_0",
	37: "TQ2_0", 38: "MXFP4_MOE", 39: "NVFP4", 40: "Q1_0",
}
