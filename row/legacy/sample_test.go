package legacy

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func at(finding string, paths ...string) []string {
	var all []string
	for _, path := range paths {
		all = append(all, finding+" "+path)
	}
	return all
}

func numbered(format string, n int) []string {
	var all []string
	for i := range n {
		all = append(all, fmt.Sprintf(format, i))
	}
	return all
}

func without(all, gone []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(f string) bool { return slices.Contains(gone, f) })
}

func TestPublishedStrataRowIsSound(t *testing.T) {
	if got := found(t, sample(t, "strata")); len(got) > 0 {
		t.Error(got)
	}
}

// Together the faults are all that the audit finds, and each one's correction removes it alone.
func TestPublishedOllamaRow(t *testing.T) {
	original := sample(t, "ollama")
	all := found(t, original)
	boards := []string{"/idle_preload/board", "/probes/decode/board", "/probes/prefill/board", "/tasks_run/c/energy", "/tasks_run/c/idle", "/tasks_run/d/energy", "/tasks_run/d/idle"}
	var peaks, objects []string
	for _, board := range boards {
		peaks, objects = append(peaks, board+"/peak_watts=500"), append(objects, board+"/per_card/")
	}
	objects = append(objects, "/baseline/bench_memory/per_board_mib/", "/pin/bench_memory_after/per_board_mib/", "/postflight/after_unload/bench_memory/per_board_mib/",
		"/pin/bench_growth_per_board_mib/", "/pin/board_total_before_mib/", "/pin/board_total_growth_mib/")

	renamed := tree(t, original)
	var rename func(n node)
	rename = func(n node) {
		for i, child := range n.children() {
			if child.key == "" {
				n.value.Items[i].Key = fmt.Sprint("card-", i)
			}
			rename(child)
		}
	}
	rename(node{value: renamed})

	fix := func(changes ...string) string { return edit(t, original, changes...) }
	var listed []string
	for name, c := range map[string]struct {
		findings  []string
		corrected string
	}{
		"13 objects": {at("error duplicate-key", objects...), encode(renamed)},
		"peaks":      {at("error peak-below-mean", boards...), fix(peaks...)},
		"box":        {at("error box-below-boards", "/probes/decode/box"), fix("/probes/decode/box/joules=1506.5", "/probes/decode/box/mean_watts=500", "/probes/decode/box/peak_watts=500")},
		"stale box":  {at("error sensor-stale", "/probes/decode/box", "/probes/prefill/box"), fix("/probes/decode/box/value_changes=2", "/probes/prefill/box/value_changes=2")},
		"stale card": {at("error sensor-stale", "/idle_preload/board"), fix("/idle_preload/board/per_card/*/min_watts=50")},
		"uncovered":  {at("error window-uncovered", "/tasks_run/c/energy", "/tasks_run/d/energy"), fix("/tasks_run/*/wall_seconds=1")},
		"short": {at("error window-short", "/tasks_run/c/energy", "/tasks_run/d/energy"), fix(
			`/tasks_run/*/energy/per_card/*={"joules":1000,"seconds":10,"samples":11}`, "/tasks_run/*/wall_seconds=14",
			"/tasks_run/*/energy/seconds=10", "/tasks_run/*/energy/samples=22", "/tasks_run/*/energy/joules=2000",
			"/tasks_run/*/energy/mean_watts=200", "/tasks_run/*/energy/joules_per_decision=400", "/tasks_run/*/energy/net_joules_per_decision=null")},
		"21 runs":    {at("error too-few-tokens", numbered("/probes/prefill/runs/%d/decode_tok_s", 21)...), fix("/probes/prefill/runs/*/decode_tok_s=null")},
		"first five": {at("error prompt-cached", numbered("/probes/ttft/runs/%d", 5)...), fix(numbered("/probes/ttft/runs/%d/server_prompt_eval_ms=25", 5)...)},
		"one prompt": {at("error prompt-cached", "/probes/decode/runs/1", "/probes/decode/runs/2"), fix("/probes/decode/runs/*/prefill_tok_s=null")},
		"p95":        {at("warning percentile-differs", "/probes/ttft/p95_s"), fix("/probes/ttft/p95_s=0.419")},
		"pin":        {at("error residency-mismatch", "/pin"), fix(`/pin/rule="whole, spread over both cards"`)},
		"unparsed":   {at("error unparsed-scored", "/tasks_run/d/summary"), fix("/tasks_run/d/summary/brier=null", "/tasks_run/d/summary/reliability=[]")},
	} {
		listed = append(listed, c.findings...)
		if diff := cmp.Diff(without(all, c.findings), found(t, c.corrected)); diff != "" {
			t.Errorf("%s, corrected:\n%s", name, diff)
		}
	}
	// These windows are too short for benchrow's thresholds as well.
	listed = append(listed, "error window-short /probes/decode/board")
	listed = append(listed, at("warning window-short", "/idle_preload/box", "/probes/decode/box", "/probes/prefill/box", "/tasks_run/c/box_idle_resident", "/tasks_run/d/box_idle_resident")...)
	slices.Sort(listed)
	if diff := cmp.Diff(listed, all); diff != "" {
		t.Error(diff)
	}
}

func TestPublishedArithmeticIsRedone(t *testing.T) {
	for _, c := range []struct{ kind, change, want string }{
		{"ollama", "/admission/kv_gib=0.51", ""},
		{"ollama", "/admission/predicted_growth_gib=5.3", ""},
		{"ollama", "/pin/bench_growth_mib=4376", ""},
		{"ollama", "/pin/ps_size_vram=4000000000", "error residency-mismatch /pin/whole"},
		{"ollama", "/tasks_run/c/energy/net_joules_per_decision=3.3", ""},
		{"ollama", "/tasks_run/c/summary/brier=0.8", ""},
		{"strata", "/runs/0/tokens_per_round_derived=2.77", "error derivation-mismatch /runs/0/void_above_tpr_x_ceiling"},
		{"strata", "/runs/0/void_above_tpr_x_ceiling=960", ""},
		{"strata", "/runs/4/void_above_window_x_ceiling=2090", ""},
	} {
		if pointer, _, _ := strings.Cut(c.change, "="); c.want == "" {
			c.want = "error derivation-mismatch " + pointer
		}
		original := sample(t, c.kind)
		if diff := cmp.Diff([]string{c.want}, without(found(t, edit(t, original, c.change)), found(t, original))); diff != "" {
			t.Errorf("%s:\n%s", c.change, diff)
		}
	}
}
