package gguf

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/bits"
)

// scanner walks a header through a small window, noting where the values lie.
// The first error sticks, and every later read gives zeros.
type scanner struct {
	r      io.ReaderAt
	size   int64
	pos    int64
	buf    []byte
	window []byte // the bytes from pos on that are already in buf
	err    error
}

func (s *scanner) fail(err error) {
	if s.err == nil {
		s.err, s.window = err, nil
	}
}

// has reports whether n more bytes lie within the limit and the file.
func (s *scanner) has(n uint64) bool {
	switch {
	case s.err != nil:
	case n > uint64(maxHeaderBytes-s.pos):
		s.fail(malformed("it claims more than the limit of %d MiB", maxHeaderBytes>>20))
	case int64(n) > s.size-s.pos:
		s.fail(fmt.Errorf("%w: it ends inside its header, after %d bytes; %s", ErrCutOff, s.size, cure))
	}
	return s.err == nil
}

func (s *scanner) skip(n uint64) {
	if n <= uint64(len(s.window)) {
		s.window = s.window[n:]
		s.pos += int64(n)
	} else if s.has(n) {
		s.window = nil
		s.pos += int64(n)
	}
}

// take returns the next n bytes, which are valid until the next read.
func (s *scanner) take(n int) []byte {
	if n > len(s.window) && !s.fill(n) {
		clear(s.buf[:n])
		return s.buf[:n]
	}
	b := s.window[:n]
	s.window = s.window[n:]
	s.pos += int64(n)
	return b
}

func (s *scanner) fill(n int) bool {
	if !s.has(uint64(n)) {
		return false
	}
	want := min(int64(len(s.buf)), s.size-s.pos, maxHeaderBytes-s.pos)
	got, err := s.r.ReadAt(s.buf[:want], s.pos)
	s.window = s.buf[:got]
	if got < n {
		if errors.Is(err, io.EOF) {
			err = fmt.Errorf("%w: it shrank while it was read; wait until it is written", ErrCutOff)
		}
		s.fail(err)
	}
	return got >= n
}

func (s *scanner) uint32() uint32 { return binary.LittleEndian.Uint32(s.take(4)) }
func (s *scanner) uint64() uint64 { return binary.LittleEndian.Uint64(s.take(8)) }

// count reads a number of things, and refuses one beyond its limit.
func (s *scanner) count(what string, limit uint64) int {
	n := s.uint64()
	if n > limit {
		s.fail(malformed("it claims %d %s, and the limit is %d", n, what, limit))
		return 0
	}
	return int(n)
}

func (s *scanner) preamble() (tensors, pairs int) {
	const magic = "GGUF"
	if start := s.take(int(min(4, max(s.size, 0)))); string(start) != magic[:len(start)] {
		s.fail(fmt.Errorf("%w: it does not start with %q; give a model in GGUF format", ErrNotGGUF, magic))
	}
	switch version := s.uint32(); {
	case version == 2 || version == 3:
	case version&0xFFFF == 0:
		s.fail(fmt.Errorf("%w that can be read here: it is big-endian; use the little-endian file", ErrNotGGUF))
	default:
		s.fail(fmt.Errorf("%w of version 2 or 3: it has version %d; convert the model again", ErrNotGGUF, version))
	}
	return s.count("tensors", maxTensors), s.count("keys", maxPairs)
}

func (s *scanner) pairs(n int) map[string]value {
	values := map[string]value{}
	for ; n > 0 && s.err == nil; n-- {
		key := string(s.take(s.count("bytes in a key", maxKeyBytes)))
		if _, twice := values[key]; twice {
			s.fail(malformed("it has the key %q twice", key))
		}
		values[key] = s.value(key)
	}
	return values
}

func (s *scanner) value(key string) value {
	v := value{kind: kind(s.uint32()), count: 1}
	if v.kind == kindArray {
		v.array, v.kind = true, kind(s.uint32())
		v.count = s.count(fmt.Sprintf("elements in %q", key), maxElements)
	}
	v.start = int(s.pos)
	switch {
	case v.kind == kindString:
		for i := 0; i < v.count && s.err == nil; i++ {
			s.skip(s.uint64())
		}
	case v.kind == kindArray:
		s.fail(malformed("%q is an array of arrays, which engines do not read", key))
	case v.kind.width() == 0:
		s.fail(malformed("%q has the unknown type %d", key, v.kind))
	default:
		s.skip(uint64(v.count * v.kind.width()))
	}
	v.end = int(s.pos)
	return v
}

// tensors reads n tensor records and returns them, with how many bytes of data they need.
func (s *scanner) tensors(n int) (list []Tensor, extent uint64) {
	const tooLarge = 1 << 56
	unknownAt := uint64(tooLarge) // the offset of the tensor before, if its type is unknown
	for i := 0; i < n && s.err == nil; i++ {
		name := string(s.take(s.count("bytes in a tensor's name", maxKeyBytes)))
		dimensions := s.uint32()
		if dimensions > maxDimensions {
			s.fail(malformed("tensor %d claims %d dimensions, and the limit is %d", i, dimensions, maxDimensions))
			break
		}
		elements := uint64(1)
		for range dimensions {
			high, low := bits.Mul64(elements, s.uint64())
			if elements = min(low, tooLarge); high != 0 {
				elements = tooLarge
			}
		}
		tensorType, offset := s.uint32(), s.uint64()
		if elements == tooLarge || offset >= tooLarge {
			s.fail(malformed("tensor %d has an impossible size or offset", i))
		}
		if offset > unknownAt && s.err == nil { // tensors lie one after the other
			list[i-1].Bytes = max(list[i-1].Bytes, int64(offset-unknownAt))
		}
		size, known := tensorBytes(tensorType, elements)
		if unknownAt = offset; known {
			unknownAt = tooLarge
		}
		list, extent = append(list, Tensor{Name: name, Bytes: int64(size)}), max(extent, offset+size)
	}
	return list, extent
}
