// Package gguf reads the metadata of GGUF model files. It never reads weights,
// and it returns strings byte for byte, so a token made of spaces survives.
//
// A header is checked against the file's size and the limits below before
// anything is allocated for its values, so the counts it claims cost nothing.
package gguf

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/benchrow/benchrow/internal/files"
)

// Limits on a header. The largest published vocabularies take 15 MiB and have
// about half a million merges.
const (
	maxHeaderBytes = 64 << 20
	maxPairs       = 1 << 16
	maxKeyBytes    = 1 << 10
	maxElements    = 1 << 21
	maxTensors     = 1 << 18
	maxDimensions  = 8
)

// The reasons for refusing a file. Open wraps them with the cause and the cure.
var (
	ErrNotGGUF   = errors.New("not a GGUF file")
	ErrCutOff    = errors.New("the GGUF file is cut off")
	ErrMalformed = errors.New("the GGUF header is damaged")
)

// File is the metadata of one GGUF file, held in memory. It needs no closing
// and is safe for concurrent use.
type File struct {
	header  string
	values  map[string]value
	tensors []Tensor
}

// Tensor is one tensor of a file.
type Tensor struct {
	// Name is such as "token_embd.weight".
	Name string
	// Bytes is its size. One of a type that is newer than this package reaches to the next, or if it is the last has a lower bound.
	Bytes int64
}

// Tensors lists the file's tensors. The caller must not change the list.
func (f *File) Tensors() []Tensor { return f.tensors }

// Open reads the metadata of the file at path and checks that all the tensor
// data which the header promises is there. A file that ends early, in the
// header or in the data, gives an error that wraps ErrCutOff. Of a split model
// only the given shard is read.
func Open(path string) (*File, error) {
	r, size, err := files.Open(path)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	f, err := Read(r, size)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return f, nil
}

// Read is Open for size bytes that are not in a file of their own.
func Read(r io.ReaderAt, size int64) (*File, error) {
	s := &scanner{r: r, size: size, buf: make([]byte, 64<<10)}
	tensors, pairs := s.preamble()
	values := s.pairs(pairs)
	headerBytes := s.pos
	list, extent := s.tensors(tensors)
	if s.err != nil {
		return nil, s.err
	}

	var header strings.Builder
	header.Grow(int(headerBytes))
	if _, err := io.CopyBuffer(&header, io.NewSectionReader(r, 0, headerBytes), s.buf); err != nil {
		return nil, err
	}
	if int64(header.Len()) < headerBytes {
		return nil, fmt.Errorf("%w: it shrank while it was read; wait until it is written", ErrCutOff)
	}
	f := &File{header: header.String(), values: values, tensors: list}
	if tensors > 0 {
		if err := f.checkData(uint64(s.pos), extent, uint64(size)); err != nil {
			return nil, err
		}
	}
	return f, nil
}

// checkData checks that extent bytes of tensor data fit after the header.
func (f *File) checkData(headerEnd, extent, size uint64) error {
	align := uint64(32)
	if f.Has("general.alignment") {
		align, _ = f.Uint("general.alignment")
		if align == 0 || align > 1<<30 {
			return malformed("general.alignment is not a number from 1 to 2^30")
		}
	}
	if want := (headerEnd+align-1)/align*align + extent; want > size {
		return fmt.Errorf("%w: it has %d bytes, but its tensors need %d; %s", ErrCutOff, size, want, cure)
	}
	return nil
}

const cure = "download or copy it again"

func malformed(format string, args ...any) error {
	return fmt.Errorf("%w: %s; %s", ErrMalformed, fmt.Sprintf(format, args...), cure)
}

// Architecture returns general.architecture, the prefix of the model's own
// keys, or "" if the file has none.
func (f *File) Architecture() string {
	arch, _ := f.String("general.architecture")
	return arch
}
