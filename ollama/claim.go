package ollama

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/llamaserver"
	"github.com/benchrow/benchrow/internal/plain"
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/runner"
	"github.com/benchrow/benchrow/row/workload"
)

func (e *engine) Claim(ctx context.Context, server *runner.Server) (runner.Claim, error) {
	loaded, _, err := list(ctx, server, "/api/ps", e.tag)
	if err != nil {
		return runner.Claim{}, err
	}
	claim := runner.Claim{Claim: row.Claim{Version: e.version}}
	digest := row.Setting{Name: "manifest", Want: e.manifest.String()}
	context := row.Setting{Name: "num_ctx", Want: strconv.Itoa(e.load.Context)}
	if loaded != nil {
		digest.Got = new(loaded.Digest.String())
		if loaded.ContextLength != nil {
			context.Got = new(strconv.Itoa(*loaded.ContextLength))
		}
		claim.ExpectedGPUBytes = e.expectedGPUBytes(loaded.Size)
	}
	claim.Settings = []row.Setting{digest, context}

	detail := e.detail
	if server.Launched() {
		log := readLog(server.Log(0))
		detail.Runner, claim.Ran, claim.Residency = log.runner(), log.ran, e.loggedResidency(loaded, log)
		claim.Settings = append(claim.Settings, e.readBack(log)...)
		if log.converting && !e.converted {
			e.converted, claim.Findings = true, []row.Finding{e.conversion()}
		}
		if _, chosen := e.spec.Env[storeVariable]; log.overLlama && !chosen && e.spec.Sessions > 1 && e.template == nil {
			claim.Findings = append(claim.Findings, storeIsOff())
		}
	} else {
		flags, ran := e.findRunner(server.PIDs())
		detail.Runner, claim.Ran, claim.Residency = serverLog{ran: ran}.runner(), ran, e.unloggedResidency(loaded, flags)
	}
	claim.Settings = append(claim.Settings, e.loadedWith(claim.Ran)...)
	if drafts := cmp.Or(claim.Ran.DraftTokens, e.drafts); drafts > 0 && claim.Ran.Speculation != row.SpeculationNone {
		claim.WindowTokens = drafts + 1
	}
	claim.Ran.Renderer = e.renderer
	if e.template == nil {
		e.template = llamaserver.ReadTemplate(e.spec.Think, e.spec.ThinkLevel, func(level row.ThinkLevel) string { return e.render(ctx, server, level) })
		claim.Findings = append(claim.Findings, e.template.Describe(&claim.Ran)...)
	} else {
		e.template.Describe(&claim.Ran)
	}
	if claim.Detail, err = json.Marshal(detail); err != nil {
		return claim, err
	}
	if e.importing != "" {
		// Newer versions rewrite the file as they import it, so what runs needs pins of its own.
		imported, err := findModel([]store{e.store}, e.tag)
		if err != nil {
			return claim, err
		}
		for _, f := range imported.files {
			claim.Files = append(claim.Files, identity.File{Role: "imported-" + f.Role, Path: f.Path, Want: f.Want})
		}
	}
	return claim, nil
}

// storeVariable sizes the store of prompts in RAM that the newer runner has. benchrow turns it off,
// since copying the last prompt into it would add to each TTFT, and Ollama gives no way to empty a slot first.
const storeVariable = "LLAMA_ARG_CACHE_RAM"

// storeIsOff holds with a slot for each session too: they open alike, so the runner gives them the same one.
func storeIsOff() row.Finding {
	f := row.NewFinding(row.CodeCacheLimited, row.Warning, "/sessions",
		"benchrow has turned off this Ollama's prompt cache in RAM, so sessions that take turns may reuse less than they do for its users")
	f.Cure = "Measure the sessions in a row of their own, with --no-ladder and --env " + storeVariable + "=8192."
	return f
}

func speculates(ran row.Ran) bool {
	return ran.Speculation != "" && ran.Speculation != row.SpeculationNone
}

// loadedWith sets the load options beside what ran.
func (e *engine) loadedWith(ran row.Ran) []row.Setting {
	var settings llamaserver.Settings
	if ran.Threads > 0 {
		settings.AddCount("num_thread", e.load.Threads, ran.Threads)
	}
	if e.load.Batch != nil && e.spec.Batch == 0 {
		settings.AddBatch("num_batch", *e.load.Batch, cmp.Or(ran.MicroBatch, ran.Batch), e.load.Context)
	}
	if e.load.Drafts != nil {
		got := ""
		if ran.Speculation != "" {
			got = strconv.Itoa(ran.DraftTokens)
		}
		settings.Add("draft_num_predict", strconv.Itoa(max(*e.load.Drafts, 0)), got)
	}
	return settings
}

