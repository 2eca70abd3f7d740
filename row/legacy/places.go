package legacy

import (
	"strconv"
	"strings"
)

// A mapping says what answers in a row to some keys of a reference format, and
// to all below them, or why nothing does. A key without a place is dropped from
// the row, but like every value that no event holds, stays in the journal as a claim.
type mapping struct {
	// from has JSON Pointers, separated by spaces, in which * is any one step.
	from string
	// to is a JSON Pointer in which # is the index of the source's run or task.
	to      string
	dropped string
}

// The first mapping that fits is the one that holds.
var mappings = map[Format][]mapping{
	Strata: {
		{from: "/row_id", to: "/id"},
		{from: "/kind", to: "/kind"},
		{from: "/label", to: "/label"},
		{from: "/started", to: "/started"},
		{from: "/written /end_status/t /end_status/utc", to: "/ended"},
		{from: "/state", to: "/state"},
		{from: "/last_phase /end_status/phase", to: "/last_phase"},
		{from: "/end_status/runs", to: "/prompts/count"},
		{from: "/identity /runs/*/identity", to: "/prompts/equal_to_reference"},
		{from: "/engine_identity", to: "/identity/source"},
		{from: "/engine_env", to: "/engine/options/env"},
		{from: "/engine_env_readback", to: "/engine/settings"},
		{from: "/arena_line /arena_pages /borrow_slots", to: "/engine/detail"},
		{from: "/strata_line/pinned", to: "/engine/command"},
		{from: "/strata_line/pool_workers", to: "/engine/options/threads"},
		{from: "/strata_line/this_box_mem_total_gib", to: "/host/ram_bytes"},
		{from: "/strata_line/setup_rule_adds /strata_line/setup_rule_on_this_box", dropped: "a command line that was not run"},
		{from: "/thp", to: "/host/thp_enabled"},
		{from: "/fences_held", to: "/fences_held"},
		{from: "/inner_pid", dropped: "a process id; the journal's launch event has it"},
		{from: "/inner_rc", to: "/engine/exit/code"},
		{from: "/residency", to: "/residency/claim/verdict"},
		{from: "/zero_doorbell_line", to: "/residency/claim/detail"},
		{from: "/placement", to: "/residency/cards"},
		{from: "/runs/*/run", to: "/runs/#"},
		{from: "/runs/*/ctx", to: "/runs/#/depth"},
		{from: "/runs/*/repeat", to: "/runs/#/repeat"},
		{from: "/runs/*/status", to: "/runs/#/finish"},
		{from: "/runs/*/decode", to: "/runs/#/decode"},
		{from: "/runs/*/prompt_sha256", to: "/runs/#/prompt_sha256"},
		{from: "/runs/*/prompt_tokens", to: "/runs/#/prompt_tokens"},
		{from: "/runs/*/tokens_per_round_derived", to: "/runs/#/tokens_per_round"},
		{from: "/runs/*/void_above_tpr_x_ceiling", to: "/runs/#/round_ceiling_tok_s"},
		{from: "/runs/*/void_above_window_x_ceiling", to: "/runs/#/window_ceiling_tok_s"},
	},
	Ollama: {
		{from: "/arm_id", to: "/id"},
		{from: "/started", to: "/started"},
		{from: "/ended", to: "/ended"},
		{from: "/argv /mode", to: "/harness/command"},
		{from: "/box", to: "/host/hostname"},
		{from: "/host", to: "/engine/url"},
		{from: "/ollama_version", to: "/engine/version"},
		{from: "/bench_unit_env", to: "/engine/env"},
		{from: "/num_ctx", to: "/engine/options/context_tokens"},
		{from: "/think", to: "/engine/options/think"},
		{from: "/probes/*/num_predict", to: "/engine/options/max_tokens"},
		{from: "/instrument /tag/digest", to: "/identity/pins"},
		{from: "/model /tag/name", to: "/model/name"},
		{from: "/tag/size", to: "/model/weights_bytes"},
		{from: "/tag/details /show/details /show/model_info", to: "/model"},
		{from: "/show/capabilities /show/parameters /show/system_sha256 /show/template_head /show/template_sha256", to: "/engine/detail"},
		{from: "/tag/modified_at", dropped: "when the tag was pulled; its digest says what it is"},
		{from: "/guard_state", dropped: "the state of an outside guard; a row's own guard always runs"},
		{from: "/card_class /posture_verdict /idle_preload/what /probes/*/how /*/how /*/*/*/how /postflight/*/how", dropped: "prose on the method"},
		{from: "/admission/ceiling_mib", dropped: "the limit of an outside guard"},
		{from: "/admission/kv_gib", to: "/admission/kv_bytes"},
		{from: "/admission/predicted_growth_gib", to: "/admission/estimate_bytes"},
		{from: "/admission/kv_how /admission/line_gib /admission/rule /admission/store_gib /disk_floor_gib /disk_free_gib", to: "/admission/reason"},
		{from: "/board /pin/rule /pin/split", to: "/residency/cards"},
		{from: "/pin/api_ps_model /pin/ps_size /pin/ps_size_vram /pin/ps_whole", to: "/residency/claim"},
		{from: "/pin/whole /pin/ok", to: "/residency/verdict"},
		{from: "/pin/bench_growth_mib", to: "/residency/growth_bytes"},
		{from: "/pin/bench_on_othercard_mib", to: "/residency/at_ready/mismatch"},
		{from: "/pin/store_bytes", to: "/residency/at_ready/reason"},
		{from: "/pin/bench_growth_per_board_mib /pin/board_total_before_mib /pin/board_total_growth_mib", to: "/residency/at_ready/cards"},
		{from: "/postflight/after_unload", to: "/residency/release"},
		{from: "/baseline /posture_before /posture_othercard_before /ups_before /pin/bench_memory_after /postflight/posture_after /tasks_run/*/posture_start /tasks_run/*/posture_end", to: "/posture"},
		{from: "/warm/load_ms", to: "/load/cold_s"},
		{from: "/warm/seconds /warm/done_reason", to: "/load/warm_up_s"},

		{from: "/idle_preload/board/mean_watts", to: "/energy/idle_before_load"},
		{from: "/idle_preload/box/mean_watts", to: "/energy/box/idle_before_load"},
		{from: "/tasks_run/*/idle/mean_watts", to: "/energy/idle_resident"},
		{from: "/tasks_run/*/energy/joules_per_decision", to: "/tasks/#/joules_per_decision"},
		{from: "/tasks_run/*/energy/net_joules_per_decision", to: "/tasks/#/net_joules_per_decision"},
		{from: "/idle_preload/board /idle_preload/box /idle_preload/window_epoch /probes/*/board /probes/*/box /box_unreadable_polls", to: "/energy/windows"},
		{from: "/tasks_run/*/energy /tasks_run/*/idle /tasks_run/*/box_task /tasks_run/*/box_idle_resident /tasks_run/*/board_idle_window_epoch /tasks_run/*/board_task_window_epoch", to: "/energy/windows"},

		{from: "/probes/*/median_s /probes/*/p95_s /probes/*/target_tokens_approx", to: "/groups"},
		{from: "/probes/*/prompt", to: "/probe_runs"},
		{from: "/probes/*/runs/*/decode_tok_s /probes/*/runs/*/eval_s", to: "/probe_runs/#/decode_engine"},
		{from: "/probes/*/runs/*/prefill_tok_s", to: "/probe_runs/#/prefill_engine"},
		{from: "/probes/*/runs/*/ttft_s", to: "/probe_runs/#/ttft"},
		{from: "/probes/*/runs/*/eval_count", to: "/probe_runs/#/output_tokens"},
		{from: "/probes/*/runs/*/prompt_eval_count", to: "/probe_runs/#/prompt_tokens"},
		{from: "/probes/*/runs/*/prompt_eval_s /probes/*/runs/*/server_prompt_eval_ms", to: "/probe_runs/#/engine_prompt_s"},
		{from: "/probes/*/runs/*/load_s /probes/*/runs/*/server_load_ms", to: "/probe_runs/#/engine_load_s"},
		{from: "/probes/*/runs/*/done_reason", to: "/probe_runs/#/finish"},
		{from: "/probes/*/runs/*/start_epoch", to: "/probe_runs/#/start_s"},
		{from: "/probes/*/runs/*/end_epoch /probes/*/runs/*/total_s", dropped: "a row shows no request's length; the journal's request has its span"},
		{from: "/probes/*/runs/*/text_head /probes/*/runs/*/thinking_chars", dropped: "a part of an output, which cannot be recounted"},

		{from: "/tasks /limit /think_budget", to: "/tasks"},
		{from: "/tasks_run/*/summary/n", to: "/tasks/#/n"},
		{from: "/tasks_run/*/summary/n_reached", to: "/tasks/#/reached"},
		{from: "/tasks_run/*/summary/n_labelled", to: "/tasks/#/labelled"},
		{from: "/tasks_run/*/summary/correct", to: "/tasks/#/correct"},
		{from: "/tasks_run/*/summary/accuracy", to: "/tasks/#/accuracy"},
		{from: "/tasks_run/*/summary/brier", to: "/tasks/#/brier"},
		{from: "/tasks_run/*/summary/reliability", to: "/tasks/#/reliability"},
		{from: "/tasks_run/*/summary/unparsed", to: "/tasks/#/unparsed"},
		{from: "/tasks_run/*/summary/errors", to: "/tasks/#/errors"},
		{from: "/tasks_run/*/summary/refused", to: "/tasks/#/refused"},
		{from: "/tasks_run/*/summary/refused_by_reason", to: "/tasks/#/refused_by_reason"},
		{from: "/tasks_run/*/summary/floored_rows", to: "/tasks/#/floored_rows"},
		{from: "/tasks_run/*/summary/letters_floored_total", to: "/tasks/#/floored_letters"},
		{from: "/tasks_run/*/summary/prompt_tokens_total", to: "/tasks/#/prompt_tokens"},
		{from: "/tasks_run/*/summary/eval_tokens_total", to: "/tasks/#/output_tokens"},
		{from: "/tasks_run/*/summary/median_seconds /tasks_run/*/wall_seconds", to: "/tasks/#/time"},
		{from: "/tasks_run/*/summary/p95_seconds", to: "/tasks/#/time/p95"},
	},
}

