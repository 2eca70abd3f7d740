package residency

import (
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
	// KVHeads is the number of key and value heads; 0 for a layer with no cache.
	KVHeads int `json:"kv_heads"`
	// KeyLength is the number of elements in a head's key.
	KeyLength int `json:"key_length"`
	// ValueLength is the number of elements in a head's value.
	ValueLength int `json:"value_length"`
}

// KV describes a key and value cache.
type KV struct {
	// Layers has an entry for each layer of the model.
	Layers []Layer `json:"layers,omitempty"`
	// Tokens is the context length of one slot.
	Tokens int `json:"tokens"`
	// Slots is the number of parallel sequences; 0 means 1.
	Slots int `json:"slots,omitempty"`
	// KeyType is the type of the keys; empty means f16.
	KeyType CacheType `json:"key_type,omitempty"`
	// ValueType is the type of the values; empty means f16.
	ValueType CacheType `json:"value_type,omitempty"`
}

// Bytes sums the cache over the layers. A layer with a sliding window is
// counted in full. It fails for an unknown type or an impossible shape.
func (kv KV) Bytes() (int64, error) {
	if kv.Tokens < 0 || kv.Slots < 0 {
		return 0, fmt.Errorf("a KV cache cannot have %d tokens in %d slots", kv.Tokens, kv.Slots)
	}
	var perToken int64
	for i, l := range kv.Layers {
		if l.KVHeads < 0 || l.KeyLength < 0 || l.ValueLength < 0 {
			return 0, fmt.Errorf("layer %d has a negative head count or length", i)
		}
		keys, err := kv.KeyType.bytes(mul(int64(l.KVHeads), int64(l.KeyLength)))
		if err != nil {
			return 0, err
		}
		values, err := kv.ValueType.bytes(mul(int64(l.KVHeads), int64(l.ValueLength)))
		if err != nil {
			return 0, err
		}
		perToken = add(perToken, add(keys, values))
	}
	total := mul(perToken, mul(int64(kv.Tokens), int64(max(kv.Slots, 1))))
	if total >= math.MaxInt64/2 {
		return 0, errors.New("the KV cache is too large to count; check the model's header and the context length")
	}
	return total, nil
}
