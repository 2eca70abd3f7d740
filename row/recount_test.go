package row_test

import (
	"math"
	"path/filepath"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/internal/demo/tinymodel"
	"github.com/benchrow/benchrow/internal/test/rowtest"
	"github.com/benchrow/benchrow/internal/test/testenv"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/tokenize"
)

// countWith replaces a journal's recount.
func countWith(t *testing.T, j row.Journal, tok *tokenize.Tokenizer) {
	t.Helper()
	recount, err := row.CountTokens(t.Context(), j, tok)
	testenv.Check(t, err)
	*recountOf(j) = *recount
}

func verifyWith(t *testing.T, j row.Journal, model string) (*row.Verification, error) {
	return row.Verify(t.Context(), rowtest.Bundle(t, j), row.VerifyOptions{Model: model, Validator: &validator})
}

// The engine has the tiny model's vocabulary, but GPT-2's rule, which takes a paragraph's end apart.
func TestAnEngineThatSplitsByAnotherRule(t *testing.T) {
	own, _ := rowtest.Tokenizer(t)
	theirs := own.Resplit("gpt-2")
	for name, c := range map[string]struct {
		prompt, output float64 // the engine's counts, over the true ones
		fault          row.Code
	}{
		"honest":             {1, 1, ""},
		"a prompt cut":       {0.92, 1, row.CodePromptTruncated},
		"a prompt inflated":  {1.02, 1, row.CodeCountMismatch},
		"an output inflated": {1, 1.15, row.CodeCountMismatch},
	} {
		j := rowtest.Journal(t, rowtest.Options{Depths: []int{2048}, Repeats: 3, OutputTokens: 100})
		texts, ladder := j.Texts(), rowtest.Requests(j, row.WorkloadLadder)
		for _, q := range append(rowtest.Requests(j, row.WorkloadWarmUp), ladder...) {
			*q.Report.PromptTokens = theirs.Count(texts[q.PromptSHA256]) + rowtest.TemplateTokens
		}
		q := ladder[0]
		if ours := own.Count(texts[q.PromptSHA256]); *q.Report.PromptTokens-rowtest.TemplateTokens <= ours*102/100+1 {
			t.Fatalf("%d tokens for %d are within the tolerance", *q.Report.PromptTokens, ours)
		}
		*q.Report.PromptTokens, *q.Report.OutputTokens = int(c.prompt*float64(*q.Report.PromptTokens)), int(c.output*100)
		q.MaxTokens = *q.Report.OutputTokens
		countWith(t, j, own)
		r := rowtest.Derive(t, j)
		if rowtest.Count(r.Findings, row.CodeSplitDiffers) != 1 || r.Runs[1].Prefill.Status != row.Verified ||
			r.Runs[0].Decode.Reason != c.fault || (r.Verdict == row.VerdictValid) != (c.fault == "") {
			t.Errorf("%s: %s, decode %v, findings %v", name, r.Verdict, r.Runs[0].Decode, r.Findings)
		}
	}
}

func TestIDsStandInForAnUnknownRule(t *testing.T) {
	own, _ := rowtest.Tokenizer(t)
	model := filepath.Join(t.TempDir(), "new.gguf")
	testenv.Check(t, tinymodel.WriteFile(model, tinymodel.Options{PreTokenizer: "unheard-of"}))
	_, unknown := tokenize.Open(model)
	made := func(edit func(*row.Request)) row.Journal {
		j := rowtest.Journal(t, rowtest.Options{Depths: []int{512}, Repeats: 3, OutputTokens: 100})
		for _, q := range rowtest.Requests(j, row.WorkloadLadder) {
			q.TokenIDs = own.Encode(j.Texts()[q.OutputSHA256], tokenize.Options{})
		}
		edit(rowtest.Requests(j, row.WorkloadLadder)[0])
		countWith(t, j, tokenize.Speller(unknown))
		return j
	}
	for name, c := range map[string]struct {
		edit            func(*row.Request)
		decode, prefill row.Code
	}{
		"honest":             {func(*row.Request) {}, "", ""},
		"no ids":             {func(q *row.Request) { q.TokenIDs = nil }, row.CodeCountUnverified, row.CodeCountUnverified},
		"other ids":          {func(q *row.Request) { q.TokenIDs[5]++ }, row.CodeCountUnverified, row.CodeCountUnverified},
		"an output inflated": {func(q *row.Request) { *q.Report.OutputTokens, q.MaxTokens = 103, 103 }, row.CodeCountMismatch, row.CodeCountMismatch},
		"a prompt cut":       {func(q *row.Request) { *q.Report.PromptTokens -= 30 }, row.CodePromptTruncated, row.CodePromptTruncated},
		"a prompt inflated":  {func(q *row.Request) { *q.Report.PromptTokens += 30 }, "", row.CodeCountUnverified},
	} {
		r := rowtest.Derive(t, made(c.edit))
		rate, _ := r.Runs[1].Decode.Get()
		if run := r.Runs[0]; run.Decode.Reason != c.decode || run.Prefill.Reason != c.prefill || math.Abs(rate-100) > 0.01 || rowtest.Count(r.Findings, row.CodeCountByIDs) != 1 {
			t.Errorf("%s: decode %v, prefill %v, findings %v", name, run.Decode, run.Prefill, r.Findings)
		}
	}

	j := made(func(*row.Request) {})
	if v, err := verifyWith(t, j, model); err != nil || !v.Valid() {
		t.Errorf("verifying with the model: %v, %+v", err, v)
	}
	recount, err := row.RecountWith(t.Context(), j, rowtest.HubTokenizer(t))
	testenv.Check(t, err)
	if r := rowtest.Derive(t, append(j, row.Event{Recount: recount})); r.Verdict != row.VerdictValid || !r.Vocabulary.Unpinned || rowtest.Count(r.Findings, row.CodeCountByIDs) > 0 {
		t.Errorf("after the cure: %s, %v", r.Verdict, r.Findings)
	}
}

func TestRedoingARecountWithATokenizerJSON(t *testing.T) {
	dir := rowtest.HubTokenizer(t)
	tok, err := tokenize.Open(dir)
	testenv.Check(t, err)
	j := rowtest.Journal(t, rowtest.Options{Depths: []int{64}, Repeats: 1, OutputTokens: 16})
	if _, err := verifyWith(t, j, dir); err == nil || !strings.Contains(err.Error(), "counted with (gpt2/qwen2)") {
		t.Errorf("a row that was counted with a GGUF file: %v", err)
	}

	// Two words come in a chunk.
	q := rowtest.Requests(j, row.WorkloadLadder)[0]
	words := strings.Fields(j.Texts()[q.OutputSHA256])
	for i := 0; i < len(words); i += 2 {
		q.ChunkBytes = append(q.ChunkBytes, 2+len(words[i])+len(words[i+1]))
	}
	q.ChunkGapsUS, q.FirstChunkBytes = q.ChunkGapsUS[:8], q.ChunkBytes[0]
	countWith(t, j, tok)
	for _, path := range []string{dir, filepath.Join(dir, "tokenizer.json")} {
		if v, err := verifyWith(t, j, path); err != nil || !v.OK {
			t.Errorf("%s: %v, %+v", path, err, v)
		}
	}
	chunks := recountOf(j).Chunks
	chunks[0].Tokens[1], chunks[0].Tokens[7] = 1, 3
	for _, forged := range [][]row.ChunkCount{chunks, nil} {
		recountOf(j).Chunks = forged
		v, err := verifyWith(t, j, dir)
		testenv.Check(t, err)
		wantFault(t, v, row.CodeCountMismatch)
	}
}
