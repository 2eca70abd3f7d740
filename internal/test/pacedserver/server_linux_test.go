package pacedserver

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/benchrow/benchrow/internal/test/rowtest"
	"github.com/benchrow/benchrow/row/runner"
	"github.com/benchrow/benchrow/row/runner/chat"
)

func TestSchedule(t *testing.T) {
	for _, c := range []struct {
		script Script
		want   []time.Duration
	}{
		{Script{Step: 10}, []time.Duration{0, 10, 20, 30, 40, 50}},
		{Script{Step: 10, Round: 3}, []time.Duration{0, 30, 30, 30, 50, 50}},
		{Script{Step: 10, Hold: 25}, []time.Duration{25, 25, 25, 30, 40, 50}},
		{Script{Step: 10, Hold: 25, Drain: 3}, []time.Duration{25, 28, 31, 34, 40, 50}},
		{Script{Step: 10, HoldFrom: 15, Hold: 20}, []time.Duration{0, 10, 35, 35, 40, 50}},
	} {
		var got []time.Duration
		var at time.Duration
		for i := range c.want {
			at = c.script.delivered(i, len(c.want), at)
			got = append(got, at)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%+v delivers at %v, want %v", c.script, got, c.want)
		}
	}
}

func TestReply(t *testing.T) {
	tokenizer, _ := rowtest.Tokenizer(t)
	server := New(tokenizer, Script{Step: time.Microsecond, EndAfter: 20, Reasoning: 5, Round: 4, Times: true, Inflation: 0.5})
	reply := httptest.NewRecorder()
	server.ServeHTTP(reply, httptest.NewRequest(http.MethodPost, chat.Path, strings.NewReader(
		`{"messages":[{"content":"one"},{"content":[{"type":"text","text":" two"}]}],"max_completion_tokens":30}`)))
	var thinking, text string
	result, err := chat.Read(reply.Body, func(c runner.Chunk) { thinking, text = thinking+c.Thinking, text+c.Text })
	if err != nil {
		t.Fatal(err)
	}
	claims, served := result.Report(), server.Served()
	got := []int{tokenizer.Count(thinking), tokenizer.Count(text), int(served.OutputTokens), *claims.OutputTokens, *claims.DraftsAccepted, *claims.PromptTokens}
	if want := []int{5, 15, 20, 30, 14, tokenizer.Count("one two")}; !slices.Equal(got, want) || result.FinishReason != "stop" {
		t.Errorf("the counts are %v, want %v; it ended with %q", got, want, result.FinishReason)
	}
}
