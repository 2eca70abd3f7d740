package ollama

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/benchrow/benchrow/internal/llamaserver"
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/machine"
	"github.com/benchrow/benchrow/row/modelfile"
	"github.com/benchrow/benchrow/row/runner"
	"github.com/benchrow/benchrow/row/runner/runnertest"
)

// These lines were written for the tests, in the format of Ollama 0.33. No GPU produced them.
const (
	started = `time=x level=INFO source=llama_server.go:433 msg="starting llama-server" cmd="/usr/lib/ollama/llama-server --model /m --port 1 -c 8192 -np 1 --flash-attn auto -b 1024 -ub 1024%s"
cmn  common_param: system_info: n_threads = 6 (n_threads_batch = 6) / 12 | CPU : AVX2 = 1 | CUDA : USE_GRAPHS = 1 |
srv    load_model: loading model '/m'
llama_model_loader: loaded meta data with 22 key-value pairs and 21 tensors from /m
load_tensors: offloaded %d/3 layers to GPU
load_tensors:        CUDA0 model buffer size =   %d.00 MiB
load_tensors:   CPU_Mapped model buffer size =   %d.00 MiB
resolve_fused_ops: Flash Attention enabled
`
	draftFlags  = " --spec-type draft-mtp --spec-draft-n-max 4 --spec-draft-model /d"
	draftLoaded = `common_speculative_init_result: loading draft model '/d'
llama_model_loader: loaded meta data with 22 key-value pairs and 21 tensors from /d
load_tensors: offloaded %d/3 layers to GPU
load_tensors:        CUDA0 model buffer size =     9.00 MiB
`
	answered = `slot print_timing: id  0 | task 3 | prompt eval time =       1.00 ms /    26 tokens
slot print_timing: id  0 | task 3 |        eval time =      50.00 ms /     6 tokens
slot print_timing: id  0 | task 3 | draft acceptance = 0.37500 (    3 accepted /     8 generated), mean len =  2.50
`
)

// standIn is a server with a model of 300 MiB and the given log. Of every 100 bytes, /api/ps has so many in GPU memory.
func standIn(t *testing.T, vram int, log string) (*engine, *runner.Server) {
	e := &engine{tag: "m:latest", model: &modelfile.Model{Model: row.Model{WeightsBytes: 300 << 20}, GPUBytes: 300 << 20, Experts: true}}
	return e, runnertest.Server(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var asked struct {
			Think      json.RawMessage `json:"think"`
			RenderOnly bool            `json:"_debug_render_only"`
		}
		switch _ = json.NewDecoder(r.Body).Decode(&asked); {
		case r.URL.Path == "/api/show":
			fmt.Fprint(w, `{"modelfile":"FROM /m\nRENDERER gemma4\n"}`)
		case r.Method == http.MethodGet:
			fmt.Fprintf(w, `{"models":[{"name":"m:latest","size":100,"size_vram":%d}]}`, vram)
		case asked.RenderOnly:
			fmt.Fprintf(w, `{"_debug_info":{"rendered_template":%q}}`, asked.Think)
		default:
			fmt.Fprint(w, wholeStream)
		}
	}), log)
}

func TestTheLogDecidesWhereTheServerErrs(t *testing.T) {
	for name, c := range map[string]struct {
		vram int
		log  string
		want residency.Verdict
	}{
		"whole":                       {100, fmt.Sprintf(started, "", 3, 300, 0), residency.Whole},
		"two layers":                  {66, fmt.Sprintf(started, "", 2, 200, 100), residency.Partial},
		"two layers, and a draft":     {100, fmt.Sprintf(started+draftLoaded, draftFlags, 2, 200, 100, 3), residency.Partial},
		"whole, but not its draft":    {97, fmt.Sprintf(started+draftLoaded, draftFlags, 3, 300, 0, 1), residency.Whole},
		"experts on the CPU":          {100, fmt.Sprintf(started, "", 3, 120, 180), residency.Partial},
		"whole after a partial start": {100, fmt.Sprintf(started+started, "", 2, 200, 100, "", 3, 300, 0), residency.Whole},
	} {
		e, server := standIn(t, c.vram, c.log)
		if claim, err := e.Claim(t.Context(), server); err != nil || claim.Residency.Verdict != c.want {
			t.Errorf("%s: %+v, %v", name, claim.Residency, err)
		}
	}
}

func TestWithoutALogADraftOrAnOverrideLeavesDoubt(t *testing.T) {
	e := &engine{model: &modelfile.Model{Experts: true}}
	for flags, want := range map[string]residency.Verdict{
		"": residency.Whole, "--spec-type draft-mtp": residency.Whole, draftFlags: residency.Unknown, "-ncmoe 4": residency.Partial, "-ot exps=CPU": residency.Unknown,
	} {
		if got := e.unloggedResidency(&listed{Size: 100, SizeVRAM: new(int64(100))}, llamaserver.NewFlags(strings.Fields(flags), nil)); got.Verdict != want {
			t.Errorf("%q: %+v", flags, got)
		}
	}
}

