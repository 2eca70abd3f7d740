package main

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"

	"github.com/benchrow/benchrow/internal/safetensors"
)

// weights is a safetensors file, and those of its tensors that are not yet converted.
type weights struct {
	entries map[string]safetensors.Tensor
	file    []byte
}

func readWeights(file []byte) (*weights, error) {
	tensors, err := safetensors.Read(bytes.NewReader(file), int64(len(file)))
	if err != nil {
		return nil, fmt.Errorf("model.safetensors: %w", err)
	}
	w := &weights{entries: map[string]safetensors.Tensor{}, file: file}
	for _, t := range tensors {
		w.entries[t.Name] = t
	}
	return w, nil
}

// take removes a BF16 tensor, and returns its values and its shape, rows first.
func (w *weights) take(name string) (values []float32, shape []int, err error) {
	entry, found := w.entries[name]
	delete(w.entries, name)
	n := 1
	for _, length := range entry.Shape {
		n *= length
	}
	switch {
	case !found:
		return nil, nil, fmt.Errorf("there is no tensor %s", name)
	case entry.Type != "BF16":
		return nil, nil, fmt.Errorf("%s is %s, and only BF16 is converted", name, entry.Type)
	case entry.Bytes != 2*int64(n):
		return nil, nil, fmt.Errorf("the data of %s does not fit its shape", name)
	}
	values = make([]float32, n)
	data := w.file[entry.Offset:]
	for i := range values {
		values[i] = math.Float32frombits(uint32(binary.LittleEndian.Uint16(data[2*i:])) << 16)
	}
	return values, entry.Shape, nil
}
