package ollama

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"

	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/residency/residencytest"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/machine"
	"github.com/benchrow/benchrow/row/modelfile"
	"github.com/benchrow/benchrow/row/runner"
)

const wholeStream = `{"message":{"role":"assistant","content":"","thinking":"Hm"},"done":false}
{"message":{"role":"assistant","content":"B"},"done":false,"logprobs":[{"token":"B","logprob":-0.5,"top_logprobs":[{"token":"A","logprob":-1}]}]}
{"message":{"role":"assistant","content":""},"done":true,"done_reason":"stop","load_duration":3000000,"prompt_eval_count":26,"prompt_eval_duration":1000000,"eval_count":6,"eval_duration":50000000}
`

func TestReadStream(t *testing.T) {
	var chunks []runner.Chunk
	last, thought, err := readStream(iotest.OneByteReader(strings.NewReader(wholeStream)), func(c runner.Chunk) { chunks = append(chunks, c) })
	if err != nil || !thought {
		t.Fatal(thought, err)
	}
	want := []runner.Chunk{{Thinking: "Hm"}, {Text: "B", Logprobs: []row.SampledToken{{Logprob: row.Logprob{Token: "B", Logprob: -0.5}, Top: []row.Logprob{{Token: "A", Logprob: -1}}}}}, {}}
	if diff := cmp.Diff(want, chunks); diff != "" {
		t.Error(diff)
	}
	report := row.Report{Finish: row.FinishStop, PromptTokens: new(26), OutputTokens: new(6), LoadSeconds: new(0.003), PromptSeconds: new(0.001), DecodeSeconds: new(0.05)}
	if diff := cmp.Diff(report, last.report(runner.Request{MaxTokens: 256}, 4096)); diff != "" {
		t.Error(diff)
	}
}

func TestBrokenStreams(t *testing.T) {
	first, _, _ := strings.Cut(wholeStream, "\n")
	for stream, want := range map[string]string{
		first + "\n":                                "without done",
		first + "\n" + `{"error":"runner died"}`:    "runner died",
		first[:30]:                                  "broken line",
		strings.Repeat("[", 100):                    "limit",
		`"` + strings.Repeat("x", maxLineBytes+100): "broke off",
	} {
		if _, _, err := readStream(strings.NewReader(stream), func(runner.Chunk) {}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: error %v, want %q", stream, err, want)
		}
	}
}

func TestReportEdges(t *testing.T) {
	parse := func(text string) row.Report {
		var l line
		if err := json.Unmarshal([]byte(text), &l); err != nil {
			t.Fatal(err)
		}
		return l.report(runner.Request{MaxTokens: 300}, 512)
	}
	if r := parse(`{"done_reason":"length","prompt_eval_count":9,"eval_count":1,"eval_duration":1000}`); r.DecodeSeconds != nil {
		t.Error("one token in a made-up microsecond has a decode time")
	}
	if r := parse(`{"done_reason":"length","prompt_eval_count":400,"eval_count":112}`); r.Finish != row.FinishContext {
		t.Errorf("a full context ends as %q", r.Finish)
	}
	if r := parse(`{"prompt_eval_count":400,"prompt_eval_cached_count":399}`); !cmp.Equal(r.CachedTokens, new(399)) {
		t.Errorf("the server's own count of cached tokens gives %+v", r)
	}
	if r := parse(`{"done_reason":"unload"}`); r.Finish != "" || r.OutputTokens != nil {
		t.Errorf("an unknown end gives %+v", r)
	}
}

