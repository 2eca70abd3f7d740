package chat

import (
	"encoding/json"
	"reflect"
	"testing"
)

func TestEventsParseAsWithTheStandardDecoder(t *testing.T) {
	var got event // one for all, as in a stream
	for _, data := range []string{
		`{"choices":[{"delta":{"content":"a\n\u00e9","tool_calls":[{"function":{"name":"f","arguments":"{"}}]},"token_ids":[1,2]}],"usage":{"prompt_tokens":3}}`,
		`{"choices":[],"timings":{"prompt_ms":1.5e1},"sglext":{"output_ids":[[4],[5]]},"metrics":{"a": [1]}}`,
		`{"choices":[{"delta":null,"logprobs":null,"token_ids":[],"finish_reason":null},{"index":1}],"usage":null,"error":null}`,
		`{"Choices":[{"Delta":{"CONTENT":"a","reasoningcontent":"b"}}],"object":"error","message":{"x":1}}`,
		`{"choices":[{"delta":{"content":"a","content":"b"},"logprobs":{"content":[{"id":7,"token":"b","logprob":-1,"top_logprobs":[{"logprob":null}]}]}}]}`,
		"{\"choices\":[{\"delta\":{\"content\":\"\xff\\ud800\"}}]}",
		`{"choices":[{"delta":{"content":7}}]}`, `{"choices":[{"index":0.5}]}`, `{"choices":null}`, `{} {}`, `null`, `[]`,
	} {
		var want event
		wantErr, err := json.Unmarshal([]byte(data), &want), got.parse([]byte(data), quickOptions())
		if (err == nil) != (wantErr == nil) || !reflect.DeepEqual(got, want) {
			t.Errorf("%s gave\n%+v, %v; want\n%+v, %v", data, got, err, want, wantErr)
		}
	}
}