// match reports whether a pointer begins with a pattern. item is the pointer up
// to the pattern's last *, and rest is what follows the pattern.
func match(pattern, pointer string) (item, rest string, ok bool) {
	rest = pointer
	for want := range strings.SplitSeq(pattern[1:], "/") {
		if rest == "" {
			return "", "", false
		}
		step, _, _ := strings.Cut(rest[1:], "/")
		rest = rest[1+len(step):]
		switch want {
		case "*":
			item = pointer[:len(pointer)-len(rest)]
		case step:
		default:
			return "", "", false
		}
	}
	return item, rest, true
}

// lookup finds the mapping of a pointer, and the run or task that it lies in.
func lookup(format Format, pointer string) (m mapping, item string, found bool) {
	for _, m := range mappings[format] {
		for pattern := range strings.SplitSeq(m.from, " ") {
			if item, _, ok := match(pattern, pointer); ok {
				return m, item, true
			}
		}
	}
	return mapping{}, "", false
}

// place gives the pointer in the row that answers to one in the source, or "".
func (c *converter) place(format Format, pointer string) string {
	m, item, _ := lookup(format, pointer)
	index, converted := c.indexes[item]
	if !converted && strings.Contains(m.to, "#") {
		return ""
	}
	return strings.Replace(m.to, "#", strconv.Itoa(index), 1)
}
