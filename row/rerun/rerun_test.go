package rerun

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/test/rowtest"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/runner"
	"github.com/benchrow/benchrow/row/workload"
)

func TestNothingThatActsIsTakenFromARow(t *testing.T) {
	journal := rowtest.Journal(t, rowtest.Options{Depths: []int{128, 64}, Repeats: 2, Streams: 2, Salt: "pepper"})
	for _, e := range journal {
		if p := e.Plan; p != nil {
			p.Model.Name, p.Command, p.Env, p.Guard.RuntimeSeconds = "THEIRS.gguf", []string{"THEIRS"}, []string{"THEIRS=1"}, 5
			p.Options.EngineArgs, p.Options.Env, p.Options.KVType, p.Options.Threads = []string{"--THEIRS"}, []string{"THEIRS=1"}, "q8_0", 4000
		}
		if e.Start != nil {
			e.Start.Label, e.Start.WorkDir, e.Start.Thresholds.OutsideCPUShare = "THEIRS", "/THEIRS", 0.99
		}
	}
	bundle := rowtest.Bundle(t, journal)
	if _, err := Read(t.Context(), bundle, t.TempDir(), Options{}); err == nil || !strings.Contains(err.Error(), "--model") {
		t.Errorf("without a model: %v", err)
	}
	p, err := Read(t.Context(), bundle, t.TempDir(), Options{Model: "mine"})
	if err != nil {
		t.Fatal(err)
	}
	o := p.plan.Options
	want := runner.Spec{Kind: p.row.Kind, Model: "mine", Tag: map[string]string{"rerun_of": p.row.ID}, Reference: bundle, Salt: new("pepper"), Depths: []int{64, 128}, Repeats: 2,
		Concurrency: []int{2}, KVType: "q8_0", MaxTokens: o.MaxTokens, ContextTokens: o.ContextTokens, Slots: o.Slots, Spares: p.row.Spares}
	if !reflect.DeepEqual(p.Spec, want) {
		t.Errorf("got  %+v\nwant %+v", p.Spec, want)
	}
	for _, named := range []string{"--THEIRS", "THEIRS=1", "4000 threads", "loosened thresholds"} {
		if !strings.Contains(fmt.Sprint(p.LeftOut), named) {
			t.Errorf("%s is not named in %v", named, p.LeftOut)
		}
	}
	other := rowtest.Bundle(t, rowtest.Journal(t, rowtest.Options{Depths: []int{64}, Repeats: 2, Salt: "pepper"}))
	if l, err := p.Against(t.Context(), other); err != nil || l != (Likeness{Requests: 8, Repeated: 2, SameModel: true}) {
		t.Errorf("%+v, %v", l, err)
	}
	for _, path := range []string{filepath.Join(bundle, row.RowFile), rowtest.Bundle(t, journal[:4])} {
		if _, err := Read(t.Context(), path, t.TempDir(), Options{Model: "mine"}); err == nil {
			t.Errorf("%s does not hold its work, and was taken", path)
		}
	}
}

func TestADemoRowDoesNotLiftTheSandbox(t *testing.T) {
	journal := rowtest.Journal(t, rowtest.Options{Depths: []int{64}, Repeats: 2})
	demo := row.Event{At: journal[0].At, Time: journal[0].Time, Finding: new(row.NewFinding(row.CodeRandomWeights, row.Info, "", "a demo"))}
	p, err := Read(t.Context(), rowtest.Bundle(t, append(row.Journal{journal[0], demo}, journal[1:]...)), t.TempDir(), Options{})
	if err != nil || !p.Spec.Demo || fmt.Sprint(p.Spec.Require) != "[netns]" {
		t.Errorf("%+v, %v", p, err)
	}
}

func emptyPlan(t *testing.T) *Plan {
	return &Plan{row: &row.Row{}, plan: &row.Plan{}, texts: map[identity.Digest]string{}, dir: t.TempDir()}
}

func (p *Plan) ask(kind row.Workload, prompt workload.Prompt) {
	p.texts[prompt.Digest()] = prompt.Text()
	p.requests = append(p.requests, &row.Request{Ask: row.Ask{Workload: kind, Name: prompt.Name, Group: prompt.Group, PromptSHA256: prompt.Digest()}, MaxTokens: 9, Replayed: prompt.Body != nil})
}

