package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/x448/float16"

	"github.com/benchrow/benchrow/internal/gguf/ggufwrite"
)

// config is what is needed of config.json.
type config struct {
	Width       int     `json:"hidden_size"`
	FeedForward int     `json:"intermediate_size"`
	Blocks      int     `json:"num_hidden_layers"`
	Heads       int     `json:"num_attention_heads"`
	KVHeads     int     `json:"num_key_value_heads"`
	Context     int     `json:"max_position_embeddings"`
	Epsilon     float32 `json:"rms_norm_eps"`
	RopeBase    float32 `json:"rope_theta"`
	Vocabulary  int     `json:"vocab_size"`
	BOS         int     `json:"bos_token_id"`
	EOS         int     `json:"eos_token_id"`
}

// GGUF's numbers for a file of F16 matrices, and for two kinds of token.
const (
	mostlyF16    = 1
	tokenNormal  = 1
	tokenControl = 3
)

// convert makes a GGUF of a folder with SmolLM2's layout: Llama's shape in
// BF16, tied embeddings, and byte-level BPE.
func convert(folder string) ([]byte, error) {
	var c config
	if err := readJSON(folder, "config.json", &c); err != nil {
		return nil, err
	}
	var f ggufwrite.File
	f.Set("general.architecture", "llama")
	f.Set("general.name", modelName)
	f.Set("general.license", "apache-2.0")
	f.SetUint("general.file_type", mostlyF16)
	f.SetUint("llama.context_length", c.Context)
	f.SetUint("llama.embedding_length", c.Width)
	f.SetUint("llama.block_count", c.Blocks)
	f.SetUint("llama.feed_forward_length", c.FeedForward)
	f.SetUint("llama.attention.head_count", c.Heads)
	f.SetUint("llama.attention.head_count_kv", c.KVHeads)
	f.Set("llama.attention.layer_norm_rms_epsilon", c.Epsilon)
	f.SetUint("llama.rope.dimension_count", c.Width/c.Heads)
	f.Set("llama.rope.freq_base", c.RopeBase)
	f.SetUint("llama.vocab_size", c.Vocabulary)
	if err := errors.Join(addVocabulary(&f, folder, c), addWeights(&f, folder, c)); err != nil {
		return nil, err
	}
	return f.Bytes(), nil
}

func readJSON(folder, name string, into any) error {
	data, err := os.ReadFile(filepath.Join(folder, name))
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, into); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

func addVocabulary(f *ggufwrite.File, folder string, c config) error {
	var tokenizer struct {
		Added []struct {
			ID      int    `json:"id"`
			Content string `json:"content"`
		} `json:"added_tokens"`
		Model struct {
			Vocab  map[string]int `json:"vocab"`
			Merges []string       `json:"merges"`
		} `json:"model"`
	}
	var settings struct {
		Template string `json:"chat_template"`
	}
	if err := errors.Join(readJSON(folder, "tokenizer.json", &tokenizer), readJSON(folder, "tokenizer_config.json", &settings)); err != nil {
		return err
	}
	tokens, types := make([]string, c.Vocabulary), make([]int32, c.Vocabulary)
	for token, id := range tokenizer.Model.Vocab {
		tokens[id], types[id] = token, tokenNormal
	}
	for _, added := range tokenizer.Added {
		tokens[added.ID], types[added.ID] = added.Content, tokenControl
	}
	f.Set("tokenizer.ggml.model", "gpt2")
	f.Set("tokenizer.ggml.pre", "smollm")
	f.Set("tokenizer.ggml.tokens", tokens)
	f.Set("tokenizer.ggml.token_type", types)
	f.Set("tokenizer.ggml.merges", tokenizer.Model.Merges)
	f.SetUint("tokenizer.ggml.bos_token_id", c.BOS)
	f.SetUint("tokenizer.ggml.eos_token_id", c.EOS)
	f.Set("tokenizer.ggml.add_bos_token", false)
	f.Set("tokenizer.chat_template", settings.Template)
	return nil
}

func addWeights(f *ggufwrite.File, folder string, c config) error {
	file, err := os.ReadFile(filepath.Join(folder, "model.safetensors"))
	if err != nil {
		return err
	}
	source, err := readWeights(file)
	if err != nil {
		return err
	}
	type tensor struct {
		from, to     string
		rotatedHeads int
	}
	tensors := []tensor{{"embed_tokens", "token_embd", 0}, {"norm", "output_norm", 0}}
	for block := range c.Blocks {
		for _, t := range []tensor{
			{"input_layernorm", "attn_norm", 0},
			{"self_attn.q_proj", "attn_q", c.Heads},
			{"self_attn.k_proj", "attn_k", c.KVHeads},
			{"self_attn.v_proj", "attn_v", 0},
			{"self_attn.o_proj", "attn_output", 0},
			{"post_attention_layernorm", "ffn_norm", 0},
			{"mlp.gate_proj", "ffn_gate", 0},
			{"mlp.up_proj", "ffn_up", 0},
			{"mlp.down_proj", "ffn_down", 0},
		} {
			tensors = append(tensors, tensor{fmt.Sprintf("layers.%d.%s", block, t.from), fmt.Sprintf("blk.%d.%s", block, t.to), t.rotatedHeads})
		}
	}
	for _, t := range tensors {
		values, shape, err := source.take("model." + t.from + ".weight")
		if err != nil {
			return err
		}
		if len(shape) == 1 {
			f.AddF32(t.to, values, shape[0])
			continue
		}
		if t.rotatedHeads > 0 {
			values = interleave(values, shape[1], t.rotatedHeads)
		}
		bits := make([]uint16, len(values))
		for i, v := range values {
			bits[i] = float16.Fromfloat32(v).Bits()
		}
		f.AddF16(t.to, bits, shape[1], shape[0])
	}
	if len(source.entries) > 0 {
		return fmt.Errorf("there is no place for the tensors %v", slices.Sorted(maps.Keys(source.entries)))
	}
	return nil
}

// interleave takes the rows of each head from its two halves in turn. Hugging
// Face rotates a row with the one half a head on, and llama.cpp with its neighbour.
func interleave(values []float32, width, heads int) []float32 {
	out := make([]float32, 0, len(values))
	for head := range slices.Chunk(values, len(values)/heads) {
		half := len(head) / 2
		for at := 0; at < half; at += width {
			out = append(append(out, head[at:at+width]...), head[half+at:half+at+width]...)
		}
	}
	return out
}
