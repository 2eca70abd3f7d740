package workload

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/internal/jsontree"
	"github.com/benchrow/benchrow/internal/textfile"
)

// The limits of a prompt file and of a task file.
const (
	maxFileBytes = 32 << 20
	maxEntries   = 100_000
)

// PromptFile is a user's own prompts.
type PromptFile struct {
	// Path is the file's path as it was given.
	Path string
	// SHA256 is the digest of the file's bytes.
	SHA256 identity.Digest
	// Prompts is in the file's order, and never empty.
	Prompts []Prompt
	// EncodingGuess is a warning, if the file's code page was guessed.
	EncodingGuess string
}

// ReadPrompts reads a JSON array, or JSON Lines, in which each entry is one of:
//
//	"text"
//	[{"role": "user", "content": "text"}]
//	{"prompt": "text"}                       optionally with system, name, depth and max_tokens
//	{"messages": [...]}                      likewise
//	{"model": "m", "messages": [...], ...}   a request body, kept byte for byte
//	{"body": {...}}                          the same, optionally with name and depth
//
// The path may be a pipe. An error names the line and the cure.
func ReadPrompts(path string) (*PromptFile, error) {
	data, err := textfile.ReadBytes(path, maxFileBytes)
	if err != nil {
		return nil, err
	}
	prompts, err := parsePrompts(data)
	if err != nil {
		return nil, textfile.In(path, err)
	}
	return &PromptFile{Path: path, SHA256: identity.Sum(data), Prompts: prompts, EncodingGuess: textfile.Guess(path, data)}, nil
}

func parsePrompts(data []byte) ([]Prompt, error) {
	text, err := textfile.UTF8(data)
	if err != nil {
		return nil, err
	}
	entries, err := jsontree.ParseLenient(text)
	if err != nil {
		return nil, err
	}
	if len(entries) == 1 {
		if list := cmp.Or(entries[0].Get("prompts"), entries[0]); list.Kind == jsontree.Array && !isChat(list) {
			entries = list.Items
		}
	}
	if len(entries) == 0 {
		return nil, textfile.Errorf(0, `no prompts; write one a line, such as {"prompt": "Tell a long story."}`)
	}
	if len(entries) > maxEntries {
		return nil, tooMany(entries[maxEntries].Line)
	}
	var prompts []Prompt
	type group struct {
		name  string
		depth int
	}
	repeats, notes := map[group]int{}, map[string]bool{}
	for i, entry := range entries {
		p, err := readPrompt(entry, notes)
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(p.Messages, func(m Message) bool { return strings.TrimSpace(m.Content) != "" }) {
			return nil, textfile.Errorf(entry.Line, "the prompt is empty; give it text, or remove it")
		}
		p.Name = cmp.Or(p.Name, fmt.Sprintf("prompt-%d", i+1))
		p.Repeat = repeats[group{p.Group, p.Depth}]
		repeats[group{p.Group, p.Depth}]++
		prompts = append(prompts, p)
	}
	return prompts, nil
}

func isChat(list *jsontree.Value) bool {
	return len(list.Items) > 0 && member(list.Items[0], "role") != nil
}

func readPrompt(entry *jsontree.Value, notes map[string]bool) (Prompt, error) {
	switch {
	case entry.Kind == jsontree.String:
		return Prompt{Messages: fromUser(entry.Text)}, nil
	case entry.Kind == jsontree.Array:
		messages, err := readMessages(entry, false)
		return Prompt{Messages: messages}, err
	case entry.Kind != jsontree.Object:
		return Prompt{}, textfile.Errorf(entry.Line, `found %s where a prompt should be; write text in quotes, or {"prompt": ...}`, entry.Describe())
	case len(entry.Items) > maxColumns:
		return Prompt{}, tooManyKeys(entry.Line)
	case member(entry, "role") != nil:
		return Prompt{}, textfile.Errorf(entry.Line, "a message outside a chat; put the messages of each prompt in brackets, [...]")
	case slices.ContainsFunc(entry.Items, func(v *jsontree.Value) bool { return isRequestKey(v.Key) }):
		return readBody(entry)
	}
	return readEntry(entry, notes)
}

// isRequestKey reports whether a key is one that only an engine can act on.
// An object with such a key is a request body.
func isRequestKey(key string) bool {
	return slices.Contains([]string{
		"model", "stream", "stream_options", "options", "temperature", "top_p", "top_k", "min_p", "seed", "stop",
		"max_completion_tokens", "n_predict", "n", "logprobs", "top_logprobs", "logit_bias", "tools", "tool_choice",
		"frequency_penalty", "presence_penalty", "repeat_penalty", "response_format", "format", "grammar",
		"reasoning_effort", "think", "chat_template_kwargs", "cache_prompt", "ignore_eos", "keep_alive",
	}, key)
}

// entryFields picks out the keys of this package's own format. Others are the
// notes that data sets carry, unless they look like a slip. Those found to be
// notes are remembered, as a file repeats them in every entry.
func entryFields(entry *jsontree.Value, notes map[string]bool) (map[string]*jsontree.Value, error) {
	fields := map[string]*jsontree.Value{}
	for _, v := range entry.Items {
		if v.Kind == jsontree.Null || notes[v.Key] {
			continue
		}
		switch key := foldKey(v.Key); key {
		case "prompt", "messages", "body", "system", "name", "id", "group", "depth", "maxtokens":
			if old := fields[key]; old != nil {
				return nil, jsontree.Repeated(v.Key, v.Line, old.Line)
			}
			fields[key] = v
		default:
			name, likely := textfile.Nearest(v.Key, []string{"prompt", "messages", "system", "depth", "max_tokens"})
			if likely && member(entry, name) == nil {
				return nil, misspelt(v, name)
			}
			if err := note(notes, v); err != nil {
				return nil, err
			}
		}
	}
	return fields, nil
}

