package main

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"testing"

	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/runner"
	"github.com/benchrow/benchrow/row/runner/runnertest"
)

func TestPlan(t *testing.T) {
	self, err := os.Executable() // nothing is launched, so any program will do
	if err != nil {
		t.Fatal(err)
	}
	setup := runnertest.Setup(t, runner.Spec{Demo: true, Engine: self, EngineArgs: []string{"-m {model} -c {ctx}"}, ContextTokens: 8192})
	plan, err := engine{}.Plan(t.Context(), setup)
	if err != nil || plan.Tokenizer == nil || !slices.Equal(plan.Command[1:], []string{"-m", setup.Spec.Model, "-c", "8192"}) {
		t.Errorf("the plan is %+v, and the error %v", plan, err)
	}
}

func TestGenerate(t *testing.T) {
	x, emitted := runnertest.Exchange(t, runnertest.Server(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, `data: {"choices":[{"delta":{"reasoning_content":"Hm."}}]}`)
		fmt.Fprintln(w, `data: {"choices":[{"delta":{"content":"Yes."},"finish_reason":"length"}],"usage":{"prompt_tokens":9,"completion_tokens":4}}`)
	}), ""))
	report, err := engine{}.Generate(t.Context(), x, runner.Request{MaxTokens: 4})
	reply, chunks := emitted()
	if err != nil || reply.Thinking != "Hm." || reply.Text != "Yes." || chunks != 2 || report.Finish != row.FinishLength || *report.OutputTokens != 4 {
		t.Errorf("%d chunks gave %+v, the report %+v and the error %v", chunks, reply, report, err)
	}
}
