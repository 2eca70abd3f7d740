package ollama

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/benchrow/benchrow/internal/llamaserver"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/runner"
)

// chat is a request to /api/chat.
type chat struct {
	call
	Messages []message `json:"messages,omitempty"`
	// Left out, a model that can think does.
	Think       think           `json:"think"`
	Tools       json.RawMessage `json:"tools,omitempty"`
	Format      json.RawMessage `json:"format,omitempty"`
	Logprobs    bool            `json:"logprobs,omitempty"`
	TopLogprobs int             `json:"top_logprobs,omitempty"`
	Options     sampling        `json:"options"`
}

type message struct {
	Role       string          `json:"role"`
	Content    string          `json:"content"`
	Thinking   string          `json:"thinking,omitempty"`
	Images     json.RawMessage `json:"images,omitempty"`
	ToolCalls  []toolCall      `json:"tool_calls,omitempty"`
	ToolName   string          `json:"tool_name,omitempty"`
	ToolCallID string          `json:"tool_call_id,omitempty"`
}

type toolCall struct {
	ID       string `json:"id,omitempty"`
	Function struct {
		Name      string          `json:"name"`
		Arguments json.RawMessage `json:"arguments,omitempty"`
	} `json:"function"`
}

// think is sent as its level, or else as true or false.
type think struct {
	on    bool
	level row.ThinkLevel
}

func (t think) MarshalJSON() ([]byte, error) {
	if t.level != "" {
		return json.Marshal(t.level)
	}
	return json.Marshal(t.on)
}

func (t *think) UnmarshalJSON(data []byte) error {
	var level row.ThinkLevel
	switch {
	case json.Unmarshal(data, &level) != nil:
		*t = think{}
		return json.Unmarshal(data, &t.on)
	case level == "none":
		*t = think{}
	case slices.Contains(llamaserver.Levels, level):
		*t = think{true, level}
	default:
		return errors.New("no such level")
	}
	return nil
}

// sampling names every sampler, since models and versions have their own defaults.
type sampling struct {
	loadOptions
	MaxTokens        int     `json:"num_predict,omitempty"`
	Temperature      float64 `json:"temperature"`
	TopK             int     `json:"top_k"`
	TopP             float64 `json:"top_p"`
	MinP             float64 `json:"min_p"`
	RepeatPenalty    float64 `json:"repeat_penalty"`
	RepeatLastN      *int    `json:"repeat_last_n,omitempty"`
	PresencePenalty  float64 `json:"presence_penalty"`
	FrequencyPenalty float64 `json:"frequency_penalty"`
	Seed             int     `json:"seed"`
	Stop             stops   `json:"stop,omitempty"`
}

// stops can be read from a lone string.
type stops []string

func (s *stops) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		data = slices.Concat([]byte("["), data, []byte("]"))
	}
	return json.Unmarshal(data, (*[]string)(s))
}

// chat makes the greedy request.
func (e *engine) chat(request runner.Request) chat {
	c := chat{
		call: e.call(), Think: think{request.Think, request.ThinkLevel},
		Logprobs: request.TopLogprobs > 0, TopLogprobs: request.TopLogprobs,
		Options: sampling{loadOptions: e.load, MaxTokens: request.MaxTokens, TopK: 1, TopP: 1, RepeatPenalty: 1, Seed: 1},
	}
	for _, m := range request.Messages {
		c.Messages = append(c.Messages, message{Role: m.Role, Content: m.Content})
	}
	return c
}

