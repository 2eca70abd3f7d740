package modelfile

import (
	"cmp"
	"iter"
	"regexp"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/internal/gguf"
	"github.com/benchrow/benchrow/residency"
)

type metadata interface {
	gguf.Metadata
	Shape() gguf.Shape
	Keys() iter.Seq[string]
}

// header reads the keys that start with a GGUF model's architecture.
type header struct {
	keys metadata
	gguf.Shape
}

func (h header) has(key string) bool { return h.keys.Has(h.Architecture + "." + key) }

// count reads a plausible number, or 0.
func (h header) count(key string) int {
	if n, _ := h.keys.Uint(h.Architecture + "." + key); n <= maxCount {
		return int(n)
	}
	return 0
}

// perBlock reads an array with a number for each block, or nothing.
func (h header) perBlock(key string) []uint64 {
	if all, _ := h.keys.Uints(h.Architecture + "." + key); len(all) == h.Blocks {
		return all
	}
	return nil
}

// family is what llama.cpp knows of an architecture without being told by the file.
type family struct {
	period     int  // the last of so many layers has no window; 1 if the file's window is ignored
	window     int  // if the file names none
	interval   int  // only the last of so many layers has attention
	caching    int  // the layers after so many share an earlier one's cache
	sideBySide bool // every layer has both attention and a recurrent state
}

var families = map[string]family{
	"gemma2": {period: 2, window: 4096}, "gemma3": {period: 6}, "gemma3n": {period: 5, caching: 20},
	"gpt-oss": {period: 2}, "gptoss": {period: 2}, "llama4": {period: 4, window: 8192},
	"cohere2": {period: 4}, "olmo2": {period: 4}, "exaone4": {period: 4}, "afmoe": {period: 4},
	"llama": {period: 1}, "mistral3": {period: 1}, "phi3": {period: 1}, "qwen2": {period: 1}, "qwen3": {period: 1},
	"qwen3next": {interval: 4}, "qwen35": {interval: 4}, "qwen35moe": {interval: 4}, "falcon-h1": {sideBySide: true},
}

// understood matches the keys under "attention." that are followed here, or that leave the cache as it is.
var understood = regexp.MustCompile(`^(head_count(_kv)?|(key|value)_length(_mla|_swa)?|sliding_window(_pattern)?|shared_kv_layers|` +
	`causal|clamp_kqv|max_alibi_bias|temperature_length|group_norm_groups|\w*(scale|epsilon|lora_rank))$`)

// layers lays out the KV cache as llama.cpp does, or gives nothing if that cannot be done.
func (h header) layers() []residency.Layer {
	for key := range h.keys.Keys() {
		if name, ok := strings.CutPrefix(key, h.Architecture+".attention."); ok && !understood.MatchString(name) {
			return nil
		}
	}
	f := families[h.Architecture]
	windows, known := h.windows(f)
	if !known || h.KVHeads == nil {
		return nil
	}
	layers, state, feedForward := make([]residency.Layer, h.Blocks), h.stateBytes(), h.perBlock("feed_forward_length")
	caching := cmp.Or(f.caching, h.Blocks-h.count("attention.shared_kv_layers")-h.count("nextn_predict_layers"))
	for i := range min(caching, h.Blocks) {
		l := &layers[i]
		attends := h.KVHeads[i] > 0 && (f.interval == 0 || h.has("full_attention_interval") || slices.Contains(h.KVHeads, 0) || (i+1)%f.interval == 0)
		if attends {
			l.KVHeads, l.KeyLength, l.ValueLength, l.WindowTokens = h.KVHeads[i], h.KeyLength, h.ValueLength, windows[i]
		}
		if l.WindowTokens > 0 {
			l.KeyLength, l.ValueLength = cmp.Or(h.count("attention.key_length_swa"), l.KeyLength), cmp.Or(h.count("attention.value_length_swa"), l.ValueLength)
		}
		if attends && h.has("attention.key_length_mla") {
			l.KVHeads, l.ValueLength = 1, 0
			if rank := h.count("attention.kv_lora_rank"); rank > 0 {
				l.KeyLength = rank + h.count("rope.dimension_count")
			}
		}
		// Where blocks take turns at being a feed-forward network, those have no state.
		onlyFeedsForward := feedForward != nil && feedForward[i] > 0 && slices.Contains(feedForward, 0)
		if f.sideBySide || !attends && !onlyFeedsForward {
			l.StateBytes = state
		}
	}
	if state > 0 && !slices.ContainsFunc(layers, func(l residency.Layer) bool { return l.StateBytes > 0 }) {
		return nil // some layers are recurrent, and nothing says which
	}
	return layers
}

// windows gives each block's sliding window, or 0.
func (h header) windows(f family) (windows []int, known bool) {
	const size, pattern = "attention.sliding_window", "attention.sliding_window_pattern"
	windows = make([]int, h.Blocks)
	window := h.count(size)
	if !h.has(size) {
		window = f.window
	}
	if window == 0 {
		_, readable := h.keys.Uint(h.Architecture + "." + size)
		return windows, readable || !h.has(size) && !h.has(pattern)
	}
	slides, period := h.perBlock(pattern), cmp.Or(h.count(pattern), f.period)
	if slides == nil && period == 0 {
		return nil, false
	}
	for i := range windows {
		if slides != nil && slides[i] != 0 || slides == nil && (i+1)%period != 0 {
			windows[i] = window
		}
	}
	return windows, true
}

// stateBytes sizes a recurrent layer's state and its short convolution, which are kept in single precision.
func (h header) stateBytes() int64 {
	n := func(key string) float64 { return float64(h.count(key)) }
	past := max(n("ssm.conv_kernel")-1, 0)
	elements := past*(n("ssm.inner_size")+2*n("ssm.group_count")*n("ssm.state_size")) + n("ssm.state_size")*n("ssm.inner_size")
	switch {
	case h.has("wkv.head_size"):
		elements = n("embedding_length") * (n("wkv.head_size") + cmp.Or(n("token_shift_count"), 2))
	case h.has("shortconv.l_cache"):
		elements = n("embedding_length") * max(n("shortconv.l_cache")-1, 0)
	case h.has("kda.head_dim"):
		elements = n("attention.head_count") * n("kda.head_dim") * (3*past + n("kda.head_dim"))
	}
	return 4 * int64(min(elements, 1<<56))
}
