package workload

import (
	"bytes"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/benchrow/benchrow/internal/jsontree"
)

// promptKeys are those of a request body, beside its messages, that a chat template may be given.
var promptKeys = []string{
	"add_generation_prompt", "chat_template", "chat_template_kwargs", "continue_final_message", "documents", "format", "function_call", "functions",
	"parallel_tool_calls", "reasoning", "reasoning_effort", "response_format", "think", "tool_choice", "tools",
}

// usual lists the values that ask for what a row's own prompts get.
var usual = []string{
	`"add_generation_prompt": true`, `"continue_final_message": false`, `"reasoning_effort": "none"`, `"reasoning": {"effort": "none"}`, `"think": false`,
	`"chat_template_kwargs": {"enable_thinking": false}`, `"response_format": {"type": "text"}`, `"tool_choice": "auto"`, `"function_call": "auto"`,
}

// Parts returns, as one line of JSON, all that the body adds to the prompt beside the roles and
// texts of its messages: tools, calls, reasoning and a template's arguments. It is empty if there is none.
// The spacing and the escapes of the body make no difference.
func (p Prompt) Parts() string {
	if p.Body == nil {
		return ""
	}
	values, err := jsontree.ParseLenient(string(p.Body))
	if err != nil || len(values) != 1 {
		return "" // no engine takes it either
	}
	var parts []string
	add := func(key string, v *jsontree.Value) {
		if v == nil || v.Kind == jsontree.Null || v.Kind >= jsontree.String && v.Text == "" && len(v.Items) == 0 {
			return
		}
		var part bytes.Buffer
		quote(&part, key)
		part.WriteString(": ")
		if spell(&part, v); !slices.Contains(usual, part.String()) {
			parts = append(parts, part.String())
		}
	}
	for _, key := range promptKeys {
		add(key, values[0].Get(key))
	}
	if messages := values[0].Get("messages"); messages != nil {
		for i, m := range messages.Items {
			for _, v := range slices.SortedStableFunc(slices.Values(m.Items), func(a, b *jsontree.Value) int { return strings.Compare(a.Key, b.Key) }) {
				if key := foldKey(v.Key); key != "role" && key != "content" {
					add(strconv.Itoa(i)+"."+v.Key, v)
				}
			}
		}
	}
	if len(parts) == 0 {
		return ""
	}
	return "{" + strings.Join(parts, ", ") + "}"
}

// PartsOf returns the [Prompt.Parts] with which a [Prompt.Text] opens.
func PartsOf(text string) string {
	if !strings.HasPrefix(text, markEscape+"{") {
		return ""
	}
	parts, _, _ := strings.Cut(text[len(markEscape):], "\n")
	return parts
}

// spell writes JSON as most chat templates do, so that it has about their number of tokens.
func spell(out *bytes.Buffer, v *jsontree.Value) {
	switch v.Kind {
	case jsontree.String:
		quote(out, v.Text)
	case jsontree.Array, jsontree.Object:
		brackets := "[]"
		if v.Kind == jsontree.Object {
			brackets = "{}"
		}
		out.WriteByte(brackets[0])
		for i, item := range v.Items {
			if i > 0 {
				out.WriteString(", ")
			}
			if v.Kind == jsontree.Object {
				quote(out, item.Key)
				out.WriteString(": ")
			}
			spell(out, item)
		}
		out.WriteByte(brackets[1])
	default:
		out.WriteString(v.Source)
	}
}

func quote(out *bytes.Buffer, text string) {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // a string cannot fail
	out.Truncate(out.Len() - 1)
}