// render gives the prompt that the server makes of the probe, or "" if it will not say.
func (e *engine) render(ctx context.Context, server *runner.Server, level row.ThinkLevel) string {
	request := struct {
		chat
		Stream     bool `json:"stream"`
		RenderOnly bool `json:"_debug_render_only"`
	}{RenderOnly: true, chat: e.chat(runner.Request{
		Messages: []workload.Message{{Role: "user", Content: row.TemplateProbe}}, Think: e.spec.Think, ThinkLevel: level,
		MaxTokens: 1, // for a version that answers instead
	})}
	var reply struct {
		Debug struct {
			Text string `json:"rendered_template"`
		} `json:"_debug_info"`
	}
	_ = server.Post(ctx, "/api/chat", request, &reply) // without it the row lacks only this record
	return reply.Debug.Text
}

// conversion is the finding for a server that writes the model anew in the background, and then switches to the copy.
func (e *engine) conversion() row.Finding {
	f := row.NewFinding(row.CodeEngineRestarted, row.Error, "/engine",
		"this version of Ollama converts the model's file in the background, and would do so in every row, under the timed runs")
	f.Cure = fmt.Sprintf("Run the model once first, with `ollama run %s`, and let your own store's conversion finish.", e.tag)
	if e.importing != "" {
		f.Cure = "Import the file with `ollama create`, run the model once first, let its conversion finish, and give its tag."
	}
	return f
}

// claimedResidency is weak evidence: Ollama also reports size_vram == size
// when it could not read its runner's log. The driver has the last word.
func claimedResidency(loaded *listed, r *Runner) residency.Claim {
	if loaded == nil || loaded.SizeVRAM == nil || loaded.Size <= 0 {
		return residency.Claim{Verdict: residency.Unknown, Detail: "/api/ps does not give the model's memory"}
	}
	claim := residency.Claim{
		Verdict: residency.Whole, GPUBytes: loaded.SizeVRAM, TotalBytes: &loaded.Size,
		Detail: fmt.Sprintf("/api/ps has %s of %s in GPU memory", plain.Bytes(*loaded.SizeVRAM), plain.Bytes(loaded.Size)),
	}
	someLayers := false
	if r != nil && r.OffloadedLayers != nil {
		someLayers = *r.OffloadedLayers < r.Layers
		claim.Detail += fmt.Sprintf(", and the log %d of %d layers", *r.OffloadedLayers, r.Layers)
	}
	switch {
	case *loaded.SizeVRAM <= 0:
		claim.Verdict = residency.CPU
	case *loaded.SizeVRAM < loaded.Size || someLayers:
		claim.Verdict = residency.Partial
	}
	return claim
}

// loggedResidency lets the runner's log decide where /api/ps is known to err: it takes a draft's
// layers for the model's, and calls a model whole if all layers are offloaded, wherever their experts are.
func (e *engine) loggedResidency(loaded *listed, log serverLog) residency.Claim {
	byServer, logged := claimedResidency(loaded, log.runner()), log.Model.Place(e.model).Residency
	if loaded != nil && logged.Verdict != residency.Unknown && (log.Draft != nil || byServer.Verdict != residency.CPU && logged.Verdict != residency.Whole) {
		return logged
	}
	return byServer
}

// unloggedResidency does not believe /api/ps in those same cases. flags are the runner's, if they were found.
func (e *engine) unloggedResidency(loaded *listed, flags llamaserver.Flags) residency.Claim {
	claim := claimedResidency(loaded, nil)
	doubt := func(verdict residency.Verdict, why string) {
		claim.Verdict, claim.Detail = verdict, claim.Detail+", but "+why
	}
	switch {
	case claim.Verdict != residency.Whole:
	case e.model.Experts && (flags.On("--cpu-moe") || flags.Count("--n-cpu-moe") > 0):
		doubt(residency.Partial, "its runner keeps experts on the CPU")
	case flags.Has("--override-tensor"):
		doubt(residency.Unknown, "its runner places tensors by a rule of its own")
	case e.draftFile && e.drafts > 0 || flags.Has("--model-draft"):
		doubt(residency.Unknown, "with a draft model that may be the draft's account; only a launched server's log tells")
	}
	return claim
}
