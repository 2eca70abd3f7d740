package ollama

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/llamaserver"
	"github.com/benchrow/benchrow/internal/program"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/machine"
	"github.com/benchrow/benchrow/row/runner"
)

// takeSettings reads the user's load options, and refuses an engine-neutral setting that cannot be had.
func (e *engine) takeSettings() error {
	spec := e.spec
	for _, arg := range spec.EngineArgs {
		if err := e.load.set(arg); err != nil {
			return err
		}
	}
	if spec.Batch > 0 {
		e.load.Batch = cmp.Or(e.load.Batch, &spec.Batch)
	}
	flash, cache := e.attention()
	switch {
	case spec.URL != "" && (spec.FlashAttention != "" || spec.KVType != ""):
		return errors.New("--flash-attention and --kv-type cannot reach an Ollama that already runs; drop --url, or drop them and start it with OLLAMA_FLASH_ATTENTION and OLLAMA_KV_CACHE_TYPE")
	case spec.Batch > 0 && *e.load.Batch != spec.Batch:
		return fmt.Errorf("--batch is %d, but num_batch is %d; keep one of them", spec.Batch, *e.load.Batch)
	case spec.FlashAttention != "" && flash != spec.FlashAttention:
		return fmt.Errorf("--flash-attention is %s, but OLLAMA_FLASH_ATTENTION is %q; keep one of them", spec.FlashAttention, spec.Env["OLLAMA_FLASH_ATTENTION"])
	case spec.KVType != "" && cache != spec.KVType:
		return fmt.Errorf("--kv-type is %s, but OLLAMA_KV_CACHE_TYPE is %q; keep one of them", spec.KVType, cache)
	case spec.ThinkLevel != "" && !slices.Contains(llamaserver.Levels, spec.ThinkLevel):
		return fmt.Errorf("--think-level is %s; for Ollama, give one of %v", spec.ThinkLevel, llamaserver.Levels)
	}
	return llamaserver.CheckCache(cache, flash)
}

// attention gives what the user asked for, by a variable or else by a flag.
func (e *engine) attention() (flash row.Switch, cache row.KVType) {
	flash = e.spec.FlashAttention
	if value, set := e.spec.Env["OLLAMA_FLASH_ATTENTION"]; set {
		flash = ""
		if on, err := strconv.ParseBool(value); err == nil {
			flash = row.SwitchOf(on)
		}
	}
	return flash, cmp.Or(row.KVType(strings.ToLower(e.spec.Env["OLLAMA_KV_CACHE_TYPE"])), e.spec.KVType)
}

// Usable implements [runner.CardFilter].
func (e *engine) Usable(_ context.Context, spec runner.Spec, cards []machine.Device) []machine.Device {
	exe, err := program.Engine(cmp.Or(spec.Engine, "ollama"), "")
	if err != nil {
		return llamaserver.Usable(nil, cards) // Plan says what is wrong with it
	}
	return llamaserver.Usable(programFiles(exe), cards)
}

// environment leaves no setting that moves a figure to the version's default, but for
// flash attention: to set that overrides Ollama's check of the card and the model.
func (e *engine) environment(setup *runner.Setup, build []identity.File) map[string]string {
	flash, cache := e.attention()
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
		"OLLAMA_KV_CACHE_TYPE":     string(cmp.Or(cache, "f16")),
		"OLLAMA_SCHED_SPREAD":      "0",
		"OLLAMA_VULKAN":            "0",
		storeVariable:              "0",
	}
	switch {
	case flash == row.Off:
		env["OLLAMA_FLASH_ATTENTION"] = "0"
	case flash == row.On || llamaserver.Quantized(cache):
		env["OLLAMA_FLASH_ATTENTION"] = "1"
	}
	if len(setup.Devices) > 1 {
		env["OLLAMA_SCHED_SPREAD"] = "1"
	}
	if slices.ContainsFunc(setup.Devices, func(d machine.Device) bool { return d.Integrated }) {
		env["OLLAMA_IGPU_ENABLE"] = "1"
	}
	backends, known := llamaserver.Backends(build)
	askedVulkan, _ := strconv.ParseBool(e.spec.Env["OLLAMA_VULKAN"])
	if cuda := machine.NVIDIA().Among(setup.Devices); len(cuda) > 0 && !askedVulkan && (!known || slices.Contains(backends, row.BackendCUDA)) {
		// Another back end could reach a card that was not chosen.
		env["GGML_VK_VISIBLE_DEVICES"], env["HIP_VISIBLE_DEVICES"], env["ROCR_VISIBLE_DEVICES"] = "-1", "-1", "-1"
		if uuids := machine.UUIDs(cuda); strings.HasPrefix(uuids[0], "GPU-") { // to be read back; the runner selects any others
			env["CUDA_VISIBLE_DEVICES"] = strings.Join(uuids, ",")
		}
	} else if len(setup.Devices) > 0 || setup.CardsUnread {
		env["OLLAMA_VULKAN"] = "1" // it may be the only way to the card; Ollama prefers CUDA or ROCm where it has them
	}
	maps.Copy(env, e.spec.Env)
	return env
}
