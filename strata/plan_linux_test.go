package strata

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/residency/residencytest"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/machine"
	"github.com/benchrow/benchrow/row/runner"
	"github.com/benchrow/benchrow/row/runner/runnertest"
)

// edit lays keys over the install's config. The arguments and the variables are added to.
func (in install) edit(t *testing.T, keys string, args ...string) install {
	t.Helper()
	c, err := readConfig(in.config, "")
	must(t, err)
	env := c.env
	must(t, json.Unmarshal([]byte(keys), &c.keys))
	must(t, json.Unmarshal(c.keys["env"], &env))
	r := rowConfig{keys: c.keys}
	r.set("args", append(c.args, args...))
	r.set("env", env)
	in.config = filepath.Join(in.root, fmt.Sprintf("strata-%x.json", identity.Sum([]byte(fmt.Sprint(keys, args))).Short()))
	must(t, r.write(in.config))
	return in
}

// planned is a launch that has been planned, with the config that the server would get.
type planned struct {
	*runner.Plan
	*config
	spec   runner.Spec
	detail Detail
}

func (p planned) key(name string) string {
	return strings.Join(strings.Fields(string(p.keys[name])), "")
}

func (p planned) pins(path string) bool {
	return slices.ContainsFunc(p.Files, func(f identity.File) bool { return f.Path == path })
}

// plan plans on a machine with some cards, of which the config's or the spec's are chosen.
func (in install) plan(t *testing.T, spec runner.Spec, all ...machine.Device) (p planned, err error) {
	t.Helper()
	e := &engine{options: Options{Config: in.config}}
	if spec.Depths == nil {
		spec.Depths = []int{128}
	}
	if spec, err = e.Defaults(t.Context(), spec, all); err != nil {
		return p, err
	}
	setup := runnertest.Setup(t, spec)
	for _, name := range spec.Cards {
		setup.Devices = append(setup.Devices, all[slices.Index(machine.UUIDs(all), string(name))])
	}
	if p.Plan, err = e.Plan(t.Context(), setup); err != nil {
		return p, err
	}
	p.config, err = readConfig(filepath.Join(setup.Inputs, "strata-config.json"), "")
	p.spec, p.detail = setup.Spec, e.detail
	return p, err
}

func cardsOf(vendor string, n int) (cards []machine.Device) {
	for i := range n {
		card := residencytest.Card(i, 24*gib)
		card.UUID = fmt.Sprintf("%s-%d", map[string]string{"nvidia": "GPU", "amd": "AMD"}[vendor], i)
		cards = append(cards, machine.Device{Card: card, Vendor: vendor, Ordinal: i, Nodes: []string{fmt.Sprint("/dev/", vendor, i)}})
	}
	return cards
}

func TestTheUsersCardsAreWhatRuns(t *testing.T) {
	t.Parallel()
	in, all := newInstall(t), slices.Concat(cardsOf("nvidia", 4), cardsOf("amd", 3))
	for _, c := range []struct {
		config, cards string
		unfenced      bool
		want          string // the chosen cards; then gpu, replicas and the variable that selects cards
	}{
		{`{"gpu": [0, 1]}`, "", false, "[GPU-0 GPU-1] [0,1]"},
		{`{"gpu": [3, 1]}`, "", false, "[GPU-3 GPU-1] [1,0]"},
		{`{"gpu": [3, 1]}`, "", true, "[GPU-3 GPU-1] [3,1]"},
		{`{"gpu": [0, 1], "env": {"CUDA_VISIBLE_DEVICES": "3,1"}}`, "", true, "[GPU-3 GPU-1] [3,1] CUDA_VISIBLE_DEVICES=3,1"},
		{`{"gpu": 2}`, "", false, "[GPU-2]"},
		{`{"gpu": [2, 3], "replicas": 2}`, "", false, "[GPU-2 GPU-3] [0,1] 2"},
		{`{"replicas": [{"gpus": [3, 2]}, [1]]}`, "", false, `[GPU-3 GPU-2 GPU-1] [2,1,0] [{"gpus":[2,1]},{"gpus":[0]}]`},
		{`{"gpu": [0, 1], "replicas": 2}`, "GPU-3", false, "[GPU-3]"},
		{`{"gpu": 1, "backend": "hip"}`, "", false, "[AMD-1]"},
		{`{"gpu": [2, 0], "backend": "hip"}`, "", false, "[AMD-2 AMD-0] [1,0]"},
		{`{"gpu": [2, 0], "backend": "hip"}`, "", true, "[AMD-2 AMD-0] [0,1]"},
		{`{"backend": "hip", "env": {"HIP_VISIBLE_DEVICES": "2"}}`, "", false, "[AMD-2]"},
	} {
		spec := runner.Spec{NoSandbox: c.unfenced}
		if c.cards != "" {
			spec.Cards = []runner.Card{runner.Card(c.cards)}
		}
		p, err := in.edit(t, c.config).plan(t, spec, all...)
		must(t, err)
		got := []string{fmt.Sprint(p.spec.Cards), p.key("gpu"), p.key("replicas")}
		got = append(got, slices.DeleteFunc(pairs(p.env), func(pair string) bool { return !strings.Contains(pair, "VISIBLE") })...)
		if got := strings.Join(strings.Fields(strings.Join(got, " ")), " "); got != c.want {
			t.Errorf("%s, unfenced %t: %s; want %s", c.config, c.unfenced, got, c.want)
		}
	}
}

