// Package safetensors reads the header of a safetensors file, and never the weights.
package safetensors

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/benchrow/benchrow/internal/files"
	"github.com/benchrow/benchrow/internal/jsontree"
	"github.com/benchrow/benchrow/internal/textfile"
)

// Limits on a header. Hugging Face's own client reads at most 25 MB of one.
const (
	maxHeaderBytes = 32 << 20
	maxValues      = 1 << 21
)

const cure = "download or copy it again"

// Tensor is one tensor of a file.
type Tensor struct {
	// Name is such as "model.embed_tokens.weight", and Type such as "BF16".
	Name, Type string
	// Shape has the rows first. Quantized weights are packed into integers, so it does not count parameters.
	Shape []int
	// Offset is where its data starts in the file, and Bytes its size.
	Offset, Bytes int64
}

// Open lists the tensors of the file at path in the order of their data, and checks that all the data is there.
func Open(path string) ([]Tensor, error) {
	f, size, err := files.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	tensors, err := Read(f, size)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return tensors, nil
}

// Read is Open for size bytes that are not in a file of their own.
func Read(r io.ReaderAt, size int64) ([]Tensor, error) {
	header, err := readHeader(r, size)
	if err != nil {
		return nil, err
	}
	repeated, err := jsontree.Check(header, jsontree.Limits{MaxValues: maxValues})
	if err == nil && len(repeated) > 0 {
		err = errors.New("a name stands twice")
	}
	var entries map[string]json.RawMessage
	if err == nil {
		err = json.Unmarshal(header, &entries)
	}
	if err != nil {
		return nil, fmt.Errorf("its safetensors header is damaged (%w); %s", err, cure)
	}
	delete(entries, "__metadata__")

	start := 8 + int64(len(header))
	tensors := make([]Tensor, 0, len(entries))
	for name, raw := range entries {
		var e struct {
			Type    string  `json:"dtype"`
			Shape   []int   `json:"shape"`
			Offsets []int64 `json:"data_offsets"`
		}
		if json.Unmarshal(raw, &e) != nil || len(e.Offsets) != 2 || e.Offsets[0] < 0 || e.Offsets[1] < e.Offsets[0] {
			return nil, fmt.Errorf("its safetensors header is damaged at the tensor %s; %s", textfile.Quote(name), cure)
		}
		if e.Offsets[1] > size-start {
			return nil, fmt.Errorf("the file is cut off: it has %d bytes, and its tensors need more; %s", size, cure)
		}
		tensors = append(tensors, Tensor{Name: name, Type: e.Type, Shape: e.Shape, Offset: start + e.Offsets[0], Bytes: e.Offsets[1] - e.Offsets[0]})
	}
	slices.SortFunc(tensors, func(a, b Tensor) int {
		return cmp.Or(cmp.Compare(a.Offset, b.Offset), cmp.Compare(a.Bytes, b.Bytes), cmp.Compare(a.Name, b.Name))
	})
	for _, t := range tensors {
		if t.Offset < start {
			return nil, fmt.Errorf("its safetensors header is damaged: the tensor %s overlaps another; %s", textfile.Quote(t.Name), cure)
		}
		start = t.Offset + t.Bytes
	}
	return tensors, nil
}

func readHeader(r io.ReaderAt, size int64) ([]byte, error) {
	cut := fmt.Errorf("the file is cut off: it ends within its header; %s", cure)
	opening := make([]byte, 16)
	n, err := r.ReadAt(opening, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	length := binary.LittleEndian.Uint64(opening)
	switch {
	case n < 10 || size < 10:
		return nil, cut
	case bytes.HasPrefix(opening, []byte("version https://")):
		return nil, errors.New("it is a Git LFS pointer, not the weights; run `git lfs pull` in its folder")
	case opening[8] != '{':
		return nil, fmt.Errorf("it is not a safetensors file; %s", cure)
	case length > maxHeaderBytes:
		return nil, fmt.Errorf("its header claims %d bytes, and the limit is %d; %s", length, maxHeaderBytes, cure)
	case int64(length) > size-8:
		return nil, cut
	}
	header := make([]byte, length)
	if n, err := r.ReadAt(header, 8); n < len(header) {
		return nil, err
	}
	return header, nil
}
