package gguf

import (
	"bytes"
	"encoding/json"
	"errors"
	"runtime"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/benchrow/benchrow/internal/gguf/ggufwrite"
)

func read(data []byte) (*File, error) { return Read(bytes.NewReader(data), int64(len(data))) }

// model has one Q4_K tensor of two blocks.
func model() []byte {
	header := ggufwrite.Header(map[string]any{
		"general.architecture": "llama", "negative": int32(-1), "flag": true, "shard": uint16(2),
		"tokens": []string{" ", "\n a\t", "", "\xff"}, "scores": []float32{-1.5},
	}, ggufwrite.Bytes("w", uint32(2), uint64(256), uint64(2), uint32(12), uint64(0)))
	return append(header, make([]byte, -len(header)&31+2*144)...)
}

func TestGetters(t *testing.T) {
	f, err := read(model())
	if err != nil {
		t.Fatal(err)
	}
	tokens, _ := f.Strings("tokens")
	scores, _ := f.Floats("scores")
	flag, _ := f.Bool("flag")
	shard, _ := f.Uint("shard")
	want := []any{"llama", []string{" ", "\n a\t", "", "\xff"}, []float32{-1.5}, true, uint64(2)}
	if diff := cmp.Diff(want, []any{f.Architecture(), tokens, scores, flag, shard}); diff != "" {
		t.Error(diff)
	}
	for _, key := range []string{"negative", "tokens", "flag", "absent"} {
		if n, ok := f.Uint(key); ok {
			t.Errorf("Uint(%q) = %d", key, n)
		}
	}
}

func TestEveryCutIsReported(t *testing.T) {
	whole := model()
	for n := range len(whole) {
		if _, err := read(whole[:n]); !errors.Is(err, ErrCutOff) {
			t.Fatalf("%d of %d bytes: got %v", n, len(whole), err)
		}
	}
}

func TestBadHeadersAllocateLittle(t *testing.T) {
	key := func(rest ...any) []byte {
		return ggufwrite.Bytes(ggufwrite.Preamble(0, 1), "k", ggufwrite.Bytes(rest...))
	}
	for name, c := range map[string]struct {
		data []byte
		want error
	}{
		"web page":      {[]byte("<html>"), ErrNotGGUF},
		"version 1":     {ggufwrite.Bytes([]byte("GGUF"), uint32(1)), ErrNotGGUF},
		"2^60 tokens":   {key(uint32(9), uint32(8), uint64(1<<60)), ErrMalformed},
		"2^20 tokens":   {key(uint32(9), uint32(8), uint64(1<<20)), ErrCutOff},
		"2^60 keys":     {ggufwrite.Preamble(0, 1<<60), ErrMalformed},
		"2^60 tensors":  {ggufwrite.Preamble(1<<60, 0), ErrMalformed},
		"long string":   {key(uint32(8), uint64(1<<63)), ErrMalformed},
		"nested array":  {key(uint32(9), uint32(9), uint64(1)), ErrMalformed},
		"unknown type":  {key(uint32(13)), ErrMalformed},
		"key twice":     {ggufwrite.Bytes(ggufwrite.Preamble(0, 2), "k", uint32(7), true, "k", uint32(7), true), ErrMalformed},
		"size overflow": {ggufwrite.Header(nil, ggufwrite.Bytes("w", uint32(2), uint64(1<<32), uint64(1<<32), uint32(0), uint64(0))), ErrMalformed},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := read(c.data)
		runtime.ReadMemStats(&after)
		if n := after.TotalAlloc - before.TotalAlloc; !errors.Is(err, c.want) || n > 256<<10 {
			t.Errorf("%s: got %v after allocating %d bytes, want %v", name, err, n, c.want)
		}
	}
}

func TestShapeIsTheSameFromFileAndJSON(t *testing.T) {
	for _, c := range []struct {
		key       string
		value     any
		heads     []int
		keyLength int
	}{
		{"m.unrelated", true, []int{8, 8}, 64},
		{"m.attention.head_count_kv", uint32(2), []int{2, 2}, 64},
		{"m.attention.head_count_kv", []int32{0, 4}, []int{0, 4}, 64},
		{"m.attention.head_count_kv", []int32(nil), nil, 64},
		{"m.full_attention_interval", uint32(2), []int{0, 8}, 64},
		{"m.attention.key_length", uint32(128), []int{8, 8}, 128},
	} {
		keys := map[string]any{
			"general.architecture": "m", "general.name": "M", "general.file_type": uint32(15), "m.block_count": uint32(2),
			"m.context_length": uint32(4096), "m.embedding_length": uint32(512), "m.attention.head_count": uint32(8), c.key: c.value,
		}
		f, err := read(ggufwrite.Header(keys))
		text, _ := json.Marshal(keys)
		var info Info
		if err := errors.Join(err, json.Unmarshal(text, &info)); err != nil {
			t.Fatal(err)
		}
		want := Shape{Architecture: "m", Name: "M", Quantization: "Q4_K_M", ContextLength: 4096, Blocks: 2, KVHeads: c.heads, KeyLength: c.keyLength, ValueLength: 64}
		if diff := cmp.Diff(want, f.Shape()) + cmp.Diff(want, info.Shape()); diff != "" {
			t.Errorf("%s = %v: %s", c.key, c.value, diff)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(model())
	f.Fuzz(func(t *testing.T, data []byte) {
		file, err := read(data)
		if err != nil {
			if !errors.Is(err, ErrCutOff) && !errors.Is(err, ErrMalformed) && !errors.Is(err, ErrNotGGUF) {
				t.Fatalf("untyped error: %v", err)
			}
			return
		}
		file.Shape()
		for key := range file.values {
			file.String(key)
			file.Strings(key)
			file.Bool(key)
			file.Uint(key)
			file.Floats(key)
		}
	})
}
