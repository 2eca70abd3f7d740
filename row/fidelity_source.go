package row

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/benchrow/benchrow/identity"
)

// Output is a reply to a lone user message, along which another model can be led.
type Output struct {
	// Name names its request.
	Name string
	// Prompt is the message, and Text the reply.
	Prompt, Text string
	// IDs are the reply's tokens, if the engine sent ids that spell it.
	IDs []int32
	// PromptTokens is the engine's count of the templated prompt.
	PromptTokens int
	// Count is the recount.
	Count Count
}

// Outputs lists a journal's replies that are whole, greedy, without reasoning and of the length that the
// engine claimed: first those to natural prompts, and the shorter prompts first. It counts those that it
// leaves out because they loop, since any model goes on with a loop. The digest covers the listed ones.
func (j Journal) Outputs(most int) (outputs []Output, looped int, _ identity.Digest) {
	d, err := derive(j, RulesVersion)
	if err != nil {
		return nil, 0, identity.Digest{}
	}
	var usable []*weighed
	seen := map[identity.Digest]bool{}
	for i := range d.weighed {
		w := &d.weighed[i]
		switch {
		case len(w.content) > 0 || w.Messages != 1 || w.Replayed || len(w.Unsent) > 0 || w.ThinkingBytes > 0 || w.traits.WarmUp || w.traits.Scored:
		case w.outputWork < d.limits.LeastDecodeTokens || d.texts[w.OutputSHA256] == "" || seen[w.PromptSHA256]:
		case d.loop(w) != "":
			looped++
		default:
			usable, seen[w.PromptSHA256] = append(usable, w), true
		}
	}
	generated := map[bool]int{false: 1}
	slices.SortStableFunc(usable, func(a, b *weighed) int {
		return cmp.Or(cmp.Compare(generated[a.traits.Given], generated[b.traits.Given]), cmp.Compare(a.Depth, b.Depth))
	})
	var digests []byte
	for _, w := range usable[:min(len(usable), most)] {
		out := Output{Name: fmt.Sprint(w.GroupName(), " #", len(outputs)+1), Prompt: d.texts[w.PromptSHA256], Text: d.texts[w.OutputSHA256], PromptTokens: *w.Report.PromptTokens, Count: *w.count}
		if w.count.IDsMatch {
			out.IDs = w.TokenIDs
		}
		outputs, digests = append(outputs, out), slices.Concat(digests, w.PromptSHA256[:], w.OutputSHA256[:])
	}
	return outputs, looped, identity.Sum(digests)
}
