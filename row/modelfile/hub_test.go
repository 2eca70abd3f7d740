package modelfile

import (
	"encoding/binary"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/benchrow/benchrow/internal/safetensors"
)

func weightsFile(sizes map[string]int) string {
	var entries []string
	at := 0
	for _, name := range slices.Sorted(maps.Keys(sizes)) {
		entries = append(entries, fmt.Sprintf(`%q:{"dtype":"BF16","shape":[%d],"data_offsets":[%d,%d]}`, name, sizes[name]/2, at, at+sizes[name]))
		at += sizes[name]
	}
	header := "{" + strings.Join(entries, ",") + "}"
	return string(binary.LittleEndian.AppendUint64(nil, uint64(len(header)))) + header + strings.Repeat("\x00", at)
}

func folder(t *testing.T, dir string, contents map[string]string) string {
	t.Helper()
	for name, text := range contents {
		if err := os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700); err != nil {
			t.Fatal(err)
		}
		write(t, filepath.Join(dir, name), []byte(text))
	}
	return dir
}

const (
	smallConfig = `{"model_type":"llama","num_hidden_layers":1,"num_attention_heads":4,"num_key_value_heads":2,"hidden_size":32,"max_position_embeddings":99,"vocab_size":7}`
	one, two    = "model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors"
	twoShards   = `{"weight_map":{"a":"` + one + `","b":"` + two + `","c":"` + one + `"}}`
)

var someWeights = weightsFile(map[string]int{"model.embed_tokens.weight": 10, "model.layers.0.mlp.up_proj.weight": 100})

func TestAModelInTheCache(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HF_HUB_CACHE", "")
	t.Setenv("HUGGINGFACE_HUB_CACHE", "")
	t.Setenv("HF_HOME", home)
	root := folder(t, filepath.Join(home, "hub", "models--Org--Small-1.5B"), map[string]string{"refs/main": "abc123\n", "blobs/1": someWeights, "snapshots/def456/config.json": "{}"})
	dir := folder(t, filepath.Join(root, "snapshots", "abc123"), map[string]string{
		"config.json": "\ufeff" + smallConfig, "model.safetensors.index.json": twoShards, two: weightsFile(map[string]int{"lm_head.weight": 20}),
		"consolidated.safetensors": someWeights, "chat_template.jinja": "", "modeling.py": "", "README.md": "", "._config.json": "",
	})
	if err := os.Symlink("../../blobs/1", filepath.Join(dir, one)); err != nil {
		t.Skip(err)
	}
	for _, name := range []string{"Org/Small-1.5B", "Org/Small-1.5B@abc", "hf.co/Org/Small-1.5B/tree/main", root, dir, filepath.Join(dir, one)} {
		m, err := OpenHub(name)
		if err != nil {
			t.Fatal(name, err)
		}
		var pinned []string
		for _, f := range m.Pins("model") {
			pinned = append(pinned, filepath.Base(f.Path))
		}
		kv, _ := m.KV(10, 1, "", "").Bytes()
		got := []any{m.Name, m.Revision, m.Dir, m.Architecture, m.Quantization, m.TrainedContextTokens, m.WeightsBytes, m.GPUBytes, m.BytesPerToken, kv, pinned}
		want := []any{
			"Org/Small-1.5B", "abc123", dir, "llama", "BF16", 99, int64(130), int64(130), int64(120), int64(10 * 2 * 2 * 8 * 2),
			[]string{one, two, "chat_template.jinja", "config.json", "consolidated.safetensors", "model.safetensors.index.json", "modeling.py"},
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Error(name, diff)
		}
	}
	for name, want := range map[string]string{
		"Org/Other": "`hf download Org/Other`", "Org/Small-1.5B@v2": "`hf download Org/Small-1.5B --revision v2`", "": "no model is named",
		"Org/Small-1.5B@def": "complete it with `hf download Org/Small-1.5B --revision def456`", "./gone": "there is no folder", "Org/Small-1.5B@a/../b": "there is no folder",
	} {
		if _, err := OpenHub(name); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", name, err, want)
		}
	}
}

