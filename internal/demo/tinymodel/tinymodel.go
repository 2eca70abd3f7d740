// Package tinymodel generates a GGUF model of under two megabytes that real
// engines load and run. Its weights are random: it tests plumbing, and its
// answers and speeds say nothing about real models.
//
// Its vocabulary holds the words of package prose, so a generated prompt is as
// long under it as under a real tokenizer. A few weights are set by design: a
// chat reply opens with a letter from A to D, goes on in whole words, never
// says a word twice running, and never ends by itself.
package tinymodel

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"math"
	"os"

	"github.com/benchrow/benchrow/internal/gguf/ggufwrite"
	"github.com/benchrow/benchrow/internal/prose"
)

// DefaultContext is the trained context length that the model claims.
const DefaultContext = 131072

const (
	width       = 64
	blocks      = 2
	feedForward = 128
)

// Three channels of the embedding pass through the blocks untouched, and tell
// the output layer about the last token.
const (
	channelAlways  = iota // 1 for every token
	channelNewline        // 1 for a newline
	channelParity         // the parity of the id as 1 or -1; 0 for a newline
	reservedChannels
)

// Options chooses a variant. The zero value is the default model.
type Options struct {
	// SPM selects SentencePiece in place of byte-level BPE.
	SPM bool
	// Context is the trained context length; 0 means DefaultContext.
	Context int
	// PreTokenizer names the BPE split rule; empty means "qwen2".
	PreTokenizer string
}

// Write writes the model. The same options give the same bytes everywhere.
func Write(w io.Writer, o Options) error {
	if o.Context < 0 || o.Context > math.MaxInt32 {
		return fmt.Errorf("tiny model: a context of %d tokens is out of range", o.Context)
	}
	v := o.Vocabulary()
	var f ggufwrite.File
	describe(&f, v, cmp.Or(o.Context, DefaultContext))
	addWeights(&f, v)
	_, err := w.Write(f.Bytes())
	return err
}

// WriteFile writes the model to path, replacing any file there.
func WriteFile(path string, o Options) error {
	var model bytes.Buffer
	if err := Write(&model, o); err != nil {
		return err
	}
	return os.WriteFile(path, model.Bytes(), 0o644)
}

func describe(f *ggufwrite.File, v Vocab, context int) {
	f.Set("general.architecture", "llama")
	f.Set("general.name", "benchrow tiny (random weights)")
	f.SetUint("general.file_type", 0)
	f.SetUint("llama.context_length", context)
	f.SetUint("llama.embedding_length", width)
	f.SetUint("llama.block_count", blocks)
	f.SetUint("llama.feed_forward_length", feedForward)
	f.SetUint("llama.attention.head_count", 1)
	f.SetUint("llama.attention.head_count_kv", 1)
	f.Set("llama.attention.layer_norm_rms_epsilon", float32(1e-5))
	f.SetUint("llama.rope.dimension_count", width)
	f.Set("llama.rope.freq_base", float32(10000))
	f.SetUint("llama.vocab_size", len(v.Tokens))
	f.Set("tokenizer.ggml.model", v.Model)
	f.Set("tokenizer.ggml.tokens", v.Tokens)
	f.Set("tokenizer.ggml.token_type", v.Types)
	if v.isSPM() {
		f.Set("tokenizer.ggml.scores", make([]float32, len(v.Tokens)))
		f.Set("tokenizer.ggml.add_space_prefix", false)
	} else {
		f.Set("tokenizer.ggml.pre", v.Pre)
		f.Set("tokenizer.ggml.merges", v.Merges)
	}
	f.SetUint("tokenizer.ggml.bos_token_id", v.BOS)
	f.SetUint("tokenizer.ggml.eos_token_id", v.EOS)
	f.Set("tokenizer.ggml.add_bos_token", false)
	f.Set("tokenizer.chat_template", ChatTemplate)
}

func addWeights(f *ggufwrite.File, v Vocab) {
	r := prose.NewRandom("tiny model")
	ones := make([]float32, width)
	for i := range ones {
		ones[i] = 1
	}
	f.AddF32("token_embd", embedding(r, v), width, len(v.Tokens))
	for b := range blocks {
		name := func(part string) string { return fmt.Sprintf("blk.%d.%s", b, part) }
		matrix := func(part string, in, out, zeroRows int, scale float32) {
			values := uniform(r, in*out, scale)
			clear(values[:zeroRows*in])
			f.AddF32(name(part), values, in, out)
		}
		f.AddF32(name("attn_norm"), ones, width)
		// Attention is sharp and strong, so that the reply depends on the prompt.
		matrix("attn_q", width, width, 0, 0.5)
		matrix("attn_k", width, width, 0, 0.25)
		matrix("attn_v", width, width, 0, 0.25)
		matrix("attn_output", width, width, reservedChannels, 0.25)
		f.AddF32(name("ffn_norm"), ones, width)
		matrix("ffn_gate", width, feedForward, 0, 0.125)
		matrix("ffn_up", width, feedForward, 0, 0.125)
		matrix("ffn_down", feedForward, width, reservedChannels, 0.125)
	}
	f.AddF32("output_norm", ones, width)
	f.AddF32("output", output(r, v), width, len(v.Tokens))
}

func embedding(r *prose.Random, v Vocab) []float32 {
	values := uniform(r, width*len(v.Tokens), 1)
	for id := range v.Tokens {
		row := values[id*width:]
		row[channelAlways], row[channelNewline], row[channelParity] = 1, 0, parity(id)
	}
	row := values[v.newline()*width:]
	row[channelNewline], row[channelParity] = 1, 0
	return values
}

// output forbids every token, then allows the letters after a newline only,
// and each word after a token of the other parity only.
func output(r *prose.Random, v Vocab) []float32 {
	values := make([]float32, width*len(v.Tokens))
	for id := range v.Tokens {
		values[id*width+channelAlways] = -100
	}
	allow := func(id int, always, newline, parity float32) {
		row := values[id*width:]
		copy(row, uniform(r, width, 0.125))
		row[channelAlways], row[channelNewline], row[channelParity] = always, newline, parity
	}
	for _, letter := range []string{"A", "B", "C", "D"} {
		allow(v.ids[letter], -30, 45, 0)
	}
	for _, word := range Words() {
		id := v.ids[v.spell(" "+word)]
		allow(id, 0, 0, -12*parity(id))
	}
	return values
}

func parity(id int) float32 { return float32(1 - id%2*2) }

// uniform draws n values between -scale and scale. With a power of two for the
// scale nothing is rounded, so every processor gets the same bits.
func uniform(r *prose.Random, n int, scale float32) []float32 {
	values := make([]float32, n)
	for i := range values {
		values[i] = float32(r.Below(1<<16)-1<<15) / (1 << 15) * scale
	}
	return values
}
