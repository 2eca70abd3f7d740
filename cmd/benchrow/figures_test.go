package main

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/benchrow/benchrow/internal/test/rowtest"
	"github.com/benchrow/benchrow/row"
)

// views gives what each command shows of a journal, without markup and with single spaces.
func views(t *testing.T, j row.Journal) map[string]string {
	t.Helper()
	dir, all := rowtest.Bundle(t, j), map[string]string{}
	for name, args := range map[string][]string{
		"show": {"show"}, "verify": {"verify"}, "summary": {"verify", "--markdown"}, "page": {"report", "--out", "-"},
		"csv": {"export", "--format", "csv"}, "benchstat": {"export", "--format", "benchstat"}, "markdown": {"export", "--format", "markdown"},
	} {
		text := regexp.MustCompile(`(?s)<style>.*?</style>|<[^>]*>|\x{2060}`).ReplaceAllString(expectRun(t, 0, append(args, dir)), " ")
		all[name] = strings.Join(strings.Fields(text), " ")
	}
	return all
}

func expectViews(t *testing.T, got map[string]string, want map[string][]string) {
	t.Helper()
	for view, parts := range want {
		for _, part := range parts {
			if !strings.Contains(got[view], part) {
				t.Errorf("%s lacks %q:\n%s", view, part, got[view])
			}
		}
	}
}

// setTTFT moves a request's first token, and the rest of its reply with it.
func setTTFT(q *row.Request, microseconds int64) {
	q.Span.To += time.Duration(microseconds-q.ChunkGapsUS[0]) * time.Microsecond
	q.ChunkGapsUS[0], q.Report.PromptSeconds = microseconds, new(0.98*float64(microseconds)/1e6)
}

func TestThePlainTableIsNarrowAndHasNoMore(t *testing.T) {
	j := rowtest.Journal(t, rowtest.Options{ID: "a", Depths: []int{512, 4096}, Jitter: 0.15})
	head, _, _ := strings.Cut(expectRun(t, 0, []string{"show", rowtest.Bundle(t, j)}), "Energy")
	for line := range strings.Lines(head) {
		if utf8.RuneCountInString(line) > 81 {
			t.Errorf("wider than 80 columns: %s", line)
		}
	}
	got := views(t, j)
	expectViews(t, got, map[string][]string{"show": {"prompt output verified", " 64 6 of 6 "}, "benchstat": {"Ladder/depth=512: replies of 64 tokens"}})
	for view, text := range got {
		if found := regexp.MustCompile(`(?i)first.answer|p9[059]\b|not launch`).FindString(text); found != "" {
			t.Errorf("%s has %q, which does not apply", view, found)
		}
	}
}

func TestFirstAnswerAndTailsAreShownEverywhere(t *testing.T) {
	j := rowtest.Journal(t, rowtest.Options{ID: "a", Depths: []int{64}, Repeats: 20})
	// Run n has its first token after 0.1 s, and then reasons for n+1 tokens of 0.01 s.
	for n, q := range rowtest.Requests(j, row.WorkloadLadder) {
		setTTFT(q, 100_000)
		q.FirstAnswerChunk = new(n + 1)
	}
	expectViews(t, views(t, j), map[string][]string{
		"show":      {"TTFT s first answer s", "0.100 ±0% 0.205 ±46%", "100.0 (p10) 0.100 (p90) 0.280 (p90)", "100.0 (p5) 0.100 (p95) 0.290 (p95)"},
		"page":      {"First answer after the reasoning, simulated 0.205 s", "First answer 0.280 s p90 0.290 s p95"},
		"csv":       {"first_answer,s,verified,,20,20,0.205", "first_answer_p95,s,verified,,20,20,0.29,", "ttft_p90,s,verified,,20,20,0.1,", "decode_p5,tok/s,verified"},
		"benchstat": {"0.29 p95-sec/first-answer", "0.11 sec/first-answer", "Unit p90-sec/first-token better=lower", "Unit decode-p10-tok/s better=higher"},
		"markdown":  {"after the reasoning 0.205 (0.110-0.300), n=20", "0.280 (p90), 0.290 (p95)"},
	})
}

func TestOutputLengthRestsOnVerifiedRuns(t *testing.T) {
	j := rowtest.Journal(t, rowtest.Options{ID: "a", Depths: []int{64}, Repeats: 3})
	for _, q := range rowtest.Requests(j, row.WorkloadLadder)[1:] {
		q.Report.OutputTokens = new(631)
	}
	expectViews(t, views(t, j), map[string][]string{"show": {" 64 1 of 3 "}, "benchstat": {"replies of 64 tokens"}})
}

func TestTrafficShowsOutputFirstAnswerAndTheLastPercent(t *testing.T) {
	j := rowtest.Journal(t, rowtest.Options{ID: "a", Depths: []int{32}, Repeats: 1, OutputTokens: 12, Traffic: &rowtest.Queue{Slots: 16, TrafficPlan: row.TrafficPlan{
		Loads: []row.TrafficLoad{{Rate: 5}, {Rate: 1}}, DurationSeconds: 20, Depths: []int{32}, MostRequests: 2000, SLO: row.SLO{TTFTSeconds: 2, Attainment: 0.9},
	}}})
	// Under the first load, request n has its first token after n+1 ms, and the answer 50 ms later. Under the second, none answers.
	for _, q := range rowtest.Requests(j, row.WorkloadTraffic) {
		setTTFT(q, int64(q.Repeat+1)*1000)
		if q.FirstAnswerChunk = new(5); q.Arrival.Point == 1 {
			q.FirstAnswerChunk = nil
		}
	}
	expectViews(t, views(t, j), map[string][]string{
		"show":     {"5 req/s 12 0.0500 (0.0900) 0.0990 0.100 100.0 (100.0) 100.0", "1 req/s 12 0.0100 (0.0180) - withheld", "ended while the model was still reasoning"},
		"page":     {"12 0.0500 s p90 0.0900 s, p99 0.0990 s 0.100 s"},
		"csv":      {"traffic 5 req/s,ttft_p99,s,verified,,1,1,0.099", "traffic 1 req/s,first_answer_median,s,withheld,too-few-tokens"},
		"markdown": {"p99 0.0990 s, first answer 0.100 s, replies of 12 tokens"},
	})
}

func TestARunningServerSaysOnceWhatItCouldNotProve(t *testing.T) {
	j := slices.DeleteFunc(rowtest.Journal(t, rowtest.Options{ID: "a"}), func(e row.Event) bool { return e.Fences != nil || e.Pins != nil })
	for _, e := range j {
		switch {
		case e.Start != nil:
			e.Start.Require = nil
		case e.Plan != nil:
			e.Plan.URL = "http://127.0.0.1:8080"
		case e.Recount != nil:
			e.Recount.Vocabulary.Unpinned = true
		}
	}
	got := views(t, j)
	for _, view := range []string{"show", "verify", "summary", "page"} {
		text, _, _ := strings.Cut(got[view], "Why some things were not proved")
		if strings.Count(text, "did not launch") != 1 || !strings.Contains(text, "which files ran, network isolation, that the tokenizer is the model") || strings.Contains(text, "unpinned") {
			t.Errorf("%s: %s", view, text)
		}
	}
	expectViews(t, got, map[string][]string{"page": {"vocabulary-unpinned", "unknown hardware"}})
	expectRun(t, 0, []string{"verify", "--json", rowtest.Bundle(t, j)}, `"unpinned"`, `"vocabulary-unpinned"`, `"fence-open"`)
}
