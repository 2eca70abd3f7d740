package llamacpp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/files"
	"github.com/benchrow/benchrow/internal/llamaserver"
	"github.com/benchrow/benchrow/internal/program"
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/machine"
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
	spec, plan := &setup.Spec, newPlan()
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
	plan.Model, plan.ExpectedGPUBytes = args.model(e.model), e.model.GPUBytes
	template, _ := files.Read(args.Value("--chat-template-file"), 1<<20) // none, if none is named
	setup.Template = cmp.Or(string(template), args.Value("--chat-template"))
	plan.Tokenizer, plan.TokenizerError = e.model.Tokenizer()

	e.args = args
	if args, err = translate(spec, args); err != nil {
		return nil, err
	}
	total, err := e.fit(setup, plan, args)
	if err != nil {
		return nil, err
	}
	plan.Command = e.command(setup, plan.Executable, args, total)
	// Where cards cannot be seen, there may be none.
	plan.WantsGPU = wantsGPU(newArguments(plan.Command[1:], spec.Env)) && (!setup.CardsUnread || args.Has("--gpu-layers") || args.Has("--device")) ||
		len(setup.Devices) > 0 && args.Value("--gpu-layers") != "0" && args.Value("--device") != "none"
	plan.APIKey, _, _ = strings.Cut(args.Value("--api-key"), ",")

	libraries, folders := findLibraries(plan.Executable, spec.Env)
	configs, applied := llamaserver.Configs(spec.Env)
	plan.Files = slices.Concat([]identity.File{{Role: row.RoleEngine, Path: plan.Executable}}, libraries, e.model.Pins(row.RoleModel), named, configs)
	plan.Inputs, plan.Findings = folders, slices.Concat(plan.Findings, applied, withoutEffect(e.args, spec))
	return plan, nil
}

func newPlan() *runner.Plan {
	return &runner.Plan{Kind: Kind, Takes: []row.Knob{row.KnobFlashAttention, row.KnobKVType, row.KnobBatch, row.KnobThinkLevel}, Tuning: []string{"LLAMA_ARG_"}}
}

// Usable implements [runner.CardFilter].
func (e *engine) Usable(_ context.Context, spec runner.Spec, cards []machine.Device) []machine.Device {
	server, _ := program.Engine(cmp.Or(spec.Engine, "llama-server"), "") // Plan says what is wrong with it
	libraries, _ := findLibraries(server, spec.Env)
	return llamaserver.Usable(append(libraries, identity.File{Role: row.RoleEngine, Path: server}), cards)
}

// fit settles the slots and the context, and returns the context of all slots together.
func (e *engine) fit(setup *runner.Setup, plan *runner.Plan, args arguments) (total int, err error) {
	slots, slotsErr := args.number("--parallel", setup.Spec.Slots)
	threads, threadsErr := args.number("--threads", setup.Spec.Threads)
	total, totalErr := args.number("--ctx-size", -1)
	most, mostErr := args.number("--kv-unified-per-slot", 0)
	if err := errors.Join(slotsErr, threadsErr, totalErr, mostErr); err != nil {
		return 0, err
	}
	if slots < 1 {
		return 0, errors.New("the engine may not choose its own number of slots; use --slots")
	}
	trained := e.model.TrainedContextTokens
	if args.Has("--rope-scaling") || args.Has("--override-kv") {
		trained = 0 // they can stretch it; the context is read back in any case
	}
	// The server divides its context among the slots, unless they share one cache, and rounds up twice.
	shares := slots
	if args.On("--kv-unified") {
		shares = 1
	}
	pad := func(tokens int) int { return (tokens + 255) / 256 * 256 }
	perSlot := func() int {
		return min(pad(pad(total)/shares), cmp.Or(trained, pad(total)), cmp.Or(max(most, 0), pad(total)))
	}

	if asked := setup.Spec.ContextTokens; total < 0 && most > 0 && (asked == 0 || asked > most) {
		total = pad(most) * slots
	}
	if total == 0 {
		total = e.model.TrainedContextTokens
	}
	if total > 0 {
		setup.Spec.ContextTokens = perSlot()
	}
	need, err := setup.FitContext(plan.Tokenizer, trained)
	if err != nil {
		if total > 0 {
			err = fmt.Errorf("%w (the engine's --ctx-size, with any --kv-unified-per-slot, gives each slot %d)", err, perSlot())
		}
		return 0, err
	}
	if total <= 0 {
		total = pad(need) * slots
	}
	plan.ContextTokens, plan.KV = perSlot(), args.kv(e.model, pad(total)/slots, slots, shares < slots)
	if _, err := plan.KV.Bytes(); err != nil && (plan.KV.KeyType != "" || plan.KV.ValueType != "") {
		return 0, fmt.Errorf("the engine's cache type: %w", err)
	}
	setup.Spec.Slots, setup.Spec.Threads = slots, max(threads, 0)
	e.want = settings{
		think: setup.Spec.Think, level: setup.Spec.ThinkLevel,
		model: e.model.Files[0], context: plan.ContextTokens, slots: slots, threads: threads,
		keyType: string(plan.KV.KeyType), valueType: string(plan.KV.ValueType),
	}
	return total, nil
}