func TestAnAMDConfigGetsNoOtherCard(t *testing.T) {
	t.Parallel()
	in := newInstall(t).edit(t, `{"backend": "hip"}`)
	options := runner.Options{Driver: residencytest.New(residencytest.Card(0, 24*gib))}
	spec := runner.Spec{Depths: []int{128}, NoSandbox: true, Out: filepath.Join(t.TempDir(), "row")}
	p, err := runner.DryRun(t.Context(), New(Options{Config: in.config}), spec, options)
	if must(t, err); len(p.Row.Residency.Cards) > 0 {
		t.Errorf("it got %v", p.Row.Residency.Cards)
	}
	spec.Cards = []runner.Card{"0"}
	if _, err := runner.DryRun(t.Context(), New(Options{Config: in.config}), spec, options); err == nil || !strings.Contains(err.Error(), "is not AMD's") {
		t.Errorf("with an NVIDIA card named: %v", err)
	}
}

func TestSlotsAreThoseThatRun(t *testing.T) {
	t.Parallel()
	in := newInstall(t)
	for _, c := range []struct {
		config, args string
		spec         runner.Spec
		slots, each  int
	}{
		{`{"parallel": 4}`, "--batch 2", runner.Spec{}, 2, 2},
		{`{}`, "--batch 2", runner.Spec{Concurrency: []int{4}}, 4, 4},
		{`{}`, "--batch 2", runner.Spec{Slots: 1}, 1, 0},
		{`{}`, "", runner.Spec{Concurrency: []int{4}, EngineArgs: []string{"--batch", "2"}}, 2, 2},
		{`{}`, "", runner.Spec{Concurrency: []int{16}}, 8, 8},
		{`{"gpu": [0, 1], "replicas": 2}`, "", runner.Spec{Concurrency: []int{2}}, 2, 0},
		{`{"gpu": [0, 1], "replicas": 2, "parallel": 3}`, "", runner.Spec{}, 6, 3},
	} {
		p, err := in.edit(t, c.config, strings.Fields(c.args)...).plan(t, c.spec)
		if must(t, err); p.spec.Slots != c.slots || p.parallel != c.each {
			t.Errorf("%s %s, %v: %d slots, %d for each engine; want %d and %d", c.config, c.args, c.spec.Concurrency, p.spec.Slots, p.parallel, c.slots, c.each)
		}
	}
}

func profile(t *testing.T, path string, layers uint32) string {
	data, err := binary.Append([]byte("STRP"), binary.LittleEndian, []uint32{1, layers, 512, 1, 1, 7})
	must(t, err)
	return write(t, path, string(data))
}

func TestTheLearnedProfileIsUsedAndPinned(t *testing.T) {
	t.Parallel()
	in := newInstall(t)
	profile(t, filepath.Join(in.root, "data/expert-profile.bin"), 48)
	learned, second := profile(t, filepath.Join(in.root, "learned.bin"), 48), profile(t, filepath.Join(in.root, "learned.r1.bin"), 48)
	profile(t, filepath.Join(in.root, "other.bin"), 24)
	for name, want := range map[string]string{"learned.bin": learned, "other.bin": "data/expert-profile.bin", "none.bin": "data/expert-profile.bin"} {
		p, err := in.edit(t, `{"expert_profile_save": "`+name+`"}`).plan(t, runner.Spec{})
		if must(t, err); p.args.get("--expert-profile") != want || !p.pins(absolute(in.root, want)) || p.key("expert_profile_save") != "" {
			t.Errorf("with %s: %v", name, p.args)
		}
		if unused := slices.Contains(p.detail.UnusedKeys, "expert_profile_save"); unused == (want == learned) {
			t.Errorf("with %s, unused are %v", name, p.detail.UnusedKeys)
		}
	}
	p, err := in.edit(t, `{"expert_profile_save": "learned.bin", "gpu": [0, 1], "replicas": 2}`).plan(t, runner.Spec{})
	if must(t, err); len(p.groups[0].Args) > 0 || !slices.Equal(p.groups[1].Args, []scalar{"--expert-profile", scalar(second)}) || !p.pins(second) {
		t.Errorf("the replicas are %s", p.key("replicas"))
	}
}

