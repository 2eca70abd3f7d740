package gguf

import (
	"bytes"
	"encoding/json"
	"iter"
	"maps"
)

// Info is GGUF metadata as JSON: the model_info of Ollama's /api/show. Unless
// that request set "verbose", its arrays are null or empty; Has then reports
// the key, and the getters report false.
type Info map[string]json.RawMessage

func decode[T any](raw json.RawMessage) (T, bool) {
	var v *T
	if json.Unmarshal(raw, &v) != nil || v == nil {
		var zero T
		return zero, false
	}
	return *v, true
}

// decodeArray holds an array to the limits of a file before it is allocated.
func decodeArray[T any](raw json.RawMessage) ([]T, bool) {
	commas := bytes.Count(raw, []byte(","))
	if len(raw) > maxHeaderBytes || commas >= maxElements {
		return nil, false
	}
	out := make([]T, 0, commas+1)
	if json.Unmarshal(raw, &out) != nil || len(out) == 0 {
		return nil, false
	}
	return out, true
}

// Has implements Metadata.
func (m Info) Has(key string) bool {
	_, ok := m[key]
	return ok
}

// Keys lists the keys, in no order.
func (m Info) Keys() iter.Seq[string] { return maps.Keys(m) }

// String implements Metadata.
func (m Info) String(key string) (string, bool) { return decode[string](m[key]) }

// Bool implements Metadata.
func (m Info) Bool(key string) (bool, bool) { return decode[bool](m[key]) }

// Uint implements Metadata.
func (m Info) Uint(key string) (uint64, bool) { return decode[uint64](m[key]) }

// Uints implements Metadata.
func (m Info) Uints(key string) ([]uint64, bool) {
	if bytes.IndexByte(m[key], '[') >= 0 {
		return decodeArray[uint64](bytes.ReplaceAll(bytes.ReplaceAll(m[key], []byte("true"), []byte("1")), []byte("false"), []byte("0")))
	}
	if n, ok := m.Uint(key); ok {
		return []uint64{n}, true
	}
	return nil, false
}

// Floats implements Metadata.
func (m Info) Floats(key string) ([]float32, bool) { return decodeArray[float32](m[key]) }

// Strings implements Metadata.
func (m Info) Strings(key string) ([]string, bool) { return decodeArray[string](m[key]) }
