package legacy

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestSoundRowsHaveNoFinding(t *testing.T) {
	for kind, format := range map[string]Format{"ollama": Ollama, "strata": Strata} {
		report, err := Audit(write(t, "\ufeff"+own(t, kind)))
		if err != nil || len(report.Findings) > 0 || report.Format != format || report.Recomputed < 8 {
			t.Errorf("%s: %+v, %v", kind, report, err)
		}
	}
}

func TestEachFaultIsFoundAlone(t *testing.T) {
	const (
		task, wrong = "/tasks_run/sums", "error derivation-mismatch "
		oneCard     = `/pin/rule="all on the big card; none of it on the small one"`
	)
	list := func(items ...string) []string { return items }
	for _, c := range []struct {
		name, kind    string
		changes, want []string
	}{
		{"KV cache", "ollama", list("/admission/kv_gib=0.25"), list(wrong + "/admission/kv_gib")},
		{"growth", "ollama", list("/admission/predicted_growth_gib=3"), list(wrong + "/admission/predicted_growth_gib")},
		{"other headroom", "ollama", list(`/admission/rule="store + KV + 2.0 GiB"`, "/admission/predicted_growth_gib=4.125"), nil},
		{"wider keys", "ollama", list("/show/model_info/llama.attention.key_length=256", "/admission/kv_gib=0.25", "/admission/predicted_growth_gib=3.25"), nil},
		{"unknown shape", "ollama", list("/show/model_info/llama.attention.head_count_kv=null"), list("warning evidence-absent /admission/kv_gib")},
		{"over the line", "ollama", list("/admission/line_gib=3"), list("error admission-refused /admission")},
		{"under the disk floor", "ollama", list("/disk_free_gib=9"), list("error admission-refused /admission")},
		{"summed growth", "ollama", list("/pin/bench_growth_mib=2100"), list(wrong + "/pin/bench_growth_mib")},
		{"too little on the cards", "ollama", list("/pin/bench_growth_per_board_mib/#0=1000", "/pin/bench_growth_mib=1800"), list("error residency-mismatch /pin/whole")},
		{"a CPU share", "ollama", list("/pin/ps_size_vram=2000000000"), list("error residency-mismatch /pin/whole")},
		{"no word of the engine", "ollama", list("/pin/ps_size=null"), list("warning residency-unknown /pin/whole")},
		{"forbidden card", "ollama", list(oneCard), list("error residency-mismatch /pin")},
		{"forbidden card, admitted", "ollama", list(oneCard, "/pin/ok=false"), nil},
		{"forbidden card, unused", "ollama", list(oneCard, "/pin/bench_growth_per_board_mib/#1=0", "/pin/bench_growth_mib=2100", "/pin/bench_on_othercard_mib=0"), nil},
		{"peak of one card", "ollama", list(task + "/energy/peak_watts=150"), list("error peak-below-mean " + task + "/energy")},
		{"one card's peak", "ollama", list(task + "/energy/per_card/#0/peak_watts=101"), list("error peak-below-mean " + task + "/energy")},
		{"low box", "ollama", list(task+"/box_task/mean_watts=100", task+"/box_task/joules=1000"), list("error box-below-boards " + task + "/box_task")},
		{"stale box", "ollama", list(task + "/box_task/value_changes=0"), list("error sensor-stale " + task + "/box_task")},
		{"stale card", "ollama", list(task + "/idle/peak_watts=40"), list("error sensor-stale " + task + "/idle")},
		{"slow box", "ollama", list(task + "/box_task/median_s_between_changes=2"), list("error window-short " + task + "/box_task")},
		{"box of unknown refresh", "ollama", list(task + "/box_task/median_s_between_changes=null"), list("warning window-short " + task + "/box_task")},
		{"few samples", "ollama", list(task+"/energy/samples=6", task+"/energy/per_card/*/samples=3"), list("error window-short " + task + "/energy")},
		{"uncovered", "ollama", list(task + "/wall_seconds=14"), list("error window-uncovered " + task + "/energy")},
		{"net energy", "ollama", list(task + "/energy/net_joules_per_decision=810"), list(wrong + task + "/energy/net_joules_per_decision")},
		{"gross energy", "ollama", list(task + "/energy/joules_per_decision=900"), list(wrong + task + "/energy/joules_per_decision")},
		{"summed joules", "ollama", list(task+"/energy/per_card/#1/joules=750", task+"/energy/per_card/#1/mean_watts=75"), list(wrong + task + "/energy/joules")},
		{"accuracy", "ollama", list(task + "/summary/accuracy=1"), list(wrong + task + "/summary/accuracy")},
		{"Brier", "ollama", list(task + "/summary/brier=0.5"), list(wrong + task + "/summary/brier")},
		{"Brier within its bounds", "ollama", list(task+"/summary/reliability/0/sum_p=1.9", task+"/summary/reliability/0/mean_p=0.95", task+"/summary/brier=0.905"), nil},
		{"Brier beyond them", "ollama", list(task+"/summary/reliability/0/sum_p=1.9", task+"/summary/reliability/0/mean_p=0.95", task+"/summary/brier=0.7"), list(wrong + task + "/summary/brier")},
		{"unparsed", "ollama", list(task + "/summary/unparsed=1"), list("error unparsed-scored " + task + "/summary")},
		{"unparsed, left out", "ollama", list(task+"/summary/unparsed=1", task+"/summary/brier=0", task+`/summary/reliability/0={"lo":0.9,"hi":1,"n":1,"correct":1,"sum_p":1}`), nil},
		{"decode rate", "ollama", list("/probes/decode/runs/1/decode_tok_s=120"), list(wrong + "/probes/decode/runs/1/decode_tok_s")},
		{"few tokens", "ollama", list("/probes/decode/runs/1/eval_count=7", "/probes/decode/runs/1/decode_tok_s=7"), list("error too-few-tokens /probes/decode/runs/1/decode_tok_s")},
		{"one prompt", "ollama", list(`/probes/decode/prompt="Count to fifty."`), list("error prompt-cached /probes/decode/runs/1")},
		{"a task's prompt, read fast", "ollama", list("/probes/ttft/runs/1/server_prompt_eval_ms=10"), list("error prompt-cached /probes/ttft/runs/1")},
		{"a fresh prompt, read as fast", "ollama", list("/probes/ttft/runs/3/server_prompt_eval_ms=10"), nil},
		{"a fresh prompt, read faster still", "ollama", list("/probes/ttft/runs/3/server_prompt_eval_ms=4"), list("error prompt-cached /probes/ttft/runs/3")},
		{"median", "ollama", list("/probes/ttft/median_s=0.2"), list(wrong + "/probes/ttft/median_s")},
		{"p95 by another convention", "ollama", list("/probes/ttft/p95_s=0.48"), list("warning percentile-differs /probes/ttft/p95_s")},
		{"p95 by none", "ollama", list("/probes/ttft/p95_s=0.3"), list(wrong + "/probes/ttft/p95_s")},
		{"a figure as text", "ollama", list(`/admission/kv_gib="9"`), list("error schema-invalid /admission/kv_gib")},
		{"a withheld figure", "ollama", list(`/admission/kv_gib="withheld-2026"`), nil},
		{"runs that are no list", "ollama", list(`/probes/decode/runs=3`), list("error schema-invalid /probes/decode/runs")},
		{"no start", "ollama", list("/started=null"), list("error schema-invalid /started")},

		{"tokens per round", "strata", list("/runs/0/tokens_per_round_derived=2.6"), list(wrong + "/runs/0/void_above_tpr_x_ceiling")},
		{"rounded operands", "strata", list("/runs/0/void_above_tpr_x_ceiling=499.2"), nil},
		{"beyond rounding", "strata", list("/runs/0/void_above_tpr_x_ceiling=498.8"), list(wrong + "/runs/0/void_above_tpr_x_ceiling")},
		{"window", "strata", list("/runs/2/void_above_window_x_ceiling=900"), list(wrong + "/runs/2/void_above_window_x_ceiling")},
		{"no window line", "strata", list("/zero_doorbell_line=null", "/runs/1/void_above_tpr_x_ceiling=420"), list(wrong + "/runs/1/void_above_tpr_x_ceiling")},
		{"a round beyond the window", "strata", list("/runs/0/tokens_per_round_derived=5", "/runs/0/void_above_tpr_x_ceiling=1000"), list(wrong + "/runs/0/tokens_per_round_derived")},
		{"too fast", "strata", list("/runs/1/decode=401", `/runs/2/decode="601 tok/s"`), list("error above-ceiling /runs/1/decode", "error above-ceiling /runs/2/decode")},
		{"another commit", "strata", list(`/engine_identity/git_head="2222222222222222222222222222222222222222"`), list("error tree-dirty /engine_identity/git_head")},
		{"another tree", "strata", list(`/engine_identity/cmake_home="/src/other"`), list("error build-mismatch /engine_identity/cmake_home")},
		{"a withheld tree", "strata", list(`/engine_identity/cmake_home="withheld-path"`), nil},
		{"another prompt", "strata", list(`/runs/1/identity="differs"`, `/identity="2/3"`), list("error prompt-mismatch /runs/1/identity")},
		{"a wrong tally", "strata", list(`/identity="2/3"`), list(wrong + "/identity")},
		{"a missing run", "strata", list("/end_status/runs=4"), list(wrong + "/end_status/runs")},
		{"a bad digest", "strata", list(`/runs/0/prompt_sha256="abc"`), list("error schema-invalid /runs/0/prompt_sha256")},
		{"a failed harness", "strata", list("/inner_rc=3"), list("error engine-failed /inner_rc")},
		{"no fence", "strata", list("/fences_held=[]"), list("warning fence-open /fences_held")},
	} {
		t.Run(c.name, func(t *testing.T) {
			slices.Sort(c.want)
			if diff := cmp.Diff(c.want, found(t, edit(t, own(t, c.kind), c.changes...))); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestBlankedUUIDsCostNoCard(t *testing.T) {
	// A reader that dropped a card would also find every sum wrong.
	want := []string{
		"error duplicate-key /pin/bench_growth_per_board_mib/",
		"error duplicate-key /pin/bench_memory_after/per_board_mib/",
		"error duplicate-key /tasks_run/sums/energy/per_card/",
	}
	if diff := cmp.Diff(want, found(t, blanked(t))); diff != "" {
		t.Error(diff)
	}
}
