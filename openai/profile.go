package openai

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/row"
)

// A profile is what is known of one kind of server. Nothing in it is believed:
// a field that the server refuses is dropped, and the trial shows what the others do.
type profile struct {
	name  Server
	title string

	sign, version sign
	process       string // a pattern for the command line of its own process, as against a proxy's
	ready         string // a route that answers 503 until its own warm-up is over
	settings      string // a route that gives its settings
	listsCache    bool   // its list of models is that of the Hugging Face cache, not of what it serves
	reloading     string // text that it streams as reasoning while it loads the model

	always     fields   // undo a penalty of its own or the model's, and keep its cache apart
	ids        fields   // ask for token ids
	runOn      []fields // ways to keep the model from ending its reply, best first
	noLogprobs bool     // its stream has none, or wrong ones

	launch *launch // nil if it is not launched by name
}

// A sign is a pattern in what a route answers. The first group of a version's is that version.
type sign struct{ route, pattern string }

const (
	modelsRoute = "/models"
	firstReply  = "the first reply"
)

// fields are members of a request, with their values as JSON. {limit} stands for the
// output's, {ends} for a bias against the model's end tokens, and {salt} for a word of the row's own.
type fields map[string]string

// launch says how to start a server that is a Python package.
type launch struct {
	module, install string // its top-level package, and the name to install
	program         string // the command by which its environment is found on PATH
	args, cpu, gpu  string // words for Python, and those that follow without a card and with one
	torch           bool   // it reaches a card through PyTorch
	uncached        string // the words that turn its prefix cache off, for a row without sessions
	since           [2]int // the version from which it takes the words of recent
	recent          string
	asStored        bool // it keeps 32-bit weights so
	env             map[string]string
	tuning          []string // the prefixes of its own variables
	knobs           map[row.Knob]knob
}

// A knob is a server's own flag for an engine-neutral setting. values has its spellings, if the setting is no number.
type knob struct {
	flag   string
	values map[string]string
}

func ownedBy(owner string) sign { return sign{"/v1" + modelsRoute, `"owned_by":\s*"` + owner + `"`} }

const versionMember = `"version":\s*"([^"]{1,64})"`

