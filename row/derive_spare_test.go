package row_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/benchrow/benchrow/internal/jsontree"
	"github.com/benchrow/benchrow/internal/test/rowtest"
	"github.com/benchrow/benchrow/row"
)

// withSpare makes a journal of six runs whose seventh request is a spare for the third, which is lost if buffered.
func withSpare(t *testing.T, buffered bool, edit func(spare *row.Request, plan *row.Plan)) row.Journal {
	j := rowtest.Journal(t, rowtest.Options{Depths: []int{64}, Repeats: 7, Jitter: 0.05})
	plan, requests := j[1].Plan, rowtest.Requests(j, row.WorkloadLadder)
	plan.Prompts, plan.Spares = plan.Prompts[:6], 3
	spare := requests[6]
	spare.Spare, spare.Replaces, spare.Repeat, spare.Name = 1, 3, 2, requests[2].Name
	for i := 1; buffered && i < len(requests[2].ChunkGapsUS); i++ {
		requests[2].ChunkGapsUS[i] = 10
	}
	edit(spare, plan)
	return j
}

func TestASpareCountsOnlyForALostRun(t *testing.T) {
	for _, buffered := range []bool{true, false} {
		j := withSpare(t, buffered, func(*row.Request, *row.Plan) {})
		r := rowtest.Derive(t, j)
		g := r.Groups[0]
		if r.Verdict != row.VerdictValid || len(r.Runs) != 6 || g.Decode.N != 6 || (g.Replaced == 1) != buffered ||
			slices.Contains(g.Decode.Values, *r.SpareRuns[0].Decode.Value) != buffered || (r.Runs[2].Decode.Value == nil) != buffered {
			t.Errorf("buffered %t: %s, %+v, %+v", buffered, r.Verdict, g, r.Findings)
		}
		dir := rowtest.Bundle(t, j)
		data, err := os.ReadFile(filepath.Join(dir, row.RowFile))
		lone := filepath.Join(t.TempDir(), "lone.json")
		if err != nil || os.WriteFile(lone, data, 0o644) != nil {
			t.Fatal(err)
		}
		for _, path := range []string{dir, lone} {
			if v, err := row.Verify(t.Context(), path, row.VerifyOptions{}); err != nil || row.HasError(v.Findings) {
				t.Errorf("%s: %v, %+v", path, err, v)
			}
		}
	}
}

func TestASpareThatIsOutOfPlaceNeverCounts(t *testing.T) {
	for name, edit := range map[string]func(*row.Request, *row.Plan){
		"beyond the plan":   func(_ *row.Request, p *row.Plan) { p.Spares = 0 },
		"one was taken out": func(q *row.Request, _ *row.Plan) { q.Spare = 2 },
		"of another depth":  func(q *row.Request, _ *row.Plan) { q.Depth = 32 },
		"for no request":    func(q *row.Request, _ *row.Plan) { q.Replaces = 99 },
	} {
		r := rowtest.Derive(t, withSpare(t, true, edit))
		if r.Verdict != row.VerdictIncomplete || r.Groups[0].Decode.N != 5 || rowtest.Count(r.Findings, row.CodeEvidenceMissing) == 0 {
			t.Errorf("%s: %s, %+v", name, r.Verdict, r.Findings)
		}
	}
}

func TestALongRecountTakesSeveralLines(t *testing.T) {
	j := rowtest.Journal(t, rowtest.Options{})
	recount := j[len(j)-1].Recount
	recount.Counts = slices.Repeat(recount.Counts, 3000)
	for range 6 {
		recount.Chunks = append(recount.Chunks, row.ChunkCount{Request: len(recount.Counts) - 1, Tokens: make([]int, 65536)})
	}
	file, err := os.Open(filepath.Join(rowtest.Bundle(t, j), row.JournalFile))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	again, err := row.ReadJournal(file)
	if err != nil || len(again) != len(j) {
		t.Fatalf("%d events of %d: %v", len(again), len(j), err)
	}
	if got := again[len(j)-1].Recount; !slices.Equal(got.Counts, recount.Counts) || len(got.Chunks) != len(recount.Chunks) {
		t.Errorf("%d counts and %d lists of chunks came back", len(got.Counts), len(got.Chunks))
	}
}

