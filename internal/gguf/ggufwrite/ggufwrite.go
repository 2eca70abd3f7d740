// Package ggufwrite lays out a GGUF file in memory.
package ggufwrite

import (
	"encoding/binary"
	"math"
	"slices"
)

// GGUF's numbers for the value types used here.
const (
	ggufUint32  = 4
	ggufInt32   = 5
	ggufFloat32 = 6
	ggufBool    = 7
	ggufString  = 8
	ggufArray   = 9
)

const (
	ggufVersion   = 3
	ggufAlignment = 32
	tensorF32     = 0
	tensorF16     = 1
)

// File collects keys and tensors, in the order given. The zero value is empty.
type File struct {
	pairs, records, data buffer
	nPairs, nTensors     int
}

func (f *File) key(name string, kind int) *buffer {
	f.nPairs++
	return f.pairs.text(name).u32(kind)
}

func (f *File) array(name string, kind, n int) *buffer {
	return f.key(name, ggufArray).u32(kind).u64(n)
}

func (f *File) SetString(name, v string)        { f.key(name, ggufString).text(v) }
func (f *File) SetUint(name string, v int)      { f.key(name, ggufUint32).u32(v) }
func (f *File) SetFloat(name string, v float32) { f.key(name, ggufFloat32).floats(v) }

func (f *File) SetFalse(name string) {
	b := f.key(name, ggufBool)
	*b = append(*b, 0)
}

func (f *File) SetFloats(name string, values []float32) {
	f.array(name, ggufFloat32, len(values)).floats(values...)
}

func (f *File) SetStrings(name string, values []string) {
	b := f.array(name, ggufString, len(values))
	for _, v := range values {
		b.text(v)
	}
}

func (f *File) SetInts(name string, values []int32) {
	b := f.array(name, ggufInt32, len(values))
	for _, v := range values {
		b.u32(int(v))
	}
}

// AddF32 adds the tensor name.weight. It takes the dimensions in file order: the input first.
func (f *File) AddF32(name string, values []float32, dims ...int) {
	f.record(name, tensorF32, dims)
	f.data.floats(values...).align()
}

// AddF16 is AddF32 for a tensor whose values are the bits of half-precision numbers.
func (f *File) AddF16(name string, bits []uint16, dims ...int) {
	f.record(name, tensorF16, dims)
	for _, v := range bits {
		f.data = binary.LittleEndian.AppendUint16(f.data, v)
	}
	f.data.align()
}

func (f *File) record(name string, kind int, dims []int) {
	f.nTensors++
	f.records.text(name + ".weight").u32(len(dims))
	for _, d := range dims {
		f.records.u64(d)
	}
	f.records.u32(kind).u64(len(f.data))
}

// Bytes returns the whole file.
func (f *File) Bytes() []byte {
	head := buffer("GGUF")
	head.u32(ggufVersion).u64(f.nTensors).u64(f.nPairs)
	head = slices.Concat(head, f.pairs, f.records)
	head.align()
	return append(head, f.data...)
}

type buffer []byte

func (b *buffer) u32(v int) *buffer {
	*b = binary.LittleEndian.AppendUint32(*b, uint32(v))
	return b
}

func (b *buffer) u64(v int) *buffer {
	*b = binary.LittleEndian.AppendUint64(*b, uint64(v))
	return b
}

func (b *buffer) text(s string) *buffer {
	b.u64(len(s))
	*b = append(*b, s...)
	return b
}

func (b *buffer) floats(values ...float32) *buffer {
	for _, v := range values {
		*b = binary.LittleEndian.AppendUint32(*b, math.Float32bits(v))
	}
	return b
}

func (b *buffer) align() {
	for len(*b)%ggufAlignment != 0 {
		*b = append(*b, 0)
	}
}
