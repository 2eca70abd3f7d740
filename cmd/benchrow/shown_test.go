package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/internal/plain"
	"github.com/benchrow/benchrow/internal/test/rowtest"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/runner/armcmd"
)

func wantPrinted(t *testing.T, j row.Journal, want string) {
	t.Helper()
	var out strings.Builder
	armcmd.PrintRow(&out, rowtest.Derive(t, j))
	if !strings.Contains(out.String(), want) {
		t.Errorf("no %q in\n%s", want, out.String())
	}
}

func TestAFigureShowsTheRunsBehindIt(t *testing.T) {
	j := rowtest.Journal(t, rowtest.Options{Depths: []int{512}, Repeats: 4})
	for _, q := range rowtest.Requests(j, row.WorkloadLadder)[1:] {
		q.Report.CachedTokens = new(400)
	}
	wantPrinted(t, j, "4 of 4    100.0 ±0%     4000 n=1")
	dir := rowtest.Bundle(t, j)
	expectRun(t, 0, []string{"export", dir, "--format", "markdown"}, "| 4 | 4000, n=1 | 100.0 (100.0-100.0) |")
	page := expectRun(t, 0, []string{"report", dir, dir, "--out", "-"})
	if overview, _, _ := strings.Cut(page, "<article"); !strings.Contains(overview, "n = 1 of 4") {
		t.Error("the overview does not count the runs behind a figure")
	}
}

func TestAReplacedRunIsShownAndCounts(t *testing.T) {
	j := rowtest.Journal(t, rowtest.Options{ID: "b", Depths: []int{64}, Repeats: 7, DecodeRate: 200})
	requests := rowtest.Requests(j, row.WorkloadLadder)
	for i := range requests[2].ChunkGapsUS[1:] {
		requests[2].ChunkGapsUS[i+1] = 1
	}
	requests[6].Spare, requests[6].Replaces, requests[6].Repeat = 1, 3, 2
	j[1].Plan.Prompts, j[1].Plan.Spares = j[1].Plan.Prompts[:6], 1
	const shown = "1 lost, 1 replaced"
	wantPrinted(t, j, "6 of 6")
	wantPrinted(t, j, "ladder 64: "+shown)
	a, b := rowtest.Bundle(t, rowtest.Journal(t, rowtest.Options{ID: "a", Depths: []int{64}})), rowtest.Bundle(t, j)
	expectRun(t, 0, []string{"compare", a, b}, "  better, within these launches only\n", "1 of 6 runs were lost to a disturbance, and spares replaced 1")
	expectRun(t, 0, []string{"export", b, "--format", "markdown"}, shown)
	expectRun(t, 0, []string{"export", b, "--format", "csv"}, ",1,1,64,false")
	expectRun(t, 0, []string{"report", b, "--out", "-"}, shown, "spare 1")
}

func TestSettingsAreShownWhole(t *testing.T) {
	bundle := func(id, kv string) string {
		j := rowtest.Journal(t, rowtest.Options{ID: id, Depths: []int{64}, Repeats: 1})
		for _, e := range j {
			if e.Claim != nil {
				e.Claim.Settings = []row.Setting{{Name: "runner's KV cache type", Want: kv}, {Name: "runner's flash attention", Want: "true"}}
			}
		}
		return rowtest.Bundle(t, j)
	}
	if out := expectRun(t, 0, []string{"compare", bundle("a", "f16"), bundle("b", "q8_0")}, "  runner_KV_cache_type=q8_0\n"); strings.Contains(out, "flash") {
		t.Errorf("a shared setting is shown:\n%s", out)
	}
	got := plain.Abridge([]string{`'a=it'\''s so' 'b=x y'`, `'a=it'\''s so' 'b=z y'`})
	if want := []string{"'b=x y'", "'b=z y'"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