// As many runs as a writer takes give a row within the limits, with all their figures or with findings about each.
func TestWhatIsOfferedFitsTheRow(t *testing.T) {
	for _, faulty := range []bool{false, true} {
		j := rowtest.Journal(t, rowtest.Options{Depths: []int{32}, Repeats: 2, OutputTokens: 12})
		recount, q := j[len(j)-1].Recount, *rowtest.Requests(j, row.WorkloadLadder)[1]
		q.Report.LoadSeconds, q.Report.Restarted = new(0.001), faulty
		if j[1].Plan.Ceiling = (row.CeilingSpec{RoundsPerSecond: 1e6, WindowTokens: 4}); faulty {
			q.Report.Truncated, q.Report.CachedTokens = true, new(999)
		}
		w, err := row.Create(filepath.Join(t.TempDir(), "bundle"))
		if err != nil || w.Append(j[:len(j)-2]...) != nil {
			t.Fatal(err)
		}
		defer w.Close()
		for w.AppendWork(row.Event{Time: j[0].Time, Request: &q}) == nil {
			recount.Counts = append(recount.Counts, recount.Counts[2])
		}
		r := rowtest.Derive(t, slices.Concat(w.Journal(), j[len(j)-2:]))
		data, _ := json.MarshalIndent(r, "", " ")
		// The first release verified up to about 9,700 runs.
		if _, err := jsontree.Check(data, jsontree.Limits{MaxBytes: 48 << 20, MaxValues: 3 << 18}); err != nil || len(r.Runs) < 9700 {
			t.Errorf("%d runs and %d findings: %v", len(r.Runs), len(r.Findings), err)
		}
	}
}

func TestAJournalFromBeforeSparesKeepsItsVerdict(t *testing.T) {
	for _, c := range []struct {
		rules, late int
		want        row.Verdict
	}{{1, 3, row.VerdictValid}, {1, 4, row.VerdictIncomplete}, {row.RulesVersion, 1, row.VerdictIncomplete}} {
		j := rowtest.Journal(t, rowtest.Options{Depths: []int{64}})
		j[0].Start.Rules, j[1].Plan.URL = c.rules, "http://127.0.0.1:8080"
		j[0].Start.Require = nil
		for _, q := range rowtest.Requests(j, row.WorkloadLadder)[:c.late] {
			q.ChunkGapsUS[0] += 2e6
			q.Span.From -= 2e9
		}
		if r := rowtest.Derive(t, j); r.Verdict != c.want || r.Groups[0].Lost != c.late || row.HasError(r.Findings) == (c.want == row.VerdictValid) {
			t.Errorf("%+v: the row is %s, with %+v", c, r.Verdict, r.Findings)
		}
	}
}

func TestACachedSpareReplacesNoTTFT(t *testing.T) {
	for _, ttftLost := range []bool{true, false} {
		j := withSpare(t, ttftLost, func(*row.Request, *row.Plan) {})
		requests := rowtest.Requests(j, row.WorkloadLadder)
		for _, q := range requests {
			q.Workload, q.Depth, q.Report.CachedTokens = row.WorkloadPrompts, 0, new(0)
		}
		lost, spare := requests[2], requests[6]
		if gaps := lost.ChunkGapsUS; !ttftLost { // its stream is held back after a sound start
			for i := 10; i < len(gaps); i++ {
				gaps[9], gaps[i] = gaps[9]+gaps[i]-10, 10
			}
			gaps[9] += 1e6
			lost.Span.To += time.Second
			lost.Report.DecodeSeconds = nil
		}
		spare.PromptSHA256, spare.Report.PromptTokens, spare.Report.CachedTokens = lost.PromptSHA256, lost.Report.PromptTokens, new(*lost.Report.PromptTokens-1)
		countAgain(t, j)
		r := rowtest.Derive(t, j)
		g, told := r.Groups[0], findingsOf(r, row.CodeRunsLost)
		if row.HasError(r.Findings) || g.Decode.N != 6 || (g.TTFT.N == 5) != ttftLost || (g.Replaced == 0) != ttftLost ||
			len(told) != 1 || strings.Contains(told[0].Message, "could not replace the TTFT") != ttftLost {
			t.Errorf("TTFT lost %t: %d decodes, %d TTFTs, %v", ttftLost, g.Decode.N, g.TTFT.N, r.Findings)
		}
	}
}
