package runner

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/workload"
)

// checkKinds has each check's kind of item, and the limit of its replies beside any reasoning.
var checkKinds = map[workload.Check]struct {
	kind   workload.Kind
	tokens int
}{workload.CheckRecall: {workload.KindCode, 64}, workload.CheckTools: {workload.KindCall, 256}}

func (s *Spec) checkChecks(reject func(bool, string, ...any)) {
	for i, name := range s.Checks {
		reject(checkKinds[name].kind == "", "there is no check %q; choose among recall and tools", name)
		reject(slices.Contains(s.Checks[:i], name), "checks has %s twice; name it once", name)
	}
	tokens := 0.0
	for _, depth := range s.Depths {
		tokens += 10 * float64(depth)
	}
	reject(slices.Contains(s.Checks, workload.CheckRecall) && (tokens*leastBytesPerToken > maxPromptBytes || 10*len(s.Depths) > maxRuns),
		"recall asks ten prompts at each depth, which is too much for one row; lower depths, or use a sweep")
}

func (w *work) checks() (all []Workload, _ error) {
	for _, name := range w.spec.Checks {
		scored, index := Workload{Kind: row.WorkloadTask}, len(w.tasks)
		plan := row.TaskPlan{Name: string(name), Generator: workload.CheckGenerator, LeastAccuracy: w.spec.LeastAccuracy}
		if slices.ContainsFunc(w.tasks, func(t row.TaskPlan) bool { return t.Name == plan.Name }) {
			return nil, fmt.Errorf("a task is named %q, as the check is; rename its file", name)
		}
		if w.spec.Think {
			plan.ThinkBudgetTokens = w.spec.ThinkBudget
		}
		limit := plan.ThinkBudgetTokens + checkKinds[name].tokens
		items := w.checkItems(name, limit)
		if w.spec.Limit > 0 {
			items = items[:min(len(items), w.spec.Limit)]
		}
		var prompts []identity.Digest
		for _, item := range items {
			planned := row.Item{ID: item.ID, Kind: checkKinds[name].kind, Answer: item.Answer}
			j := Job{Prompt: item.Prompt, MaxTokens: limit, Think: w.spec.Think, NaturalEnd: true,
				thinkBudget: plan.ThinkBudgetTokens, task: index, item: &planned, label: fmt.Sprintf("the %s check's item %s", name, item.ID)}
			plan.Items, scored.Planned, prompts = append(plan.Items, planned), append(scored.Planned, []Job{j}), append(prompts, item.Prompt.Digest())
		}
		plan.ItemsSHA256, plan.KeySHA256 = plan.CheckDigest(prompts), plan.KeyDigest(prompts)
		w.tasks, all = append(w.tasks, plan), append(all, inOneWindow(scored, plan, index))
	}
	return all, nil
}

func (w *work) checkItems(name workload.Check, limit int) []workload.CheckItem {
	if name == workload.CheckRecall {
		return workload.Recall(w.spec.Depths, w.salt)
	}
	// A body is sent as it stands, so it has to ask for what a row's other requests get.
	var body struct {
		Temperature float64        `json:"temperature"`
		MaxTokens   int            `json:"max_tokens"`
		Level       row.ThinkLevel `json:"reasoning_effort,omitempty"`
		Template    struct {
			Think bool `json:"enable_thinking"`
		} `json:"chat_template_kwargs"`
	}
	body.MaxTokens, body.Level, body.Template.Think = limit, w.spec.ThinkLevel, w.spec.Think
	settings, _ := json.Marshal(body) // numbers and a string cannot fail
	return workload.ToolUse(w.salt, settings)
}
