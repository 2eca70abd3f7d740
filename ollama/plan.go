package ollama

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/files"
	"github.com/benchrow/benchrow/internal/gguf"
	"github.com/benchrow/benchrow/internal/hubmodel"
	"github.com/benchrow/benchrow/internal/llamaserver"
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/machine"
	"github.com/benchrow/benchrow/row/modelfile"
	"github.com/benchrow/benchrow/row/runner"
)

// importedTag is the name of a GGUF file in the scratch store.
const importedTag = "benchrow-import:latest"

func (e *engine) Plan(ctx context.Context, setup *runner.Setup) (*runner.Plan, error) {
	findings, err := setup.UseDemo()
	if err != nil {
		return nil, err
	}
	if e.spec = setup.Spec; e.spec.Model == "" {
		return nil, errors.New("no model is named; give --model with a tag or a GGUF file, or try --demo")
	}
	plan := &runner.Plan{
		Kind: Kind, Findings: findings, Tuning: []string{"OLLAMA_", "LLAMA_ARG_"},
		Takes: []row.Knob{row.KnobFlashAttention, row.KnobKVType, row.KnobBatch, row.KnobThinkLevel},
	}
	if err := e.takeSettings(); err != nil {
		return nil, err
	}
	// A server that already runs sees every card, and leaves most integrated ones alone.
	chosen := slices.ContainsFunc(setup.Devices, func(d machine.Device) bool { return setup.Server == nil || !d.Integrated })
	layers := *cmp.Or(e.load.Layers, new(-1))
	plan.WantsGPU = layers > 0 || layers < 0 && chosen

	describe := e.planLaunch
	if setup.Server != nil {
		describe = e.planAttach
	}
	if err := describe(ctx, setup, plan); err != nil {
		return nil, err
	}
	plan.Model = e.model.Model
	plan.Tokenizer, plan.TokenizerError = e.model.Tokenizer()
	if plan.ContextTokens, err = setup.FitContext(plan.Tokenizer, e.model.TrainedContextTokens); err != nil {
		return nil, err
	}
	if plan.ContextTokens, err = e.roomToSee(plan.ContextTokens); err != nil {
		return nil, err
	}
	e.load.Context, e.load.Threads = plan.ContextTokens, e.spec.Threads
	e.tokenizer, plan.ExpectedGPUBytes = plan.Tokenizer, e.expectedGPUBytes(e.model.WeightsBytes)

	cache := residency.CacheType(strings.ToLower(e.env["OLLAMA_KV_CACHE_TYPE"]))
	slots, _ := strconv.Atoi(e.env["OLLAMA_NUM_PARALLEL"]) // 0 stands for one
	if slots > 0 {
		setup.Spec.Slots = slots
	}
	flash, _ := e.attention()
	plan.KV = e.model.KV(plan.ContextTokens, slots, cache, cache)
	plan.KV.MicroBatch, plan.KV.PaddedValues = max(*cmp.Or(e.load.Batch, new(0)), 0), flash == row.Off
	if _, err := plan.KV.Bytes(); err != nil && e.spec.KVType != "" {
		return nil, fmt.Errorf("--kv-type: %w", err)
	}
	return plan, nil
}