func TestFoldersThatAreNoWholeModel(t *testing.T) {
	const index = "model.safetensors.index.json"
	for want, contents := range map[string]map[string]string{
		`lacks the shard "` + two: {index: twoShards, one: someWeights},
		"has 1 of its 2 shards":   {two: someWeights},
		"is cut off":              {"config.json": smallConfig, "model.safetensors": someWeights[:len(someWeights)-1]},
		"config.json is damaged":  {"config.json": "{", "model.safetensors": someWeights},
		"config.json":             {"model.safetensors": someWeights},
		"outside its folder":      {index: `{"weight_map":{"a":"../x"}}`},
		"is an adapter":           {"adapter_config.json": "{}", "adapter_model.safetensors": someWeights},
		"only safetensors":        {"pytorch_model.bin": ""},
		"llama-row":               {"m.gguf": ""},
	} {
		if _, err := OpenHub(folder(t, t.TempDir(), contents)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	stale := folder(t, t.TempDir(), map[string]string{"config.json": smallConfig, index: twoShards, "model-00001-of-00001.safetensors": someWeights})
	if m, err := OpenHub(stale); err != nil || m.WeightsBytes != 110 {
		t.Errorf("with the index of its source, a conversion gives %+v and %v", m, err)
	}
}

func described(t *testing.T, text string, tensors ...safetensors.Tensor) *Model {
	t.Helper()
	c, err := parseConfig([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	var m Model
	m.describeHub(c, tensors)
	return &m
}

func TestWhatATokenReadsOfSafetensors(t *testing.T) {
	var tensors []safetensors.Tensor
	for name, size := range map[string]int64{
		"model.language_model.embed_tokens.weight": 1, "model.language_model.layers.0.self_attn.q_proj.qweight": 20,
		"model.language_model.layers.0.mlp.shared_experts.up_proj.weight": 300, "model.language_model.layers.0.mlp.experts.gate_up_proj_blocks": 8000,
		"model.language_model.layers.1.eh_proj.weight": 1e5, "mtp.layers.0.mlp.up_proj.weight": 1e5, "model.visual.blocks.0.attn.qkv.weight": 1e5,
		"model.language_model.embed_tokens_per_layer.weight": 1e5,
	} {
		tensors = append(tensors, safetensors.Tensor{Name: name, Type: "I32", Bytes: size})
	}
	m := described(t, `{"quantization_config":{"quant_method":"awq","bits":4},"vision_config":{},"text_config":{"num_hidden_layers":1,"num_experts":8,"num_experts_per_tok":2}}`, tensors...)
	if m.WeightsBytes != 408321 || m.GPUBytes != 8321 || m.BytesPerToken != 2321 || !m.Experts || !m.Vision || m.Quantization != "awq-4bit" {
		t.Errorf("the account is %+v", m)
	}
	if m := described(t, `{"num_hidden_layers":1,"quantization":{"bits":3}}`, tensors...); m.BytesPerToken != 0 || m.Quantization != "mlx-3bit" {
		t.Errorf("with experts of an unknown share, the account is %+v", m)
	}
}

// configs gives the bytes of each cache at 8192 tokens, or 0 if it is unknown.
var configs = map[string]int64{
	`{"model_type":"gemma3","text_config":{"model_type":"gemma3_text","hidden_size":2560,"num_hidden_layers":34,"sliding_window":1024}}`: (5*8192 + 29*1536) * 4 * 256 * 4,

	`{"num_hidden_layers":2,"num_attention_heads":64,"num_key_value_heads":8,"head_dim":64,"sliding_window":128,"layer_types":["sliding_attention","full_attention"]}`: (768 + 8192) * 8 * 64 * 4,

	`{"num_hidden_layers":2,"num_attention_heads":8,"hidden_size":512,"sliding_window":32,"use_sliding_window":false}`: 2 * 8192 * 512 * 4,

	`{"model_type":"mistral","num_hidden_layers":2,"num_attention_heads":8,"hidden_size":512,"sliding_window":4096}`: 2 * 4608 * 512 * 4,

	`{"num_hidden_layers":61,"num_attention_heads":128,"hidden_size":7168,"kv_lora_rank":512,"qk_rope_head_dim":64,"v_head_dim":128}`: 61 * 8192 * 576 * 2,

	`{"num_hidden_layers":40,"num_attention_heads":16,"num_key_value_heads":2,"head_dim":256,"full_attention_interval":4,
	"linear_num_value_heads":32,"linear_value_head_dim":128,"linear_key_head_dim":128}`: 8192*20<<10 + 30*4*32*128*128,

	`{"num_hidden_layers":3,"num_attention_heads":2,"head_dim":64,"hybrid_override_pattern":"M-*","time_step_limit":[0.0,Infinity],"note":"NaN"}`: 8192 * 128 * 4,

	`{"num_hidden_layers":3,"num_attention_heads":8,"num_key_value_heads":4,"head_dim":256,"global_head_dim":512,"num_global_key_value_heads":1,"num_kv_shared_layers":1,
	"sliding_window":512,"layer_types":["sliding_attention","full_attention","full_attention"]}`: 1024*4*256*4 + 8192*512*4,

	`{"num_hidden_layers":1,"num_attention_heads":8,"head_dim":64,"sliding_window":128}`:        0,
	`{"num_hidden_layers":1,"num_attention_heads":8,"head_dim":64,"layer_types":["new_kind"]}`:  0,
	`{"num_hidden_layers":1,"num_attention_heads":8,"head_dim":64,"compress_rates":[4]}`:        0,
	`{"num_hidden_layers":99999999,"num_attention_heads":8,"head_dim":64,"text_config":"none"}`: 0,
	`null`: 0,
}

func TestTheCacheOfAConfig(t *testing.T) {
	for text, want := range configs {
		m := described(t, text)
		if got, err := m.KV(8192, 1, "", "").Bytes(); got != want || err != nil || (want == 0) != (m.Layers == nil) {
			t.Errorf("%s: %d bytes in %d layers (%v), want %d", text, got, len(m.Layers), err, want)
		}
	}
}

func FuzzConfig(f *testing.F) {
	for text := range configs {
		f.Add([]byte(text), "model.layers.0.mlp.experts.0.weight")
	}
	f.Fuzz(func(t *testing.T, data []byte, tensor string) {
		c, err := parseConfig(data)
		if err != nil {
			return
		}
		var m Model
		m.describeHub(c, []safetensors.Tensor{{Name: tensor, Bytes: 1000}, {Name: "model.layers.0.norm.weight", Bytes: 1}})
		if _, err := m.KV(0, 1, "", "").Bytes(); len(m.Layers) > maxBlocks || m.BytesPerToken > m.WeightsBytes || err != nil && !strings.Contains(err.Error(), "too large") {
			t.Fatalf("the account is %+v: %v", m, err)
		}
	})
}
