package runner

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/workload"
)

// replyTokens limits the reply to each kind of item, beside any reasoning. A number may be worked out in it.
var replyTokens = map[workload.Kind]int{"": answerTokens, workload.KindText: 64, workload.KindNumber: 512}

func (w *work) scoredTasks() ([]Workload, error) {
	var all []Workload
	items := 0
	for _, file := range w.own.Tasks {
		w.read(file.Path, file.SHA256, file.EncodingGuess)
		task, err := w.scoredTask(file)
		if err != nil {
			return nil, err
		}
		if all, items = append(all, task), items+len(task.Planned); items > maxItems {
			return nil, fmt.Errorf("the tasks have more than %d items, which is the most that a row holds; use --limit", maxItems)
		}
	}
	return all, nil
}

// scoredTask plans the items of a file.
func (w *work) scoredTask(task *workload.Task) (Workload, error) {
	scored, index := Workload{Kind: row.WorkloadTask}, len(w.tasks)
	if slices.ContainsFunc(w.tasks, func(t row.TaskPlan) bool { return t.Name == task.Name }) {
		return scored, fmt.Errorf("two tasks are named %q; rename %s", task.Name, task.Path)
	}
	plan := row.TaskPlan{Name: task.Name, SHA256: task.SHA256, ItemsSHA256: task.ItemsDigest(), Ignored: task.Ignored, LeastAccuracy: w.spec.LeastAccuracy}
	if w.spec.Think {
		plan.ThinkBudgetTokens = w.spec.ThinkBudget
	}
	labelled := false
	var prompts []identity.Digest
	for i, item := range task.Items {
		planned := row.Item{ID: item.ID, Options: len(item.Options), Kind: item.Kind}
		if item.Answer != nil {
			planned.Answer, labelled = item.Letters()[*item.Answer], true
		} else if len(item.Accepted) > 0 {
			planned.Answer, planned.Aliases, labelled = item.Accepted[0], strings.Join(item.Accepted[1:], "\n"), true
		}
		j := Job{Prompt: item.Prompt(), MaxTokens: plan.ThinkBudgetTokens + replyTokens[item.Kind], Think: w.spec.Think, NaturalEnd: true,
			thinkBudget: plan.ThinkBudgetTokens, task: index, item: &planned, label: fmt.Sprintf("item %d of task %d", i+1, index+1)}
		j.Prompt.Repeat, j.Prompt.Name = i, ""
		plan.Items, scored.Planned = append(plan.Items, planned), append(scored.Planned, []Job{j})
		prompts = append(prompts, j.ask().PromptSHA256)
	}
	plan.KeySHA256 = plan.KeyDigest(prompts)
	if plan.LeastAccuracy > 0 && !labelled {
		return scored, fmt.Errorf("least_accuracy is set, but %s has no answers to score against", task.Path)
	}
	w.tasks, w.readTasks = append(w.tasks, plan), append(w.readTasks, task)
	return inOneWindow(scored, plan, index), nil
}

// inOneWindow asks each item of a task once, in one energy window, however short that turns out.
func inOneWindow(scored Workload, plan row.TaskPlan, index int) Workload {
	scored.Run = func(ctx context.Context, a *Asker) error {
		a.s.log.progress("task "+plan.Name, 1, len(scored.Planned))
		return a.s.inWindow(ctx, row.Window{Purpose: row.TaskWork, Task: index}, func(time.Duration) error {
			for i, item := range scored.Planned {
				if i > 0 {
					a.s.log.progress("task "+plan.Name, i+1, len(scored.Planned))
				}
				if _, err := a.s.ask(ctx, item...); err != nil {
					return err
				}
				a.s.site.drain()
			}
			return nil
		})
	}
	return scored
}
