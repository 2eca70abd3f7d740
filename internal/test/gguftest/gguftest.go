// Package gguftest builds GGUF headers, sound or not, for tests.
package gguftest

import (
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
)

// Bytes lays values out as GGUF does: little-endian, a string after its length.
func Bytes(values ...any) (out []byte) {
	for _, v := range values {
		switch v := v.(type) {
		case string:
			out = append(binary.LittleEndian.AppendUint64(out, uint64(len(v))), v...)
		case []string:
			for _, s := range v {
				out = append(out, Bytes(s)...)
			}
		default:
			var err error
			if out, err = binary.Append(out, binary.LittleEndian, v); err != nil {
				panic(err)
			}
		}
	}
	return out
}

// Preamble starts a header that claims so many tensors and keys.
func Preamble(tensors, keys uint64) []byte { return Bytes([]byte("GGUF"), uint32(3), tensors, keys) }

// Header returns a header with the given keys and tensor records.
func Header(keys map[string]any, tensors ...[]byte) []byte {
	out := Preamble(uint64(len(tensors)), uint64(len(keys)))
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		out = append(out, Bytes(key, typeOf(keys[key]), keys[key])...)
	}
	return append(out, slices.Concat(tensors...)...)
}

func typeOf(v any) []byte {
	array := func(element uint32, n int) []byte { return Bytes(uint32(9), element, uint64(n)) }
	switch v := v.(type) {
	case uint16:
		return Bytes(uint32(2))
	case uint32:
		return Bytes(uint32(4))
	case int32:
		return Bytes(uint32(5))
	case bool:
		return Bytes(uint32(7))
	case string:
		return Bytes(uint32(8))
	case []int32:
		return array(5, len(v))
	case []float32:
		return array(6, len(v))
	case []string:
		return array(8, len(v))
	}
	panic(fmt.Sprintf("gguftest: no GGUF type for %T", v))
}
