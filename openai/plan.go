package openai

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/internal/program"
	"github.com/benchrow/benchrow/internal/python"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/modelfile"
	"github.com/benchrow/benchrow/row/runner"
)

// offline keeps any of these servers from downloading, reporting, or looking for its own address.
func offline() map[string]string {
	loopback := "lo"
	if runtime.GOOS == "darwin" {
		loopback = "lo0"
	}
	return map[string]string{
		"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_UPDATE_CHECK": "1", "DO_NOT_TRACK": "1",
		"VLLM_NO_USAGE_STATS": "1", "VLLM_HOST_IP": "127.0.0.1", "FLASHINFER_NO_DOWNLOAD": "1",
		"GLOO_SOCKET_IFNAME": loopback, "NCCL_SOCKET_IFNAME": loopback, "PYTHONUNBUFFERED": "1",
	}
}

// onPath puts a program's folder before a PATH, by default the system's.
func onPath(program, path string) string {
	usual := "/usr/local/bin:/usr/bin:/bin"
	if runtime.GOOS == "windows" {
		usual = os.Getenv("PATH") // libraries are found through it there
	}
	return filepath.Dir(program) + string(os.PathListSeparator) + cmp.Or(path, usual)
}

// Plan implements [runner.Engine].
func (e *engine) Plan(ctx context.Context, setup *runner.Setup) (_ *runner.Plan, err error) {
	if e.dialect.profile, err = profileOf(e.options.Server); err != nil {
		return nil, err
	}
	e.spec, e.dialect.salt = setup.Spec, rand.Text()
	plan := &runner.Plan{Kind: Kind, Takes: []row.Knob{row.KnobThinkLevel}}
	if setup.Server != nil {
		err = e.planAttached(ctx, setup, plan)
	} else {
		err = e.planLaunch(ctx, setup, plan)
	}
	if l := e.dialect.launch; l != nil {
		plan.Tuning = l.tuning
	}
	setup.Spec.Tokenizer = "" // the plan has it, so the runner need not read it again
	e.expected = plan.ExpectedGPUBytes
	return plan, err
}

func (e *engine) planLaunch(ctx context.Context, setup *runner.Setup, plan *runner.Plan) (err error) {
	spec, command := &setup.Spec, e.options.Command
	if plan.Findings, err = setup.UseDemo(); err != nil {
		return err
	}
	if spec.Demo && len(command) == 0 && e.options.Server == "" {
		command = strings.Fields("llama-server --model {model} --port {port} --ctx-size {ctx} --parallel 1 --threads 1 --offline")
	}
	byName := len(command) == 0
	switch {
	case len(e.options.Headers) > 0:
		return errors.New("headers are for a server that already runs; drop --header, or add --url")
	case byName && e.options.Server == "":
		return errors.New("no server is named; give --url for one that runs, --server vllm, sglang, transformers or mlx to launch one, or its command after --")
	case byName && e.dialect.launch == nil:
		return fmt.Errorf("%s is not launched by name; start it and give --url, or give its command after --", e.dialect.title)
	case spec.Model == "":
		return errors.New("no model is named; give --model with a Hugging Face folder, or its name in the hub's cache")
	case !byName && !strings.Contains(strings.Join(slices.Concat(command, spec.EngineArgs), " "), "{port}"):
		return errors.New("the command has no {port}, which stands for the port on which the server must listen; add it, as in --port {port}")
	}
	args := splitFlags(spec.EngineArgs)
	if err := refuseFakes(startedWith(slices.Concat(command, args), spec.Env)); err != nil {
		return err
	}
	if err := e.openModel(setup, plan, byName, args); err != nil {
		return err
	}

	plan.Env = offline()
	if spec.Threads > 0 {
		plan.Env["OMP_NUM_THREADS"] = strconv.Itoa(spec.Threads)
	}
	if byName {
		command, err = e.namedCommand(ctx, setup, plan, args)
	} else {
		command, err = e.ownCommand(ctx, setup, plan, command)
	}
	if err != nil {
		return err
	}
	// On a CPU a server would take most of the memory for its cache. This is room for one of 32-bit numbers.
	const spareTokens, spareBytes, unknownBytes = 512, 64 << 20, 4 << 30
	kv, err := plan.KV.Bytes()
	if kv = 2*kv + spareBytes; err != nil || len(plan.KV.Layers) == 0 {
		kv = unknownBytes
	}
	fill := strings.NewReplacer("{model}", cmp.Or(e.model.Dir, e.model.Files[0]), "{name}", e.model.Name, "{port}", fmt.Sprint(setup.Port), "{ctx}", fmt.Sprint(e.context),
		"{slots}", fmt.Sprint(spec.Slots), "{pool}", fmt.Sprint((e.context+spareTokens)*spec.Slots), "{kv}", fmt.Sprint(kv))
	pinNamed(plan, args)
	if !byName {
		pinNamed(plan, command[1:])
	}
	plan.Command = each.Map(slices.Concat(command, args), fill.Replace)
	if !byName {
		plan.Dir, _ = os.Getwd() // where the relative paths among its words start
	}
	plan.Env["PATH"] = onPath(plan.Command[0], plan.Env["PATH"])
	plan.APIKey = cmp.Or(find(`\x00--api[-_]key[=\x00]([^\x00]+)`, strings.Join(plan.Command, "\x00")), spec.Env["VLLM_API_KEY"])
	e.spec = *spec
	return nil
}

