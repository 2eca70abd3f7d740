package row_test

import (
	"math"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/internal/test/rowtest"
	"github.com/benchrow/benchrow/row"
)

// Every run has 256 tokens at 100 tok/s, in a chunk each. Two of them get a recount of 291.
func TestAVocabularyThatSpellsWorseThanTheModel(t *testing.T) {
	for name, c := range map[string]struct {
		edit   func(*row.Request)
		stands bool
	}{
		"honest": {func(*row.Request) {}, true},
		"with tokens that have no text": {func(q *row.Request) {
			*q.Report.OutputTokens, q.Report.HiddenTokens, q.MaxTokens, q.Report.Finish = 262, 12, 512, row.FinishStop
		}, true},
		"inflated": {func(q *row.Request) { *q.Report.OutputTokens, q.MaxTokens = 270, 270 }, false},
	} {
		j := rowtest.Journal(t, rowtest.Options{Depths: []int{64}, OutputTokens: 256})
		for i, q := range rowtest.Requests(j, row.WorkloadLadder)[:2] {
			recountOf(j).Counts[1+i].Output.Tokens = 291
			c.edit(q)
		}
		r := rowtest.Derive(t, j)
		rate, verified := r.Runs[0].Decode.Get()
		notes, mismatches := rowtest.Count(r.Findings, row.CodeVocabularySuspect), rowtest.Count(r.Findings, row.CodeCountMismatch)
		if c.stands && (math.Abs(rate-100) > 0.01 || notes != 1 || r.Verdict != row.VerdictValid) || !c.stands && (verified || notes != 0 || mismatches != 2) {
			t.Errorf("%s: decode %v, %s, findings %v", name, r.Runs[0].Decode, r.Verdict, r.Findings)
		}
	}
}

func TestABrokenReplyHasOneFinding(t *testing.T) {
	for cure, report := range map[string]row.Report{"Reword": {RepeatLimit: true}, "engine's log": {}} {
		j := rowtest.Journal(t, rowtest.Options{Depths: []int{64}})
		// A user's prompt, of whose cache nothing is said, is otherwise doubted.
		q := rowtest.Requests(j, row.WorkloadLadder)[5]
		q.Workload, q.Error, q.Report = row.WorkloadPrompts, "it broke off", report
		var about []row.Finding
		for _, f := range rowtest.Derive(t, j).Findings {
			if strings.HasPrefix(f.Path, "/runs/") {
				about = append(about, f)
			}
		}
		if len(about) != 1 || about[0].Code != row.CodeStreamIncomplete || !strings.Contains(about[0].Cure, cure) || strings.Contains(about[0].Cure, "proxy") {
			t.Errorf("want one finding with %q and nothing of proxies: %v", cure, about)
		}
	}
}

// Ollama holds back a token that might start a stop string, and sends it with the next.
func TestJoinedChunksBearOutACountAboveTheRecount(t *testing.T) {
	j := rowtest.Journal(t, rowtest.Options{Depths: []int{64}, OutputTokens: 160})
	q := rowtest.Requests(j, row.WorkloadLadder)[0]
	gaps := q.ChunkGapsUS
	q.ChunkGapsUS, q.ChunkBytes = nil, nil
	for i, word := range strings.Fields(j.Texts()[q.OutputSHA256]) {
		if i%16 != 8 {
			q.ChunkGapsUS, q.ChunkBytes = append(q.ChunkGapsUS, 0), append(q.ChunkBytes, 0)
		}
		q.ChunkGapsUS[len(q.ChunkBytes)-1] += gaps[i]
		q.ChunkBytes[len(q.ChunkBytes)-1] += 1 + len(word)
	}
	tokenizer, _ := rowtest.Tokenizer(t)
	recount, err := row.CountTokens(t.Context(), j, tokenizer)
	if err != nil {
		t.Fatal(err)
	}
	recount.Counts[1].Output.Tokens, recount.Counts[1].Output.Fewest = 154, 153
	*recountOf(j) = *recount
	r := rowtest.Derive(t, j)
	if rate, _ := r.Runs[0].Decode.Get(); math.Abs(rate-100) > 0.01 {
		t.Errorf("decode %v of %d chunks: %v", r.Runs[0].Decode, r.Runs[0].Chunks, r.Findings)
	}
}
