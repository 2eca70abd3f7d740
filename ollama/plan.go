package ollama

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/files"
	"github.com/benchrow/benchrow/internal/gguf"
	"github.com/benchrow/benchrow/internal/hubmodel"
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
	plan := &runner.Plan{Kind: Kind, Findings: findings}
	for _, arg := range e.spec.EngineArgs {
		if err := e.load.set(arg); err != nil {
			return nil, err
		}
	}
	plan.WantsGPU = e.load.Layers != nil && *e.load.Layers > 0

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
	plan.KV = e.model.KV(plan.ContextTokens, slots, cache, cache)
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
	e.env = e.environment(setup)
	plan.Command, plan.Env = []string{exe, "serve"}, e.env
	plan.Files = append(programFiles(exe), plan.Files...)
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

// environment leaves no setting that moves a figure to the version's default.
func (e *engine) environment(setup *runner.Setup) map[string]string {
	env := map[string]string{
		"OLLAMA_HOST":              fmt.Sprintf("127.0.0.1:%d", setup.Port),
		"OLLAMA_MODELS":            string(e.store),
		"OLLAMA_NOPRUNE":           "1",
		"OLLAMA_NO_CLOUD":          "1",
		"OLLAMA_DEBUG":             "1", // older versions show cache hits only in the debug log
		"OLLAMA_KEEP_ALIVE":        "-1",
		"OLLAMA_LOAD_TIMEOUT":      fmt.Sprintf("%.0fs", e.spec.Guard.ReadySeconds+1),
		"OLLAMA_MAX_LOADED_MODELS": "1",
		"OLLAMA_NUM_PARALLEL":      strconv.Itoa(e.spec.Slots),
		"OLLAMA_FLASH_ATTENTION":   "1",
		"OLLAMA_KV_CACHE_TYPE":     "f16",
		"OLLAMA_SCHED_SPREAD":      "0",
		"OLLAMA_VULKAN":            "0",
		"LLAMA_ARG_CACHE_RAM":      "0",
	}
	if len(setup.Devices) > 1 {
		env["OLLAMA_SCHED_SPREAD"] = "1"
	}
	if cuda := machine.NVIDIA().Among(setup.Devices); len(cuda) > 0 {
		// Another back end could reach a card that was not chosen.
		env["CUDA_VISIBLE_DEVICES"] = strings.Join(machine.UUIDs(cuda), ",")
		env["GGML_VK_VISIBLE_DEVICES"], env["HIP_VISIBLE_DEVICES"], env["ROCR_VISIBLE_DEVICES"] = "-1", "-1", "-1"
	} else if len(setup.Devices) > 0 {
		env["OLLAMA_VULKAN"] = "1" // it may be the only way to this vendor's cards
	}
	maps.Copy(env, e.spec.Env)
	return env
}

func (e *engine) planAttach(ctx context.Context, setup *runner.Setup, plan *runner.Plan) error {
	e.tag = e.spec.Model
	entry, known, err := list(ctx, setup.Server, "/api/tags", e.tag)
	if _, answered := errors.AsType[*runner.StatusError](err); answered {
		return fmt.Errorf("%s does not seem to be Ollama: %w", e.spec.URL, err)
	}
	switch {
	case err != nil:
		return err
	case entry == nil && isFile(e.tag):
		return hubmodel.Explain(e.tag, errors.New("a GGUF file is never imported into a server that already runs; name one of its tags, or drop --url"))
	case entry == nil:
		return unknownModel(e.tag, "the server at "+e.spec.URL, known)
	case entry.RemoteHost != "":
		return remoteModel(e.tag)
	}
	e.tag, e.manifest = entry.Name, entry.Digest
	model, err := show(ctx, setup.Server, e.tag, true)
	if err == nil {
		err = e.checkAbilities(model)
	}
	if err != nil {
		return err
	}
	e.model = modelfile.FromMetadata(model.ModelInfo)
	e.model.Name, e.model.WeightsBytes, e.model.Vision = e.tag, entry.Size, slices.Contains(model.Capabilities, "vision")

	args, _ := identity.CommandLine(setup.PID) // none, if no process was found
	plan.Identified = e.spec.PID != 0 || (slices.Contains(args, "serve") && strings.HasPrefix(filepath.Base(args[0]), "ollama"))
	if plan.Identified {
		plan.Files = e.localFiles(setup.PID, model)
	}
	return nil
}

// localFiles lists what can be read of a running server's program and model.
func (e *engine) localFiles(pid int, model *shown) []identity.File {
	var files []identity.File
	if exe, err := identity.Executable(pid); err == nil && identity.Reachable(exe) {
		files = programFiles(exe)
	}
	for line := range strings.Lines(model.Modelfile) {
		blob, ok := strings.CutPrefix(strings.TrimSpace(line), "FROM ")
		if !ok {
			continue
		}
		m, err := findModel([]store{store(filepath.Dir(filepath.Dir(blob)))}, e.tag)
		if err == nil && identity.Sum(m.manifest) == e.manifest {
			if read, err := modelfile.OpenShards(m.weights); err == nil { // without it, the server's own sizes serve
				e.model.WeightsBytes, e.model.GPUBytes = read.WeightsBytes, read.GPUBytes
			}
			return append(files, m.files...)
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
		return fmt.Errorf("%s does not support thinking; drop --think", filepath.Base(e.spec.Model))
	}
	return nil
}