// openModel puts the model, its tokenizer and its context into the plan.
func (e *engine) openModel(setup *runner.Setup, plan *runner.Plan, byName bool, args []string) (err error) {
	spec, open := &setup.Spec, modelfile.OpenHub
	if !byName && isGGUF(spec.Model) {
		open = modelfile.Open
	}
	if e.model, err = open(spec.Model); err != nil {
		return err
	}
	m, flags := e.model, strings.Join(args, " ")
	path := cmp.Or(m.Dir, m.Files[0])
	plan.Model, plan.ExpectedGPUBytes, plan.Files, plan.Inputs = m.Model, m.GPUBytes, m.Pins(row.RoleModel), []string{path}
	if requantized := find(`(?:^| )(?:--quantization|-q|--load-format|--torchao-config)\b`, flags) != ""; requantized || !byName {
		plan.Model.BytesPerToken = 0 // no ceiling follows from the files
		if requantized {
			plan.ExpectedGPUBytes /= 4
		}
	}
	// The headers' sizes are those of 16-bit numbers.
	if dtype := find(`.*--dtype[= ](\w+)`, flags); byName && slices.Contains([]string{"BF16", "F16", "F32"}, m.Quantization) &&
		(dtype == "float32" || dtype == "float" || cmp.Or(dtype, "auto") == "auto" && m.Quantization == "F32" && e.dialect.launch.asStored) {
		plan.Model.BytesPerToken, plan.ExpectedGPUBytes = 2*plan.Model.BytesPerToken, 2*plan.ExpectedGPUBytes
	}
	if _, err := e.useTokenizer(plan, cmp.Or(spec.Tokenizer, path)); err != nil {
		return err
	}
	_, e.dialect.ends = readBeside(path)
	setup.Template = readTemplate(path)
	trained := m.TrainedContextTokens
	if find(`rope|yarn|override`, flags) != "" {
		trained, plan.Model.BytesPerToken = 0, 0 // they can stretch the context, or shrink the model
	}
	e.context, err = setup.FitContext(e.tokenizer, trained)
	plan.ContextTokens, plan.KV = e.context, m.KV(e.context, spec.Slots, "", "")
	if strings.HasPrefix(string(spec.KVType), "fp8") {
		plan.KV.KeyType, plan.KV.ValueType = "q8_0", "q8_0" // the nearest in size
	}
	return err
}