func TestWhatChangesTheResultIsPinnedOrKept(t *testing.T) {
	t.Parallel()
	in := newInstall(t)
	vector, table, trace := write(t, filepath.Join(in.root, "v.gguf"), "v"), write(t, filepath.Join(in.root, "t.txt"), "t"), write(t, filepath.Join(in.root, "x.txt"), "x")
	p, err := in.edit(t, `{"sampling": {"top_k": 20, "experimental_speed_projection": false}, "slot_save_path": "/nowhere/slots", "api_key": ["first-key", "second-key"],
		"env": {"STRATA_HIPBLASLT_TUNING": "t.txt", "STRATA_TRACE_FILE": "x.txt"}}`, "--control-vector-scaled", vector+":1.0").plan(t, runner.Spec{})
	must(t, err)
	if !p.pins(vector) || !p.pins(table) || p.pins(trace) {
		t.Errorf("the pins are %v", p.Files)
	}
	if p.key("sampling") != `{"experimental_speed_projection":false}` || strings.Contains(p.key("slot_save_path"), "nowhere") {
		t.Errorf("sampling is %s, and slots are saved in %s", p.key("sampling"), p.key("slot_save_path"))
	}
	if p.APIKey != "first-key" || !slices.Contains(p.Secrets, "second-key") {
		t.Errorf("the key is %q, and the secrets %q", p.APIKey, p.Secrets)
	}
}

func TestSettingsAreTranslated(t *testing.T) {
	t.Parallel()
	in := newInstall(t)
	p, err := in.plan(t, runner.Spec{KVType: "f16", Batch: 2048})
	if must(t, err); p.args.get("--kv") != "fp16" || p.args.get("--prefill") != "2048" || p.args.slots() != 0 {
		t.Errorf("the line is %v", p.args)
	}
	folder := t.TempDir()
	must(t, os.CopyFS(folder, os.DirFS(p.tokenizer)))
	p, err = in.plan(t, runner.Spec{Tokenizer: folder})
	if must(t, err); p.tokenizer != folder {
		t.Errorf("the server's tokenizer is %s", p.tokenizer)
	}
	for _, c := range []struct {
		config string
		spec   runner.Spec
		level  row.ThinkLevel
		key    string
	}{
		{`{"reasoning_effort": "low"}`, runner.Spec{Think: true}, "low", `"low"`},
		{`{"reasoning_effort": "low"}`, runner.Spec{ThinkLevel: "medium"}, "medium", ""},
		{`{"reasoning_effort": "low"}`, runner.Spec{}, "", ""},
		{`{"reasoning_effort": "none"}`, runner.Spec{Think: true}, "xhigh", ""},
		{`{}`, runner.Spec{Think: true}, "xhigh", ""},
	} {
		p, err := in.edit(t, c.config).plan(t, c.spec)
		if must(t, err); p.spec.ThinkLevel != c.level || p.key("reasoning_effort") != c.key {
			t.Errorf("%s: the level is %q, and the key %s", c.config, p.spec.ThinkLevel, p.key("reasoning_effort"))
		}
	}
}

func TestRefusalsNameTheirCure(t *testing.T) {
	t.Parallel()
	in := newInstall(t)
	for _, c := range []struct {
		config string
		spec   runner.Spec
		want   string
	}{
		{`{"backend": "sycl"}`, runner.Spec{}, "Docker, where benchrow can neither hash nor isolate it; start Strata as you always do, and measure it with --url"},
		{`{"cwd": "E:\\strata", "exe": "E:\\strata\\engine\\strata.exe"}`, runner.Spec{}, "on Windows"},
		{`{"gpu": [0, 1, 2], "replicas": 2}`, runner.Spec{}, "correct one"},
		{`{}`, runner.Spec{FlashAttention: row.On}, "leave out --flash-attention"},
		{`{}`, runner.Spec{KVType: "q5_1"}, "q4_0 and k8v4"},
		{`{}`, runner.Spec{ThinkLevel: "minimal"}, "low, medium"},
		{`{}`, runner.Spec{KVType: "f16", EngineArgs: []string{"--kv", "int8"}}, "keep one"},
		{`{}`, runner.Spec{Slots: 4, EngineArgs: []string{"--batch", "2"}}, "keep one"},
		{`{}`, runner.Spec{Think: true, Depths: []int{512}, MaxTokens: 256, ContextTokens: 800}, "raise --ctx"},
	} {
		if _, err := in.edit(t, c.config).plan(t, c.spec); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: %v; want %q", c.config, err, c.want)
		}
	}
	if _, err := in.plan(t, runner.Spec{Depths: []int{512}, MaxTokens: 256, ContextTokens: 800}); err != nil {
		t.Errorf("without thinking that context is enough: %v", err)
	}
}

