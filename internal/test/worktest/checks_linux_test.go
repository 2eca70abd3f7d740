package worktest

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/internal/test/fakeengine"
	"github.com/benchrow/benchrow/internal/test/rowtest"
	"github.com/benchrow/benchrow/internal/test/testenv"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/publish"
	"github.com/benchrow/benchrow/row/runner"
	"github.com/benchrow/benchrow/row/workload"
)

var asked = regexp.MustCompile(`What is (the secret code.*)\? Reply`)

// recalls answers from the part of a prompt that it keeps.
func recalls(keep func(text string) string) *standIn {
	return &standIn{answer: func(q request) reply {
		name := asked.FindStringSubmatch(q.last())
		if name == nil {
			return reply{}
		}
		found := regexp.MustCompile(name[1] + ` is \d+`).FindString(keep(q.last()))
		return reply{text: cmp.Or(found, "I do not know.")}
	}}
}

func TestRecallFailsWhereTheContextIsLost(t *testing.T) {
	for name, c := range map[string]struct {
		*standIn
		missed []string
	}{
		"whole":      {recalls(func(s string) string { return s }), nil},
		"the middle": {recalls(func(s string) string { return s[:len(s)*2/5] + s[len(s)*3/5:] }), []string{"50%"}},
		"the start":  {recalls(func(s string) string { return s[len(s)*2/5:] }), []string{"0%", "25%"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			got := c.measure(t, runner.Spec{Checks: []workload.Check{workload.CheckRecall}, Depths: []int{1024, 512}}).Is(row.Ended, row.VerdictValid)
			task := got.Tasks[0]
			if accuracy, _ := task.Accuracy.Get(); task.Name != "recall" || len(task.Parts) != 4 || accuracy != float64(5-len(c.missed))/5 {
				t.Fatalf("%s: accuracy %s, parts %v", task.Name, task.Accuracy, task.Parts)
			}
			for _, p := range task.Parts {
				if !slices.Equal(p.Missed, c.missed) {
					t.Errorf("%s: missed %v", p.Name, p.Missed)
				}
			}
		})
	}
}

func TestListingEveryCodeIsWrong(t *testing.T) {
	t.Parallel()
	lists := &standIn{answer: func(q request) reply {
		return reply{text: strings.Join(regexp.MustCompile(`\d{6}`).FindAllString(q.last(), -1), ", ")}
	}}
	if parts := lists.measure(t, runner.Spec{Checks: []workload.Check{workload.CheckRecall}, Depths: []int{32}}).Tasks[0].Parts; parts[0].Correct != 5 || parts[1].Correct != 0 {
		t.Errorf("parts %v", parts)
	}
}

// The calls that a request asks for, read from its words alone.
var requests = []struct{ pattern, name, arguments string }{
	{`forecast of the town "(\w+)" for (\d+) days`, "get_forecast", `{"days":$2,"town":"$1"}`},
	{`Order the item "(\w+)", quantity (\d+), by express`, "order_item", `{ "item": "$1", "quantity": $2.0, "express": true }`},
	{`Ship the item "(\w+)" to house number (\d+) in the town "(\w+)"`, "ship_parcel", `{"item":"$1","address":{"house_number":$2,"town":"$3"}}`},
	{`photo (\d+) the tags "(\w+)" and "(\w+)"`, "tag_photo", `{"photo_id":$1,"tags":["$2","$3"]}`},
	{`\nthe "(\w+)" of (\w+) is in D:\\(\w+)\n`, "save_note", `{"text":"the \u0022$1\" of $2 is in D:\\$3"}`},
}

func callsTools(spoil func(*reply)) *standIn {
	return &standIn{answer: func(q request) (r reply) {
		if q.Tools == nil {
			return r
		}
		for _, want := range slices.Backward(requests) {
			if pattern := regexp.MustCompile(want.pattern); pattern.MatchString(q.last()) {
				r.calls = append(r.calls, call{want.name, pattern.ReplaceAllString(pattern.FindString(q.last()), want.arguments)})
			}
		}
		if r.calls == nil {
			r.text = "It is so."
		}
		spoil(&r)
		return r
	}}
}

