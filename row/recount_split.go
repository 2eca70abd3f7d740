package row

import "github.com/benchrow/benchrow/tokenize"

// splitSlack is the most by which a prompt's edges, where they meet the template, change its count.
// A rule that is further from the engine's count explains nothing, and one that is not so much nearer adds nothing.
const splitSlack = 3

// A splitFinder looks for the rule by which an engine splits prompts, where that is not the vocabulary's own.
type splitFinder struct {
	own *tokenize.Tokenizer
	// warmUp is the prompt that shows what the template adds, and claimed the engine's count of it.
	warmUp  string
	claimed *int
}

// observe gives a count the common rule that explains the engine's, if its own does not.
func (f *splitFinder) observe(c *Count, q *Request, prompt string) {
	if f.claimed == nil || q.Report.PromptTokens == nil || q.Workload == WorkloadWarmUp {
		return
	}
	warm := f.own.Count(f.warmUp)
	claimed, template := *q.Report.PromptTokens, max(*f.claimed-warm, 0)
	distance := func(tokens int) int {
		least, most := q.promptBounds(tokens, c.PartTokens)
		if q.lone() {
			least += template
		}
		return max(least-claimed, claimed-most-template, 0)
	}
	nearest := min(distance(c.PromptTokens)-splitSlack, splitSlack)
	for _, name := range tokenize.CommonSplits() {
		if nearest < 0 {
			return
		}
		if other := f.own.Resplit(name); other != nil {
			if tokens := other.Count(prompt) - (other.Count(f.warmUp) - warm); distance(tokens) <= nearest {
				c.Split, c.SplitTokens, nearest = name, tokens, distance(tokens)-1
			}
		}
	}
}
