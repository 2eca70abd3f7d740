package llamacpp

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/benchrow/benchrow/row/machine"
	"github.com/benchrow/benchrow/row/runner"
)

func TestArgumentsAreSplit(t *testing.T) {
	given := []string{"-ngl", "-1", "-fa on -ctk q8_0", "--top-k=3", "--lora my file.gguf", `--chat-template-kwargs {"a": "x -y z"}`, "-ot exps=CPU", "-fa on --ctx-size=8192", "--top-k=3 --min-p=0"}
	want := []string{"-ngl", "-1", "-fa", "on", "-ctk", "q8_0", "--top-k", "3", "--lora", "my file.gguf", "--chat-template-kwargs", `{"a": "x -y z"}`, "-ot", "exps=CPU",
		"-fa", "on", "--ctx-size", "8192", "--top-k", "3", "--min-p", "0"}
	if diff := cmp.Diff(want, newArguments(given, nil).Words); diff != "" {
		t.Error(diff)
	}
}

func TestOffloadFlags(t *testing.T) {
	for _, tt := range []struct {
		cards       int
		given       string
		env         map[string]string
		has, hasNot string
		wantsGPU    bool
	}{
		{0, "", nil, "--fit off --gpu-layers 0 --device none", "999", false},
		{1, "", nil, "--fit off --gpu-layers 999", "--device", true},
		{0, "-dev Vulkan0", nil, "--gpu-layers 999", "none", true},
		{0, "-ngl 99", nil, "-ngl 99", "--device", true},
		{1, "--n_gpu_layers 0", nil, "--n_gpu_layers 0", "999", false},
		{1, "-fit on", nil, "-fit on", "--gpu-layers", false},
		{0, "", map[string]string{"LLAMA_ARG_N_GPU_LAYERS": "5"}, "--fit off", "--gpu-layers", true},
	} {
		command := new(engine).command(&runner.Setup{Devices: make([]machine.Device, tt.cards)}, "llama-server", newArguments(strings.Fields(tt.given), tt.env), 512)
		line := strings.Join(command, " ")
		if wants := wantsGPU(newArguments(command[1:], tt.env)); !strings.Contains(line, tt.has) || strings.Contains(line, tt.hasNot) || wants != tt.wantsGPU {
			t.Errorf("%+v gave %s, wanting a GPU: %t", tt, line, wants)
		}
	}
}
