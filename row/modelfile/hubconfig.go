package modelfile

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/internal/files"
	"github.com/benchrow/benchrow/internal/textfile"
	"github.com/benchrow/benchrow/residency"
)

// Limits on config.json. Real models have fewer than 200 layers.
const (
	maxConfigBytes = 8 << 20
	maxBlocks      = 4096
	maxCount       = 1 << 27
)

// config is config.json, with the text model's keys laid over the outer ones.
// Families name one thing differently, and give one name different types.
type config struct {
	architecture string
	keys         map[string]json.RawMessage
}

// implied has the defaults of transformers that published files leave out.
var implied = map[string]string{
	"gemma2":      `{"sliding_window_pattern":2}`,
	"gemma3_text": `{"sliding_window_pattern":6,"num_attention_heads":8,"num_key_value_heads":4,"head_dim":256,"vocab_size":262208,"max_position_embeddings":131072}`,
	"llama4_text": `{"sliding_window_pattern":4}`,
	"qwen3_next":  `{"full_attention_interval":4}`,
	"mistral":     `{"use_sliding_window":true}`,
	"mixtral":     `{"use_sliding_window":true}`,
	"phi3":        `{"use_sliding_window":true}`,
	"starcoder2":  `{"use_sliding_window":true}`,
}

// pythonNumber finds what Python writes though JSON lacks it, and the strings that may spell the same.
var pythonNumber = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|-?Infinity|NaN`)

func readConfig(path string) (config, error) {
	data, err := files.Read(path, maxConfigBytes)
	if err != nil {
		return config{}, err
	}
	c, err := parseConfig(data)
	if err != nil {
		return config{}, fmt.Errorf("%s is damaged: %w", path, err)
	}
	return c, nil
}

func parseConfig(data []byte) (c config, err error) {
	text, err := textfile.UTF8(data)
	if err != nil {
		return c, err
	}
	text = pythonNumber.ReplaceAllStringFunc(text, func(s string) string {
		if s[0] == '"' {
			return s
		}
		return "null"
	})
	if err := json.Unmarshal([]byte(text), &c.keys); err != nil {
		return c, err
	}
	c.architecture = value[string](c, "model_type")
	for _, key := range []string{"thinker_config", "llm_config", "language_config", "text_config"} {
		maps.Copy(c.keys, c.section(key).keys)
	}
	maps.DeleteFunc(c.keys, func(_ string, raw json.RawMessage) bool { return string(raw) == "null" })
	var defaults map[string]json.RawMessage
	if json.Unmarshal([]byte(implied[value[string](c, "model_type")]), &defaults) == nil {
		maps.Copy(defaults, c.keys)
		c.keys = defaults
	}
	return c, nil
}

// value is the zero value if the key is absent or of another type.
func value[T any](c config, key string) (v T) {
	if json.Unmarshal(c.keys[key], &v) != nil {
		var zero T
		return zero
	}
	return v
}

func (c config) section(key string) config {
	return config{keys: value[map[string]json.RawMessage](c, key)}
}

func (c config) is(key, literal string) bool { return string(c.keys[key]) == literal }

func (c config) has(keys ...string) bool {
	return slices.ContainsFunc(keys, func(key string) bool { return c.keys[key] != nil })
}

// count reads the first of the keys that has a plausible count.
func (c config) count(keys ...string) int {
	for _, key := range keys {
		if n := value[int](c, key); n > 0 && n <= maxCount {
			return n
		}
	}
	return 0
}

func (c config) blocks() int {
	return cmp.Or(c.count("num_hidden_layers", "n_layer", "n_layers", "num_layers"), len(value[[]string](c, "layers_block_type")))
}

// quantization is such as "awq-4bit" or "fp8", and empty if the weights are as they were trained.
func (c config) quantization() string {
	q := c.section("quantization_config")
	method := cmp.Or(value[string](q, "quant_algo"), value[string](q, "quant_method"))
	if mlx := c.section("quantization"); mlx.has("bits") {
		q, method = mlx, "mlx"
	}
	bits := cmp.Or(q.count("bits", "w_bit"), q.section("config_groups").section("group_0").section("weights").count("num_bits"))
	for _, n := range []int{4, 8} {
		if q.is(fmt.Sprintf("load_in_%dbit", n), "true") {
			bits = n
		}
	}
	if method == "" || bits == 0 {
		return method
	}
	return fmt.Sprintf("%s-%dbit", method, bits)
}

// attention is what a layer keeps. The values are those of layer_types.
type attention string

const (
	full      attention = "full_attention"
	sliding   attention = "sliding_attention"
	recurrent attention = "linear_attention"
	stateless attention = "mlp"
)

// otherNames has the words of other families, and the letters of hybrid_override_pattern.
var otherNames = map[attention]attention{
	"attention": full, "*": full, "chunked_attention": sliding, "mamba": recurrent, "conv": recurrent, "M": recurrent,
	"moe": stateless, "E": stateless, "-": stateless,
}

// kinds says what each layer keeps, or nothing if that cannot be told.
func (c config) kinds(blocks, window int) []attention {
	every := func(period int, others attention) []attention {
		kinds := slices.Repeat([]attention{others}, blocks)
		for i := period - 1; i < blocks; i += period {
			kinds[i] = full
		}
		return kinds
	}
	switch {
	case c.has("compress_rates", "compress_ratios", "linear_attn_config", "cross_attention_layers", "block_configs"):
		return nil
	case c.has("layer_types"):
		return value[[]attention](c, "layer_types")
	case c.has("layers_block_type"):
		return value[[]attention](c, "layers_block_type")
	case c.has("hybrid_override_pattern"):
		var kinds []attention
		for letter := range strings.SplitSeq(value[string](c, "hybrid_override_pattern"), "") {
			if kinds = append(kinds, attention(letter)); len(kinds) > blocks {
				break
			}
		}
		return kinds
	case c.count("full_attention_interval") > 0:
		return every(c.count("full_attention_interval"), recurrent)
	case c.has("mamba_d_state", "ssm_state_size", "state_size", "full_attn_idxs", "attn_type_list", "layer_group_size", "block_types"):
		return nil
	case window == 0 || c.is("use_sliding_window", "false"):
		return every(1, full)
	case c.count("sliding_window_pattern") > 0:
		return every(c.count("sliding_window_pattern"), sliding)
	case c.is("use_sliding_window", "true") && !c.has("max_window_layers"):
		return every(blocks+1, sliding)
	}
	return nil
}

// layers lays out the KV cache, or gives nothing if that cannot be done.
func (c config) layers() []residency.Layer {
	blocks, heads := c.blocks(), c.count("num_attention_heads", "n_head", "n_heads")
	if blocks == 0 || blocks > maxBlocks || heads == 0 {
		return nil
	}
	size := cmp.Or(c.count("head_dim", "attention_head_dim", "kv_channels"), c.count("hidden_size", "n_embd", "d_model")/heads)
	local := residency.Layer{KVHeads: cmp.Or(c.count("num_key_value_heads", "multi_query_group_num"), heads), KeyLength: size, ValueLength: cmp.Or(c.count("v_head_dim"), size)}
	if c.is("multi_query", "true") {
		local.KVHeads = 1
	}
	if rank := c.count("kv_lora_rank"); rank > 0 {
		local = residency.Layer{KVHeads: 1, KeyLength: rank + c.count("qk_rope_head_dim")}
	}
	global := residency.Layer{
		KVHeads:   cmp.Or(c.count("num_global_key_value_heads"), local.KVHeads),
		KeyLength: cmp.Or(c.count("global_head_dim"), local.KeyLength), ValueLength: cmp.Or(c.count("global_head_dim"), local.ValueLength),
	}
	local.WindowTokens = c.count("sliding_window", "attention_chunk_size")
	shapes := map[attention]residency.Layer{full: global, recurrent: {StateBytes: c.stateBytes()}, stateless: {}}
	if local.WindowTokens > 0 {
		shapes[sliding] = local
	}
	kinds := c.kinds(blocks, local.WindowTokens)
	if len(kinds) != blocks || local.KeyLength == 0 {
		return nil
	}
	layers := make([]residency.Layer, blocks)
	for i, kind := range kinds[:max(blocks-c.count("num_kv_shared_layers"), 0)] {
		var known bool
		if layers[i], known = shapes[cmp.Or(otherNames[kind], kind)]; !known {
			return nil
		}
	}
	return layers
}

// stateBytes sizes a recurrent layer's state in single precision, without its short convolution.
func (c config) stateBytes() int64 {
	heads := c.count("linear_num_value_heads", "mamba_num_heads", "mamba_n_heads")
	width := min(int64(heads)*int64(c.count("linear_value_head_dim", "mamba_head_dim", "mamba_d_head")), maxCount)
	return 4 * width * int64(c.count("linear_key_head_dim", "ssm_state_size", "mamba_d_state"))
}
