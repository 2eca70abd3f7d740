package strata

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/residency/residencytest"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/machine"
	"github.com/benchrow/benchrow/row/runner"
)

func write(t *testing.T, path, text string) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o755); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestSetupRuleOfTheReference(t *testing.T) {
	var reference struct {
		Line struct {
			Pinned []string
			Adds   []string `json:"setup_rule_adds"`
			Rule   []string `json:"setup_rule_on_this_box"`
			GiB    float64  `json:"this_box_mem_total_gib"`
		} `json:"strata_line"`
	}
	if err := json.Unmarshal([]byte(sample(t, "rows/strata-row.json")), &reference); err != nil {
		t.Fatal(err)
	}
	want := reference.Line
	got := setupRule(want.Pinned, identity.Host{RAMBytes: new(int64(want.GiB * gib))})
	if !slices.Equal(got.Args, want.Rule) || !slices.Equal(got.Adds, want.Adds) || len(got.Omits) > 0 || got.MemTotalGiB != want.GiB {
		t.Errorf("got %+v\nwant %+v", got, want)
	}
}

func TestSetupRule(t *testing.T) {
	const usual = " --expert-cache auto --prefill auto --spec 4 --spec-min-p 0.5 "
	for _, c := range []struct {
		args, kernel string
		ram          float64
		adds, omits  string
	}{
		{"--native m-IQ3_S.gguf --max-context 131072 --kv int8", "", 64.81, "--kv-resident 32768", ""},
		{"--native m-IQ3_S.gguf --max-context 131072 --kv int8", "", 64.79, "", ""},
		{"--native m-IQ3_S.gguf --max-context 131072 --kv q4_0", "", 64.0, "--kv-resident 32768", ""},
		{"--native m-IQ3_S.gguf --max-context 131072 --kv int8 --kv-resident 32768", "", 62, "", "--kv-resident 32768"},
		{"--native m-IQ3_S.gguf --max-context 131072 --kv k8v4", "", 128, "", ""},
		{"--native m-IQ3_S.gguf --max-context 131072 --kv int8", "6.6-microsoft-standard-WSL2", 128, "", ""},
		{"--native Coder-IQ1_M.gguf --max-context 65536", "", 33.91, "--kv int8 --kv-resident 32768", ""},
		{"--pack packs/iq2_xs --max-context 65535 --kv int8", "", 128, "", ""},
		{"--native other.gguf --max-context 131072 --kv int8 --kv-resident 4096", "", 128, "", ""},
		{"--native m-IQ3_S.gguf --max-context 8192 --kv int8 --stats", "", 128, "", "--kv int8 --stats"},
	} {
		rule := setupRule(strings.Fields(c.args+usual), identity.Host{RAMBytes: new(int64(c.ram * gib)), Kernel: c.kernel})
		if adds, omits := strings.Join(rule.Adds, " "), strings.Join(rule.Omits, " "); adds != c.adds || omits != c.omits {
			t.Errorf("%s at %g GiB adds %q and omits %q; want %q and %q", c.args, c.ram, adds, omits, c.adds, c.omits)
		}
	}
}

func TestArgumentsReplaceTheirNamesakes(t *testing.T) {
	got := arguments(strings.Fields("--kv int8 --stats --spec 4")).with(strings.Fields("--kv fp16 --skip 1 --skip 2")...)
	if want := "--kv fp16 --stats --spec 4 --skip 1 --skip 2"; strings.Join(got, " ") != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestBadConfigs(t *testing.T) {
	for text, want := range map[string]string{
		`{"exe": "a",`:                      "invalid JSON",
		`[]`:                                "not a JSON object",
		`null`:                              "not a JSON object",
		`{"exe": 1, "args": "--pack p"}`:    `"args" is not a list of strings, and "exe" is not a string`,
		`{"gpu": {}}`:                       `"gpu" is not an index`,
		`{"env": {"A=B": "1"}}`:             "not a variable",
		`{"a":` + strings.Repeat("[", 1000): "limit",
	} {
		path := write(t, filepath.Join(t.TempDir(), "strata-x.json"), text)
		if _, err := readConfig(path, ""); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), path) {
			t.Errorf("%.40s: %v; want %q and the path", text, err, want)
		}
	}
}

