package arms

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/internal/gguf/ggufwrite"
	"github.com/benchrow/benchrow/internal/test/drmtest"
	"github.com/benchrow/benchrow/internal/test/rowtest"
	"github.com/benchrow/benchrow/internal/test/testenv"
	"github.com/benchrow/benchrow/llamacpp"
	"github.com/benchrow/benchrow/ollama"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/machine"
	"github.com/benchrow/benchrow/row/runner"
)

// preflights runs the preflight of both arms of llama.cpp on a made-up machine, with a build that has
// one back end beside the CPU's. The model has the attention of Gemma 3 27B, and next to no weights.
func preflights(t *testing.T, m *drmtest.Machine, backend string, spec runner.Spec) map[string]*runner.Preview {
	keys := map[string]any{"general.architecture": "gemma3"}
	for key, n := range map[string]uint32{
		"block_count": 62, "context_length": 131072, "embedding_length": 5376, "attention.head_count": 32, "attention.head_count_kv": 16,
		"attention.key_length": 128, "attention.value_length": 128, "attention.sliding_window": 1024,
	} {
		keys["gemma3."+key] = n
	}
	dir := t.TempDir()
	spec.Model, spec.Engine, spec.NoSandbox, spec.NoEnergy = filepath.Join(dir, "m.gguf"), filepath.Join(dir, "bin", "engine"), true, true
	files := map[string][]byte{
		spec.Model:  append(ggufwrite.Header(keys, ggufwrite.Bytes("output.weight", uint32(1), uint64(64), uint32(0), uint64(0))), make([]byte, 512)...),
		spec.Engine: []byte("#!/bin/sh\n"),
	}
	for _, name := range []string{"libggml-cpu.so", "libggml-" + backend + ".so"} {
		files[filepath.Join(dir, "lib", name)], files[filepath.Join(dir, "lib", "ollama", backend, name)] = nil, nil
	}
	for path, data := range files {
		testenv.Check(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, data, 0o700)))
	}
	options := runner.Options{Machine: machine.Options{Vendors: []machine.Vendor{machine.AMD(m.Roots), machine.Intel(m.Roots)}, Meters: []machine.MeterKind{}}}
	previews := map[string]*runner.Preview{}
	for kind, engine := range map[string]runner.Engine{ollama.Kind: ollama.New(ollama.Options{}), llamacpp.Kind: llamacpp.New(llamacpp.Options{})} {
		preview, err := runner.DryRun(t.Context(), engine, spec, options)
		testenv.Check(t, err)
		previews[kind] = preview
	}
	return previews
}

func TestAnAMDOrIntelCardIsUsedUnasked(t *testing.T) {
	for _, c := range []struct{ card, backend string }{
		{"amd/rx9070", "hip"}, {"amd/rx9070", "vulkan"}, {"amd/strixpoint", "vulkan"}, {"intel/b580-6.16", "vulkan"},
	} {
		m := drmtest.New(t)
		m.Add(c.card).Set("mem_info_gtt_used", 0) // a sample may have been taken under load
		for kind, p := range preflights(t, m, c.backend, runner.Spec{Depths: []int{128}}) {
			launch := strings.Join(slices.Concat(p.Plan.Command, p.Plan.Env), " ")
			want := map[string]string{ollama.Kind: "OLLAMA_VULKAN=1", llamacpp.Kind: "--gpu-layers 999"}[kind]
			if p.Refused || !p.Plan.WantsGPU || !strings.Contains(launch, want) || strings.Contains(launch, "_DEVICES=-1") ||
				strings.Contains(launch, "OLLAMA_IGPU_ENABLE=1") != (kind == ollama.Kind && c.card == "amd/strixpoint") {
				t.Errorf("%s with %s on %s: %s\n%v", kind, c.backend, c.card, launch, p.Row.Findings)
			}
		}
	}
}

func TestGemmaAt32KTokensIsAdmittedOn24GiB(t *testing.T) {
	const weights = 16_500_000_000 // at Q4_0; the card has so much less instead
	for size, fits := range map[int64]bool{24 << 30: true, 19 << 30: false} {
		m := drmtest.New(t)
		card := m.Add("amd/rx7900xtx")
		card.Set("mem_info_vram_total", size-weights)
		card.Set("mem_info_vram_used", 30<<20)
		for kind, p := range preflights(t, m, "hip", runner.Spec{Depths: []int{32768}, Repeats: 1, Require: []row.Requirement{row.RequireWhole}}) {
			if p.Refused == fits || (rowtest.Count(p.Row.Findings, row.CodeAdmissionRefused) == 0) != fits {
				t.Errorf("%s on %d GiB: refused is %t; %v", kind, size>>30, p.Refused, p.Row.Findings)
			}
		}
	}
}
