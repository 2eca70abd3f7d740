package compare_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/internal/test/rowtest"
	"github.com/benchrow/benchrow/internal/test/testenv"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/compare"
)

func TestWhatRanIsAmongTheDifferences(t *testing.T) {
	a, b := made(t, rowtest.Options{ID: "a", Label: "x"}), made(t, rowtest.Options{ID: "b", Label: "x"})
	a.Engine.Ran = row.Ran{Backend: row.BackendCPU, CPUFeatures: []string{"SSE3"}, Batch: 512, Speculation: row.SpeculationNone}
	b.Engine.Ran = row.Ran{Backend: row.BackendCUDA, CPUFeatures: []string{"SSE3", "AVX2"}, Batch: 512, Speculation: row.SpeculationMTP, DraftTokens: 3}
	compared(t, compare.Options{By: []string{"label"}}, a, b) // what is only read back keeps no rows apart
	b.Engine.Options.KVType, b.Engine.Variables.Env = "q8_0", []string{"CUDA_VISIBLE_DEVICES=1", "GGML_CUDA_FORCE_MMQ=1"}
	var got []string
	for _, d := range compared(t, compare.Options{}, a, b).Differences {
		got = append(got, d.Name+": "+strings.TrimPrefix(d.Values[1], d.Values[0]))
	}
	if want := []string{"flags:  kv_type=q8_0", "variables: GGML_CUDA_FORCE_MMQ=1", "back end: cuda", "CPU features: AVX2 SSE3", "speculation: mtp of 3 tokens"}; !slices.Equal(got, want) {
		t.Errorf("the differences are %q", got)
	}
}

func TestMemoryIsComparedAndExported(t *testing.T) {
	a, b := made(t, rowtest.Options{ID: "a", Cards: 1}), made(t, rowtest.Options{ID: "b", Cards: 1, Salt: "other"})
	b.Memory.PeakVRAM.Value = new(2560.0)
	if c := compared(t, compare.Options{Metric: compare.VRAM}, a, b); !c.LowerIsBetter || *c.Groups[0].Entries[1].Ratio != 0.5 {
		t.Errorf("got %+v", c.Groups)
	}
	if c := compared(t, compare.Options{Metric: compare.RAM}, a, b); c.Passed() {
		t.Errorf("unread memory gives %+v", c.Groups)
	}
	for format, want := range map[compare.Format]string{
		compare.CSV: "peak,vram,MiB,verified,,1,1,5120,", compare.Benchstat: "BenchmarkMemory 1 5120 peak-vram-MiB", compare.Markdown: "Peak memory of a: VRAM 5120 MiB.",
	} {
		var out strings.Builder
		testenv.Check(t, compare.Export(&out, format, a))
		if !strings.Contains(out.String(), want) {
			t.Errorf("%s lacks %q:\n%s", format, want, &out)
		}
	}
}

func TestWhatRanIsInEveryExport(t *testing.T) {
	r := made(t, rowtest.Options{ID: "a"})
	r.Engine.Ran, r.Engine.Drafts = row.Ran{Backend: row.BackendVulkan, Batch: 1024, Speculation: row.SpeculationMTP, DraftTokens: 3}, &row.Drafts{Offered: 8, Accepted: 6}
	for _, format := range []compare.Format{compare.CSV, compare.Benchstat, compare.Markdown} {
		var out strings.Builder
		testenv.Check(t, compare.Export(&out, format, r))
		if want := "back end vulkan, batch 1024, speculation mtp of 3 tokens, 6 of 8 draft tokens accepted (75%)"; !strings.Contains(out.String(), want) {
			t.Errorf("%s lacks %q:\n%s", format, want, &out)
		}
	}
}