// command sets whatever the server would otherwise choose by itself, except where the user has.
func (e *engine) command(setup *runner.Setup, server string, args arguments, totalContext int) []string {
	command := []string{server, "--model", e.want.model, "--host", "127.0.0.1", "--port", strconv.Itoa(setup.Port)}
	set := func(words ...string) {
		if !args.Has(llamaserver.LongName(words[0])) {
			command = append(command, words...)
		}
	}
	set("--ctx-size", strconv.Itoa(totalContext))
	set("--parallel", strconv.Itoa(e.want.slots))
	if e.want.threads > 0 {
		set("--threads", strconv.Itoa(e.want.threads))
	}
	set("--fit", "off")
	switch fitting := !slices.Contains([]string{"", "off", "false", "0", "disabled"}, args.Value("--fit")); {
	case fitting || args.Has("--gpu-layers"): // fitting adjusts only what is not set
	case len(setup.Devices) > 0 || setup.CardsUnread || args.Has("--device"):
		set("--gpu-layers", allLayers)
	default:
		set("--gpu-layers", "0")
		set("--device", "none") // or prompts would still go to any GPU that it finds
	}
	// Sessions that take turns in a slot need the server's own store of prompts.
	if setup.Spec.Sessions < 2 {
		set("--cache-ram", "0")
	} else if !args.Has("--cache-ram") && !args.On("--cache-prompt") {
		e.store.slots = e.want.slots
		set("--slot-save-path", setup.Inputs) // without one, no slot can be emptied
	}
	if setup.Spec.Sessions == 0 {
		set("--no-cache-prompt")
	}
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
	if !args.Has("--verbose") {
		set("--verbosity", strconv.Itoa(loadVerbosity))
	}
	return append(command, args.Words...)
}

// model gives what a row records of the model. An override may leave out layers or experts, so a token's bytes are then unknown.
func (a arguments) model(m *modelfile.Model) row.Model {
	model := m.Model
	if a.Has("--override-kv") {
		model.BytesPerToken = 0
	}
	return model
}

func (a arguments) kv(m *modelfile.Model, context, slots int, shared bool) residency.KV {
	kv := m.KV(context, slots, residency.CacheType(a.Value("--cache-type-k")), residency.CacheType(a.Value("--cache-type-v")))
	kv.MicroBatch, kv.FullWindows, kv.Unified = a.Ran().MicroBatch, a.On("--swa-full"), shared
	kv.PaddedValues = a.Switch("--flash-attn") == row.Off
	return kv
}

// wantsGPU reports whether flags ask in so many words for layers on a GPU.
func wantsGPU(args arguments) bool {
	return !slices.Contains([]string{"", "0", "auto"}, args.Value("--gpu-layers")) && args.Value("--device") != "none"
}

var libraryName = regexp.MustCompile(`^(lib)?(ggml|llama|mtmd).*\.(so|dylib$|dll$)`)

// findLibraries lists llama.cpp's own libraries where builds and packages put
// them, with their folders. Whatever else the server maps is pinned at the close.
func findLibraries(server string, env map[string]string) (libraries []identity.File, folders []string) {
	bin := filepath.Dir(server)
	prefix := filepath.Dir(bin)
	places := append(filepath.SplitList(env["LD_LIBRARY_PATH"]), bin, filepath.Join(prefix, "lib"), filepath.Join(prefix, "lib64"))
	seen := map[string]bool{}
	for _, folder := range places {
		entries, _ := os.ReadDir(folder) // most of these places do not exist
		for _, entry := range entries {
			name := entry.Name()
			if !libraryName.MatchString(name) || !filepath.IsAbs(folder) {
				continue
			}
			if !slices.Contains(folders, folder) {
				folders = append(folders, folder)
			}
			if path, err := filepath.EvalSymlinks(filepath.Join(folder, name)); err == nil && !seen[path] {
				seen[path] = true
				libraries = append(libraries, identity.File{Role: row.RoleLibrary, Path: path, Cacheable: true})
			}
		}
	}
	return libraries, folders
}
