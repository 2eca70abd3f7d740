package llamalog

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/modelfile"
)

// All lines here were written for these tests, in the formats of several builds.
func TestParse(t *testing.T) {
	for text, want := range map[string]line{
		"0.00.005.238 I load_tensors: offloaded 2/3 layers to GPU\r\n":                                                       {OffloadedLayers: new(2), Layers: new(3)},
		`time=x level=INFO source=ggml.go:494 msg="offloaded 0/3 layers to GPU"`:                                             {OffloadedLayers: new(0), Layers: new(3)},
		"sched_reserve: Flash Attention was auto, set to disabled":                                                           {FlashAttention: new(false)},
		"resolve_fused_ops: Flash Attention enabled":                                                                         {FlashAttention: new(true)},
		"resolve_fused_ops: Flash Attention not supported, set to disabled":                                                  {FlashAttention: new(false)},
		"[4100] load_tensors:        CUDA0 model buffer size =     1.50 MiB":                                                 {Buffer: "model", Memory: "CUDA0", Bytes: 3 << 19},
		"slot print_timing: id  0 | task 3 | prompt eval time =   2.10 ms /    7 tokens":                                     {PromptMS: new(2.1), PromptTokens: 7},
		"       eval time =      20.00 ms /     9 tokens":                                                                    {DecodeMS: 20},
		`srv  log_server_r: request: {"content": "offloaded 3/3 layers to GPU"}`:                                             {},
		"system_info: n_threads = 8 (n_threads_batch = 8) / 16 | CPU : SSE3 = 1 | OPENMP = 1 |":                              {Threads: 8, CPUFeatures: []string{"SSE3"}},
		"0.00.014.875 I cmn  common_param: system_info: n_threads = 6 / 12 | CPU : AVX = 0 | AVX2 = 1 | ROCm : NO_VMM = 1 |": {Threads: 6, CPUFeatures: []string{"AVX2"}},
		`time=x level=INFO msg=system CPU.0.AVX=1 CPU.0.LLAMAFILE=1 CPU.1.AVX=1 CUDA.0.USE_GRAPHS=1 compiler=cgo(gcc)`:       {CPUFeatures: []string{"AVX"}},
	} {
		if diff := cmp.Diff(want, parse([]byte(text))); diff != "" {
			t.Errorf("%q: %s", text, diff)
		}
	}
}

const (
	header = "llama_model_loader: loaded meta data with 22 key-value pairs and 21 tensors from /m\n"
	model  = `cmn  common_param: system_info: n_threads = 6 (n_threads_batch = 6) / 12 | CPU : AVX2 = 1 | REPACK = 1 |
srv    load_model: loading model '/m'
` + header + `load_tensors: offloaded 3/3 layers to GPU
load_tensors:      Vulkan0 model buffer size =     0.00 MiB
` + header + `load_tensors: offloaded 2/3 layers to GPU
load_tensors:   CPU_Mapped model buffer size =   100.00 MiB
load_tensors:      Vulkan0 model buffer size =   200.00 MiB
llama_context: n_seq_max     = 2
llama_context: n_batch       = 2048
llama_context: n_ubatch      = 1024
llama_kv_cache:    Vulkan0 KV buffer size =    10.00 MiB
llama_kv_cache: size =   10.00 MiB (  1024 cells,  2 layers,  1/1 seqs), K (q8_0):   5.00 MiB, V (q4_0):   5.00 MiB
resolve_fused_ops: Flash Attention enabled
`
	draftWeights = "load_tensors: offloaded 3/3 layers to GPU\nload_tensors:      Vulkan0 model buffer size =   300.00 MiB\n"
	draftContext = `llama_context: n_ubatch      = 64
llama_context: flash_attn    = disabled
llama_kv_cache:        CPU KV buffer size =     1.00 MiB
llama_kv_cache: size =    1.00 MiB (  1024 cells,  1 layers,  1/1 seqs), K (f16):   0.50 MiB, V (f16):   0.50 MiB
`
)

func TestADraftNeverStandsForTheModel(t *testing.T) {
	const simple = "spec common_specu: adding speculative implementation 'draft-simple'\nspec common_specu: - n_max=3, n_min=0\n"
	alone := Read([]byte(model))
	for name, c := range map[string]struct {
		lines  string
		kind   row.Speculation
		tokens int
	}{
		"none":              {"", row.SpeculationNone, 0},
		"the older marker":  {"srv    load_model: loading draft model '/d'\n" + header + draftWeights + draftContext + simple, row.SpeculationDraft, 3},
		"the newer marker":  {"common_speculative_init_result: loading draft model '/d'\n" + header + draftWeights + draftContext + simple, row.SpeculationDraft, 3},
		"an unknown marker": {"spec: reading the drafter\n" + header + draftWeights + draftContext + simple, row.SpeculationDraft, 3},
		"not even a header": {draftWeights + draftContext + simple, row.SpeculationDraft, 3},
		"the model's heads": {"srv    load_model: creating MTP draft context against the target model '/m'\n" + draftContext + strings.Replace(simple, "simple", "mtp", 1), row.SpeculationMTP, 3},
		"n-grams":           {"common_speculative_init: adding speculative implementation 'ngram-mod'\n", row.SpeculationNGram, 0},
	} {
		log := Read([]byte(model + c.lines + "srv          main: model loaded\n"))
		if diff := cmp.Diff(alone.Model, log.Model); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
		if got := log.Model.Place(&modelfile.Model{GPUBytes: 300 << 20}).Residency; got.Verdict != residency.Partial || !strings.Contains(got.Detail, "2 of 3") {
			t.Errorf("%s: %+v", name, got)
		}
		want := row.Ran{
			Backend: row.BackendVulkan, CPUFeatures: []string{"AVX2"}, Slots: 2, Threads: 6, Batch: 2048, MicroBatch: 1024,
			FlashAttention: row.On, KVType: "q8_0/q4_0", Speculation: c.kind, DraftTokens: c.tokens,
		}
		if diff := cmp.Diff(want, log.Ran(row.Ran{Speculation: row.SpeculationNone})); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestTimings(t *testing.T) {
	const log = `prompt eval time =      2.10 ms /    11 tokens
       eval time =     50.00 ms /    16 tokens
draft acceptance rate = 0.50000 (    5 accepted /    10 generated)
slot print_timing: id  1 | task 2 | prompt eval time =       3.00 ms /     7 tokens
slot      release: id  1 | task 2 | stop processing: n_tokens = 8, truncated = 0
slot print_timing: id  0 | task 3 | prompt eval time =       4.00 ms /     9 tokens
slot print_timing: id  0 | task 3 |        eval time =      60.00 ms /    16 tokens
slot print_timing: id  0 | task 3 | draft acceptance = 0.75000 (    9 accepted /    12 generated), mean len =  2.37
slot print_timing: id  0 | task 4 | prompt eval time =       5.00 ms /     6 tokens
`
	for seconds, want := range map[float64][]Timing{
		0.0021: {{PromptTokens: 11, DecodeMS: 50, Offered: 10, Accepted: 5, Complete: true}},
		0.003:  {{PromptTokens: 7, Complete: true}},
		0.004:  {{PromptTokens: 9, DecodeMS: 60, Offered: 12, Accepted: 9, Complete: true}},
		0.005:  {{PromptTokens: 6}},
		0.006:  nil,
	} {
		if diff := cmp.Diff(want, Timings([]byte(log), seconds)); diff != "" {
			t.Errorf("%g s: %s", seconds, diff)
		}
	}
}
