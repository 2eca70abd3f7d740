package row

import (
	"fmt"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/row/workload"
)

// answerKeys makes each task's items_sha256 again, from the prompts that were
// sent and the answers of the plan. Rows are compared by that digest, so an
// answer key must not change under it.
func (v *verifier) answerKeys(o *observed, texts map[identity.Digest]string) {
	prompts := map[int][]string{}
	for _, q := range o.requests {
		if text, ok := texts[q.PromptSHA256]; ok && q.Workload.Traits().Scored && q.Repeat == len(prompts[q.Task]) {
			prompts[q.Task] = append(prompts[q.Task], text)
		}
	}
	for i, plan := range o.plan.Tasks {
		if len(plan.Items) == 0 || len(prompts[i]) < len(plan.Items) {
			continue // the task was cut short and has no accuracy, or its texts are reported as absent
		}
		path := fmt.Sprintf("/tasks/%d/items_sha256", i)
		if plan.Generator != "" {
			if plan.GeneratedDigest(each.Map(prompts[i], func(p string) identity.Digest { return identity.Sum([]byte(p)) })) != plan.ItemsSHA256 {
				v.note(CodeDerivationMismatch, Error, path, "check %s: its prompts and answers do not have its items_sha256, so the answer key or the items were changed", plan.Name)
			}
			continue
		}
		unchecked := func(why string) {
			f := NewFinding(CodeEvidenceAbsent, Warning, path, fmt.Sprintf("task %s: its answer key is not confirmed: %s", plan.Name, why))
			f.Cure = "Run the task's own file, and compare the two rows' items_sha256 and answers."
			v.add(f)
		}
		if !slices.ContainsFunc(prompts[i], showsItem) {
			unchecked("its prompts are another program's, and do not show the items")
			continue
		}
		switch items, certain := itemsMatch(plan, prompts[i]); {
		case items != nil:
		case certain:
			v.note(CodeDerivationMismatch, Error, path, "task %s: its prompts and answers do not have its items_sha256, so the answer key or the items were changed", plan.Name)
		default:
			v.keyInDoubt = true
			unchecked(fmt.Sprintf("its prompts can be read as items in many ways, and none of the %d likeliest has its items_sha256", mostReadings))
		}
	}
}

// mostReadings bounds the ways of reading a task's prompts that are tried.
const mostReadings = 64

// ItemsIn reads a task's items back from its prompts. It is nil unless they have the plan's digest.
func (t TaskPlan) ItemsIn(prompts []string) []workload.Item {
	if len(prompts) != len(t.Items) {
		return nil
	}
	items, _ := itemsMatch(t, prompts)
	return items
}

// itemsMatch gives the reading of the prompts that has the plan's digest,
// and if none has, whether all were tried. A prompt that is no item leaves no reading.
func itemsMatch(plan TaskPlan, prompts []string) (items []workload.Item, certain bool) {
	readings := make([][]workload.Item, len(plan.Items))
	total := 1
	for i, item := range plan.Items {
		readings[i] = readItem(prompts[i], item)
		total = min(total*len(readings[i]), mostReadings+1)
	}
	task := workload.Task{Items: make([]workload.Item, len(readings))}
	for n := range min(total, mostReadings) {
		for i, list := range readings {
			task.Items[i], n = list[n%len(list)], n/len(list)
		}
		if task.ItemsDigest() == plan.ItemsSHA256 {
			return task.Items, true
		}
	}
	return nil, total <= mostReadings
}

const itemClosing = "\n\nReply with the letter of the best option ("

func showsItem(prompt string) bool {
	return strings.Contains(prompt, itemClosing) || strings.HasSuffix(prompt, workload.KindNumber.Request()) || strings.HasSuffix(prompt, workload.KindText.Request())
}

// readItem gives the items that are asked by a prompt. There are several if a
// question or an option has lines that look like options; the one with the
// longest question is the first.
func readItem(prompt string, planned Item) []workload.Item {
	if question, ok := strings.CutSuffix(prompt, "\n\n"+planned.Kind.Request()); ok && planned.Kind != "" && planned.Options == 0 {
		return []workload.Item{{Question: question, Kind: planned.Kind, Accepted: planned.Accepted()}}
	}
	end := strings.LastIndex(prompt, itemClosing)
	if end < 0 || planned.Kind != "" || planned.Aliases != "" || planned.Options < 1 || planned.Options > 26 {
		return nil
	}
	var answer *int
	if planned.Answer != "" {
		answer = new(optionIndex(planned.Answer, planned.Options))
	}
	var items []workload.Item
	options := make([]string, planned.Options)
	steps := 64 * mostReadings // a prompt full of such lines must not take long
	var split func(text string, n int)
	split = func(text string, n int) {
		if n == 0 {
			if question, ok := strings.CutSuffix(text, "\n"); ok {
				items = append(items, workload.Item{Question: question, Options: slices.Clone(options), Answer: answer})
			}
			return
		}
		mark := fmt.Sprintf("\n%c. ", 'A'+n-1)
		for at := strings.LastIndex(text, mark); at >= 0 && steps > 0 && len(items) <= mostReadings; at = strings.LastIndex(text[:at], mark) {
			steps--
			options[n-1] = text[at+len(mark):]
			split(text[:at], n-1)
		}
	}
	split(prompt[:end], planned.Options)
	if len(items) > 0 && items[0].Prompt().Text() != prompt {
		return nil
	}
	return items
}