func TestPromptsAndTasksAreRebuilt(t *testing.T) {
	file := func(name, text string) string {
		path := filepath.Join(t.TempDir(), name)
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	prompts, err := workload.ReadPrompts(file("p.jsonl", `{"prompt": " Plain\n", "group": "g"}
{"prompt": "\u001dopens with a mark"}
{"system": "a\u001eb\u0010", "prompt": "é"}
{"messages": [{"role": "user", "content": "a body"}], "temperature": 1}
{"messages": [{"role": "user", "content": "x"}], "model": "m", "chat_template": "THEIRS"}
{"messages": [{"role": "user", "content": "x"}, {"role": "tool", "content": "y"}], "model": "m"}`))
	if err != nil {
		t.Fatal(err)
	}
	task, err := workload.ReadTask(file("t.jsonl", `{"question": "Planet?", "choices": ["Mars", "Venus"], "answer": "B"}
{"question": "Ice floats?", "answer": true}
{"question": "Unlabelled?", "choices": ["x", "y"]}
{"question": "Sum?", "answer": "So it is\n#### 1,250"}
{"question": "River?", "answer": ["The Nile", "Nil"]}`))
	if err != nil {
		t.Fatal(err)
	}
	p, planned := emptyPlan(t), row.TaskPlan{Name: "../t", ItemsSHA256: task.ItemsDigest()}
	for _, prompt := range prompts.Prompts {
		p.ask(row.WorkloadPrompts, prompt)
	}
	for _, it := range task.Items {
		item := row.Item{ID: it.ID, Options: len(it.Options), Kind: it.Kind}
		if it.Answer != nil {
			item.Answer = it.Letters()[*it.Answer]
		} else if len(it.Accepted) > 0 {
			item.Answer, item.Aliases = it.Accepted[0], strings.Join(it.Accepted[1:], "\n")
		}
		planned.Items = append(planned.Items, item)
		p.ask(row.WorkloadTask, it.Prompt())
	}
	p.plan.Tasks = []row.TaskPlan{planned}
	if a, b := p.promptFile(), p.taskFiles(); a != nil || b != nil {
		t.Fatal(a, b)
	}
	own, err := p.Spec.ReadOwnFiles()
	if err != nil || len(own.Prompts.Prompts) != 4 || len(own.Tasks) != 1 || filepath.Dir(own.Tasks[0].Path) != p.dir || len(p.LeftOut) != 2 || p.allPrompts {
		t.Fatalf("%+v, %v, %v", own, p.LeftOut, err)
	}
	for i, got := range own.Prompts.Prompts {
		if want := prompts.Prompts[i]; !reflect.DeepEqual(got.Messages, want.Messages) || got.Body != nil || got.Group != want.Group || got.MaxTokens != 9 {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}

	p.texts, p.Spec, p.LeftOut = nil, runner.Spec{}, nil
	if a, b := p.promptFile(), p.taskFiles(); a != nil || b != nil || p.Spec.Prompts != "" || p.Spec.Tasks != nil || strings.Count(fmt.Sprint(p.LeftOut), noTexts) != 2 {
		t.Errorf("without texts: %+v, %v, %v", p, a, b)
	}
}

func TestSuitesTrafficAndFidelity(t *testing.T) {
	for want, plan := range map[string]row.Plan{
		`{"salt":"","no_ladder":true,"fidelity":true,"limit":3}`: {Fidelity: &row.FidelityPlan{Mode: row.FidelityRecord, Generator: workload.FidelityGenerator, Prompts: 3}},
		`{"depths":[64],"salt":"","no_ladder":true,"rate":"auto","users":[2],"duration":"1.1s","slo":{"ttft":"300ms","attainment":0.9}}`: {Traffic: &row.TrafficPlan{
			Depths: []int{64}, Search: row.SearchRate, Loads: []row.TrafficLoad{{Users: 2}}, DurationSeconds: (1100 * time.Millisecond).Seconds(), SLO: row.SLO{TTFTSeconds: 0.3, Attainment: 0.9}}},
	} {
		p := emptyPlan(t)
		p.plan = &plan
		p.generated()
		p.gates("theirs")
		if got, _ := json.Marshal(p.Spec); string(got) != want || p.Spec.Check() != nil {
			t.Errorf("got %s, want %s; %v", got, want, p.Spec.Check())
		}
	}

	p := emptyPlan(t) // a suite that had room for one depth, on a server that already ran
	p.row.Suite = &row.Suite{Name: row.SuiteQuick, Version: row.SuiteVersion, LeftOut: []row.SuiteGap{{Part: "ladder 4096"}}}
	p.plan = &row.Plan{Generator: workload.Generator, Salt: "fresh", Fidelity: &row.FidelityPlan{Mode: row.FidelityReference}}
	p.requests = []*row.Request{{Ask: row.Ask{Workload: row.WorkloadLadder, Depth: 512}}}
	p.generated()
	p.gates("theirs")
	if got, _ := json.Marshal(p.Spec); string(got) != `{"suite":"quick","reference":"theirs"}` || p.Spec.Check() != nil || !strings.Contains(fmt.Sprint(p.LeftOut), "--fidelity-to") {
		t.Errorf("got %s, %v, %v", got, p.LeftOut, p.Spec.Check())
	}
}
