package row_test

import (
	"context"
	"fmt"
	"log"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/benchrow/benchrow/internal/demo/tinymodel"
	"github.com/benchrow/benchrow/internal/test/rowtest"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/workload"
	"github.com/benchrow/benchrow/tokenize"
)

// madeUp stands for a program's own requests: 50 tokens a second, after a tenth of a second.
func madeUp(tokenizer *tokenize.Tokenizer) (replies []row.TimedReply) {
	now, words := time.Now(), tinymodel.Words()
	for _, p := range workload.Ladder([]int{128}, 7, "") {
		r := row.TimedReply{Prompt: p.Text(), Depth: 128, MaxTokens: 64, Sent: now}
		now = now.Add(80 * time.Millisecond)
		for i := range r.MaxTokens {
			now = now.Add(20 * time.Millisecond)
			r.Chunks = append(r.Chunks, row.TimedChunk{At: now, Text: " " + words[len(replies)*32+i]})
		}
		r.Ended = now
		r.Report = row.Report{Finish: row.FinishLength, PromptTokens: new(tokenizer.Count(r.Prompt) + 9), CachedTokens: new(0), OutputTokens: new(64)}
		replies = append(replies, r)
	}
	return replies
}

// A program with its own clock writes a row that verifies, and that says what it does not show.
func ExampleTimings() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	path, out := filepath.Join(dir, "tiny.gguf"), filepath.Join(dir, "row")
	if err := tinymodel.WriteFile(path, tinymodel.Options{}); err != nil { // stands for your model
		log.Fatal(err)
	}
	tokenizer, err := tokenize.Open(path)
	if err != nil {
		log.Fatal(err)
	}

	timings := row.Timings{
		ID: "mine-1", Kind: "mine", URL: "in-process", Simulated: true,
		Model: row.Model{Name: "tiny.gguf"}, Tokenizer: tokenizer, Replies: madeUp(tokenizer),
	}
	if _, err := timings.Write(ctx, out); err != nil {
		log.Fatal(err)
	}

	v, err := row.Verify(ctx, out, row.VerifyOptions{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("consistent:", v.OK, "verdict:", v.Row.Verdict)
	fmt.Println(v.Row.Groups[0].Name(), v.Row.Groups[0].Decode)
	fmt.Println("fences:", v.Row.FencesHeld, "pins held:", v.Row.Identity.PinsHeld, "residency:", v.Row.Residency.Verdict)
	fmt.Println(v.Row.Findings[0])
	// Output:
	// consistent: true verdict: valid
	// prompts 128 50.0 tok/s
	// fences: [] pins held: false residency: unknown
	// warning own-timings: the program that wrote this row kept the clock; benchrow checked its counts and times, but sent no request and watched nothing
}

func TestOwnTimingsAreJudgedOrRefused(t *testing.T) {
	tokenizer, _ := rowtest.Tokenizer(t)
	for name, c := range map[string]struct {
		edit    func(*row.Timings, *row.TimedReply)
		finding row.Code
		refusal string
	}{
		"as they are":       {edit: func(*row.Timings, *row.TimedReply) {}},
		"reasoning":         {edit: func(_ *row.Timings, r *row.TimedReply) { r.Chunks[0].Thinking, r.Chunks[0].Text = r.Chunks[0].Text, "" }},
		"an inflated count": {edit: func(_ *row.Timings, r *row.TimedReply) { r.MaxTokens, *r.Report.OutputTokens = 90, 90 }, finding: row.CodeCountMismatch},
		"a cached prompt":   {edit: func(_ *row.Timings, r *row.TimedReply) { *r.Report.CachedTokens = 100 }, finding: row.CodePromptCached},
		"no report":         {edit: func(_ *row.Timings, r *row.TimedReply) { r.Report = row.Report{} }, finding: row.CodeStreamIncomplete},
		"no UTF-8":          {edit: func(_ *row.Timings, r *row.TimedReply) { r.Prompt += "\xff" }},
		"two at once":       {edit: func(_ *row.Timings, r *row.TimedReply) { r.Sent = r.Sent.Add(-time.Second) }, refusal: "reply 2 is out of order"},
		"an untimed chunk":  {edit: func(_ *row.Timings, r *row.TimedReply) { r.Chunks[5].At = time.Time{} }, refusal: "reply 2 is out of order"},
		"no end":            {edit: func(_ *row.Timings, r *row.TimedReply) { r.Ended = time.Time{} }, refusal: "reply 2 is out of order"},
		"only a warm-up":    {edit: func(all *row.Timings, _ *row.TimedReply) { all.Replies = all.Replies[:1] }, refusal: "one more"},
		"no tokenizer":      {edit: func(all *row.Timings, _ *row.TimedReply) { all.Tokenizer = nil }, refusal: "Tokenizer"},
		"a password":        {edit: func(all *row.Timings, _ *row.TimedReply) { all.URL = "http://me:secret@127.0.0.1" }, refusal: "plain address"},
		"no number":         {edit: func(_ *row.Timings, r *row.TimedReply) { r.Report.DecodeSeconds = new(math.NaN()) }, refusal: "NaN"},
	} {
		timings := row.Timings{ID: "a", Kind: "mine", URL: "127.0.0.1:8080", Simulated: true, Model: row.Model{Name: "m"}, Tokenizer: tokenizer, Replies: madeUp(tokenizer)}
		c.edit(&timings, &timings.Replies[2])
		dir := filepath.Join(t.TempDir(), "row")
		r, err := timings.Write(t.Context(), dir)
		if _, absent := os.Stat(dir); c.refusal != "" || err != nil {
			if err == nil || c.refusal == "" || !strings.Contains(err.Error(), c.refusal) || absent == nil {
				t.Errorf("%s: error %v, want %q and no folder", name, err, c.refusal)
			}
			continue
		}
		if v, err := row.Verify(t.Context(), dir, row.VerifyOptions{}); err != nil || !v.OK {
			t.Errorf("%s does not verify: %+v, %v", name, v, err)
		}
		if c.finding == "" && r.Verdict != row.VerdictValid || c.finding != "" && rowtest.Count(r.Findings, c.finding) == 0 {
			t.Errorf("%s is %s, with %v", name, r.Verdict, r.Findings)
		}
	}
}
