package row

import (
	"cmp"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/internal/each"
)

// partsRoom gives the most that a template adds to so many tokens of tools and the like: its instructions, and its own layout of them.
func partsRoom(tokens int) int {
	if tokens == 0 {
		return 0
	}
	return 256 + tokens*3/4
}

// weighBody doubts a request whose digest covers what the engine never got.
func (d *deriver) weighBody(w *weighed) {
	if key := each.First(w.Unsent, func(key string) bool { return key == "tools" || key == "functions" || key == "documents" }); key != nil {
		w.content = append(w.content, doubtf(voided(CodeBodyUnsent), "its %s did not reach the engine, which so read another prompt", *key))
	}
}

// bodies tells, once, of what request bodies held in vain.
func (d *deriver) bodies() {
	var keys, unread []string
	for i := range d.weighed {
		w := &d.weighed[i]
		keys = each.Once(keys, w.Unsent...)
		if c, template := w.count, d.row.Load.TemplateTokens; w.Replayed && len(w.content) == 0 && template != nil && c.PartTokens > 64 &&
			*w.Report.PromptTokens < c.PromptTokens-c.PartTokens*7/8+*template {
			unread = each.Once(unread, cmp.Or(w.Name, "the tools check"))
		}
	}
	if slices.Sort(keys); len(keys) > 0 {
		d.note(CodeBodyUnsent, Warning, "/prompts", "these keys of the request bodies did not reach the engine: %s", strings.Join(keys, ", "))
	}
	if len(unread) > 0 {
		d.note(CodeBodyUnsent, Warning, "/prompts", "the engine read too few tokens to have had the tools, calls or reasoning of %s: its chat template leaves them out", some(unread, 0))
		d.lastCure("Use a model whose chat template takes them, and compare only with rows that read as many tokens.")
	}
}
