package llamacpp

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/runner"
	"github.com/benchrow/benchrow/row/runner/runnertest"
)

const textless = `data: {"content":"","tokens":[1]}

data: {"content":"a","tokens":[2]}

data: {"content":"","tokens":[3]}

data: {"content":"b","tokens":[4]}

data: {"content":"","tokens":[5]}

`

func TestReadCompletion(t *testing.T) {
	const timings = `"timings":{"cache_n":0,"prompt_n":9,"predicted_n":5}`
	for end, want := range map[string]row.Finish{
		`data: {"stop":true,"stop_type":"limit",` + timings + `}`:                  row.FinishLength,
		`data: {"stop":true,"stop_type":"limit","truncated":true,` + timings + `}`: row.FinishContext,
		`data: {"stop":true,"stop_type":"eos",` + timings + `}`:                    row.FinishStop,
		`data: {"stop":true,"stop_type":"li`:                                       "",
	} {
		var chunks []runner.Chunk
		report, err := readCompletion(strings.NewReader(textless+end), func(c runner.Chunk) { chunks = append(chunks, c) }, 8)
		if err != nil || report.Finish != want || report.HiddenTokens != 2+unfinishedTokens || want != "" && *report.PromptTokens != 9 {
			t.Errorf("%s gave %+v and %v", end, report, err)
		}
		// The first and the last token were not timed, so their ids must earn nothing.
		if diff := cmp.Diff([]runner.Chunk{{Text: "a", IDs: []int32{2}}, {Text: "b", IDs: []int32{3, 4}}}, chunks); diff != "" {
			t.Error(diff)
		}
	}
	_, err := readCompletion(strings.NewReader(textless+`data: {"error":{"code":500,"message":"Failed to parse input"}}`+"\n"), func(runner.Chunk) {}, 8)
	if err == nil || !strings.Contains(err.Error(), "Failed to parse input") {
		t.Errorf("an error event gave %v", err)
	}
}

func TestLengthMayMeanAFullContext(t *testing.T) {
	server := runnertest.Server(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, `data: {"choices":[{"delta":{"content":"a"},"finish_reason":"length"}],"usage":{"prompt_tokens":500,"completion_tokens":11}}`)
	}), "")
	for _, c := range []struct {
		context, limit int
		want           row.Finish
	}{{512, 64, row.FinishContext}, {513, 64, row.FinishLength}, {512, 11, row.FinishLength}, {0, 64, row.FinishLength}} {
		x, _ := runnertest.Exchange(t, server)
		e := &engine{want: settings{context: c.context}}
		if report, err := e.Generate(t.Context(), x, runner.Request{MaxTokens: c.limit}); err != nil || report.Finish != c.want {
			t.Errorf("%+v gives %q and %v", c, report.Finish, err)
		}
	}
}

func FuzzReadCompletion(f *testing.F) {
	f.Add(textless + `data: {"stop":true,"stop_type":"limit","truncated":true,"timings":{"predicted_n":5}}`)
	f.Fuzz(func(t *testing.T, stream string) {
		_, _ = readCompletion(strings.NewReader(stream), func(c runner.Chunk) {
			if c.Text == "" {
				t.Error("ids came without text")
			}
		}, 8)
	})
}
