package main

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math"
)

// safetensors is a parsed file: the length of a JSON header, the header, and the data.
type safetensors struct {
	entries map[string]struct {
		Type    string `json:"dtype"`
		Shape   []int  `json:"shape"`
		Offsets [2]int `json:"data_offsets"`
	}
	data []byte
}

func parseSafetensors(file []byte) (*safetensors, error) {
	if len(file) < 8 || binary.LittleEndian.Uint64(file) > uint64(len(file)-8) {
		return nil, errors.New("model.safetensors ends within its header")
	}
	end := 8 + binary.LittleEndian.Uint64(file)
	s := &safetensors{data: file[end:]}
	if err := json.Unmarshal(file[8:end], &s.entries); err != nil {
		return nil, fmt.Errorf("the header of model.safetensors: %w", err)
	}
	delete(s.entries, "__metadata__")
	return s, nil
}

// take removes a BF16 tensor, and returns its values and its shape, rows first.
func (s *safetensors) take(name string) (values []float32, shape []int, err error) {
	entry, found := s.entries[name]
	delete(s.entries, name)
	n := 1
	for _, length := range entry.Shape {
		n *= length
	}
	from, to := entry.Offsets[0], entry.Offsets[1]
	switch {
	case !found:
		return nil, nil, fmt.Errorf("there is no tensor %s", name)
	case entry.Type != "BF16":
		return nil, nil, fmt.Errorf("%s is %s, and only BF16 is converted", name, entry.Type)
	case from < 0 || to < from || to > len(s.data) || to-from != 2*n:
		return nil, nil, fmt.Errorf("the data of %s is cut short, or does not fit its shape", name)
	}
	values = make([]float32, n)
	for i := range values {
		values[i] = math.Float32frombits(uint32(binary.LittleEndian.Uint16(s.data[from+2*i:])) << 16)
	}
	return values, entry.Shape, nil
}
