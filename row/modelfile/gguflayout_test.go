package modelfile

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/internal/gguf"
	"github.com/benchrow/benchrow/internal/gguf/ggufwrite"
	"github.com/benchrow/benchrow/internal/test/testenv"
	"github.com/benchrow/benchrow/residency"
)

// shape is a narrow model with a real one's attention. Its tensors are written as "name:ROWSxCOLUMNS"
// with w for the model's width; a name alone is a vector of that width.
type shape struct {
	architecture string
	blocks       int
	keys         map[string]any
	tensors      func(block int) string
	outside      string
}

const (
	width       = 64
	feedForward = " ffn_gate:wxw ffn_up:wxw ffn_down:wxw"
	experts     = " ffn_gate_inp:wx2 ffn_gate_exps:wxwx2 ffn_up_exps:wxwx2 ffn_down_exps:wxwx2"
	sandwich    = " ffn_norm post_attention_norm post_ffw_norm"
	untied      = "output:wx32"
)

func attends(heads, kvHeads, length int) string {
	return fmt.Sprintf("attn_norm attn_q:wx%d attn_k:wx%d attn_v:wx%[2]d attn_output:%[1]dxw", heads*length, kvHeads*length)
}

func normed(length int) string { return fmt.Sprintf(" attn_q_norm:%d attn_k_norm:%[1]d", length) }

func always(tensors string) func(int) string { return func(int) string { return tensors } }

// lastOf gives the last of each period one value, and the rest another.
func lastOf[T any](period, blocks int, last, rest T) []T {
	all := slices.Repeat([]T{rest}, blocks)
	for i := period - 1; i < blocks; i += period {
		all[i] = last
	}
	return all
}

func by(tensors []string) func(int) string { return func(block int) string { return tensors[block] } }

func heads(n int, kv any, length int, more ...any) map[string]any {
	keys := map[string]any{"attention.head_count": n, "attention.head_count_kv": kv, "attention.key_length": length, "attention.value_length": length}
	for pair := range slices.Chunk(more, 2) {
		keys[pair[0].(string)] = pair[1]
	}
	return keys
}

func gemma4(blocks, period, shared int, local, global int32) shape {
	rest := sandwich + feedForward
	return shape{"gemma4", blocks, heads(32, lastOf(period, blocks, global, local), 512,
		"attention.key_length_swa", 256, "attention.value_length_swa", 256, "attention.sliding_window", 1024, "attention.shared_kv_layers", shared,
		"attention.sliding_window_pattern", lastOf(period, blocks, false, true), "embedding_length_per_layer_input", 0),
		by(lastOf(period, blocks, attends(32, int(global), 512)+normed(512)+rest, attends(32, int(local), 256)+normed(256)+rest)), "rope_freqs:256"}
}

const mamba = "attn_norm ssm_in:wx6176 ssm_conv1d:4x4096 ssm_conv1d.bias:4096 ssm_dt.bias:32 ssm_a.:1x32 ssm_d.:1x32 ssm_norm:256x8 ssm_out:2048xw"

var mambaKeys = []any{"ssm.conv_kernel", 4, "ssm.inner_size", 2048, "ssm.state_size", 128, "ssm.time_step_rank", 32, "ssm.group_count", 8}

