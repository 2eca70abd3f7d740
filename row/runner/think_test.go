package runner

import (
	"strings"
	"sync/atomic"
	"testing"

	"github.com/benchrow/benchrow/row"
)

// replyOf emits a text in which | ends a chunk and + a token.
func replyOf(text string) *Exchange {
	x := &Exchange{chunks: new(atomic.Int64), scored: true}
	for chunk := range strings.SplitSeq(text, "|") {
		c := Chunk{Text: strings.ReplaceAll(chunk, "+", "")}
		for token := range strings.SplitSeq(chunk, "+") {
			c.Logprobs = append(c.Logprobs, row.SampledToken{Logprob: row.Logprob{Token: token}})
		}
		x.Emit(c)
	}
	return x
}

func TestReasoningBetweenTags(t *testing.T) {
	for _, c := range []struct {
		text, rest, tokens string
		first              int // -1 for no answer
	}{
		{"A|.", "A.", "A.", 0},
		{"<think>|B|</think>|\n\n|A", "A", "\n\nA", 4},
		{"\n|<|th|ink>| B|</|think|>\n|A", "A", ">\nA", 8},
		{"<think>|B|</think|>A", ">A", ">A", 3},
		{"B|</think>| A", " A", " A", 2},
		{"<think>+B+</think>+\n+A", "A", "\nA", 0},
		{"[THINK]|B|[/THINK]|A", "A", "A", 3},
		{"<think>|B", "", "", -1},
		{"<think>|B|</think>|\n", "", "\n", -1},
		{"Use |<think>| and |</think>", "Use <think> and </think>", "Use <think> and </think>", 0},
	} {
		x := replyOf(c.text)
		p := new(reasoning).split(x, false, row.FinishLength)
		first, tokens := -1, ""
		if p.firstAnswer != nil {
			first = *p.firstAnswer
		}
		for _, token := range p.tokens {
			tokens += token.Token
		}
		if first != c.first || p.rest != c.rest || tokens != c.tokens || p.thinking+p.rest != x.text.String() {
			t.Errorf("%q: the answer %q begins in chunk %d, with the tokens %q", c.text, p.rest, first, tokens)
		}
	}
}

func TestReasoningThatTheTemplateOpened(t *testing.T) {
	var r reasoning
	r.split(replyOf("B|</think>|A"), true, row.FinishStop)
	if p := r.split(replyOf("B| B"), true, row.FinishLength); p.firstAnswer != nil {
		t.Error("reasoning that was cut short passed for an answer")
	}
	if p := r.split(replyOf("A"), false, row.FinishLength); p.answer != "A" {
		t.Error("a reply without thinking lost its answer")
	}
}
