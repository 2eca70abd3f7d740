package llamacpp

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
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/modelfile"
	"github.com/benchrow/benchrow/row/runner"
)

// allLayers is more than any model has, and unlike "all" every build takes it.
const allLayers = "999"

// Plan implements [runner.Engine].
func (e *engine) Plan(ctx context.Context, setup *runner.Setup) (*runner.Plan, error) {
	if setup.Server != nil {
		return e.planAttached(ctx, setup)
	}
	spec, plan := &setup.Spec, &runner.Plan{Kind: Kind}
	args := newArguments(spec.EngineArgs, spec.Env)
	if err := args.check(); err != nil {
		return nil, err
	}
	named, err := args.files()
	if err != nil {
		return nil, err
	}
	if plan.Findings, err = setup.UseDemo(); err != nil {
		return nil, err
	}
	if spec.Model == "" {
		return nil, errors.New("no model is named; give --model with a GGUF file, or try --demo")
	}
	if e.model, err = modelfile.Open(spec.Model); err != nil {
		return nil, err
	}
	if plan.Executable, err = setup.Program("llama-server", "install llama.cpp, or name its llama-server with --engine"); err != nil {
		return nil, err
	}
	plan.Model, plan.ExpectedGPUBytes = e.model.Model, e.model.GPUBytes
	plan.Tokenizer, plan.TokenizerError = e.model.Tokenizer()

	total, err := e.fit(setup, plan, args)
	if err != nil {
		return nil, err
	}
	plan.Command = e.command(setup, plan.Executable, args, total)
	plan.WantsGPU = wantsGPU(newArguments(plan.Command[1:], spec.Env))
	plan.APIKey, _, _ = strings.Cut(args.value("--api-key"), ",")

	libraries, folders := findLibraries(plan.Executable, spec.Env)
	plan.Files = slices.Concat([]identity.File{{Role: row.RoleEngine, Path: plan.Executable}}, libraries, e.model.Pins(row.RoleModel), named)
	plan.Inputs = folders
	return plan, nil
}

// fit settles the slots and the context, and returns the context of all slots together.
func (e *engine) fit(setup *runner.Setup, plan *runner.Plan, args arguments) (total int, err error) {
	slots, slotsErr := args.number("--parallel", setup.Spec.Slots)
	threads, threadsErr := args.number("--threads", setup.Spec.Threads)
	total, totalErr := args.number("--ctx-size", -1)
	if err := errors.Join(slotsErr, threadsErr, totalErr); err != nil {
		return 0, err
	}
	if slots < 1 {
		return 0, errors.New("the engine may not choose its own number of slots; use --slots")
	}
	trained := e.model.TrainedContextTokens
	if args.has("--rope-scaling") || args.has("--override-kv") {
		trained = 0 // they can stretch it; the context is read back in any case
	}
	// The server divides its context among the slots, unless they share one cache, and rounds up twice.
	shares := slots
	if args.has("--kv-unified") {
		shares = 1
	}
	pad := func(tokens int) int { return (tokens + 255) / 256 * 256 }
	perSlot := func() int { return min(pad(pad(total)/shares), cmp.Or(trained, pad(total))) }

	if total == 0 {
		total = e.model.TrainedContextTokens
	}
	if total > 0 {
		setup.Spec.ContextTokens = perSlot()
	}
	need, err := setup.FitContext(plan.Tokenizer, trained)
	if err != nil {
		if total > 0 {
			err = fmt.Errorf("%w (the engine's --ctx-size gives each slot %d)", err, perSlot())
		}
		return 0, err
	}
	if total <= 0 {
		total = pad(need) * slots
	}
	plan.ContextTokens, plan.KV = perSlot(), args.kv(e.model, pad(total)/shares, shares)
	if _, err := plan.KV.Bytes(); err != nil && (plan.KV.KeyType != "" || plan.KV.ValueType != "") {
		return 0, fmt.Errorf("the engine's cache type: %w", err)
	}
	e.want = settings{
		model: e.model.Files[0], context: plan.ContextTokens, slots: slots, threads: threads,
		keyType: string(plan.KV.KeyType), valueType: string(plan.KV.ValueType),
	}
	return total, nil
}

// command sets whatever the server would otherwise choose by itself, except where the user has.
func (e *engine) command(setup *runner.Setup, server string, args arguments, totalContext int) []string {
	command := []string{server, "--model", e.want.model, "--host", "127.0.0.1", "--port", strconv.Itoa(setup.Port)}
	set := func(words ...string) {
		if !args.has(longName(words[0])) {
			command = append(command, words...)
		}
	}
	set("--ctx-size", strconv.Itoa(totalContext))
	set("--parallel", strconv.Itoa(e.want.slots))
	if e.want.threads > 0 {
		set("--threads", strconv.Itoa(e.want.threads))
	}
	set("--fit", "off")
	switch fitting := !slices.Contains([]string{"", "off", "false", "0", "disabled"}, args.value("--fit")); {
	case fitting || args.has("--gpu-layers"): // fitting adjusts only what is not set
	case len(setup.Devices) > 0 || args.has("--device"):
		set("--gpu-layers", allLayers)
	default:
		set("--gpu-layers", "0")
		set("--device", "none") // or prompts would still go to any GPU that it finds
	}
	set("--cache-ram", "0")
	set("--no-cache-prompt")
	set("--no-context-shift")
	// These two serve the request bodies of a prompt file; other requests bring their own.
	set("--temp", "0")
	if setup.Spec.Think {
		set("--reasoning", "on")
	} else {
		set("--reasoning", "off")
	}
	set("--seed", "1")
	set("--offline")
	set("--no-webui")
	if !args.has("--verbose") {
		set("--verbosity", strconv.Itoa(loadVerbosity))
	}
	return append(command, args.words...)
}

func (a arguments) kv(m *modelfile.Model, context, slots int) residency.KV {
	return m.KV(context, slots, residency.CacheType(a.value("--cache-type-k")), residency.CacheType(a.value("--cache-type-v")))
}

// wantsGPU reports whether flags ask in so many words for layers on a GPU.
func wantsGPU(args arguments) bool {
	return !slices.Contains([]string{"", "0", "auto"}, args.value("--gpu-layers")) && args.value("--device") != "none"
}

// findLibraries lists llama.cpp's own libraries where builds and packages put
// them, with their folders. Whatever else the server maps is pinned at the close.
func findLibraries(server string, env map[string]string) (files []identity.File, folders []string) {
	bin := filepath.Dir(server)
	prefix := filepath.Dir(bin)
	places := append(filepath.SplitList(env["LD_LIBRARY_PATH"]), bin, filepath.Join(prefix, "lib"), filepath.Join(prefix, "lib64"))
	seen := map[string]bool{}
	for _, folder := range places {
		entries, _ := os.ReadDir(folder) // most of these places do not exist
		for _, entry := range entries {
			name := entry.Name()
			ours := strings.HasPrefix(name, "libggml") || strings.HasPrefix(name, "libllama") || strings.HasPrefix(name, "libmtmd")
			if !ours || !strings.Contains(name, ".so") || !filepath.IsAbs(folder) {
				continue
			}
			if !slices.Contains(folders, folder) {
				folders = append(folders, folder)
			}
			if path, err := filepath.EvalSymlinks(filepath.Join(folder, name)); err == nil && !seen[path] {
				seen[path] = true
				files = append(files, identity.File{Role: row.RoleLibrary, Path: path, Cacheable: true})
			}
		}
	}
	return files, folders
}
