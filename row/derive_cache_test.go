package row_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/internal/test/rowtest"
	"github.com/benchrow/benchrow/row"
)

func TestACacheThatCountsNothing(t *testing.T) {
	alike := []string{words(1, 500) + words(2, 9), words(1, 500) + words(3, 9), words(1, 500) + words(4, 9), words(1, 500) + words(5, 9)}
	growing := []string{words(1, 20), words(1, 60), words(2, 100), words(1, 2000), words(1, 3000), words(1, 100)}
	times := func(seconds ...float64) func(int, int) float64 { return func(i, _ int) float64 { return seconds[i] } }
	for name, c := range map[string]struct {
		prompts []string
		seconds func(i, tokens int) float64
		cached  []int
	}{
		"prompts that differ at their end": {alike, times(0.5, 0.005, 0.005, 0.005), []int{1, 2, 3}},
		"one of them evicted":              {alike, times(0.5, 0.005, 0.5, 0.1), []int{1, 3}},
		"the same prompt":                  {[]string{alike[0], alike[0]}, times(0.5, 0.005), []int{1}},
		"turns of a chat":                  {[]string{words(1, 1000), words(1, 1100), words(1, 1200)}, times(1, 0.1, 0.1), []int{1, 2}},
		"the cache off":                    {alike, times(0.5, 0.48, 0.51, 0.5), nil},
		"a slow first run":                 {alike, times(1.2, 0.5, 0.5, 0.5), nil},
		"a hiccup among short times":       {alike, times(0.015, 0.002, 0.002, 0.002), nil},
		"mostly overhead":                  {growing, func(_, n int) float64 { return 0.2 + float64(n)/1e5 }, nil},
		"mostly attention":                 {growing, func(_, n int) float64 { return float64(n*n) / 1e6 }, nil},
		"fast, but sharing nothing":        {[]string{words(1, 500), words(2, 500)}, times(0.5, 0.05), nil},
	} {
		var cached []int
		for i, run := range rowtest.Derive(t, fromFile(t, c.prompts, c.seconds)).Runs {
			if run.Prefill.Status != row.Verified {
				wantBar(t, name, run.Prefill, row.Withheld, row.CodePromptCached)
				cached = append(cached, i)
			}
		}
		if !slices.Equal(cached, c.cached) {
			t.Errorf("%s: runs %v are taken for cached, want %v", name, cached, c.cached)
		}
	}
}

func TestTheCureForACachedPromptFitsTheCase(t *testing.T) {
	for _, c := range []struct {
		kind      row.Workload
		url       string
		cached    *int
		want, not string
	}{
		{row.WorkloadPrompts, "", new(60), "an opening of its own", "launch"},
		{row.WorkloadPrompts, "", nil, "from generated prompts", "opening"},
		{row.WorkloadPrompts, "http://127.0.0.1:1", new(60), "Restart the server", "salt"},
		{row.WorkloadLadder, "http://127.0.0.1:1", new(60), "Leave out --salt", "opening"},
		{row.WorkloadLadder, "", new(60), "prompt cache off", "launch"},
	} {
		j := rowtest.Journal(t, rowtest.Options{Depths: []int{64}, Repeats: 1})
		q := rowtest.Requests(j, row.WorkloadLadder)[0]
		j[1].Plan.URL, q.Workload, q.Report.CachedTokens = c.url, c.kind, c.cached
		found := findingsOf(rowtest.Derive(t, j), row.CodePromptCached)
		if len(found) != 1 || !strings.Contains(found[0].Cure, c.want) || strings.Contains(found[0].Cure, c.not) {
			t.Errorf("%s at %q: %v", c.kind, c.url, found)
		}
	}
}