var shapes = map[string]shape{
	"Llama":       {"llama", 8, heads(32, 8, 128, "attention.sliding_window", 512), always(attends(32, 8, 128) + " ffn_norm" + feedForward), ""},
	"Gemma 2":     {"gemma2", 8, heads(16, 8, 256), always(attends(16, 8, 256) + sandwich + feedForward), ""},
	"Gemma 3 27B": {"gemma3", 62, heads(32, 16, 128, "attention.sliding_window", 1024), always(attends(32, 16, 128) + normed(128) + sandwich + feedForward), ""},
	"Gemma 4 31B": gemma4(60, 6, 0, 16, 4),
	"Gemma 4 E4B": gemma4(42, 6, 18, 2, 2),
	"gpt-oss": {"gpt-oss", 24, heads(64, 8, 64, "attention.sliding_window", 128, "expert_count", 2, "expert_used_count", 1, "expert_feed_forward_length", width),
		always(attends(64, 8, 64) + " post_attention_norm attn_sinks:64 attn_q.bias:4096 attn_k.bias:512 attn_v.bias:512 attn_output.bias:w" + experts +
			" ffn_gate_inp.bias:2 ffn_gate_exps.bias:wx2 ffn_up_exps.bias:wx2 ffn_down_exps.bias:wx2"), untied},
	"Llama 4": {"llama4", 8, heads(40, 8, 128, "expert_count", 16, "expert_used_count", 1, "expert_feed_forward_length", width, "interleave_moe_layer_step", 1),
		always(attends(40, 8, 128) + " ffn_norm" + strings.ReplaceAll(experts, "x2", "x16") + " ffn_gate_shexp:wxw ffn_up_shexp:wxw ffn_down_shexp:wxw"), ""},
	"Qwen 3.5": {"qwen35", 32, heads(16, 4, 256, "ssm.conv_kernel", 4, "ssm.inner_size", 4096, "ssm.state_size", 128, "ssm.time_step_rank", 32, "ssm.group_count", 16,
		"rope.dimension_count", 64, "rope.dimension_sections", []int32{11, 11, 10, 0}),
		by(lastOf(4, 32, "attn_norm attn_q:wx8192 attn_k:wx1024 attn_v:wx1024 attn_output:4096xw post_attention_norm"+normed(256)+feedForward,
			"attn_norm attn_qkv:wx8192 attn_gate:wx4096 ssm_conv1d:4x8192 ssm_dt.bias:32 ssm_a.:32 ssm_beta:wx32 ssm_alpha:wx32 ssm_norm:128 ssm_out:4096xw post_attention_norm"+feedForward)), ""},
	"Nemotron-H": {"nemotron_h", 24, heads(4, lastOf[int32](24, 24, 1, 0), 64, append(mambaKeys, "feed_forward_length", append(lastOf[int32](2, 23, width, 0), 0))...),
		by(append(lastOf(2, 23, "attn_norm ffn_up:wxw ffn_down:wxw", mamba), attends(4, 1, 64))), ""},
	"DeepSeek": {"deepseek2", 27, heads(16, 1, 576, "attention.value_length", 512, "attention.key_length_mla", 192, "attention.value_length_mla", 128,
		"attention.kv_lora_rank", 512, "rope.dimension_count", 64, "leading_dense_block_count", 27, "expert_feed_forward_length", width, "expert_shared_count", 0),
		always("attn_norm attn_kv_a_norm:512 attn_q:wx3072 attn_kv_a_mqa:wx576 attn_k_b:128x512x16 attn_v_b:512x128x16 attn_output:2048xw ffn_norm" + feedForward), ""},
}

func (s shape) metadata() map[string]any {
	own := map[string]any{
		"block_count": s.blocks, "context_length": 131072, "embedding_length": width, "feed_forward_length": width, "vocab_size": 32,
		"attention.layer_norm_rms_epsilon": float32(1e-6),
	}
	maps.Copy(own, s.keys)
	keys := map[string]any{"general.architecture": s.architecture, "tokenizer.ggml.model": "none"}
	for key, v := range own {
		if n, ok := v.(int); ok {
			v = uint32(n)
		}
		keys[s.architecture+"."+key] = v
	}
	return keys
}

// write makes the model's file, with a hole in the place of its weights.
func (s shape) write(t *testing.T) string {
	var records [][]byte
	var size uint64
	add := func(prefix, tensors string) {
		for tensor := range strings.FieldsSeq(tensors) {
			name, given, _ := strings.Cut(tensor, ":")
			if !strings.Contains(name, ".") {
				name += ".weight"
			}
			dims := strings.Split(cmp.Or(given, "w"), "x")
			record, bytes := ggufwrite.Bytes(prefix+strings.TrimSuffix(name, "."), uint32(len(dims))), uint64(4)
			for _, dim := range dims {
				n, _ := strconv.ParseUint(dim, 10, 64)
				record, bytes = ggufwrite.Bytes(record, cmp.Or(n, width)), bytes*cmp.Or(n, width)
			}
			records, size = append(records, ggufwrite.Bytes(record, uint32(0), size)), size+(bytes+31)/32*32
		}
	}
	add("", "token_embd:wx32 output_norm "+s.outside)
	for block := range s.blocks {
		add(fmt.Sprintf("blk.%d.", block), s.tensors(block))
	}
	header := ggufwrite.Header(s.metadata(), records...)
	path := write(t, filepath.Join(t.TempDir(), "shape.gguf"), header)
	testenv.Check(t, os.Truncate(path, int64(len(header))+32+int64(size)))
	return path
}

