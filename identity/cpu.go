package identity

import (
	"runtime"
	"strings"

	"golang.org/x/sys/cpu"
)

// cpuFeatures names, as ggml does, the instruction sets of this processor that engines use.
func cpuFeatures() string {
	x, arm := &cpu.X86, &cpu.ARM64
	var names []string
	for _, f := range []struct {
		name string
		has  bool
	}{
		{"SSE3", x.HasSSE3}, {"SSSE3", x.HasSSSE3}, {"AVX", x.HasAVX}, {"AVX_VNNI", x.HasAVXVNNI}, {"AVX2", x.HasAVX2}, {"FMA", x.HasFMA}, {"BMI2", x.HasBMI2},
		{"AVX512", x.HasAVX512F}, {"AVX512_VBMI", x.HasAVX512VBMI}, {"AVX512_VNNI", x.HasAVX512VNNI}, {"AVX512_BF16", x.HasAVX512BF16}, {"AMX_INT8", x.HasAMXInt8},
		{"NEON", runtime.GOARCH == "arm64"}, {"FP16_VA", arm.HasASIMDHP}, {"DOTPROD", arm.HasASIMDDP}, {"MATMUL_INT8", arm.HasI8MM}, {"SVE", arm.HasSVE},
	} {
		if f.has {
			names = append(names, f.name)
		}
	}
	return strings.Join(names, " ")
}
