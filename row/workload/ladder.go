package workload

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/benchrow/benchrow/internal/prose"
)

// Generator is the version of the generated prompts. It changes whenever the
// bytes of any of them do.
const Generator = "ladder/v1"

// The depths that Ladder can meet, in tokens. Callers should refuse others: the
// text of such a prompt has the nearer of these lengths.
const (
	MinDepth = prose.MinTokens
	MaxDepth = 1 << 22
)

// Ladder returns repeats prompts for each depth, shortest first. A depth given
// twice counts once.
//
// Each prompt is prose that ends by asking for a long answer. It is as many
// tokens long as its depth under the tokenizers of Qwen and Llama 3, before
// the chat template. Its bytes depend only on Generator, depth, repeat and
// salt. Each opens with its own title, so that a prompt cache cannot serve one
// from another; change the salt for a server that may have seen them before.
//
// The lengths were counted by llama-tokenize, at six depths from 32 to 131,072.
// A depth runs from [MinDepth], 32, to [MaxDepth], 4,194,304.
func Ladder(depths []int, repeats int, salt string) []Prompt {
	var prompts []Prompt
	for _, depth := range slices.Compact(slices.Sorted(slices.Values(depths))) {
		for repeat := range repeats {
			prompts = append(prompts, LadderPrompt(depth, repeat, salt))
		}
	}
	return prompts
}

// LadderPrompt returns prompt number n, from 0, of one depth of the [Ladder].
func LadderPrompt(depth, n int, salt string) Prompt {
	return generate(fmt.Sprintf("depth-%d", depth), depth, n, salt)
}

// LongWarmUp returns a prompt of a given length to follow the first [WarmUp]
// probe. It opens like no prompt that is measured.
func LongWarmUp(depth int, salt string) Prompt { return generate(string(WarmUp), depth, 1, salt) }

// ProbeKind names a probe: a small workload that measures one thing.
type ProbeKind string

// The probes.
const (
	// WarmUp is a short prompt for the request that stays out of the figures.
	WarmUp ProbeKind = "warm-up"
	// Decode is a short prompt that asks for a long answer.
	Decode ProbeKind = "decode"
	// Prefill is a prompt of 3,000 tokens.
	Prefill ProbeKind = "prefill"
	// TTFT is a prompt of 300 tokens, for the time to the first token.
	TTFT ProbeKind = "ttft"
	// Concurrent is a short prompt that asks for a long answer, for one of
	// several streams at once.
	Concurrent ProbeKind = "concurrency"
)

func (k ProbeKind) depth() int {
	return cmp.Or(map[ProbeKind]int{Prefill: 3000, TTFT: 300}[k], MinDepth)
}

// Probe returns prompt number n, from 0, of a probe. Its opening differs from
// those of the other numbers, kinds and salts, and from the ladder's. The
// length of the answer is left to the caller.
func Probe(kind ProbeKind, n int, salt string) Prompt {
	return generate(string(kind), kind.depth(), n, salt)
}

func generate(series string, depth, n int, salt string) Prompt {
	text := prose.Story(Generator+"\x00"+series+"\x00"+salt, n, min(depth, MaxDepth))
	return Prompt{Name: fmt.Sprintf("%s-%d", series, n+1), Depth: depth, Repeat: n, Messages: fromUser(text)}
}
