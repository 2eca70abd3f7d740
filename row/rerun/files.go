package rerun

import (
	"fmt"
	"os"
	"slices"

	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/workload"
)

const noTexts = "this copy of the row has no texts; ask for one that has"

// promptFile writes the row's own prompts as plain chats. A bundle does not keep a request's body, and none is made from it.
func (p *Plan) promptFile() error {
	type entry struct {
		Name      string             `json:"name,omitempty"`
		Group     string             `json:"group,omitempty"`
		Depth     int                `json:"depth,omitempty"`
		MaxTokens int                `json:"max_tokens,omitempty"`
		Messages  []workload.Message `json:"messages"`
	}
	var entries []entry
	var absent, unfit, bodies int
	asked := p.of(row.WorkloadPrompts)
	for _, q := range asked {
		text, kept := p.texts[q.PromptSHA256]
		switch chat := workload.ChatOf(text); {
		case !kept:
			absent++
		case chat == nil:
			unfit++
		default:
			if q.Replayed || len(q.Unsent) > 0 {
				bodies++
			}
			entries = append(entries, entry{q.Name, q.Group, q.Depth, q.MaxTokens, chat})
		}
	}
	p.leave(absent > 0, noTexts, "%d of its own prompts", absent)
	p.leave(unfit > 0, "they have tools, a template or other parts that only a request body can send", "%d of its own prompts", unfit)
	p.leave(bodies > 0, "a bundle keeps only their messages, which are sent as plain chats", "the request body of %d of its own prompts", bodies)
	if p.allPrompts = len(entries) == len(asked); len(entries) == 0 {
		return nil
	}
	path, err := p.write("prompts.json", map[string][]entry{"prompts": entries})
	p.Spec.Prompts, p.Spec.NoLadder = path, false
	return err
}

// taskFiles writes the tasks that were read from files. One is kept only if it reads back with the row's digest of its items.
func (p *Plan) taskFiles() error {
	type item struct {
		ID       string   `json:"id,omitempty"`
		Question string   `json:"question"`
		Choices  []string `json:"choices,omitempty"`
		Answer   any      `json:"answer,omitempty"` // a letter, a number or the accepted texts
	}
	for i, plan := range p.plan.Tasks {
		if plan.Generator != "" {
			continue
		}
		prompts := each.Map(p.asked(i), func(q *row.Request) string { return p.texts[q.PromptSHA256] })
		if slices.Contains(prompts, "") {
			p.leave(true, noTexts, "the task %s", plan.Name)
			continue
		}
		var items []item
		for n, it := range plan.ItemsIn(prompts) {
			one := item{ID: plan.Items[n].ID, Question: it.Question, Choices: it.Options}
			if it.Kind == workload.KindText {
				one.Answer = it.Accepted
			} else if answer := plan.Items[n].Answer; answer != "" {
				one.Answer = answer
			}
			items = append(items, one)
		}
		path, err := p.write(fmt.Sprintf("task-%d.json", i+1), struct {
			Name  string `json:"name"`
			Items []item `json:"items"`
		}{plan.Name, items})
		if err != nil {
			return err
		}
		if task, err := workload.ReadTask(path); err == nil && task.ItemsDigest() == plan.ItemsSHA256 {
			p.Spec.Tasks = append(p.Spec.Tasks, path)
			continue
		}
		p.leave(true, "its items cannot be rebuilt from its prompts; ask for its file, and give it after -- with --tasks", "the task %s", plan.Name)
		if err := os.Remove(path); err != nil {
			return err
		}
	}
	return nil
}
