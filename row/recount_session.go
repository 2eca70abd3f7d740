package row

import (
	"slices"

	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/row/workload"
	"github.com/benchrow/benchrow/tokenize"
)

// histories holds the prompts of a row's sessions so far, sorted, so that the one most like a new prompt lies beside it.
type histories []string

// observe adds to a turn's count what it shares with an earlier turn.
func (h *histories) observe(c *Count, t *tokenize.Tokenizer, prompt string) {
	at, _ := slices.BinarySearch(*h, prompt)
	shared := 0
	for _, earlier := range (*h)[max(at-1, 0):min(at+1, len(*h))] {
		shared = max(shared, each.Common([]byte(earlier), []byte(prompt)))
	}
	*h = slices.Insert(*h, at, prompt)
	c.ReusableTokens = each.Common(t.Encode(prompt[:shared], tokenize.Options{}), t.Encode(prompt, tokenize.Options{}))
	// A reply that begins just there has its header in the earlier request too.
	c.LaterMessages = workload.MessagesIn(prompt[min(shared+1, len(prompt)):])
}
