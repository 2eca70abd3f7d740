package workload

import (
	"strings"
	"testing"
)

func TestWhatChangesAPromptIsInItsDigest(t *testing.T) {
	text := func(top, message string) string {
		t.Helper()
		prompts, err := parsePrompts([]byte(`{"model": "m", "messages": [{"role": "user", "content": "Hi"` + message + `}]` + top + `}`))
		if err != nil {
			t.Fatal(err)
		}
		if p := prompts[0]; PartsOf(p.Text()) != p.Parts() {
			t.Errorf("%q does not open with %q", p.Text(), p.Parts())
		}
		return prompts[0].Text()
	}
	for _, top := range []string{
		``, `, "temperature": 0.7, "stop": ["x"]`, `, "reasoning_effort": "none"`, `, "think": false`, `, "tools": []`, `, "tools": null`,
		`, "chat_template_kwargs": {"enable_thinking":false}`,
	} {
		if got := text(top, ""); got != "Hi" {
			t.Errorf("with %s the text is %q", top, got)
		}
	}
	seen := map[string]bool{"Hi": true}
	for _, part := range [][2]string{
		{`, "tools": [{"name": "a", "about": "b"}]`}, {`, "tools": [{"about": "b", "name": "a"}]`}, {`, "tools": [{"name": "a"}, {"name": "b"}]`},
		{`, "functions": [{"name": "a"}]`}, {`, "documents": ["d"]`}, {`, "reasoning_effort": "high"`}, {`, "chat_template_kwargs": {"enable_thinking": true}`},
		{``, `, "name": "n"`}, {``, `, "tool_calls": [{"id": "1"}]`}, {``, `, "reasoning_content": "r"`},
	} {
		got := text(part[0], part[1])
		if seen[got] {
			t.Errorf("%q makes no difference", part)
		}
		seen[got] = true
	}
	spaced, tight := text(`, "tools" : [ {"name" : "\u00e9<\n"} ]`, ""), text(`,"tools":[{"name":"é<\n"}]`, "")
	if spaced != tight || !strings.Contains(tight, `{"tools": [{"name": "é<\n"}]}`) {
		t.Errorf("one body is %q and %q", spaced, tight)
	}
}
