package safetensors

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func file(header string, data int) []byte {
	return slices.Concat(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), []byte(header), make([]byte, data))
}

const sound = `{"b":{"dtype":"U8","shape":[2,3],"data_offsets":[4,10]},"__metadata__":{"format":"pt"},"a":{"dtype":"F32","shape":[],"data_offsets":[0,4]}}  `

func read(data []byte) ([]Tensor, error) { return Read(bytes.NewReader(data), int64(len(data))) }

func TestRead(t *testing.T) {
	got, err := read(file(sound, 10))
	start := int64(8 + len(sound))
	if diff := cmp.Diff([]Tensor{{"a", "F32", []int{}, start, 4}, {"b", "U8", []int{2, 3}, start + 4, 6}}, got); diff != "" || err != nil {
		t.Error(err, diff)
	}
}

var unsound = map[string][]byte{
	"ends within its header": file(sound, 0)[:40],
	"its tensors need more":  file(sound, 9),
	"git lfs pull":           []byte("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n"),
	"not a safetensors file": []byte("<!DOCTYPE html><html>Sign in</html>"),
	"the limit is":           []byte("\xff\xff\xff\xff\xff\xff\xff\xff{}"),
	"overlaps another":       file(`{"a":{"data_offsets":[0,4]},"b":{"data_offsets":[3,4]}}`, 4),
	"stands twice":           file(`{"a":{"data_offsets":[0,4]},"a":{"data_offsets":[0,1]}}`, 4),
	`at the tensor "a"`:      file(`{"a":{"data_offsets":[4,0]}}`, 4),
	"invalid JSON":           file(`{"a":`, 4),
}

func TestRefusals(t *testing.T) {
	for want, data := range unsound {
		if _, err := read(data); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(file(sound, 10))
	for _, data := range unsound {
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		tensors, _ := read(data)
		var end int64
		for _, tensor := range tensors {
			if tensor.Offset < end || tensor.Bytes < 0 || tensor.Offset+tensor.Bytes > int64(len(data)) {
				t.Fatalf("%+v lies outside the file, or within another tensor", tensor)
			}
			end = tensor.Offset + tensor.Bytes
		}
	})
}
