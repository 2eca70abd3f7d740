package ollama

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/benchrow/benchrow/row/runner"
)

func TestABodyIsTranslated(t *testing.T) {
	for _, c := range []struct {
		body, want string
		unsent     []string
	}{
		{`"stop":" coin","model":"x","max_tokens":9,"n":1,"top_p":null`, `"stop":[" coin"]`, nil},
		{`"temperature":0.7`, `"temperature":0.7,"top_k":0`, nil},
		{`"options":{"seed":5,"stop":["a"],"num_ctx":99,"num_predict":9}`, `"seed":5,"stop":["a"]`, []string{"options.num_ctx"}},
		{`"tools":[{"z":1,"a":2}],"tool_choice":"required"`, `"tools":[{"z":1,"a":2}]`, []string{"tool_choice"}},
		{`"response_format":{"type":"json_schema","json_schema":{"schema":{"type":"object"}}}`, `"format":{"type":"object"}`, nil},
		{`"response_format":{"type":"json_object"},"logit_bias":{"1":2}`, `"format":"json"`, []string{"logit_bias"}},
		{`"reasoning_effort":"low"`, `"think":"low"`, nil},
		{`"reasoning_effort":"huge","seed":"x"`, `"think":false`, []string{"reasoning_effort", "seed"}},
		{`"chat_template_kwargs":{"enable_thinking":true,"mood":1}`, `"think":true`, []string{"chat_template_kwargs.mood"}},
		{`"messages":[{"role":"user","name":"Al","content":[{"type":"text","text":"a"},{"type":"text","text":"b"}]}]`, `{"role":"user","content":"ab"}`, []string{"messages.name"}},
		{
			`"messages":[{"role":"assistant","content":null,"tool_calls":[{"id":"1","function":{"name":"f","arguments":"{\"x\":1}"}}]},{"role":"tool","tool_call_id":"1","content":"2"}]`,
			`"function":{"name":"f","arguments":{"x":1}}}]},{"role":"tool","content":"2","tool_name":"f"`, nil,
		},
	} {
		chat := (&engine{load: loadOptions{Context: 512}}).chat(runner.Request{MaxTokens: 9})
		unsent, err := chat.translate(json.RawMessage("{" + c.body + "}"))
		sent, _ := json.Marshal(chat)
		if err != nil || !strings.Contains(string(sent), c.want) || !strings.Contains(string(sent), `"num_ctx":512`) || !cmp.Equal(unsent, c.unsent) {
			t.Errorf("%s gives %s, without %v: %v", c.body, sent, unsent, err)
		}
	}
}

func TestAToolCallIsOutput(t *testing.T) {
	var text string
	last, _, err := readStream(strings.NewReader(`{"message":{"tool_calls":[{"function":{"name":"f","arguments":{"x":1}}}]}}`+"\n"+`{"done":true}`), func(c runner.Chunk) { text += c.Text })
	if err != nil || text != `f{"x":1}` || last.markup != callMarkup+argumentMarkup {
		t.Errorf("%q with %d tokens of markup, %v", text, last.markup, err)
	}
}