// namedCommand gives the words that launch a server by its profile.
func (e *engine) namedCommand(ctx context.Context, setup *runner.Setup, plan *runner.Plan, args []string) ([]string, error) {
	spec, l := &setup.Spec, e.dialect.launch
	words := strings.Fields(l.args)
	for i, word := range words[1:] {
		if cure := map[string]string{"{model}": "use --model", "{ctx}": "use --ctx", "{slots}": "use --slots", "{port}": "leave it out", "127.0.0.1": "leave it out"}[word]; cure != "" && hasFlag(args, words[i]) {
			return nil, fmt.Errorf("benchrow sets the server's %s; %s", words[i], cure)
		}
	}
	interpreter, err := findPython(spec.Engine, l.program)
	if err == nil {
		interpreter, err = e.pinPython(ctx, plan, interpreter, l.module)
	}
	if errors.Is(err, errNoModule) {
		err = fmt.Errorf("%w; install it with `pip install %s`, or name its environment with --engine", err, l.install)
	}
	if err != nil {
		return nil, err
	}
	maps.Copy(plan.Env, l.env)
	if spec.Sessions == 0 {
		words = append(words, strings.Fields(l.uncached)...)
	}
	onCPU := find(`--device[= ]cpu`, strings.Join(args, " ")) != ""
	plan.WantsGPU = len(setup.Devices) > 0 && !onCPU
	// A card that the user named is tried even if the build does not seem to drive it.
	switch usable, device := torchCards(ctx, *spec, interpreter, setup.Devices); {
	case plan.WantsGPU && (len(usable) > 0 || len(spec.Cards) > 0):
		words = append(words, strings.Fields(strings.ReplaceAll(l.gpu, "{device}", cmp.Or(device, "cuda")))...)
	case !setup.CardsUnread || onCPU:
		words = append(words, strings.Fields(l.cpu)...)
	}
	var version [2]int
	if _, _ = fmt.Sscanf(e.install.version, "%d.%d", &version[0], &version[1]); slices.Compare(version[:], l.since[:]) >= 0 {
		words = append(words, strings.Fields(l.recent)...)
	}
	asked := map[row.Knob]string{row.KnobKVType: string(spec.KVType)}
	if spec.Batch > 0 {
		asked[row.KnobBatch] = strconv.Itoa(spec.Batch)
	}
	for _, name := range slices.Sorted(maps.Keys(l.knobs)) {
		k, value := l.knobs[name], asked[name]
		switch plan.Takes = append(plan.Takes, name); {
		case value == "":
		case hasFlag(args, k.flag):
			return nil, fmt.Errorf("%s and the server's %s set the same thing; keep one of them", name, k.flag)
		case k.values != nil && k.values[value] == "":
			return nil, fmt.Errorf("%s has no %s %q; choose among %s", e.dialect.title, name, value, strings.Join(slices.Sorted(maps.Keys(k.values)), ", "))
		default:
			words = append(words, k.flag, cmp.Or(k.values[value], value))
		}
	}
	return append([]string{interpreter}, words...), nil
}

// ownCommand finds and pins the program of a command that the user wrote.
func (e *engine) ownCommand(ctx context.Context, setup *runner.Setup, plan *runner.Plan, command []string) ([]string, error) {
	name := cmp.Or(setup.Spec.Engine, command[0])
	path, err := program.Find(name)
	if err != nil {
		return nil, fmt.Errorf("the program %s was not found, or cannot be run; give the server's command after --, with each word on its own", name)
	}
	interpreter := python.Of(path)
	if interpreter == "" {
		if path, err = program.Engine(path, "check its links"); err != nil {
			return nil, err
		}
	}
	if interpreter != path {
		plan.Executable, plan.Files = path, append(plan.Files, identity.File{Role: row.RoleEngine, Path: path})
		plan.Inputs = append(plan.Inputs, python.Interpreter{Path: path}.Prefixes()...) // its libraries lie as an interpreter's do
	}
	if interpreter != "" {
		itself, err := e.pinPython(ctx, plan, interpreter, "")
		if err != nil {
			return nil, err
		}
		if interpreter == path {
			path = itself
		}
	}
	return append([]string{path}, command[1:]...), nil
}
