package llamacpp

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/benchrow/benchrow/internal/llamalog"
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/modelfile"
)

const mib = 1 << 20

func cudaLog(t testing.TB) string {
	text, err := os.ReadFile("testdata/cuda.log")
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestReadLog(t *testing.T) {
	want := Log{
		Threads: 8,
		Model: Load{
			Layers: new(37), OffloadedLayers: new(37), KeyType: "q8_0", ValueType: "f16", FlashAttention: new(true),
			Buffers: []Buffer{
				{Weights, "CPU_Mapped", 800 * mib}, {Weights, "CUDA0", 4000 * mib}, {Cache, "CUDA0", 576 * mib},
				{Compute, "CUDA0", 304 * mib}, {Compute, "CUDA_Host", 16 * mib},
			},
		},
		Draft: &Load{Layers: new(3), OffloadedLayers: new(0), Buffers: []Buffer{{Weights, "CPU_Mapped", 2 * mib}}},
	}
	text := cudaLog(t)
	prefix := regexp.MustCompile(`(?m)^(\S+) I `)
	for name, variant := range map[string]string{
		"as written":       text,
		"CRLF":             strings.ReplaceAll(text, "\n", "\r\n"),
		"no prefix":        prefix.ReplaceAllString(text, ""),
		"colours":          prefix.ReplaceAllString(text, "\x1b[34m$1\x1b[0m \x1b[32mI \x1b[0m"),
		"an earlier start": strings.ReplaceAll(text, "CUDA0", "CUDA1") + text,
	} {
		if diff := cmp.Diff(want, ReadLog([]byte(variant))); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
	quiet := text + "0.00.005.238 I srv    load_model: loading model '/models/other.gguf'\n"
	if log := ReadLog([]byte(quiet)); log.Model.Buffers != nil || log.Draft != nil {
		t.Errorf("a later start without buffers kept those of an earlier one: %+v", log)
	}
}

func TestPlace(t *testing.T) {
	// The embeddings are a sixth of this model, more than the driver's rule alone would forgive.
	dense := &modelfile.Model{Model: row.Model{WeightsBytes: 4800 * mib}, HostBytes: 800 * mib, GPUBytes: 4000 * mib}
	experts := *dense
	experts.Experts = true
	for name, tt := range map[string]struct {
		model    *modelfile.Model
		edits    []string
		want     residency.Verdict
		perRound int64
	}{
		"whole":                            {dense, nil, residency.Whole, 3744 * mib},
		"whole, with experts":              {&experts, nil, residency.Whole, 0},
		"a mapping spans the file":         {&experts, []string{" 800.00", "4800.00"}, residency.Whole, 0},
		"the server skips tensors":         {&experts, []string{"4000.00", "3900.00"}, residency.Whole, 0},
		"two cards":                        {dense, []string{"4000.00 MiB", "2000.00 MiB\nload_tensors: CUDA1 model buffer size = 2000.00 MiB"}, residency.Whole, 0},
		"one layer left behind":            {dense, []string{"37/37", "36/37"}, residency.Partial, 0},
		"one layer's experts overflow":     {&experts, []string{"4000.00", "3920.00", " 800.00", " 880.00"}, residency.Partial, 0},
		"experts in pinned host memory":    {&experts, []string{"4000.00 MiB", "1000.00 MiB\nload_tensors: CUDA_Host model buffer size = 3000.00 MiB"}, residency.Partial, 0},
		"the cache on the CPU":             {dense, []string{"CUDA0 KV", "CPU KV"}, residency.Partial, 0},
		"nothing offloaded":                {dense, []string{"37/37", "0/37", "CUDA0", "CPU_REPACK"}, residency.CPU, 0},
		"no file to hold the sums against": {nil, nil, residency.Unknown, 0},
		"no count of layers":               {dense, []string{"offloaded 37", "moved 37"}, residency.Unknown, 0},
		"no weights":                       {dense, []string{"model buffer", "other buffer"}, residency.Unknown, 0},
	} {
		claim := llamalog.Read([]byte(strings.NewReplacer(tt.edits...).Replace(cudaLog(t)))).Model.Place(tt.model)
		if claim.Residency.Verdict != tt.want || claim.BytesPerRound != tt.perRound {
			t.Errorf("%s: %s with %d bytes a round (%s), want %s with %d", name, claim.Residency.Verdict, claim.BytesPerRound, claim.Residency.Detail, tt.want, tt.perRound)
		}
	}
}

func FuzzReadLog(f *testing.F) {
	f.Add(cudaLog(f))
	f.Fuzz(func(t *testing.T, text string) {
		load := llamalog.Read([]byte(text)).Model
		claim := load.Place(&modelfile.Model{Model: row.Model{WeightsBytes: mib}, GPUBytes: mib}).Residency
		if len(load.Buffers) > 256 || *claim.GPUBytes < 0 || claim.Verdict == residency.Whole && *claim.GPUBytes == 0 {
			t.Errorf("%d buffers give %+v", len(load.Buffers), claim)
		}
	})
}