func TestToolCallsAreScoredInSteps(t *testing.T) {
	edit := func(old, with string) func(*reply) {
		return func(r *reply) {
			for i := range r.calls {
				r.calls[i] = call{strings.Replace(r.calls[i].Name, old, with, 1), strings.Replace(r.calls[i].Arguments, old, with, 1)}
			}
		}
	}
	for name, c := range map[string]struct {
		spoil func(*reply)
		step  workload.Step
		wrong int
	}{
		"right":        {func(*reply) {}, "", 0},
		"never":        {func(r *reply) { *r = reply{text: "I cannot."} }, workload.StepCalled, 18},
		"one more":     {func(r *reply) { r.calls = append(r.calls, call{"save_note", `{"text":""}`}) }, workload.StepCalled, 24},
		"another name": {edit("tag_photo", "tag_picture"), workload.StepName, 3},
		"no JSON":      {edit(`\u0022`, `"`), workload.StepJSON, 4},
		"a wrong type": {edit("true", `"true"`), workload.StepSchema, 6},
		"a lost key":   {edit("house_number", "number"), workload.StepSchema, 4},
		"a value":      {edit("true", "false"), workload.StepValues, 6},
		"no parser": {func(r *reply) {
			for _, c := range r.calls {
				r.text += `<tool_call>{"name": "` + c.Name + `", "arguments": ` + c.Arguments + "}</tool_call>"
			}
			r.calls = nil
		}, workload.StepMarkup, 18},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			task := callsTools(c.spoil).measure(t, runner.Spec{Checks: []workload.Check{workload.CheckTools}}).Is(row.Ended, row.VerdictValid).Tasks[0]
			if task.Name != "tools" || task.N != 24 || *task.Correct != 24-c.wrong {
				t.Errorf("%d of %d are right: %v", *task.Correct, task.N, task.Parts)
			}
			for _, d := range task.Decisions {
				if d.Right() != (d.Failed == "") || !d.Right() && d.Failed != c.step {
					t.Errorf("%s failed at %q: %s", d.ID, d.Failed, d.Value)
				}
			}
		})
	}
}

func TestRepliesThatAreCutOffDecideNothing(t *testing.T) {
	t.Parallel()
	got := (&standIn{}).measure(t, runner.Spec{Checks: []workload.Check{workload.CheckTools}, Limit: 3}).Has(row.CodeAnswersUnparsed, row.Error, "--think")
	if task := got.Tasks[0]; task.Accuracy.Status == row.Verified || task.Unparsed != 3 {
		t.Errorf("accuracy %s, with %d unparsed", task.Accuracy, task.Unparsed)
	}
}

func TestACheckIsPublishedAndItsKeyHeld(t *testing.T) {
	t.Parallel()
	got := callsTools(func(*reply) {}).measure(t, runner.Spec{Checks: []workload.Check{workload.CheckTools, workload.CheckRecall}, Depths: []int{64}, Sessions: 1, Domains: true, Repeats: 1})
	for _, noTexts := range []bool{false, true} {
		site := filepath.Join(t.TempDir(), "site")
		result, err := publish.Site(t.Context(), []string{got.Dir}, publish.Options{Out: site, NoTexts: noTexts})
		testenv.Check(t, err)
		again := fakeengine.Verified(t, filepath.Join(site, result.Rows[0].Folder))
		if *again.Tasks[0].Correct != 24 || again.Sessions[0].Reuse.Status != row.Verified || len(again.Groups) != 4 {
			t.Errorf("the copy has %+v, and %+v", again.Tasks[0].Parts, again.Sessions)
		}
	}

	for name, edit := range map[string]func(row.Journal){
		"an answer": func(j row.Journal) {
			plan := j[slices.IndexFunc(j, func(e row.Event) bool { return e.Plan != nil })].Plan
			plan.Tasks[1].Items[0].Answer = "123456"
			j.RenewKeys()
		},
		"a call": func(j row.Journal) {
			q := rowtest.Requests(j, row.WorkloadTask)[0]
			q.Choice.Calls[0].Name = "order_item"
			*q.Choice = row.Item{Answer: got.Tasks[0].Decisions[0].Answer}.ReadCalls("order_item"+q.Choice.Calls[0].Arguments, q.Choice.Calls, row.FinishStop)
		},
	} {
		j := fakeengine.Verified(t, got.Dir).Journal
		edit(j)
		if v, err := row.Verify(t.Context(), rowtest.Bundle(t, j), row.VerifyOptions{}); err != nil || rowtest.Count(v.Findings, row.CodeDerivationMismatch) == 0 {
			t.Errorf("with %s edited: %v, %v", name, err, v.Findings)
		}
	}
}