// exchange sends one request to a server that reports so many cached tokens of 44, and gives the body that it got.
func exchange(t *testing.T, request runner.Request, cached int) (body map[string]json.RawMessage, report row.Report) {
	server := runnertest.Server(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPost {
			http.NotFound(w, r)
		} else if json.NewDecoder(r.Body).Decode(&body) == nil {
			fmt.Fprintf(w, `data: {"choices": [{"delta": {"content": "A"}, "finish_reason": "length"}], "timings": {"prompt_ms": 1, "predicted_ms": 9},`+
				` "usage": {"prompt_tokens": 44, "completion_tokens": 1, "prompt_tokens_details": {"cached_tokens": %d}}}`+"\n\ndata: [DONE]\n\n", cached)
		}
	}), "")
	x, _ := runnertest.Exchange(t, server)
	report, err := (&engine{asked: asked{level: "low"}}).Generate(t.Context(), x, request)
	must(t, err)
	return body, report
}

func TestRequestsLeaveNothingToTheConfig(t *testing.T) {
	t.Parallel()
	for want, request := range map[string]runner.Request{
		`"none" 0 1`:   {},
		`"low" 0 1`:    {Think: true},
		`"low" 1000 1`: {Think: true, ThinkBudget: 1024},
		`"low" 1 1`:    {Think: true, ThinkBudget: 1},
	} {
		body, _ := exchange(t, request, 0)
		if got := fmt.Sprintf("%s %s %s", body["reasoning_effort"], body["reasoning_budget_tokens"], body["repetition_penalty"]); got != want {
			t.Errorf("the level, budget and penalty are %s; want %s, among %v", got, want, slices.Sorted(maps.Keys(body)))
		}
	}
}

func TestARequestsOwnOutputIsNoCache(t *testing.T) {
	t.Parallel()
	for cached, continued := range map[int]bool{43: false, 44: true, 46: true} {
		if _, r := exchange(t, runner.Request{}, cached); (r.CachedTokens == nil) != continued || (r.DecodeSeconds == nil) != continued {
			t.Errorf("with %d of 44 reused: %+v", cached, r)
		}
	}
}

func TestReplicasAreFollowedAndShown(t *testing.T) {
	t.Parallel()
	in := newInstall(t).edit(t, `{"gpu": [0, 1], "replicas": 2, "reasoning_effort": "low", "env": {"STRATASIM_RESIDENCY": "whole"}}`, "--stats")
	m := measure(t, Options{Config: in.config}, runner.Spec{NoSandbox: true, Repeats: 1, Think: true, KVType: "q8_0"}, nil)
	m.want(t, row.VerdictValid)
	if r := m.Engine.Ran; r.Slots != 2 || r.KVType != "q8_0" || r.ThinkLevel != "low" || len(withCode(m.Findings, row.CodeSettingUnread)) > 0 {
		t.Errorf("what ran is %+v; %v", r, m.Findings)
	}
	if d := m.detail; len(d.Starts) != 2 || d.Residency.Verdict != residency.Whole || m.file(t, "strata.r1.log") == "" {
		t.Errorf("the detail is %s", m.Engine.Detail)
	}
	for _, want := range []string{"--native", "Setup", "[NOT USED]", "large pages skipped", "zero-doorbell graph)", "24576 of 24576"} {
		for _, name := range []string{"row.log", "report.html"} {
			if !strings.Contains(m.file(t, name), want) {
				t.Errorf("%s lacks %q", name, want)
			}
		}
	}
	if n := strings.Count(m.file(t, "row.log"), "Zero-doorbell line"); n != 2 {
		t.Errorf("row.log has %d zero-doorbell lines for two replicas", n)
	}
}

func TestABatchThatTheEngineLowersVoidsTheRow(t *testing.T) {
	t.Parallel()
	spec := demo()
	spec.NoSandbox, spec.Repeats, spec.Batch, spec.ContextTokens = true, 1, 16384, 32768
	m := measure(t, Options{}, spec, nil)
	m.want(t, row.VerdictVoid, row.CodeEnvMismatch)
	if m.Engine.Ran.Batch != 8192 {
		t.Errorf("what ran is %+v", m.Engine.Ran)
	}
}

func TestRootIsToldOfTheLimitOnLockedMemory(t *testing.T) {
	limits, err := os.ReadFile("/proc/self/limits")
	must(t, err)
	bound := os.Geteuid() == 0 && !slices.ContainsFunc(strings.Split(string(limits), "\n"), func(line string) bool {
		return strings.HasPrefix(strings.Join(strings.Fields(line), " "), "Max locked memory unlimited")
	})
	if got := lockFinding(arguments{"--ple-io", "ram"}); (len(got) == 1 && got[0].Severity == row.Warning) != bound {
		t.Errorf("bound: %t; the findings are %v", bound, got)
	}
}
