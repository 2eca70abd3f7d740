package main

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/x448/float16"

	"github.com/benchrow/benchrow/internal/gguf"
	"github.com/benchrow/benchrow/tokenize"
)

type madeUp struct {
	name  string
	shape []int
}

// oneBlock is a model of width 8, with two heads and one KV head, in the order in which it is converted.
func oneBlock() []madeUp {
	return []madeUp{
		{"embed_tokens", []int{4, 8}}, {"norm", []int{8}},
		{"layers.0.input_layernorm", []int{8}},
		{"layers.0.self_attn.q_proj", []int{8, 8}}, {"layers.0.self_attn.k_proj", []int{4, 8}},
		{"layers.0.self_attn.v_proj", []int{4, 8}}, {"layers.0.self_attn.o_proj", []int{8, 8}},
		{"layers.0.post_attention_layernorm", []int{8}},
		{"layers.0.mlp.gate_proj", []int{2, 8}}, {"layers.0.mlp.up_proj", []int{2, 8}}, {"layers.0.mlp.down_proj", []int{8, 2}},
	}
}

// value is exact in both BF16 and F16, and tells the tensor and the row.
func value(tensor, row int) float32 { return -float32(10*tensor+row) / 4 }

func writeFolder(t *testing.T, tensors []madeUp, spoil func([]byte) []byte) string {
	t.Helper()
	header, data := `{"__metadata__":{"format":"pt"}`, []byte{}
	for i, m := range tensors {
		from := len(data)
		for row := range m.shape[0] {
			for range append(slices.Clone(m.shape), 1)[1] {
				data = binary.LittleEndian.AppendUint16(data, uint16(math.Float32bits(value(i, row))>>16))
			}
		}
		header += fmt.Sprintf(`,"model.%s.weight":{"dtype":"BF16","shape":%s,"data_offsets":[%d,%d]}`,
			m.name, strings.ReplaceAll(fmt.Sprint(m.shape), " ", ","), from, len(data))
	}
	header += "}"
	dir := t.TempDir()
	for name, text := range map[string]string{
		"model.safetensors": string(spoil(slices.Concat(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), []byte(header), data))),
		"config.json": `{"hidden_size":8,"intermediate_size":2,"num_hidden_layers":1,"num_attention_heads":2,"num_key_value_heads":1,
			"max_position_embeddings":64,"rms_norm_eps":1e-5,"rope_theta":100000,"vocab_size":4,"bos_token_id":0,"eos_token_id":0}`,
		"tokenizer.json":        `{"added_tokens":[{"id":0,"content":"<end>"}],"model":{"vocab":{"ab":3,"<end>":0,"a":1,"b":2},"merges":["a b"]}}`,
		"tokenizer_config.json": `{"chat_template":"{{ messages }}"}`,
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestConvert(t *testing.T) {
	model, err := convert(writeFolder(t, oneBlock(), bytes.Clone))
	if err != nil {
		t.Fatal(err)
	}
	file, err := gguf.Read(bytes.NewReader(model), int64(len(model)))
	if err != nil {
		t.Fatal(err)
	}
	if s := file.Shape(); s.Quantization != "F16" || s.ContextLength != 64 || s.KeyLength != 4 || !slices.Equal(s.KVHeads, []int{1}) {
		t.Errorf("shape: %+v", s)
	}
	var names []string
	for _, tensor := range file.Tensors() {
		names = append(names, strings.TrimSuffix(strings.TrimPrefix(tensor.Name, "blk.0."), ".weight"))
	}
	if got, want := strings.Join(names, " "), "token_embd output_norm attn_norm attn_q attn_k attn_v attn_output ffn_norm ffn_gate ffn_up ffn_down"; got != want {
		t.Errorf("tensors: %s, want %s", got, want)
	}

	// Every tensor here is a multiple of the alignment, so the data has no padding.
	var want []byte
	rotated := map[int][]int{3: {0, 2, 1, 3, 4, 6, 5, 7}, 4: {0, 2, 1, 3}}
	for i, m := range oneBlock() {
		for row := range m.shape[0] {
			if rows := rotated[i]; rows != nil {
				row = rows[row]
			}
			if len(m.shape) == 1 {
				want = binary.LittleEndian.AppendUint32(want, math.Float32bits(value(i, row)))
			} else {
				want = append(want, bytes.Repeat(binary.LittleEndian.AppendUint16(nil, float16.Fromfloat32(value(i, row)).Bits()), m.shape[1])...)
			}
		}
	}
	if !bytes.HasSuffix(model, want) {
		t.Errorf("the weights are\n%x, want\n%x", model[len(model)-len(want):], want)
	}

	path := filepath.Join(t.TempDir(), "model.gguf")
	if err := os.WriteFile(path, model, 0o644); err != nil {
		t.Fatal(err)
	}
	tokenizer, err := tokenize.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	if n := tokenizer.Count("abb<end>"); n != 3 {
		t.Errorf("ab, b and <end> are counted as %d tokens", n)
	}
	if template, _ := file.String("tokenizer.chat_template"); template != "{{ messages }}" {
		t.Errorf("template: %q", template)
	}
}

func TestConvertRefusesWhatItWouldGetWrong(t *testing.T) {
	for _, c := range []struct {
		tensors []madeUp
		spoil   func([]byte) []byte
		want    string
	}{
		{oneBlock()[1:], bytes.Clone, "no tensor model.embed_tokens.weight"},
		{append(oneBlock(), madeUp{"bias", []int{8}}), bytes.Clone, "no place for the tensors [model.bias.weight]"},
		{oneBlock(), func(b []byte) []byte { return b[:len(b)-1] }, "is cut off"},
		{oneBlock(), func(b []byte) []byte { return b[:20] }, "ends within its header"},
		{oneBlock(), func(b []byte) []byte { return bytes.Replace(b, []byte(`"BF16"`), []byte(` "F16"`), 1) }, "only BF16"},
	} {
		if _, err := convert(writeFolder(t, c.tensors, c.spoil)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}
