package row_test

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/benchrow/benchrow/internal/test/rowtest"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/tokenize"
)

// countOf returns the recount of a request, for a test to change.
func countOf(j row.Journal, q *row.Request) *row.Count {
	i := 0
	for _, e := range j {
		if e.Request == q {
			break
		}
		if e.Request != nil {
			i++
		}
	}
	return &recountOf(j).Counts[i]
}

// The stream has 256 tokens at 250 tok/s, and its first ones arrive together.
func TestAnOpeningBurstRaisesNoRate(t *testing.T) {
	for name, c := range map[string]struct {
		together int
		gapUS    int64
	}{
		"a round of drafts":     {6, 40},
		"a proxy's first lump":  {20, 0},
		"a stream with no lump": {1, 0},
	} {
		j := rowtest.Journal(t, rowtest.Options{Depths: []int{64}, Repeats: 1, OutputTokens: 256, DecodeRate: 250})
		q := rowtest.Requests(j, row.WorkloadLadder)[0]
		for i := 1; i < c.together; i++ {
			q.ChunkGapsUS[0], q.ChunkGapsUS[i] = q.ChunkGapsUS[0]+q.ChunkGapsUS[i]-c.gapUS, c.gapUS
		}
		run := rowtest.Derive(t, j).Runs[0]
		wantValue(t, name, run.Decode, 250, 1e-9)
		if run.DecodeTokens != 256-c.together {
			t.Errorf("%s: %d tokens were timed", name, run.DecodeTokens)
		}
	}
}

// Twelve tokens take the engine 44 ms, all of which the fixed allowance would excuse.
func TestAShortStreamThatCatchesUp(t *testing.T) {
	for name, gaps := range map[string][]int64{
		"evenly":             slices.Repeat([]int64{1500}, 11),
		"but for one token":  append(make([]int64, 10), 3000),
		"in a single moment": make([]int64, 11),
	} {
		j := rowtest.Journal(t, rowtest.Options{Depths: []int{64}, Repeats: 1, OutputTokens: 12, DecodeRate: 250})
		copy(rowtest.Requests(j, row.WorkloadLadder)[0].ChunkGapsUS[1:], gaps)
		wantBar(t, name, rowtest.Derive(t, j).Runs[0].Decode, row.Withheld, row.CodeClockDisagrees)
	}
}

func TestABufferedStreamWithoutTheEnginesTime(t *testing.T) {
	j := rowtest.Journal(t, rowtest.Options{Depths: []int{64}, Repeats: 1})
	q := rowtest.Requests(j, row.WorkloadLadder)[0]
	q.Report.DecodeSeconds = nil
	for i := range q.ChunkGapsUS[1:] {
		q.ChunkGapsUS[i+1] = 20
	}
	wantBar(t, "decode", rowtest.Derive(t, j).Runs[0].Decode, row.Withheld, row.CodeClockDisagrees)
}

// Some models bring a system prompt of a thousand tokens, which any cache holds after the warm-up.
func TestALongTemplateThatMayHaveBeenCached(t *testing.T) {
	j := rowtest.Journal(t, rowtest.Options{Depths: []int{512}, Repeats: 1})
	j[1].Plan.URL, j[1].Plan.FreshSalt = "http://127.0.0.1:1", true
	for _, e := range j {
		if q := e.Request; q != nil {
			*q.Report.PromptTokens += 1000
			q.Report.CachedTokens = nil
		}
	}
	run := rowtest.Derive(t, j).Runs[0]
	wantValue(t, "prefill", run.Prefill, rowtest.PrefillRate, 0.05)
	wantValue(t, "prefill_engine", run.PrefillEngine, rowtest.PrefillRate, 0.05)
	if v := verify(t, filepath.Join(rowtest.Bundle(t, j), row.RowFile)); !v.OK {
		t.Errorf("the row alone: %v", v.Findings)
	}
}

// The one token of a prefill probe is a channel marker for gpt-oss, and a think tag for other models.
func TestAPrefillProbeWhoseTokenHasNoText(t *testing.T) {
	j := rowtest.Journal(t, rowtest.Options{Depths: []int{64}, Repeats: 1, Cards: 1})
	want := rowtest.Derive(t, j).Energy.PerPromptToken
	probes := rowtest.Requests(j, row.WorkloadPrefill)
	probes[0].Fill = false
	for _, q := range probes {
		q.ChunkGapsUS, q.FirstAnswerChunk = nil, nil
		countOf(j, q).Output = tokenize.Recount{}
	}
	r := rowtest.Derive(t, j)
	if r.Verdict != row.VerdictValid || r.Energy.PerPromptToken.String() != want.String() {
		t.Errorf("verdict %s, %s a prompt token, findings %v", r.Verdict, r.Energy.PerPromptToken, r.Findings)
	}
	wantValue(t, "prefill", r.ProbeRuns[0].Prefill, rowtest.PrefillRate, 1e-4)

	probes[0].MaxTokens, probes[0].Report.Finish, probes[0].Report.HiddenTokens = 8, row.FinishStop, 1
	wantBar(t, "an empty reply", rowtest.Derive(t, j).ProbeRuns[0].TTFT, row.Withheld, row.CodeTooFewTokens)
}

// Some templates bring a system prompt only with thinking on, and the prefill probe may be sent with it off.
func TestATemplateThatDiffersWithThinking(t *testing.T) {
	j := rowtest.Journal(t, rowtest.Options{Depths: []int{64}, Repeats: 1, Cards: 1})
	j[1].Plan.Options.Think = true
	for _, e := range j {
		if q := e.Request; q != nil && q.Workload != row.WorkloadPrefill {
			*q.Report.PromptTokens += 200
		}
	}
	if r := rowtest.Derive(t, j); r.Energy.PerPromptToken.Status != row.Verified {
		t.Errorf("%s a prompt token, findings %v", r.Energy.PerPromptToken, r.Findings[:2])
	}
	*rowtest.Requests(j, row.WorkloadPrefill)[0].Report.PromptTokens /= 2
	wantBar(t, "with a cut prompt", rowtest.Derive(t, j).Energy.PerPromptToken.Figure, row.Void, row.CodePromptTruncated)
}

func TestAnAccuracyThatIsNotTheModels(t *testing.T) {
	for name, edit := range map[string]func(*row.Request){
		"it cannot stop thinking, and had no budget": func(q *row.Request) { q.ThinkingBytes, q.FirstAnswerChunk = 10, nil },
		"the engine turned every item down":          func(q *row.Request) { q.HTTPStatus, q.Error = 400, "no logprobs" },
	} {
		j := taskJournal(t, "???", 1)
		for _, q := range rowtest.Requests(j, row.WorkloadTask) {
			edit(q)
		}
		r := rowtest.Derive(t, j)
		wantBar(t, name, r.Tasks[0].Accuracy, row.Withheld, row.CodeItemsRefused)
		if r.Verdict != row.VerdictIncomplete || rowtest.Count(r.Findings, row.CodeItemsRefused) != 1 {
			t.Errorf("%s: verdict %s, findings %v", name, r.Verdict, r.Findings)
		}
	}
}

func TestThePronounIsNoAnswer(t *testing.T) {
	for answer, want := range map[string]string{"I think it is B": "", "I cannot say": "", "I": "I", "I. Nine": "I", "I is right": "I", "Answer: I because": "I"} {
		if got := row.ReadChoice(answer, nil, 10).Letter; got != want {
			t.Errorf("%q gives %q, want %q", answer, got, want)
		}
	}
}
