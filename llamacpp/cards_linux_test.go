package llamacpp

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/benchrow/benchrow/internal/demo/tinymodel"
	"github.com/benchrow/benchrow/internal/test/nvmlstub"
	"github.com/benchrow/benchrow/internal/test/testenv"
	"github.com/benchrow/benchrow/nvml"
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/modelfile"
	"github.com/benchrow/benchrow/row/runner"
)

// The real server runs on the CPU, behind a script that gives its log a GPU's
// words. The driver is the stand-in.
func TestRequireWholeOnASimulatedCard(t *testing.T) {
	server := testenv.Tool(t, "llama-server")
	t.Setenv("PATH", filepath.Dir(testenv.Tool(t, "bwrap"))+":"+os.Getenv("PATH"))
	t.Setenv("CUDA_VISIBLE_DEVICES", "0")
	dir := t.TempDir()
	path := filepath.Join(dir, "tiny.gguf")
	if err := tinymodel.WriteFile(path, tinymodel.Options{}); err != nil {
		t.Fatal(err)
	}
	m, err := modelfile.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	state := nvmlstub.TwoCards()
	state.Cards[0].UUID = fmt.Sprintf("GPU-%08x-11aa-0000-0000-000000000000", os.Getpid()) // no other test locks it
	state.Cards[0].Processes = []nvmlstub.Process{{Match: "llama-server --model " + path, Bytes: 500 * mib}}
	t.Setenv(nvmlstub.StateVariable, nvmlstub.New(t, state).Path())
	driver, err := nvml.Open(nvml.WithPath(filepath.Join(nvmlstub.Build(t, nvmlstub.Options{}), nvmlstub.FileName)))
	if err != nil {
		t.Fatal(err)
	}
	defer driver.Close()

	// The first load is the model's, and a second the draft's, which is announced as today's builds do.
	const script = `#!/bin/sh
%q "$@" --device none 2>&1 | sed -u -e 's/CPU KV/CUDA0 KV/' -e 's/srv *load_model: loading draft/common_speculative_init_result: loading draft/' \
-e '0,/CPU_Mapped model/s/ *CPU_Mapped model.*/ offloaded %d\/3 layers to GPU\nload_tensors: CUDA0 model buffer size = %.2f MiB\nload_tensors: CPU model buffer size = %.2f MiB/' \
-e 's/ *CPU_Mapped model/ offloaded 3\/3 layers to GPU\nload_tensors: CUDA0 model/'
`
	draft := []string{"-md", path, "--spec-type", "draft-simple", "-td", "1"}
	for name, c := range map[string]struct {
		layers int
		onGPU  int64
		args   []string
		want   residency.Verdict
	}{
		"whole":               {3, m.GPUBytes, nil, residency.Whole},
		"experts-on-the-cpu":  {3, m.GPUBytes * 3 / 4, nil, residency.Partial},
		"two-layers":          {2, m.GPUBytes * 2 / 3, nil, residency.Partial},
		"two-layers-drafting": {2, m.GPUBytes * 2 / 3, draft, residency.Partial},
	} {
		text, script, want := fmt.Sprintf(script, server, c.layers, float64(c.onGPU)/mib, float64(m.WeightsBytes-c.onGPU)/mib), filepath.Join(dir, name+".sh"), c.want
		if err := os.WriteFile(script, []byte(text), 0o700); err != nil {
			t.Fatal(err)
		}
		result, err := runner.Run(t.Context(), New(Options{}), runner.Spec{
			Out: filepath.Join(dir, name), EngineArgs: c.args, Model: path, Engine: script, Inputs: []string{testenv.Root()}, Threads: 1,
			Depths: []int{128}, Repeats: 1, MaxTokens: 48, NoEnergy: true, Require: []row.Requirement{row.RequireWhole},
		}, runner.Options{Driver: driver})
		if err != nil {
			t.Fatal(err)
		}
		r := result.Row
		if r.Residency.Verdict != want || (r.Verdict == row.VerdictValid) != (want == residency.Whole) || !r.Simulated || !slices.Contains(r.Engine.Command, allLayers) {
			t.Errorf("%s: want %s; the row is %s with %s: %s\n%+v", name, want, r.Verdict, r.Residency.Verdict, r.Residency.Reason, r.Findings)
		}
	}
}