func TestCacheUse(t *testing.T) {
	const slot = `level=DEBUG source=cache.go:104 msg="loading cache slot" id=0 cache=27 prompt=2000 used=1999 remaining=1` + "\n"
	const timing = "prompt eval time =       2.10 ms /     1 tokens (    2.10 ms per token)\n"
	for log, want := range map[string]*int{
		slot: new(1999), timing: new(1999), "": nil,
		strings.Replace(slot, "prompt=2000", "prompt=31", 1): nil,
		strings.Replace(timing, "2.10", "214.00", 1):         nil,
	} {
		if got, _ := cacheUse([]byte(log), 2000, new(0.0021)); !cmp.Equal(got, want) {
			t.Errorf("%q: %s", log, cmp.Diff(want, got))
		}
	}
	if _, truncated := cacheUse([]byte(`level=WARN msg="truncating input prompt" limit=512`+"\n"), 512, nil); !truncated {
		t.Error("a truncation in the log was missed")
	}
}

const gpuLog = `time=x level=INFO msg="server config" env="map[CUDA_VISIBLE_DEVICES:GPU-a,GPU-b OLLAMA_FLASH_ATTENTION:true OLLAMA_KV_CACHE_TYPE:q8_0 OLLAMA_NUM_PARALLEL:1 OLLAMA_SCHED_SPREAD:false ROCR_VISIBLE_DEVICES:]"
time=x level=INFO msg="starting runner" cmd="ollama runner --model /m --port 1"
time=x level=INFO msg=load request="{Operation:fit Parallel:9 BatchSize:512 FlashAttention:Enabled KvSize:2048 KvCacheType:q8_0 NumThreads:8}"
time=x level=INFO msg=load request="{Operation:commit Parallel:1 BatchSize:512 FlashAttention:Disabled KvSize:2048 KvCacheType: NumThreads:8}"
time=x level=INFO msg="offloaded 30/33 layers to GPU"
`

func cardsOf(vendor string) []machine.Device {
	return []machine.Device{{Vendor: vendor, Card: residency.Card{UUID: "GPU-a"}}, {Vendor: vendor, Card: residency.Card{UUID: "GPU-b"}}}
}

func TestAChosenVendorIsNotHidden(t *testing.T) {
	env := new(engine).environment(&runner.Setup{Devices: cardsOf("other")}, nil)
	for name, value := range env {
		if strings.HasSuffix(name, "_VISIBLE_DEVICES") || (name == "OLLAMA_VULKAN" && value != "1") {
			t.Errorf("%s=%s", name, value)
		}
	}
}

func TestReadBack(t *testing.T) {
	log := readLog([]byte(gpuLog))
	want := &Runner{FlashAttention: new(false), KVCacheType: "f16", Slots: 1, BatchTokens: 512, Threads: 8, OffloadedLayers: new(30), Layers: 33}
	if diff := cmp.Diff(want, log.runner()); diff != "" {
		t.Error(diff)
	}
	e := &engine{spec: runner.Spec{Slots: 1, Env: map[string]string{"OLLAMA_KV_CACHE_TYPE": "q8_0"}}}
	e.env = e.environment(&runner.Setup{Devices: cardsOf(machine.NVIDIA().Name)}, nil)
	var wrong, unread []string
	for _, s := range e.readBack(log) {
		if s.Got == nil {
			unread = append(unread, s.Name)
		} else if *s.Got != s.Want {
			wrong = append(wrong, s.Name)
		}
	}
	if diff := cmp.Diff([]string{"OLLAMA_SCHED_SPREAD", "ROCR_VISIBLE_DEVICES", "runner's KV cache type"}, wrong); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff([]string{"OLLAMA_MAX_LOADED_MODELS", "OLLAMA_NOPRUNE"}, unread); diff != "" {
		t.Error(diff)
	}
}

func TestClaimedResidency(t *testing.T) {
	ps := func(vram int64) *listed { return &listed{Size: 100, SizeVRAM: &vram} }
	for want, claim := range map[residency.Verdict]residency.Claim{
		residency.Whole:   claimedResidency(ps(100), nil),
		residency.CPU:     claimedResidency(ps(0), nil),
		residency.Partial: claimedResidency(ps(100), &Runner{OffloadedLayers: new(30), Layers: 33}),
		residency.Unknown: claimedResidency(nil, nil),
	} {
		if claim.Verdict != want {
			t.Errorf("got %+v, want %s", claim, want)
		}
	}
}

