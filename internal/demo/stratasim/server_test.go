package stratasim

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/internal/demo/tinymodel"
)

// start returns a function that posts a request with some fields beside its messages.
func start(t *testing.T, env map[string]string) func(fields string) (status int, body string) {
	c := config{Tokenizer: t.TempDir(), Env: env, Args: []string{"--max-context", "100"}}
	c.Env["STRATASIM_LOAD_MS"] = "0"
	if err := tinymodel.Vocabulary().WriteStrata(c.Tokenizer); err != nil {
		t.Fatal(err)
	}
	s, err := newServer(c, false, io.Discard)
	if err == nil {
		err = s.load(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
	web := httptest.NewServer(s.routes())
	t.Cleanup(web.Close)
	return func(fields string) (int, string) {
		request := fmt.Sprintf(`{"messages": [{"role": "user", "content": %q}], %s}`, strings.Repeat(" "+tinymodel.Words()[0], 20), fields)
		response, err := http.Post(web.URL+"/v1/chat/completions", "application/json", strings.NewReader(request))
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		if err != nil {
			t.Fatal(err)
		}
		return response.StatusCode, string(body)
	}
}

func TestTheShapeOfAStream(t *testing.T) {
	post := start(t, map[string]string{"STRATASIM_FAULT": "die@2"})
	_, body := post(`"stream": true, "max_tokens": 30`)
	rest := body
	for _, want := range []string{`"role":"assistant"`, ": keep-alive\n", `"reasoning_content"`, `"content"`, `"finish_reason":"length"`, `"draft_n_accepted"`, `"completion_tokens":30`, "data: [DONE]"} {
		var found bool
		if _, rest, found = strings.Cut(rest, want); !found {
			t.Fatalf("no %s in its place in\n%s", want, body)
		}
	}
	if status, body := post(`"stream": true, "max_tokens": 30`); status != http.StatusOK || !strings.HasSuffix(body, "\"server_error\"}}\n\ndata: [DONE]\n\n") {
		t.Errorf("a death gives %d and\n%s", status, body)
	}
}

func TestTheContextAndTheCache(t *testing.T) {
	post := start(t, map[string]string{})
	if status, body := post(`"max_tokens": 61`); status != http.StatusBadRequest || !strings.Contains(body, "prompt (32 tokens) + max tokens (61) exceeds the context (100)") {
		t.Errorf("%d: %s", status, body)
	}
	for _, want := range []int{0, 20} {
		var reply struct {
			Timings struct {
				Cached    int `json:"cache_n"`
				Predicted int `json:"predicted_n"`
			}
		}
		_, body := post(`"max_tokens": 0`)
		if err := json.Unmarshal([]byte(body), &reply); err != nil || reply.Timings.Cached != want || reply.Timings.Predicted != 60 {
			t.Errorf("want %d cached and 60 predicted: %v, %s", want, err, body)
		}
	}
}
