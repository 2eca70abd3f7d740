// Package ggufwrite lays out GGUF files in memory: whole ones, and for tests
// headers that need not be sound.
package ggufwrite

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
	f := File{records: tensors}
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		f.Set(key, keys[key])
	}
	return f.header()
}

// File collects keys and tensors, in the order given. The zero value is empty.
type File struct {
	pairs, records [][]byte
	data           []byte
}

// Set adds a key, under the GGUF type that its value has in Go.
func (f *File) Set(key string, value any) {
	f.pairs = append(f.pairs, Bytes(key, typeOf(value), value))
}

// SetUint adds a count.
func (f *File) SetUint(key string, n int) { f.Set(key, uint32(n)) }

func typeOf(v any) []byte {
	array := func(element uint32, n int) []byte { return Bytes(uint32(9), element, uint64(n)) }
	switch v := v.(type) {
	case uint16:
		return Bytes(uint32(2))
	case uint32:
		return Bytes(uint32(4))
	case int32:
		return Bytes(uint32(5))
	case float32:
		return Bytes(uint32(6))
	case bool:
		return Bytes(uint32(7))
	case string:
		return Bytes(uint32(8))
	case []int32:
		return array(5, len(v))
	case []float32:
		return array(6, len(v))
	case []bool:
		return array(7, len(v))
	case []string:
		return array(8, len(v))
	}
	panic(fmt.Sprintf("ggufwrite: no GGUF type for %T", v))
}

// AddF32 adds the tensor name.weight. It takes the dimensions in file order: the input first.
func (f *File) AddF32(name string, values []float32, dims ...int) { f.add(name, 0, values, dims) }

// AddF16 is AddF32 for a tensor whose values are the bits of half-precision numbers.
func (f *File) AddF16(name string, bits []uint16, dims ...int) { f.add(name, 1, bits, dims) }

func (f *File) add(name string, tensorType uint32, values any, dims []int) {
	record := Bytes(name+".weight", uint32(len(dims)))
	for _, d := range dims {
		record = Bytes(record, uint64(d))
	}
	f.records = append(f.records, Bytes(record, tensorType, uint64(len(f.data))))
	f.data = aligned(append(f.data, Bytes(values)...))
}

// Bytes returns the whole file.
func (f *File) Bytes() []byte { return append(aligned(f.header()), f.data...) }

func (f *File) header() []byte {
	return slices.Concat(Preamble(uint64(len(f.records)), uint64(len(f.pairs))), slices.Concat(f.pairs...), slices.Concat(f.records...))
}

func aligned(b []byte) []byte {
	const alignment = 32
	return append(b, make([]byte, -len(b)&(alignment-1))...)
}
