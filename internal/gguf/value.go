package gguf

import (
	"iter"
	"maps"
	"math"
)

// Metadata is a model's keys and values, from a File or from an Info. A getter
// reports false if the key is absent or holds another kind of value.
type Metadata interface {
	// Has reports whether the key is there, whatever it holds.
	Has(key string) bool
	// String returns a string.
	String(key string) (string, bool)
	// Bool returns a boolean.
	Bool(key string) (bool, bool)
	// Uint returns an integer of any width that is not negative.
	Uint(key string) (uint64, bool)
	// Uints returns an array of such integers, or a single one as an array of one.
	// In an array, booleans count as 0 and 1.
	Uints(key string) ([]uint64, bool)
	// Floats returns an array of numbers.
	Floats(key string) ([]float32, bool)
	// Strings returns an array of strings.
	Strings(key string) ([]string, bool)
}

// kind is the type of a value, numbered as in the file.
type kind uint32

const (
	kindUint8 kind = iota
	kindInt8
	kindUint16
	kindInt16
	kindUint32
	kindInt32
	kindFloat32
	kindBool
	kindString
	kindArray
	kindUint64
	kindInt64
	kindFloat64
)

// width is the size of a value in bytes, or 0 if it has no fixed size.
func (k kind) width() int { return widths[k] }

var widths = map[kind]int{
	kindUint8: 1, kindInt8: 1, kindBool: 1,
	kindUint16: 2, kindInt16: 2,
	kindUint32: 4, kindInt32: 4, kindFloat32: 4,
	kindUint64: 8, kindInt64: 8, kindFloat64: 8,
}

func (k kind) signed() bool {
	return k == kindInt8 || k == kindInt16 || k == kindInt32 || k == kindInt64
}

func (k kind) integer() bool {
	return k.signed() || k == kindUint8 || k == kindUint16 || k == kindUint32 || k == kindUint64
}

// value says where in the header a key's elements lie.
type value struct {
	kind       kind // of the elements, for an array
	array      bool
	count      int
	start, end int
}

// littleEndian reads an unsigned integer of up to eight bytes.
func littleEndian(s string) (n uint64) {
	if len(s) == 8 {
		return uint64(s[0]) | uint64(s[1])<<8 | uint64(s[2])<<16 | uint64(s[3])<<24 |
			uint64(s[4])<<32 | uint64(s[5])<<40 | uint64(s[6])<<48 | uint64(s[7])<<56
	}
	for i := len(s) - 1; i >= 0; i-- {
		n = n<<8 | uint64(s[i])
	}
	return n
}

// Has implements Metadata.
func (f *File) Has(key string) bool {
	_, ok := f.values[key]
	return ok
}

// Keys lists the keys, in no order.
func (f *File) Keys() iter.Seq[string] { return maps.Keys(f.values) }

// String implements Metadata.
func (f *File) String(key string) (string, bool) {
	v, ok := f.values[key]
	if !ok || v.array || v.kind != kindString {
		return "", false
	}
	return f.header[v.start+8 : v.end], true
}

// Bool implements Metadata.
func (f *File) Bool(key string) (bool, bool) {
	v, ok := f.values[key]
	if !ok || v.array || v.kind != kindBool {
		return false, false
	}
	return f.header[v.start] != 0, true
}

// Uint implements Metadata.
func (f *File) Uint(key string) (uint64, bool) {
	if !f.values[key].array {
		if one, ok := f.Uints(key); ok {
			return one[0], true
		}
	}
	return 0, false
}

// Uints implements Metadata.
func (f *File) Uints(key string) ([]uint64, bool) {
	v, ok := f.values[key]
	if !ok || !v.kind.integer() && (v.kind != kindBool || !v.array) {
		return nil, false
	}
	width, signed := v.kind.width(), v.kind.signed()
	out := make([]uint64, v.count)
	for i := range out {
		out[i] = littleEndian(f.header[v.start+i*width:][:width])
		if signed && out[i]>>(8*width-1) != 0 {
			return nil, false
		}
	}
	return out, true
}

// Floats implements Metadata. It reads arrays of float32, float64 and int32.
func (f *File) Floats(key string) ([]float32, bool) {
	v, ok := f.values[key]
	if !ok || !v.array || v.kind != kindFloat32 && v.kind != kindFloat64 && v.kind != kindInt32 {
		return nil, false
	}
	width := v.kind.width()
	out := make([]float32, v.count)
	for i := range out {
		switch n := littleEndian(f.header[v.start+i*width:][:width]); v.kind {
		case kindFloat32:
			out[i] = math.Float32frombits(uint32(n))
		case kindFloat64:
			out[i] = float32(math.Float64frombits(n))
		default:
			out[i] = float32(int32(n))
		}
	}
	return out, true
}

// Strings implements Metadata. The strings share the File's memory.
func (f *File) Strings(key string) ([]string, bool) {
	v, ok := f.values[key]
	if !ok || !v.array || v.kind != kindString {
		return nil, false
	}
	out := make([]string, v.count)
	rest := f.header[v.start:v.end]
	for i := range out {
		// The lengths were checked, but the file may have changed before it was copied.
		if len(rest) < 8 {
			return nil, false
		}
		n := littleEndian(rest[:8])
		if n > uint64(len(rest)-8) {
			return nil, false
		}
		out[i], rest = rest[8:8+n], rest[8+n:]
	}
	return out, true
}