// translate lays a body of the user's, in OpenAI's terms or in Ollama's, over
// the request. It returns the keys that have no counterpart, or a value that Ollama does not take.
func (c *chat) translate(body json.RawMessage) (unsent []string, err error) {
	o := &c.Options
	o.TopK = 0 // or the body's temperature would do nothing; at 0 that is greedy too
	into := map[string]any{
		"temperature": &o.Temperature, "top_k": &o.TopK, "top_p": &o.TopP, "min_p": &o.MinP, "seed": &o.Seed, "stop": &o.Stop,
		"repeat_penalty": &o.RepeatPenalty, "repeat_last_n": &o.RepeatLastN, "presence_penalty": &o.PresencePenalty, "frequency_penalty": &o.FrequencyPenalty,
		"tools": &c.Tools, "format": &c.Format, "response_format": (*responseFormat)(&c.Format), "logprobs": &c.Logprobs, "top_logprobs": &c.TopLogprobs,
		"think": &c.Think, "reasoning_effort": &c.Think, "enable_thinking": &c.Think.on,
	}
	// The row has its own way to reach the model and to limit it. The rest is what Ollama does in any case.
	settled := []string{"model", "messages", "stream", "stream_options", "max_tokens", "max_completion_tokens", "n_predict", "num_predict"}
	usual := map[string]string{
		"n": "1", "tool_choice": `"auto"`, "parallel_tool_calls": "true", "cache_prompt": "true", "ignore_eos": "false",
		"truncate": "false", "shift": "false", "num_ctx": fmt.Sprint(o.Context),
	}
	var lay func(prefix string, object json.RawMessage) error
	lay = func(prefix string, object json.RawMessage) error {
		var members map[string]json.RawMessage
		err := json.Unmarshal(object, &members)
		for _, key := range slices.Sorted(maps.Keys(members)) {
			switch value := members[key]; {
			case string(value) == "null" || string(value) == usual[key] || slices.Contains(settled, key):
			case prefix == "" && (key == "options" || key == "chat_template_kwargs") && lay(key+".", value) == nil:
			case into[key] == nil || json.Unmarshal(value, into[key]) != nil:
				unsent = append(unsent, prefix+key)
			}
		}
		return err
	}
	if err := lay("", body); err != nil {
		return nil, err
	}
	if !c.Think.on {
		c.Think.level = ""
	}
	named, err := c.translateMessages(body)
	if named {
		unsent = append(unsent, "messages.name")
	}
	return unsent, err
}

// translateMessages takes the turns from the body, with their tool calls and reasoning. It
// reports whether one names its speaker, which Ollama can say only of a tool.
func (c *chat) translateMessages(body json.RawMessage) (named bool, err error) {
	var given struct {
		Messages []struct {
			message
			Content          content `json:"content"`
			Name             string  `json:"name"`
			Reasoning        string  `json:"reasoning"`
			ReasoningContent string  `json:"reasoning_content"`
		} `json:"messages"`
	}
	if err := json.Unmarshal(body, &given); err != nil {
		return false, err
	}
	c.Messages = nil
	tools := map[string]string{} // by the id of their call
	for _, g := range given.Messages {
		m := g.message
		m.Content, m.Thinking = string(g.Content), cmp.Or(m.Thinking, g.ReasoningContent, g.Reasoning)
		if m.Role == "tool" {
			m.ToolName = cmp.Or(m.ToolName, g.Name, tools[m.ToolCallID])
		} else {
			named = named || g.Name != ""
		}
		for i, call := range m.ToolCalls {
			tools[call.ID] = call.Function.Name
			var quoted string // OpenAI's arguments are JSON within a string
			if json.Unmarshal(call.Function.Arguments, &quoted) == nil {
				if m.ToolCalls[i].Function.Arguments = json.RawMessage(cmp.Or(quoted, "{}")); !json.Valid(m.ToolCalls[i].Function.Arguments) {
					return named, fmt.Errorf("the arguments of its call of %q are not JSON, and Ollama takes no others", call.Function.Name)
				}
			}
		}
		c.Messages = append(c.Messages, m)
	}
	return named, nil
}

// content is a message's text, which may be given in parts.
type content string

func (c *content) UnmarshalJSON(data []byte) error {
	var parts []struct {
		Text content `json:"text"`
	}
	if json.Unmarshal(data, &parts) != nil {
		return json.Unmarshal(data, (*string)(c))
	}
	for _, part := range parts {
		*c += part.Text
	}
	return nil
}

// responseFormat reads OpenAI's response_format as Ollama's format.
type responseFormat json.RawMessage

func (f *responseFormat) UnmarshalJSON(data []byte) error {
	var given struct {
		Type    string          `json:"type"`
		Schema  json.RawMessage `json:"schema"`
		Wrapped struct {
			Schema json.RawMessage `json:"schema"`
		} `json:"json_schema"`
	}
	switch err := json.Unmarshal(data, &given); {
	case err != nil || given.Type == "text":
		return err
	case given.Wrapped.Schema != nil:
		*f = responseFormat(given.Wrapped.Schema)
	case given.Schema != nil:
		*f = responseFormat(given.Schema)
	case given.Type == "json_object":
		*f = responseFormat(`"json"`)
	default:
		return errors.New("no such format")
	}
	return nil
}