func TestExpectedGPUBytes(t *testing.T) {
	const gib = 1 << 30
	for name, c := range map[string]struct {
		weights, onGPU int64 // by the model's file
		size, held     int64 // by Ollama's account, and by the driver's
		want           residency.Verdict
	}{
		"mostly embeddings, which Ollama counts as on the GPU":    {13 * gib / 2, 3 * gib / 2, 7 * gib, 3 * gib, residency.Whole},
		"every layer offloaded, but some experts left on the CPU": {35 * gib / 2, 69 * gib / 4, 11 * gib, 12 * gib, residency.Partial},
	} {
		e := &engine{model: &modelfile.Model{Model: row.Model{WeightsBytes: c.weights}, GPUBytes: c.onGPU}}
		card := residencytest.Card(0, 24*gib)
		card.Processes = []residency.Process{{PID: 7, Kind: residency.Compute, Bytes: &c.held}}
		card.MemoryUsedBytes = new(*card.MemoryUsedBytes + c.held)
		j := residency.Judge(residency.Evidence{
			After: residency.Snapshot{Cards: []residency.Card{card}}, PIDs: []int{7},
			ExpectedBytes: e.expectedGPUBytes(c.size), Claim: claimedResidency(&listed{Size: c.size, SizeVRAM: &c.size}, nil),
		})
		if j.Verdict != c.want {
			t.Errorf("%s: %s: %s", name, j.Verdict, j.Reason)
		}
	}
}

func TestADraftModelsCacheIsNotTheModels(t *testing.T) {
	const cache = "llama_kv_cache: size =  306.00 MiB (  4096 cells,  36 layers,  1/1 seqs), K (q8_0):  153.00 MiB, V (q8_0):  153.00 MiB\n"
	log := readLog([]byte(`msg="starting llama-server" cmd="llama-server --model /m --spec-draft-model /d"` + "\n" + cache + strings.ReplaceAll(cache, "q8_0", "f16")))
	if log.runner().KVCacheType != "q8_0" {
		t.Errorf("the cache is %s", log.runner().KVCacheType)
	}
}

func TestNames(t *testing.T) {
	for text, want := range map[string]string{
		"qwen3": "qwen3:latest", "qwen3:8b": "qwen3:8b", "library/qwen3:8b": "qwen3:8b", "me/m": "me/m:latest", "hf.co/a/b-GGUF:Q4_K_M": "hf.co/a/b-GGUF:Q4_K_M",
		"": "", "../x": "", "a/b/c/d": "", "a:": "",
	} {
		if n, ok := parseName(text); ok != (want != "") || (ok && n.String() != want) {
			t.Errorf("%q gives %v, %t; want %q", text, n, ok, want)
		}
	}
	if got := unitStore("[Service]\nEnvironment=\"A=1\" \"OLLAMA_MODELS=/data/my models\"\n#Environment=OLLAMA_MODELS=/old\n"); got != "/data/my models" {
		t.Errorf("the unit's store is %q", got)
	}
}

func FuzzStream(f *testing.F) {
	f.Add([]byte(wholeStream))
	f.Fuzz(func(t *testing.T, data []byte) {
		if last, _, err := readStream(bytes.NewReader(data), func(runner.Chunk) {}); err == nil && !last.Done {
			t.Error("a stream was whole without done")
		}
	})
}

func FuzzLog(f *testing.F) {
	f.Add([]byte(gpuLog + `msg="loading cache slot" prompt=20 used=3` + "\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		readLog(data)
		if cached, _ := cacheUse(data, 20, new(0.5)); cached != nil && *cached < 0 {
			t.Errorf("%d cached tokens", *cached)
		}
	})
}
