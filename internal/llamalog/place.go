package llamalog

import (
	"fmt"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/internal/plain"
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/modelfile"
)

// onChipBytes is more than a card's own caches hold, and so may spare its memory in a round.
const onChipBytes = 256 << 20

// onGPU is false for the host's memory and for other machines'.
func (b Buffer) onGPU() bool {
	return !strings.HasSuffix(b.Type, "_Host") &&
		!slices.ContainsFunc([]string{"CPU", "AMX", "BLAS", "RPC"}, func(name string) bool { return strings.HasPrefix(b.Type, name) })
}

// sum gives the bytes of one use on GPUs and elsewhere, and the number of GPUs.
func (l Load) sum(use Use) (gpu, other int64, devices int) {
	for _, b := range l.Buffers {
		switch {
		case b.Use != use:
		case b.onGPU():
			gpu += b.Bytes
			devices++
		default:
			other += b.Bytes
		}
	}
	return gpu, other, devices
}

// Place judges a load. m is nil if the model's file is not at hand.
func (l Load) Place(m *modelfile.Model) row.Claim {
	gpu, host, devices := l.sum(Weights)
	gpuCache, hostCache, _ := l.sum(Cache)
	claim := func(verdict residency.Verdict, format string, args ...any) row.Claim {
		return row.Claim{Residency: residency.Claim{Verdict: verdict, GPUBytes: new(gpu + gpuCache), Detail: fmt.Sprintf(format, args...)}}
	}
	switch {
	case gpu+host == 0:
		return claim(residency.Unknown, "its log shows no weights")
	case gpu == 0:
		return claim(residency.CPU, "its log shows no weights on a GPU")
	case l.Layers != nil && *l.OffloadedLayers < *l.Layers:
		return claim(residency.Partial, "%d of %d layers are on a GPU", *l.OffloadedLayers, *l.Layers)
	case hostCache > 0:
		return claim(residency.Partial, "%s of the KV cache is not on a GPU", plain.Bytes(hostCache))
	case l.Layers == nil:
		return claim(residency.Unknown, "its log does not count the layers on a GPU")
	case m == nil:
		return claim(residency.Unknown, "every layer was given to a GPU, but only the model's file can show that no experts stayed behind")
	}
	// Every layer counts as offloaded even if its experts are not, so the bytes
	// decide. Either sum will do, and each can fail an honest load: the GPU's if
	// the server skips tensors, and the host's if a mapping spans others.
	slack := m.WeightsBytes/1000 + 32<<10
	if gpu < m.GPUBytes-slack && host > m.HostBytes+slack {
		return claim(residency.Partial, "every layer was given to a GPU, but only %s of their %s is there", plain.Bytes(gpu), plain.Bytes(m.GPUBytes))
	}
	whole := claim(residency.Whole, "all %d layers are on a GPU, with %s of weights and %s of cache", *l.Layers, plain.Bytes(gpu), plain.Bytes(gpuCache))
	whole.ExpectedGPUBytes = gpu + gpuCache
	if devices == 1 && !m.Experts { // a dense model reads every weight for each token
		whole.BytesPerRound = max(min(gpu, m.GPUBytes)-onChipBytes, 0)
	}
	return whole
}
