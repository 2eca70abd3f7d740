package residency

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strings"
)

// CacheType is the type of the elements of a KV cache, by its ggml name.
type CacheType string

// The cache types. The empty type means F16.
const (
	F32   CacheType = "f32"
	F16   CacheType = "f16"
	BF16  CacheType = "bf16"
	Q8_0  CacheType = "q8_0"
	Q4_0  CacheType = "q4_0"
	Q4_1  CacheType = "q4_1"
	Q5_0  CacheType = "q5_0"
	Q5_1  CacheType = "q5_1"
	IQ4NL CacheType = "iq4_nl"
)

// bytes returns the size of a row of elements. Quantized types store whole
// blocks of 32, each with its scale.
func (t CacheType) bytes(elements int64) (int64, error) {
	blocks := elements/32 + min(elements%32, 1)
	switch CacheType(strings.ToLower(string(t))) {
	case F32:
		return mul(elements, 4), nil
	case F16, BF16, "":
		return mul(elements, 2), nil
	case Q8_0:
		return mul(blocks, 34), nil
	case Q4_0, IQ4NL:
		return mul(blocks, 18), nil
	case Q4_1:
		return mul(blocks, 20), nil
	case Q5_0:
		return mul(blocks, 22), nil
	case Q5_1:
		return mul(blocks, 24), nil
	}
	return 0, fmt.Errorf("unknown KV cache type %q; use f32, f16, bf16, q8_0, q4_0, q4_1, q5_0, q5_1 or iq4_nl", t)
}

// Layer is the shape of one layer's attention.
type Layer struct {
	// KVHeads is the number of key and value heads; 0 for a layer with no cache of its own.
	KVHeads int `json:"kv_heads"`
	// KeyLength is the number of elements in a head's key.
	KeyLength int `json:"key_length"`
	// ValueLength is the number of elements in a head's value; 0 under latent attention, whose one key serves as both.
	ValueLength int `json:"value_length"`
	// WindowTokens is how far back a sliding window reaches; absent if the layer keeps every token.
	WindowTokens int `json:"window_tokens,omitempty"`
	// StateBytes is the size of a recurrent layer's state, for each slot.
	StateBytes int64 `json:"state_bytes,omitempty"`
}

// KV describes a key and value cache.
type KV struct {
	// Layers has an entry for each layer of the model, and none if the layout is not known.
	Layers []Layer `json:"layers,omitempty"`
	// Tokens is the context length of one slot.
	Tokens int `json:"tokens"`
	// Slots is the number of parallel sequences; 0 means 1.
	Slots int `json:"slots,omitempty"`
	// KeyType is the type of the keys; empty means f16.
	KeyType CacheType `json:"key_type,omitempty"`
	// ValueType is the type of the values; empty means f16.
	ValueType CacheType `json:"value_type,omitempty"`
	// MicroBatch is how many tokens the engine computes at once, which a sliding window holds beside its own; 0 means 512.
	MicroBatch int `json:"micro_batch,omitempty"`
	// Unified is true if the slots share one cache, and so one micro-batch.
	Unified bool `json:"unified,omitempty"`
	// FullWindows is true if the engine keeps every token in the layers with a sliding window too.
	FullWindows bool `json:"full_windows,omitempty"`
	// PaddedValues is true if every layer's values take the room of the widest, as in llama.cpp without flash attention.
	PaddedValues bool `json:"padded_values,omitempty"`
}

// Bytes is the size of the cache, as llama.cpp lays it out. It fails for an unknown type or an impossible shape.
func (kv KV) Bytes() (int64, error) {
	return kv.sum(func(l Layer, perToken int64) int64 {
		return add(mul(perToken, kv.cells(l)), mul(l.StateBytes, int64(max(kv.Slots, 1))))
	})
}

// ReadBytes is how much of the cache one sequence moves to decode a token after so many.
// A recurrent state is read and written. It fails as Bytes does.
func (kv KV) ReadBytes(depth int) (int64, error) {
	kv.PaddedValues = false
	return kv.sum(func(l Layer, perToken int64) int64 {
		return add(mul(perToken, int64(max(min(depth, cmp.Or(l.WindowTokens, depth)), 0))), mul(l.StateBytes, 2))
	})
}

// cells counts the tokens that a layer has room for, in all slots together.
func (kv KV) cells(l Layer) int64 {
	tokens, slots := int64(kv.Tokens), int64(max(kv.Slots, 1))
	if l.WindowTokens == 0 || kv.FullWindows {
		return mul(tokens, slots)
	}
	caches, sharing := slots, int64(1)
	if kv.Unified {
		caches, sharing = 1, slots
	}
	const step = 256
	window := add(mul(int64(l.WindowTokens), sharing), int64(cmp.Or(kv.MicroBatch, 512)))
	return mul(caches, min(mul(tokens, sharing), add(window, step-1)/step*step))
}

func (kv KV) sum(size func(l Layer, perToken int64) int64) (int64, error) {
	if kv.Tokens < 0 || kv.Slots < 0 {
		return 0, fmt.Errorf("a KV cache cannot have %d tokens in %d slots", kv.Tokens, kv.Slots)
	}
	if kv.MicroBatch < 0 {
		return 0, fmt.Errorf("a micro-batch cannot have %d tokens", kv.MicroBatch)
	}
	var total, widest int64
	for _, l := range kv.Layers {
		if kv.PaddedValues {
			widest = max(widest, mul(int64(l.KVHeads), int64(l.ValueLength)))
		}
	}
	for i, l := range kv.Layers {
		if l.KVHeads < 0 || l.KeyLength < 0 || l.ValueLength < 0 || l.WindowTokens < 0 || l.StateBytes < 0 {
			return 0, fmt.Errorf("layer %d has a negative head count or length", i)
		}
		keys, err := kv.KeyType.bytes(mul(int64(l.KVHeads), int64(l.KeyLength)))
		if err != nil {
			return 0, err
		}
		width := mul(int64(l.KVHeads), int64(l.ValueLength))
		if width > 0 {
			width = max(width, widest)
		}
		values, err := kv.ValueType.bytes(width)
		if err != nil {
			return 0, err
		}
		total = add(total, size(l, add(keys, values)))
	}
	if total >= math.MaxInt64/2 {
		return 0, errors.New("the KV cache is too large to count; check the model's header and the context length")
	}
	return total, nil
}
