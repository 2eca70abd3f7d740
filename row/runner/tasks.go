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
	t, taken := w.newTask(row.TaskPlan{Name: task.Name, SHA256: task.SHA256, ItemsSHA256: task.ItemsDigest(), Ignored: task.Ignored})
	if taken {
		return Workload{}, fmt.Errorf("two tasks are named %q; rename %s", task.Name, task.Path)
	}
	labelled := false
	for i, item := range task.Items {
		planned := row.Item{ID: item.ID, Options: len(item.Options), Kind: item.Kind}
		if item.Answer != nil {
			planned.Answer, labelled = item.Letters()[*item.Answer], true
		} else if len(item.Accepted) > 0 {
			planned.Answer, planned.Aliases, labelled = item.Accepted[0], strings.Join(item.Accepted[1:], "\n"), true
		}
		prompt := item.Prompt()
		prompt.Repeat, prompt.Name = i, ""
		t.add(planned, prompt, replyTokens[item.Kind], fmt.Sprintf("item %d of task %d", i+1, t.index+1))
	}
	if t.plan.LeastAccuracy > 0 && !labelled {
		return Workload{}, fmt.Errorf("least_accuracy is set, but %s has no answers to score against", task.Path)
	}
	w.readTasks = append(w.readTasks, task)
	return w.addTask(t), nil
}

// taskDraft is a task or a check whose items are being planned.
type taskDraft struct {
	plan    row.TaskPlan
	index   int // among the row's tasks
	think   bool
	jobs    [][]Job
	prompts []identity.Digest
}

// newTask begins the row's next task, and reports whether an earlier one has its name.
func (w *work) newTask(plan row.TaskPlan) (_ *taskDraft, taken bool) {
	plan.LeastAccuracy = w.spec.LeastAccuracy
	if w.spec.Think {
		plan.ThinkBudgetTokens = w.spec.ThinkBudget
	}
	taken = slices.ContainsFunc(w.tasks, func(t row.TaskPlan) bool { return t.Name == plan.Name })
	return &taskDraft{plan: plan, index: len(w.tasks), think: w.spec.Think}, taken
}

// add plans an item whose reply may take so many tokens beside any reasoning.
func (t *taskDraft) add(item row.Item, prompt workload.Prompt, tokens int, label string) {
	j := Job{Prompt: prompt, MaxTokens: t.plan.ThinkBudgetTokens + tokens, Think: t.think, NaturalEnd: true,
		thinkBudget: t.plan.ThinkBudgetTokens, task: t.index, item: &item, label: label}
	t.plan.Items, t.jobs, t.prompts = append(t.plan.Items, item), append(t.jobs, []Job{j}), append(t.prompts, prompt.Digest())
}

// addTask enters a task in the plan. Its workload asks each item once, in one energy window, however short that turns out.
func (w *work) addTask(t *taskDraft) Workload {
	t.plan.KeySHA256 = t.plan.KeyDigest(t.prompts)
	w.tasks = append(w.tasks, t.plan)
	scored := Workload{Kind: row.WorkloadTask, Planned: t.jobs}
	scored.Run = func(ctx context.Context, a *Asker) error {
		a.s.log.progress("task "+t.plan.Name, 1, len(scored.Planned))
		return a.s.inWindow(ctx, row.Window{Purpose: row.TaskWork, Task: t.index}, func(time.Duration) error {
			for i, item := range scored.Planned {
				if i > 0 {
					a.s.log.progress("task "+t.plan.Name, i+1, len(scored.Planned))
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
