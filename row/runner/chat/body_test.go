package chat

import (
	"testing"

	"github.com/benchrow/benchrow/row/runner"
	"github.com/benchrow/benchrow/row/workload"
)

func TestBody(t *testing.T) {
	extra := struct {
		TopK int     `json:"top_k"`
		TopP float64 `json:"top_p"`
	}{1, 0.5}
	replayed := func(body string) runner.Request { return runner.Request{Body: []byte(body), MaxTokens: 9} }
	for name, tt := range map[string]struct {
		request runner.Request
		want    string
	}{
		"messages": {
			runner.Request{Messages: []workload.Message{{Role: "user", Content: "hi"}}, MaxTokens: 9, Think: true, TopLogprobs: 2},
			`{"chat_template_kwargs":{"enable_thinking":true},"frequency_penalty":0,"logprobs":true,"max_tokens":9,"messages":[{"role":"user","content":"hi"}],` +
				`"presence_penalty":0,"stream":true,"stream_options":{"include_usage":true},"temperature":0,"top_k":1,"top_logprobs":2,"top_p":0.5}`,
		},
		"a body that streams": {replayed(`{ "stream" : true, "max_tokens": 9 }`), `{ "stream" : true, "max_tokens": 9 }`},
		"one that does not": {
			replayed(`{"tools": [{"z": 1, "a": "<"}], "stream": false, "max_completion_tokens": 9}`),
			`{"max_completion_tokens":9,"stream":true,"stream_options":{"include_usage":true},"tools":[{"z": 1, "a": "<"}]}`,
		},
		"one with no limit": {replayed(`{"stream":true,"max_tokens":-1}`), `{"max_tokens":9,"stream":true}`},
	} {
		if got, err := Body(tt.request, extra); err != nil || string(got) != tt.want {
			t.Errorf("%s:\n got %s (%v)\nwant %s", name, got, err, tt.want)
		}
	}
	if _, err := Body(replayed(`[1]`), nil); err == nil {
		t.Error("a body that is no object was accepted")
	}
}
