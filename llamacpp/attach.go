package llamacpp

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/llamaserver"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/modelfile"
	"github.com/benchrow/benchrow/row/runner"
)

// served is what /v1/models says of the loaded model.
type served struct {
	Vocabulary   int   `json:"n_vocab"`
	Trained      int   `json:"n_ctx_train"`
	WeightsBytes int64 `json:"size"`
}

// planAttached plans the measuring of a server that already runs.
func (e *engine) planAttached(ctx context.Context, setup *runner.Setup) (*runner.Plan, error) {
	p, meta, err := describeServer(ctx, setup.Server)
	if err != nil {
		return nil, err
	}
	spec := setup.Spec
	plan := newPlan()
	plan.ContextTokens, plan.ExpectedGPUBytes = p.Defaults.Context, meta.WeightsBytes
	plan.Model = row.Model{Name: filepath.Base(p.ModelPath), WeightsBytes: meta.WeightsBytes, TrainedContextTokens: meta.Trained}
	plan.TokenizerError = errors.New("the server's model file was not found on this machine; give a copy with --model")
	e.want = settings{model: p.ModelPath, context: p.Defaults.Context, slots: p.Slots, threads: spec.Threads, think: spec.Think, level: spec.ThinkLevel}
	if e.local = identify(setup.PID); e.local != nil {
		e.pinLocal(plan, p)
	}
	e.readLog(setup.Server)
	if flag, want, got := differs(&spec, e.ran(p), p.Defaults.Context); flag != "" {
		return nil, fmt.Errorf("%s is %s, but the server's flags and log, as far as they can be read here, give %s; start it with that setting, or leave out %[1]s", flag, want, got)
	}

	// The server's own file gives the vocabulary; failing that, the user's.
	vocabulary := e.model
	if spec.Model != "" {
		given, err := modelfile.Open(spec.Model)
		if err != nil {
			return nil, err
		}
		if meta.Vocabulary > 0 && given.VocabularyTokens != meta.Vocabulary || e.model != nil && given.WeightsBytes != e.model.WeightsBytes {
			return nil, fmt.Errorf("%s is not the model that the server has loaded, which is %s; name that file, or leave out --model", spec.Model, p.ModelPath)
		}
		if vocabulary == nil {
			vocabulary = given
			plan.Files = append(plan.Files, given.Pins(row.RoleTokenizer)[0])
		}
	}
	if vocabulary != nil {
		plan.Tokenizer, plan.TokenizerError = vocabulary.Tokenizer()
	}

	if spec.ContextTokens > 0 && spec.ContextTokens != p.Defaults.Context {
		return nil, fmt.Errorf("--ctx is %d, but the server gives each slot %d tokens; leave out --ctx, or start the server again", spec.ContextTokens, p.Defaults.Context)
	}
	if _, err := setup.FitContext(plan.Tokenizer, p.Defaults.Context); err != nil {
		return nil, fmt.Errorf("%w, or start the server with a larger --ctx-size", err)
	}
	return plan, nil
}

func describeServer(ctx context.Context, server *runner.Server) (props, served, error) {
	p, err := awaitProps(ctx, server)
	switch {
	case err != nil && !hasStatus(err, http.StatusNotFound) && !hasStatus(err, http.StatusBadRequest):
		return p, served{}, err
	case p.Role == "router":
		return p, served{}, errors.New("the server is a router of several models; start llama-server with one --model")
	case p.ModelPath == "" || p.Defaults.Context <= 0:
		return p, served{}, errors.New("the server at --url is not llama-server: its /props names no model and context; check the address, " +
			"which behind llama-swap ends in /upstream/MODEL; for any other server with OpenAI's chat API, use openai-row")
	}
	var models struct {
		Data [1]struct {
			Meta served `json:"meta"`
		} `json:"data"`
	}
	err = server.Get(ctx, "/v1/models", &models)
	return p, models.Data[0].Meta, err
}

// pinLocal adds the files of the identified process to the plan.
func (e *engine) pinLocal(plan *runner.Plan, p props) {
	local, args := e.local, e.local.args
	plan.Identified, plan.WantsGPU = true, wantsGPU(args)
	unpinned := func(err error) {
		plan.Findings = append(plan.Findings, row.NewFinding(row.CodeUnpinned, row.Warning, "/identity/pins", err.Error()))
	}
	if identity.Reachable(local.program) {
		plan.Executable = local.program
		plan.Files = append(plan.Files, identity.File{Role: row.RoleEngine, Path: local.program})
	}

	configs, applied := llamaserver.Configs(local.env)
	plan.Files, plan.Findings = append(plan.Files, configs...), append(plan.Findings, applied...)

	// Its files are found as it would find them, wherever it was started.
	for i := 1; i < len(args.Words); i++ {
		if form := fileForm(llamaserver.LongName(args.Words[i-1])); form != noFile {
			if _, named, err := namedFiles(identity.PathIn(local.pid, args.Words[i]), form); err == nil && identity.CheckUnchanged(local.pid, named) == nil {
				plan.Files = append(plan.Files, named...)
			} else {
				unpinned(fmt.Errorf("the server's %s %s could not be hashed", args.Words[i-1], args.Words[i]))
			}
		}
	}
	m, err := modelfile.Open(identity.PathIn(local.pid, p.ModelPath))
	if err == nil {
		err = identity.CheckUnchanged(local.pid, m.Pins(row.RoleModel))
	}
	if err != nil {
		unpinned(fmt.Errorf("the server's model: %w", err))
		return
	}
	e.model = m
	plan.Files = append(plan.Files, m.Pins(row.RoleModel)...)
	// The slots that it chooses by itself share one cache.
	slots, tokens, shared := max(p.Slots, 1), p.Defaults.Context, !args.Has("--parallel") || args.On("--kv-unified")
	if shared {
		tokens = max(tokens, args.Count("--ctx-size")) / slots
	}
	plan.Model, plan.ExpectedGPUBytes, plan.KV = args.model(m), m.GPUBytes, args.kv(m, tokens, slots, shared)
}
