package tokenize

import (
	"testing"

	"pgregory.net/rapid"
)

func TestJudge(t *testing.T) {
	r := Recount{Tokens: 256, Fewest: 245, Bytes: 1200}
	for name, c := range map[string]struct {
		claim   Claim
		outcome Outcome
		method  Method
	}{
		"equal":                     {Claim{Tokens: 256}, WithinTolerance, ByRecount},
		"equal, a chunk each":       {Claim{Tokens: 256, Chunks: 256}, Exact, ByChunks},
		"edge of the tolerance":     {Claim{Tokens: 264, Hidden: 1}, WithinTolerance, ByRecount},
		"past it":                   {Claim{Tokens: 264}, Mismatch, ByRecount},
		"too low":                   {Claim{Tokens: 248, Hidden: 4}, Mismatch, ByRecount},
		"unusual spelling":          {Claim{Tokens: 272, Chunks: 270}, WithinTolerance, ByChunks},
		"inflated":                  {Claim{Tokens: 281, Chunks: 256, Hidden: 8}, Mismatch, ByRecount},
		"inflated, chunks split":    {Claim{Tokens: 281, Chunks: 281, Hidden: 8}, Mismatch, ByRecount},
		"inflated, logprobs padded": {Claim{Tokens: 281, LogprobEntries: 281}, Mismatch, ByRecount},
		"ids":                       {Claim{Tokens: 300, IDs: 300}, Exact, ByIDs},
		"ids but for the end token": {Claim{Tokens: 301, IDs: 300, Hidden: 1}, WithinTolerance, ByIDs},
		"too few ids":               {Claim{Tokens: 257, IDs: 256}, Mismatch, ByIDs},
		"logprobs":                  {Claim{Tokens: 270, LogprobEntries: 270}, Exact, ByLogprobs},
		"too many logprobs":         {Claim{Tokens: 256, LogprobEntries: 257}, Mismatch, ByLogprobs},
		"too many chunks":           {Claim{Tokens: 256, Chunks: 257}, Mismatch, ByChunks},
		"over the limit":            {Claim{Tokens: 257, Limit: 256}, Mismatch, ByLimit},
		"short of the limit":        {Claim{Tokens: 255, Limit: 256, HitLimit: true}, Mismatch, ByLimit},
		"context full":              {Claim{Tokens: 255, Limit: 512, HitLimit: true, ContextFull: true}, WithinTolerance, ByRecount},
		"below the fewest":          {Claim{Tokens: 244}, Mismatch, ByBounds},
		"above the bytes":           {Claim{Tokens: 1201}, Mismatch, ByBounds},
	} {
		if j := Judge(c.claim, r, DefaultTolerance()); j.Outcome != c.outcome || j.Method != c.method || j.Difference != c.claim.Tokens-256 {
			t.Errorf("%s: got %+v, want %s by %s", name, j, c.outcome, c.method)
		}
	}
}

// The recount is that of 256 tokens of C, under a file with the wrong pre-tokenizer.
func TestJudgeSpelling(t *testing.T) {
	r := Recount{Tokens: 291, Fewest: 252, Bytes: 642}
	for name, c := range map[string]struct {
		claim            Claim
		stands, misspelt bool
	}{
		"honest":                        {Claim{Tokens: 256, Chunks: 252}, true, true},
		"with an end token":             {Claim{Tokens: 257, Chunks: 256, Hidden: 1}, true, true},
		"characters that span tokens":   {Claim{Tokens: 256, Chunks: 240}, true, true},
		"joined chunks":                 {Claim{Tokens: 266, Chunks: 230, ChunkTokens: 266}, true, true},
		"joined, and above the recount": {Claim{Tokens: 305, Chunks: 280, ChunkTokens: 305}, true, false},
		"joined, and inflated":          {Claim{Tokens: 305, Chunks: 280, ChunkTokens: 290}, false, false},
		"inflated, and cut up to match": {Claim{Tokens: 320, Chunks: 280, ChunkTokens: 320}, false, false},
		"with ids":                      {Claim{Tokens: 256, IDs: 256}, true, true},
		"as the vocabulary spells it":   {Claim{Tokens: 291, Chunks: 291}, true, false},
		"no chunks":                     {Claim{Tokens: 256}, false, false},
		"few chunks":                    {Claim{Tokens: 256, Chunks: 64}, false, false},
		"inflated":                      {Claim{Tokens: 266, Chunks: 252}, false, false},
		"above the recount, and split":  {Claim{Tokens: 320, Chunks: 320}, false, false},
		"too few to spell the text":     {Claim{Tokens: 251, Chunks: 251}, false, false},
		"short of the limit":            {Claim{Tokens: 256, Chunks: 256, Limit: 300, HitLimit: true}, false, false},
	} {
		j, misspelt := JudgeSpelling(c.claim, r, DefaultTolerance())
		if (j.Outcome != Mismatch) != c.stands || misspelt != c.misspelt || j.Difference != c.claim.Tokens-291 {
			t.Errorf("%s: got %+v, misspelt %t", name, j, misspelt)
		}
	}
	if j := Judge(Claim{Tokens: 256, Chunks: 252}, r, DefaultTolerance()); j.Outcome != Mismatch {
		t.Errorf("Judge, by which released rows are verified, now gives %+v", j)
	}
}

func TestJudgeSpellingAdmitsNoCountFarAboveTheRecount(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := func(name string, from, to int) int { return rapid.IntRange(from, to).Draw(t, name) }
		r := Recount{Tokens: n("recount", 1, 400), Bytes: 2000}
		r.Fewest = r.Tokens - n("saving", 0, r.Tokens/2)
		c := Claim{Tokens: r.Fewest + n("excess", -1, 200), Hidden: n("hidden", 0, 12)}
		c.Chunks = max(c.Tokens-n("merged", 0, 40), 0)
		c.ChunkTokens = c.Chunks + n("joined", 0, 40)
		strict := Judge(c, r, DefaultTolerance())
		j, misspelt := JudgeSpelling(c, r, DefaultTolerance())
		if j != strict && (strict.Outcome != Mismatch || c.Tokens-c.Hidden-r.Tokens > max(12, r.Tokens*9/100)) || misspelt && (c.Tokens >= r.Tokens || c.Tokens < r.Fewest) {
			t.Fatalf("got %+v, misspelt %t; Judge gives %+v", j, misspelt, strict)
		}
	})
}
