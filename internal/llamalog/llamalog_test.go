package llamalog

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestParse(t *testing.T) {
	for line, want := range map[string]Line{
		"0.00.005.238 I load_tensors: offloaded 2/3 layers to GPU\r\n":                   {OffloadedLayers: new(2), Layers: new(3)},
		`time=x level=INFO source=ggml.go:494 msg="offloaded 0/3 layers to GPU"`:         {OffloadedLayers: new(0), Layers: new(3)},
		"sched_reserve: Flash Attention was auto, set to disabled":                       {FlashAttention: new(false)},
		"load_tensors:        CUDA0 model buffer size =     1.50 MiB":                    {Buffer: "model", Memory: "CUDA0", Bytes: 3 << 19},
		"slot print_timing: id  0 | task 3 | prompt eval time =   2.10 ms /    7 tokens": {PromptMS: new(2.1), PromptTokens: 7},
		"       eval time =      20.00 ms /     9 tokens":                                {},
		`srv  log_server_r: request: {"content": "offloaded 3/3 layers to GPU"}`:         {},
	} {
		if diff := cmp.Diff(want, Parse([]byte(line))); diff != "" {
			t.Errorf("%q: %s", line, diff)
		}
	}
}