func TestWhatRanIsReadBack(t *testing.T) {
	const converting = `time=x level=INFO msg="starting local compat GGUF migration" model=m` + "\n"
	e, server := standIn(t, 100, fmt.Sprintf(converting+started+draftLoaded+answered, draftFlags, 3, 300, 0, 3))
	e.spec, e.load.Drafts = runner.Spec{Think: true, ThinkLevel: "high"}, new(2)
	if err := e.describe(t.Context(), server); err != nil {
		t.Fatal(err)
	}
	claim, err := e.Claim(t.Context(), server)
	if err != nil {
		t.Fatal(err)
	}
	want := row.Ran{
		Backend: row.BackendCUDA, CPUFeatures: []string{"AVX2"}, Slots: 1, Threads: 6, Batch: 1024, MicroBatch: 1024, FlashAttention: row.On, KVType: "f16",
		ThinkLevel: "high", Speculation: row.SpeculationMTP, DraftTokens: 4, Renderer: "gemma4", RenderedTemplate: `"high"`,
	}
	if diff := cmp.Diff(want, claim.Ran); diff != "" || claim.WindowTokens != 5 {
		t.Error(diff, claim.WindowTokens)
	}
	if diff := cmp.Diff(row.Setting{Name: "draft_num_predict", Want: "2", Got: new("4")}, claim.Settings[len(claim.Settings)-1]); diff != "" {
		t.Error(diff)
	}
	if len(claim.Findings) != 1 || !strings.Contains(claim.Findings[0].Cure, "ollama run m:latest") {
		t.Errorf("a conversion gives %v", claim.Findings)
	}

	e.drafting = true
	x, _ := runnertest.Exchange(t, server)
	if r, err := e.Generate(t.Context(), x, runner.Request{}); err != nil || !cmp.Equal([]*int{r.DraftsOffered, r.DraftsAccepted}, []*int{new(8), new(3)}) {
		t.Errorf("%+v, %v", r, err)
	}
}

func TestSettingsAreTranslatedOrRefused(t *testing.T) {
	amd := []machine.Device{{Vendor: "amd", Integrated: true}}
	for _, c := range []struct {
		spec         runner.Spec
		cards        []machine.Device
		want, absent string
	}{
		{runner.Spec{}, nil, "gpu=false", "FLASH"},
		{runner.Spec{}, amd, "gpu=true", "VISIBLE"},
		{runner.Spec{}, amd, "OLLAMA_IGPU_ENABLE:1", "OLLAMA_VULKAN:0"},
		{runner.Spec{EngineArgs: []string{"num_gpu=0"}}, amd, "gpu=false", "FLASH"},
		{runner.Spec{Env: map[string]string{"OLLAMA_VULKAN": "1"}}, cardsOf(machine.NVIDIA().Name), "gpu=true", "GGML_VK"},
		{runner.Spec{FlashAttention: row.Off}, nil, "OLLAMA_FLASH_ATTENTION:0", "q8_0"},
		{runner.Spec{KVType: "q8_0"}, nil, "OLLAMA_FLASH_ATTENTION:1", "f16"},
		{runner.Spec{Batch: 64, EngineArgs: []string{"draft_num_predict=0"}}, nil, `"num_batch":64,"draft_num_predict":0`, "FLASH"},
		{runner.Spec{Batch: 64, EngineArgs: []string{"num_batch=32"}}, nil, "keep one of them", "gpu="},
		{runner.Spec{FlashAttention: row.On, Env: map[string]string{"OLLAMA_FLASH_ATTENTION": "0"}}, nil, "keep one of them", "gpu="},
		{runner.Spec{KVType: "q8_0", FlashAttention: row.Off}, nil, "needs flash attention", "gpu="},
		{runner.Spec{KVType: "q9"}, nil, "--kv-type", "gpu="},
		{runner.Spec{ThinkLevel: "huge"}, nil, "give one of", "gpu="},
	} {
		c.spec.Demo, c.spec.Engine = true, os.Args[0]
		e, setup := new(engine), runnertest.Setup(t, c.spec)
		setup.Devices = c.cards
		plan, err := e.Plan(t.Context(), setup)
		got := fmt.Sprint(err)
		if err == nil {
			delete(plan.Env, "OLLAMA_MODELS")
			load, _ := json.Marshal(e.load)
			got = fmt.Sprintf("%v %s gpu=%t", plan.Env, load, plan.WantsGPU)
		}
		if !strings.Contains(got, c.want) || strings.Contains(got, c.absent) {
			t.Errorf("want %q and no %q in %s", c.want, c.absent, got)
		}
	}
}

func TestSessionsThatLackTheStoreOfPromptsAreTold(t *testing.T) {
	for _, c := range []struct {
		spec runner.Spec
		want int
	}{
		{runner.Spec{Sessions: 2, Slots: 1}, 1},
		{runner.Spec{Sessions: 2, Slots: 2}, 1},
		{runner.Spec{Sessions: 1, Slots: 1}, 0},
		{runner.Spec{Sessions: 2, Slots: 1, Env: map[string]string{storeVariable: "8192"}}, 0},
	} {
		e, server := standIn(t, 100, fmt.Sprintf(started+draftLoaded+answered, draftFlags, 3, 300, 0, 3))
		e.spec = c.spec
		told := 0
		for range 2 {
			claim, err := e.Claim(t.Context(), server)
			if err != nil {
				t.Fatal(err)
			}
			told += strings.Count(fmt.Sprint(claim.Findings), string(row.CodeCacheLimited))
		}
		if told != c.want {
			t.Errorf("%d sessions in %d slots with %v are told %d times", c.spec.Sessions, c.spec.Slots, c.spec.Env, told)
		}
	}
}
