package tokenize

import "testing"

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