func isFile(model string) bool {
	if info, err := os.Stat(model); err == nil && !info.IsDir() {
		return true
	}
	_, isName := parseName(model)
	lastPart := model[strings.LastIndexByte(model, '/')+1:]
	return (!isName && strings.ContainsAny(model, `/\`)) || (strings.EqualFold(filepath.Ext(model), ".gguf") && !strings.Contains(lastPart, ":"))
}

func (e *engine) planLaunch(_ context.Context, setup *runner.Setup, plan *runner.Plan) error {
	if _, set := e.spec.Env["OLLAMA_HOST"]; set {
		return errors.New("OLLAMA_HOST is benchrow's to choose; to measure a server that already runs, use --url")
	}
	if _, set := e.spec.Env["OLLAMA_MODELS"]; set {
		return errors.New("OLLAMA_MODELS is benchrow's to choose, since the server gets a scratch store; name yours with --store instead of --env")
	}
	weights, err := e.locateModel(setup, plan)
	if err != nil {
		return err
	}
	if e.model, err = modelfile.OpenShards(weights); err != nil {
		return err
	}
	e.model.Name = plan.Model.Name
	e.model.Vision = e.model.Vision || slices.ContainsFunc(plan.Files, func(f identity.File) bool { return f.Role == "projector" })

	exe, err := setup.Program("ollama", "install Ollama, or name it with --engine")
	if err != nil {
		return err
	}
	program := programFiles(exe)
	e.env = e.environment(setup, program)
	plan.Command, plan.Env = []string{exe, "serve"}, e.env
	configs, applied := llamaserver.Configs(e.env)
	plan.Files, plan.Findings = slices.Concat(program, plan.Files, configs), append(plan.Findings, applied...)
	// Its own libraries may link to others of the same installation.
	plan.Inputs = append(plan.Inputs, filepath.Dir(exe))
	if lib := filepath.Join(filepath.Dir(exe), "..", "lib"); files.IsDir(lib) {
		plan.Inputs = append(plan.Inputs, lib)
	}
	return nil
}

// locateModel settles the store and the tag, and returns the files of the weights.
func (e *engine) locateModel(setup *runner.Setup, plan *runner.Plan) ([]string, error) {
	model := e.spec.Model
	e.store = store(filepath.Join(setup.Scratch, "store"))
	if isFile(model) {
		path, err := filepath.Abs(model)
		if err != nil {
			return nil, err
		}
		if err := checkImport(path); err != nil {
			return nil, hubmodel.Explain(model, err)
		}
		e.tag, e.importing = importedTag, path
		plan.Model.Name = filepath.Base(path)
		plan.Files = []identity.File{{Role: row.RoleModel, Path: path, Cacheable: true}}
		return []string{path}, nil
	}

	candidates := stores()
	if e.options.Store != "" {
		dir, err := filepath.Abs(e.options.Store)
		if err != nil {
			return nil, err
		}
		candidates = []store{store(dir)}
	}
	m, err := findModel(candidates, model)
	if err != nil {
		return nil, err
	}
	e.tag, e.manifest = m.String(), identity.Sum(m.manifest)
	plan.Model.Name, plan.Files, plan.Inputs = e.tag, m.files, []string{string(m.store)}
	setup.Template = m.template()
	return m.weights, m.mirror(e.store)
}

// checkImport refuses a path that is not one whole GGUF file.
func checkImport(path string) error {
	if _, err := os.Stat(path); err != nil {
		return fmt.Errorf("the model file cannot be read: %w; check --model", err)
	}
	file, err := gguf.Open(path)
	if err != nil {
		return err
	}
	count, _ := file.Uint("split.count")
	// The file itself is sound, so only its name as a shard can be at fault.
	if shards, err := identity.Shards(path); err != nil || len(shards) > 1 || count > 1 {
		return fmt.Errorf("%s is one shard of several, and only a single file is imported; merge them with llama-gguf-split, or use llama-row", path)
	}
	return nil
}

// programFiles lists the program and the libraries and helpers that its runners load.
func programFiles(exe string) []identity.File {
	files := []identity.File{{Role: row.RoleEngine, Path: exe}}
	dir := filepath.Dir(exe)
	for _, lib := range []string{filepath.Join(dir, "..", "lib", "ollama"), filepath.Join(dir, "lib", "ollama"), filepath.Join(dir, "build", "lib", "ollama")} {
		paths, _ := identity.Walk(lib) // most of these do not exist
		for _, path := range paths {
			files = append(files, identity.File{Role: row.RoleLibrary, Path: path, Cacheable: true})
		}
	}
	return files
}

// checkAbilities refuses what the server would refuse with every request.
func (e *engine) checkAbilities(model *shown) error {
	lacks := func(ability string) bool {
		return len(model.Capabilities) > 0 && !slices.Contains(model.Capabilities, ability)
	}
	switch {
	case lacks("completion"):
		return fmt.Errorf("%s cannot generate text; choose a chat model", e.spec.Model)
	case e.spec.Think && lacks("thinking"):
		return fmt.Errorf("%s does not support thinking; drop --think and --think-level", filepath.Base(e.spec.Model))
	}
	return nil
}
