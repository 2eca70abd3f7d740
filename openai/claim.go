package openai

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/plain"
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/runner"
)

// anyWindow is more tokens than a round yields, for a server that speculates and does not say how far.
const anyWindow = 128

// account is what a server says of itself.
type account struct {
	text    string // its log and its settings. They may hold its key, so only what a pattern takes is recorded
	started string // the command lines and variables of its processes
	context int
	ran     row.Ran

	otherModel string // its only model, if it answers to a name that is not that one's
}

// setting reads a value as Python, JSON and Prometheus write it, under any of some names.
func (a account) setting(names string) string {
	return find(`\b(?:`+names+`)["']?(?:=|: ?)["']?(\w+)`, a.text)
}

func (a account) number(names string) int {
	n, _ := strconv.Atoi(find(`\b(?:`+names+`)["']?(?:=|: ?)["']?(\d{1,9})\b`, a.text))
	return n
}

// listen reads a server's account. None of these routes makes it generate.
func (e *engine) listen(ctx context.Context, server *runner.Server, pids []int) (a account) {
	if route := e.dialect.settings; route != "" {
		a.text, _ = get(ctx, server, route)
	}
	a.text += "\n" + string(server.Log(0))
	for _, pid := range pids {
		words, _ := identity.CommandLine(pid)
		env, _ := identity.Environ(pid)
		a.started += "\n" + strings.Join(words, " ") + "\n" + strings.Join(env, "\n")
	}
	models := e.listModels(ctx, server)
	for _, m := range models {
		if m.ID == e.dialect.model || len(models) == 1 {
			a.context = m.Context
		}
	}
	if len(models) == 1 && e.dialect.model != "" && strings.TrimSuffix(models[0].ID, ":latest") != strings.TrimSuffix(e.dialect.model, ":latest") {
		a.otherModel = models[0].ID
	}
	if e.dialect.settings == "" {
		if e.dialect.launch != nil && a.started != "" && a.window() == 0 {
			a.ran.Speculation = row.SpeculationNone // only a flag turns it on
		}
		return a // the names below are those of vLLM and SGLang
	}
	// The cache that all requests share can be smaller than one context.
	if pool := a.number("max_total_num_tokens"); pool > 0 {
		a.context = min(a.context, pool)
	}
	a.ran.Slots, _ = strconv.Atoi(find(`max_total_num_tokens=.*max_running_requests=(\d+)`, a.text))
	a.ran.Slots = cmp.Or(a.ran.Slots, a.number("max_num_seqs|max_running_requests"))
	a.ran.Batch = a.number("max_num_batched_tokens|chunked_prefill_size")
	a.ran.Backend = map[string]row.Backend{"cpu": row.BackendCPU}[a.setting("device|device_config")] // they call ROCm cuda too
	cache := a.setting("cache_dtype|kv_cache_dtype")
	if cache == "auto" {
		cache = cmp.Or(find(`\bdtype(?:=|: )torch\.(\w+)`, a.text), a.setting("dtype"))
	}
	a.ran.KVType = map[string]row.KVType{"float32": "f32", "float16": "f16", "bfloat16": "bf16", "bf16": "bf16", "fp8": "fp8_e4m3", "fp8_e4m3": "fp8_e4m3", "fp8_e5m2": "fp8_e5m2"}[cache]

	method := strings.ToLower(cmp.Or(find(`SpeculativeConfig\(method='(\w+)`, a.text), a.setting("speculative_algorithm|speculative_config")))
	switch {
	case method == "none" || method == "null":
		a.ran.Speculation = row.SpeculationNone
	case strings.Contains(method, "ngram") || method == "suffix":
		a.ran.Speculation = row.SpeculationNGram
	case strings.Contains(method, "mtp") || method == "nextn":
		a.ran.Speculation = row.SpeculationMTP
	case method != "":
		a.ran.Speculation = row.SpeculationDraft
	}
	if a.ran.Speculation != row.SpeculationNone {
		a.ran.DraftTokens = a.number("num_spec_tokens|num_speculative_tokens|speculative_num_draft_tokens")
	}
	return a
}

// window gives the most tokens that a round can yield, or 0 if nothing shows speculation.
func (a account) window() int {
	switch {
	case a.ran.Speculation == row.SpeculationNone:
		return 0
	case a.ran.DraftTokens > 0:
		return a.ran.DraftTokens + 1
	case a.ran.Speculation != "" || find(`vllm:spec_decode_num_drafts`, a.text)+find(` --(?:draft[-_]model|model-draft|speculative[-_])`, a.started) != "":
		return anyWindow
	}
	return 0
}

// Claim implements [runner.Engine].
func (e *engine) Claim(ctx context.Context, server *runner.Server) (runner.Claim, error) {
	if _, err := get(ctx, server, e.dialect.passiveRoute()); unanswered(err) && e.answersGet {
		return runner.Claim{}, err
	}
	d, said := &e.dialect, e.listen(ctx, server, server.PIDs())
	claim := runner.Claim{Claim: row.Claim{
		Version: strings.TrimSpace(d.title + " " + e.version), Ran: said.ran, WindowTokens: said.window(), Residency: e.place(said, server.PIDs()),
		Config: row.Config{Options: []string{"server=" + string(d.name)}},
	}}
	if server.Launched() {
		claim.Ran.Threads, _ = strconv.Atoi(find(`\nOMP_NUM_THREADS=(\d+)`, said.started))
	}
	if claim.Residency.Verdict == residency.CPU {
		claim.Ran.Backend = row.BackendCPU
	}
	if said.context > 0 && (!server.Launched() || len(e.options.Command) == 0 || slices.ContainsFunc(e.options.Command, func(word string) bool { return strings.Contains(word, "{ctx}") })) {
		claim.Settings = []row.Setting{{Name: "ctx", Want: strconv.Itoa(e.context), Got: new(strconv.Itoa(said.context))}}
	}
	if len(e.options.Command) > 0 {
		claim.Config.EngineArgs = append([]string{filepath.Base(e.options.Command[0])}, e.options.Command[1:]...)
	}
	if !e.claimed {
		e.claimed, claim.Findings = true, e.findings()
		if said.otherModel != "" {
			claim.Findings = append(claim.Findings, row.Finding{Code: codeIgnored, Severity: row.Warning, Path: "/model", Cure: "Leave out --model, or give it that name.",
				Message: fmt.Sprintf("the server answers to %q, but its only model is %q", d.model, plain.Clip(said.otherModel, 200))})
		}
		if err := refuseFakes(said.text + said.started); err != nil {
			message, cure, _ := strings.Cut(err.Error(), "; start")
			claim.Findings = append(claim.Findings, row.Finding{Code: row.CodeSimulated, Severity: row.Error, Path: "/engine", Message: message, Cure: "Start" + cure + "."})
		}
	}
	var err error
	claim.Detail, err = json.Marshal(Detail{
		Server: d.name, Model: d.model, ContextTokens: said.context, Seen: e.seen, Fields: d.fieldNames(question(brief, briefTokens, false)), Refused: d.refused,
		Python: e.install.python, Packages: e.install.packages,
	})
	return claim, err
}