func TestTheCacheIsWhatLlamaCppAllocates(t *testing.T) {
	server, err := filepath.EvalSymlinks(testenv.Tool(t, "llama-server"))
	testenv.Check(t, err)
	tool := filepath.Join(filepath.Dir(server), "llama-fit-params")
	check := func(name string, kv residency.KV, flags ...string) {
		t.Run(fmt.Sprint(name, " ", kv.Tokens, flags), func(t *testing.T) {
			path := shapes[name].write(t)
			m, err := Open(path)
			testenv.Check(t, err)
			kv.Layers = m.Layers
			got, err := kv.Bytes()
			testenv.Check(t, err)
			slots := max(kv.Slots, 1)
			out, err := exec.CommandContext(t.Context(), tool, slices.Concat([]string{
				"--model", path, "--fit-print", "on", "--device", "none", "--ctx-size", strconv.Itoa(kv.Tokens * slots), "--parallel", strconv.Itoa(slots), "--flash-attn", "on",
			}, flags)...).CombinedOutput()
			found := regexp.MustCompile(`(?m)^Host \d+ (\d+) \d+`).FindSubmatch(out)
			if err != nil || found == nil {
				t.Fatalf("%v: %s", err, out[max(len(out)-600, 0):])
			}
			want, _ := strconv.ParseFloat(string(found[1]), 64)
			if math.Abs(float64(got)/(1<<20)-want) > 1+want/50 {
				t.Errorf("the estimate is %d MiB, and llama.cpp's %.0f", got>>20, want)
			}
		})
	}
	for name := range shapes {
		check(name, residency.KV{Tokens: 33792})
	}
	check("Gemma 3 27B", residency.KV{Tokens: 1024})
	check("Gemma 3 27B", residency.KV{Tokens: 5120, Slots: 4})
	check("Gemma 3 27B", residency.KV{Tokens: 5120, FullWindows: true}, "--swa-full")
	check("Gemma 3 27B", residency.KV{Tokens: 5120, MicroBatch: 2048, KeyType: residency.Q8_0, ValueType: residency.Q4_0}, "--ubatch-size", "2048", "-ctk", "q8_0", "-ctv", "q4_0")
	check("Gemma 4 31B", residency.KV{Tokens: 33792, PaddedValues: true}, "--flash-attn", "off")
	check("Qwen 3.5", residency.KV{Tokens: 1024, Slots: 4})
}

func TestSlotsThatShareACacheShareAMicroBatch(t *testing.T) {
	kv := residency.KV{Layers: []residency.Layer{{KVHeads: 1, KeyLength: 1, WindowTokens: 1024}}, Tokens: 8192, Slots: 4, Unified: true}
	if got, _ := kv.Bytes(); got != 2*(4*1024+512) {
		t.Errorf("%d bytes", got)
	}
}

func fromKeys(t *testing.T, s shape) *Model {
	t.Helper()
	text, err := json.Marshal(s.metadata())
	testenv.Check(t, err)
	var info gguf.Info
	testenv.Check(t, json.Unmarshal(text, &info))
	return FromMetadata(info)
}

func TestGemmaFitsIn24GiB(t *testing.T) {
	for name, weights := range map[string]int64{"Gemma 3 27B": 16_500e6, "Gemma 4 31B": 18_700e6} {
		a := residency.Admit(residency.Demand{
			WeightsBytes: weights, KV: fromKeys(t, shapes[name]).KV(33792, 1, "", ""), HeadroomBytes: residency.DefaultHeadroomBytes, FreeBytes: new(int64(23 << 30)),
		})
		if !a.Admitted || a.KVBytes == nil || *a.KVBytes < 3<<30 {
			t.Errorf("%s: %s", name, a.Reason)
		}
	}
}

func TestAnUnknownLayoutHasNoCache(t *testing.T) {
	for _, more := range [][]any{
		{"attention.sliding_window", 1024}, {"attention.sliding_window", []int32{0, 1024}}, {"attention.sliding_window", 1024, "attention.sliding_window_pattern", []bool(nil)},
		{"attention.compress_ratios", []int32{4, 128}}, mambaKeys,
	} {
		if m := fromKeys(t, shape{architecture: "new", blocks: 2, keys: heads(64, 64, 512, more...)}); m.Layers != nil {
			t.Errorf("%v gives %v", more, m.Layers)
		}
	}
}

func TestWhatATokenReadsOfAGGUF(t *testing.T) {
	m, err := Open(shapes["Llama 4"].write(t))
	testenv.Check(t, err)
	const block = 2*width + 2*width*(40+8)*128 + width*16 + 3*width*width + 3*width*width // norms, attention, router, one expert, the shared one
	if want := int64(4 * (8*block + width*32)); m.BytesPerToken != want {
		t.Errorf("%d bytes, want %d", m.BytesPerToken, want)
	}
}

func TestTheNewestTypesHaveTheirSizesAndNames(t *testing.T) {
	for name, c := range map[string]struct {
		tensor, file uint32
		bytes        int64
	}{"NVFP4": {40, 39, 576}, "Q1_0": {41, 40, 144}} {
		header := ggufwrite.Header(map[string]any{"general.file_type": c.file}, ggufwrite.Bytes("output.weight", uint32(1), uint64(1024), c.tensor, uint64(0)))
		m, err := Open(write(t, filepath.Join(t.TempDir(), "new.gguf"), append(header, make([]byte, 1024)...)))
		if err != nil || m.WeightsBytes != c.bytes || m.Quantization != name {
			t.Errorf("%s: the account is %+v, and the error %v", name, m, err)
		}
	}
}

func FuzzLayout(f *testing.F) {
	for _, s := range shapes {
		f.Add(ggufwrite.Header(s.metadata()))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		file, err := gguf.Read(strings.NewReader(string(data)), int64(len(data)))
		if err != nil {
			return
		}
		if _, err := describe(file, file.Tensors()).KV(1, 1, "", "").Bytes(); err != nil && !strings.Contains(err.Error(), "too large") {
			t.Fatal(err)
		}
	})
}
