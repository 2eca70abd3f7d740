package runner

import (
	"encoding/json"
	"fmt"
	"slices"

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
		t, taken := w.newTask(row.TaskPlan{Name: string(name), Generator: workload.CheckGenerator})
		if taken {
			return nil, fmt.Errorf("a task is named %q, as the check is; rename its file", name)
		}
		check := checkKinds[name]
		items := w.checkItems(name, t.plan.ThinkBudgetTokens+check.tokens)
		if w.spec.Limit > 0 {
			items = items[:min(len(items), w.spec.Limit)]
		}
		for _, item := range items {
			t.add(row.Item{ID: item.ID, Kind: check.kind, Answer: item.Answer}, item.Prompt, check.tokens, fmt.Sprintf("the %s check's item %s", name, item.ID))
		}
		t.plan.ItemsSHA256 = t.plan.GeneratedDigest(t.prompts)
		all = append(all, w.addTask(t))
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
