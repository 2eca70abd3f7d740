package openai

import (
	"fmt"
	"regexp"
	"strconv"

	"github.com/benchrow/benchrow/internal/device"
	"github.com/benchrow/benchrow/internal/plain"
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/row"
)

var loadedSize = regexp.MustCompile(`(?:Model loading took|Load weight end\..* mem usage=) ?([\d.]+) Gi?B`)

// place gives the server's account of where the model is. These servers fill a
// card with KV cache, so only their word on the weights can make it whole.
func (e *engine) place(said account, pids []int) residency.Claim {
	claim := func(verdict residency.Verdict, format string, args ...any) residency.Claim {
		return residency.Claim{Verdict: verdict, Detail: fmt.Sprintf(format, args...)}
	}
	var loaded int64
	for _, m := range loadedSize.FindAllStringSubmatch(said.text, -1) {
		size, _ := strconv.ParseFloat(m[1], 64)
		loaded += int64(min(size, 1<<20) * (1 << 30))
	}
	const rounding = 1 << 30 / 100
	offloaded := find(`(?:Total CPU offloaded parameters:|cpu[-_]offload[-_]gb\W{1,4}) *(0*\.0*[1-9]|[1-9])`, said.text+said.started) != ""
	switch {
	case said.ran.Backend == row.BackendCPU:
		return claim(residency.CPU, "its settings name the CPU as its device")
	case device.NoneOpen(pids):
		return claim(residency.CPU, "it has no graphics device open")
	case offloaded:
		return claim(residency.Partial, "it keeps some of the weights in the host's memory")
	case loaded > 0 && e.model != nil && float64(loaded+rounding) >= residency.DefaultLeastShare*float64(e.expected):
		return claim(residency.Whole, "its log shows %s of weights on a GPU", plain.Bytes(loaded))
	case loaded > 0:
		return claim(residency.Unknown, "its log shows only %s of weights on a GPU", plain.Bytes(loaded))
	case e.dialect.name == Transformers && find(`^(cuda|xpu)`, find(`.* --device[= ](\S+)`, said.started)) != "":
		return claim(residency.Whole, "it was told to put all the weights on one GPU, and fails if they do not fit")
	}
	return claim(residency.Unknown, "it does not say where its weights are, and the memory that it holds may be KV cache")
}