// readEntry reads an object in this package's own format.
func readEntry(entry *jsontree.Value, notes map[string]bool) (Prompt, error) {
	fields, err := entryFields(entry, notes)
	if err != nil {
		return Prompt{}, err
	}
	p, err := readContent(entry, fields)
	if err != nil {
		return p, err
	}
	if p.Name, err = label(cmp.Or(fields["name"], fields["id"])); err != nil {
		return p, err
	}
	if p.Group, err = label(fields["group"]); err != nil {
		return p, err
	}
	if v := fields["depth"]; v != nil {
		if p.Depth, err = count(v); err != nil {
			return p, err
		}
	}
	if v := fields["maxtokens"]; v != nil {
		p.MaxTokens, err = count(v)
	}
	return p, err
}

func readContent(entry *jsontree.Value, fields map[string]*jsontree.Value) (p Prompt, err error) {
	text, messages, body, system := fields["prompt"], fields["messages"], fields["body"], fields["system"]
	switch {
	case body != nil && cmp.Or(text, messages, system, fields["maxtokens"]) != nil:
		return p, textfile.Errorf(entry.Line, `a "body" is sent as it stands, so only "name", "group" and "depth" can go beside it; move the rest inside`)
	case body != nil:
		return readBody(body)
	case (text == nil) == (messages == nil):
		return p, textfile.Errorf(entry.Line, `an entry needs exactly one of "prompt", "messages" and "body"`)
	case text != nil && text.Kind == jsontree.String:
		p.Messages = fromUser(text.Text)
	case text != nil && !isChat(text):
		return p, mustBe(text, "text in quotes")
	default:
		p.Messages, err = readMessages(cmp.Or(messages, text), false)
	}
	if system != nil && system.Kind != jsontree.String {
		return p, mustBe(system, "text in quotes")
	}
	if system != nil && system.Text != "" {
		p.Messages = slices.Insert(p.Messages, 0, Message{roleSystem, system.Text})
	}
	return p, err
}

func readBody(body *jsontree.Value) (p Prompt, err error) {
	messages := body.Get("messages")
	if messages == nil {
		return p, textfile.Errorf(body.Line, `a request body needs "messages", since it goes to the engine's chat endpoint; write the prompt that way, or keep only "prompt" and let the row set the rest`)
	}
	if v := cmp.Or(body.Get("name"), body.Get("group"), body.Get("depth")); v != nil {
		return p, textfile.Errorf(v.Line, `%q would be sent to the engine with this request body; write {%[1]q: ..., "body": {...}}`, v.Key)
	}
	if v := body.Get("stream"); v != nil && v.Source != "true" {
		return p, textfile.Errorf(v.Line, `only a streamed answer can be timed; write "stream": true`)
	}
	p.Body = json.RawMessage(body.Source)
	if !json.Valid(p.Body) {
		return p, textfile.Errorf(body.Line, "a request body is sent as it stands, so it must be strict JSON; remove its comments and trailing commas")
	}
	if p.Messages, err = readMessages(messages, true); err != nil {
		return p, err
	}
	limits := []*jsontree.Value{body.Get("max_completion_tokens"), body.Get("max_tokens"), body.Get("n_predict")}
	if options := body.Get("options"); options != nil {
		limits = append(limits, options.Get("num_predict"))
	}
	if v := each.First(limits, func(v *jsontree.Value) bool { return v != nil && v.Kind != jsontree.Null }); v != nil {
		p.MaxTokens, err = count(*v)
	}
	return p, err
}

// readMessages reads a chat. Outside a body only role and content reach the
// engine, so it refuses whatever else would change the prompt.
func readMessages(list *jsontree.Value, inBody bool) ([]Message, error) {
	const shape = `{"role": "user", "content": "..."}`
	if list.Kind != jsontree.Array {
		return nil, mustBe(list, "a list of "+shape)
	}
	var messages []Message
	for _, item := range list.Items {
		role, content := member(item, "role"), member(item, "content")
		if role == nil || role.Kind != jsontree.String || content == nil && !inBody {
			return nil, textfile.Errorf(item.Line, "found %s where a message should be; write %s", item.Describe(), shape)
		}
		m := Message{Role: role.Text}
		if !inBody {
			m.Role = strings.ToLower(strings.TrimSpace(m.Role))
			if m.Role != roleSystem && m.Role != roleUser && m.Role != roleAssistant {
				return nil, mustBe(role, `"system", "user" or "assistant"`)
			}
			if v := cmp.Or(member(item, "images"), member(item, "tool_calls")); v != nil {
				return nil, textfile.Errorf(v.Line, "%s would not be sent; remove it, or give the whole request body", textfile.Quote(v.Key))
			}
		}
		var err error
		if m.Content, err = contentText(content); err != nil {
			return nil, err
		}
		messages = append(messages, m)
	}
	return messages, nil
}

func contentText(content *jsontree.Value) (string, error) {
	switch {
	case content == nil:
		return "", nil
	case content.Kind == jsontree.String:
		return content.Text, nil
	case content.Kind != jsontree.Array:
		return "", mustBe(content, "text in quotes")
	}
	var text strings.Builder
	for _, part := range content.Items {
		v := member(part, "text")
		if v == nil || v.Kind != jsontree.String {
			return "", textfile.Errorf(part.Line, "a part of this message is not text, so its tokens cannot be recounted; remove it")
		}
		text.WriteString(v.Text)
	}
	return text.String(), nil
}

func count(v *jsontree.Value) (int, error) {
	n, ok := wholeNumber(v.Text)
	if !ok || n < 1 {
		return 0, mustBe(v, "a whole number of tokens, 1 or more")
	}
	return n, nil
}
