package openai

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/benchrow/benchrow/internal/python"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/machine"
	"github.com/benchrow/benchrow/row/runner"
)

// onTorch is an engine whose server is launched by name, and reaches a card through PyTorch.
type onTorch struct {
	*engine
	program string
}

// Usable implements [runner.CardFilter].
func (e onTorch) Usable(ctx context.Context, spec runner.Spec, cards []machine.Device) []machine.Device {
	interpreter, _ := findPython(spec.Engine, e.program) // Plan says what is wrong with it
	usable, _ := torchCards(ctx, spec, interpreter, cards)
	return usable
}

// torchCards keeps the cards that an interpreter's PyTorch was built for, and gives its name for them.
// If the build cannot be told, it keeps the discrete ones.
func torchCards(ctx context.Context, spec runner.Spec, interpreter string, cards []machine.Device) (_ []machine.Device, device string) {
	usable, device := func(d machine.Device) bool { return !d.Integrated }, "cuda"
	if len(cards) == 0 || interpreter == "" {
		return nil, device
	}
	env, _ := python.Interpreter{Path: interpreter, Unfenced: spec.NoSandbox, Inputs: spec.Inputs}.Environment(ctx, spec.Env, "torch")
	for _, build := range []struct {
		library, device string
		backend         row.Backend
	}{{"cuda", "cuda", row.BackendCUDA}, {"hip", "cuda", row.BackendROCm}, {"xpu", "xpu", row.BackendSYCL}, {library: "cpu"}} {
		if _, err := os.Stat(filepath.Join(env.Module, "lib", "libtorch_"+build.library+".so")); err == nil && env.Module != "" {
			usable, device = func(d machine.Device) bool { return d.Reaches(build.backend) }, build.device
			break
		}
	}
	return slices.DeleteFunc(slices.Clone(cards), func(d machine.Device) bool { return !usable(d) }), device
}