// profiles are tried in order. The last fits any server.
func profiles() []profile {
	// min_tokens masks the end token, so the text stays fluent. ignore_eos alone lets it through, without text.
	masked, biased := fields{"min_tokens": "{limit}", "ignore_eos": "true"}, fields{"logit_bias": "{ends}"}
	unpenalised := fields{"repetition_penalty": "1.0", "repeat_penalty": "1.0", "min_p": "0.0"}
	salted := fields{"repetition_penalty": "1.0", "min_p": "0.0", "cache_salt": `"{salt}"`}
	return []profile{{
		name: VLLM, title: "vLLM", sign: ownedBy("vllm"), version: sign{"/version", versionMember}, process: `vllm serve|vllm\.entrypoints|VLLM::`, settings: "/metrics",
		always: salted, ids: fields{"return_token_ids": "true"}, runOn: []fields{masked},
		launch: &launch{
			module: "vllm", install: "vllm", program: "vllm", torch: true,
			args: "-m vllm.entrypoints.openai.api_server --model {model} --served-model-name {name} --host 127.0.0.1 --port {port} --max-model-len {ctx} --max-num-seqs {slots} " +
				"--generation-config vllm --enable-prompt-tokens-details",
			uncached: "--no-enable-prefix-caching",
			cpu:      "--kv-cache-memory-bytes {kv}",
			since:    [2]int{0, 32}, recent: "--enable-per-request-metrics",
			// A socket's path must be short, and the sandbox has a /tmp of its own.
			env:    map[string]string{"VLLM_RPC_BASE_PATH": "/tmp"},
			tuning: []string{"VLLM_"},
			knobs: map[row.Knob]knob{
				row.KnobBatch:  {flag: "--max-num-batched-tokens"},
				row.KnobKVType: {"--kv-cache-dtype", map[string]string{"f16": "float16", "bf16": "bfloat16", "fp8_e4m3": "fp8_e4m3", "fp8_e5m2": "fp8_e5m2"}},
			},
		},
	}, {
		name: SGLang, title: "SGLang", sign: ownedBy("sglang"), version: sign{"/server_info", versionMember}, process: `sglang serve|sglang\.launch_server`, ready: "/ready", settings: "/server_info",
		always: salted, ids: fields{"return_output_ids_in_sglext": "true"}, runOn: []fields{masked},
		launch: &launch{
			module: "sglang", install: "sglang", program: "sglang", torch: true,
			args: "-m sglang.launch_server --model-path {model} --served-model-name {name} --host 127.0.0.1 --port {port} --context-length {ctx} --max-running-requests {slots} " +
				"--enable-cache-report",
			uncached: "--disable-radix-cache",
			cpu:      "--device cpu --sleep-on-idle --max-total-tokens {pool}",
			tuning:   []string{"SGLANG_", "SGL_"},
			knobs: map[row.Knob]knob{
				row.KnobBatch:  {flag: "--chunked-prefill-size"},
				row.KnobKVType: {"--kv-cache-dtype", map[string]string{"bf16": "bfloat16", "fp8_e4m3": "fp8_e4m3", "fp8_e5m2": "fp8_e5m2"}},
			},
		},
	}, {
		name: LlamaSwap, title: "llama-swap", sign: ownedBy("llama-swap"), version: sign{"/api/version", versionMember}, process: `llama-swap`,
		reloading: "llama-swap loading model", always: unpenalised, runOn: []fields{masked, biased},
	}, {
		name: LMStudio, title: "LM Studio", sign: ownedBy("organization_owner"),
		always: fields{"repeat_penalty": "1.0"}, runOn: []fields{biased},
	}, {
		name: TabbyAPI, title: "TabbyAPI", sign: ownedBy("tabbyAPI"), process: `main\.py|start\.py`,
		always: fields{"repetition_penalty": "1.0", "min_p": "0.0"}, runOn: []fields{masked, biased},
	}, {
		name: LlamaCPPPython, title: "llama-cpp-python", sign: ownedBy("me"), version: sign{"/openapi.json", `"info":\s*\{[^{}]*` + versionMember}, process: `llama_cpp`,
		always: fields{"repeat_penalty": "1.0"}, runOn: []fields{{"min_tokens": "{limit}"}, biased},
	}, {
		name: Transformers, title: "transformers", sign: sign{"/openapi.json", `"/load_model"`}, process: `transformers\S* serve`, listsCache: true, noLogprobs: true,
		always: fields{"generation_config": `"{\"repetition_penalty\":1.0}"`},
		runOn:  []fields{{"generation_config": `"{\"repetition_penalty\":1.0,\"min_new_tokens\":{limit}}"`}},
		launch: &launch{
			module: "transformers", install: "'transformers[serving]'", program: "transformers", torch: true,
			args: "-m transformers.cli.transformers serve {model} --host 127.0.0.1 --port {port}", cpu: "--device cpu", gpu: "--device {device}",
			tuning: []string{"TRANSFORMERS_"}, asStored: true,
		},
	}, {
		name: MLX, title: "mlx_lm", process: `mlx_lm`, listsCache: true, noLogprobs: true, runOn: []fields{biased},
		sign: sign{firstReply, `"system_fingerprint":\s*"\d+\.\d+[\w.+]*-\d+\.\d+[\w.+]*-[A-Za-z]`}, version: sign{firstReply, `"system_fingerprint":\s*"([\w.+]{1,64})-`},
		launch: &launch{
			module: "mlx_lm", install: "mlx-lm", program: "mlx_lm.server",
			args:   "-m mlx_lm server --model {model} --host 127.0.0.1 --port {port}",
			tuning: []string{"MLX_"}, asStored: true,
			knobs: map[row.Knob]knob{row.KnobBatch: {flag: "--prefill-step-size"}},
		},
	}, {
		name: Generic, title: "generic", version: sign{firstReply, `"system_fingerprint":\s*"([^"\\]{1,64})"`},
		always: unpenalised, runOn: []fields{masked, biased},
	}}
}

// profileOf finds a profile by its name, its title or its program. No name gives the generic one.
func profileOf(name Server) (profile, error) {
	var names []string
	for _, p := range profiles() {
		spellings := []string{string(p.name), strings.ToLower(p.title)}
		if p.launch != nil {
			spellings = append(spellings, p.launch.install, p.launch.program)
		}
		if slices.Contains(spellings, strings.ToLower(string(name))) || name == "" && p.name == Generic {
			return p, nil
		}
		names = append(names, string(p.name))
	}
	return profile{}, fmt.Errorf("there is no server called %q; choose among %s", name, strings.Join(names, ", "))
}

// find gives a pattern's last group in its first match, or "".
func find(pattern, text string) string {
	if m := regexp.MustCompile(pattern).FindStringSubmatch(text); m != nil {
		return m[len(m)-1]
	}
	return ""
}