func TestTheConfigsCardsAreTheDefault(t *testing.T) {
	two := residencytest.New(residencytest.Card(0, 96*gib), residencytest.Card(1, 24*gib))
	first, second := runner.Card(residencytest.UUID(0)), runner.Card(residencytest.UUID(1))
	for _, c := range []struct {
		name, config, granted string
		driver                *residencytest.Driver
		given, want           []runner.Card
		fails                 bool
	}{
		{name: "one", config: `{"gpu": 1}`, driver: two, want: []runner.Card{second}},
		{name: "a list keeps its order", config: `{"gpu": [1, 0]}`, driver: two, want: []runner.Card{second, first}},
		{name: "env wins", config: `{"gpu": 0, "env": {"CUDA_VISIBLE_DEVICES": "1"}}`, driver: two, want: []runner.Card{second}},
		{name: "the spec wins", config: `{"gpu": 1}`, driver: two, given: []runner.Card{"0"}, want: []runner.Card{"0"}},
		{name: "no cards to read", config: `{"gpu": 0}`, driver: residencytest.New()},
		{name: "AMD", config: `{"gpu": 0, "backend": "hip"}`, driver: two},
		{name: "within a grant", config: `{"gpu": 1}`, granted: "1", driver: two, want: []runner.Card{second}},
		{name: "outside a grant", config: `{"gpu": 0}`, granted: "1", driver: two},
		{name: "gone", config: `{"gpu": 5}`, driver: two, fails: true},
	} {
		t.Run(c.name, func(t *testing.T) {
			if t.Setenv(visibleDevices, c.granted); c.granted == "" {
				os.Unsetenv(visibleDevices)
			}
			options := Options{Config: write(t, filepath.Join(t.TempDir(), "c.json"), c.config)}
			spec, err := options.Defaults(t.Context(), runner.Spec{Cards: c.given}, c.driver)
			if (err != nil) != c.fails || !slices.Equal(spec.Cards, c.want) {
				t.Errorf("got %v, %v; want %v", spec.Cards, err, c.want)
			}
		})
	}
}

func TestRowConfig(t *testing.T) {
	c, err := parseConfig([]byte(`{"exe": "engine/strata", "args": ["--spec", 4, "--expert-profile-save", "p.bin"], "gpu": 3, "log": "a.log", "state": "state",
		"api_key": "hunter2-hunter2", "env": {"A": "1", "B": 2, "HF_TOKEN": "hf_abcdef"}, "sampling": {"top_k": 20}, "lazy_load": false,
		"parallel": 2, "vision": {"api_key": "nested-secret"}, "added_later": 7}`), "/tree")
	if err != nil {
		t.Fatal(err)
	}
	cards := []machine.Device{{Vendor: "nvidia", Ordinal: 2, Card: residency.Card{UUID: "GPU-a"}}, {Vendor: "nvidia", Card: residency.Card{UUID: "GPU-b"}}}
	own, err := c.forRow(&runner.Setup{Spec: runner.Spec{Slots: 1, Env: map[string]string{"A": "spec"}}, Scratch: "/scratch", Port: 9, Devices: cards})
	if err != nil {
		t.Fatal(err)
	}
	got := map[string]string{}
	for key, value := range own.keys {
		got[key] = filepath.ToSlash(string(value))
	}
	want := map[string]string{
		"exe": `"/tree/engine/strata"`, "args": `["--spec","4"]`, "cwd": `"/tree"`, "gpu": "[2,0]", "lib_dirs": "[]", "host": `"127.0.0.1"`, "port": "9",
		"env": `{"A":"spec","B":"2"}`, "log": `"/scratch/strata.log"`, "state": `"/scratch/state"`,
		"fit_max_tokens": "false", "open_browser": "false", "repeat_stop_tokens": "256", "added_later": "7", "vision": `{"api_key": "nested-secret"}`,
	}
	if diff := cmp.Diff(want, got); diff != "" && filepath.Separator == '/' {
		t.Error(diff)
	}
	if diff := cmp.Diff([]string{"--expert-profile-save", "env.HF_TOKEN", "gpu", "parallel", "sampling"}, own.unused); diff != "" {
		t.Error(diff)
	}
	if keys := strings.Join(own.serverKeys(), " "); strings.Contains(keys, "nested-secret") || !strings.Contains(keys, "added_later=7") {
		t.Errorf("the detail would show %s", keys)
	}
}

func TestConfigTellsArmsApart(t *testing.T) {
	arm := func(dir, kv, card string) row.Config {
		return Detail{
			Args:      []string{"--pack", filepath.Join(t.TempDir(), dir, "iq3_s"), "--kv", kv},
			EngineEnv: []string{visibleDevices + "=" + card}, ServerKeys: []string{"cwd=" + dir, "parallel=2"},
		}.config()
	}
	if diff := cmp.Diff(arm("a", "int8", "GPU-a"), arm("b", "int8", "GPU-b")); diff != "" {
		t.Errorf("one arm in two places: %s", diff)
	}
	if cmp.Equal(arm("a", "int8", "GPU-a"), arm("a", "fp16", "GPU-a")) {
		t.Error("two KV types look alike")
	}
}

func FuzzConfig(f *testing.F) {
	f.Add(`{"exe": "e", "args": ["--native", "m-IQ3_S.gguf", "--max-context", 131072], "gpu": [0, 1], "env": {"A": 1}, "state": null}`)
	f.Add(`{"args": ["x", "--kv"], "gpu": "0,1", "parallel": true, "lib_dirs": [""]}`)
	f.Fuzz(func(t *testing.T, text string) {
		c, err := parseConfig([]byte(text), "/tree")
		if err != nil {
			return
		}
		own, err := c.forRow(&runner.Setup{Spec: runner.Spec{Slots: 1}, Scratch: "/scratch"})
		if err != nil {
			t.Fatal(err)
		}
		data, err := json.Marshal(own.keys)
		if err != nil || own.keys["api_key"] != nil {
			t.Errorf("%s, %v", data, err)
		}
		own.serverKeys()
		setupRule(c.args, identity.Host{RAMBytes: new(int64(64 * gib))})
	})
}
