package workload

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/internal/jsontree"
	"github.com/benchrow/benchrow/internal/textfile"
)

// PromptFile is a user's own prompts.
type PromptFile struct {
	// Path is the file's path as it was given.
	Path string
	// SHA256 is the digest of the file's bytes.
	SHA256 identity.Digest
	// Prompts is in the file's order, and never empty.
	Prompts []Prompt
	// Keys lists the file's columns or keys.
	Keys []string
	// EncodingGuess is a warning, if the file's code page was guessed.
	EncodingGuess string
}

// ReadPrompts reads a JSON array, or JSON Lines, in which each entry is one of:
//
//	"text"
//	[{"role": "user", "content": "text"}]
//	{"prompt": "text"}                       optionally with system, name, group, depth and max_tokens
//	{"messages": [...]}                      likewise
//	{"model": "m", "messages": [...], ...}   a request body, kept byte for byte
//	{"body": {...}}                          the same, optionally with name, group and depth
//
// The array may stand under "prompts" in an object, and a table is read too. The
// path may be a pipe. An error names the line and the cure. See [Reader] for
// encodings and limits.
//
// # Keys
//
//	name, id          the prompt's label; default: prompt-1, prompt-2, ...
//	group             a set with figures of its own, shown as prompts/GROUP
//	depth             the nominal length in tokens; prompts of one group and depth are its repeats
//	context, passage  text before the prompt
//	input             text after it
//	max_tokens        the limit on the answer; default: the row's
//
// The keys instruction, question, problem or input can stand for prompt. Of turns
// (MT-Bench and Spec-Bench, grouped by category) and of conversations (ShareGPT),
// the first user turn is sent. In JSON, text is never trimmed or changed. A prompt
// may occur twice, though the engine may then serve it from its cache.
//
// # Request bodies
//
// An object is a request body if it has a key that only an engine acts on, such as
// model, stream, temperature or options. A body must be strict JSON, have messages
// made of text, and not turn stream off. Its limit on the answer is read from
// max_completion_tokens, max_tokens, n_predict or options.num_predict.
//
// # Digests
//
// A row's prompt_sha256 covers the text of the messages: for a lone user message,
// exactly its content. A prompt thus has the same digest on every engine. Whatever
// else of a body a chat template may read (tools, calls, reasoning, response_format,
// chat_template_kwargs, a thinking level other than off) is in the digest, the
// context, the recount and the journal too. Templates lay these out in their own
// ways, so the engine's count for them may be from none to 1.75 times the recount,
// plus 256.
func ReadPrompts(path string) (*PromptFile, error) { return Reader{}.Prompts(path) }

// Prompts reads a prompt file, as [ReadPrompts] does.
func (rd Reader) Prompts(path string) (*PromptFile, error) {
	data, err := textfile.ReadBytes(path, maxFileBytes)
	if err != nil {
		return nil, err
	}
	file, err := rd.parsePrompts(path, data)
	return file, in(path, data, err)
}

func (rd Reader) parsePrompts(path string, data []byte) (*PromptFile, error) {
	entries, fields, err := rd.promptEntries(path, data)
	switch {
	case err != nil:
		return nil, err
	case len(entries) == 0:
		return nil, textfile.Errorf(0, `no prompts; write one a line, such as {"prompt": "Tell a long story."}`)
	case len(entries) > maxEntries:
		return nil, tooMany(entries[maxEntries].Line)
	}
	file := &PromptFile{Path: path, SHA256: identity.Sum(data), EncodingGuess: guess(path, data)}
	entries = limited(entries, rd.Limit)
	if file.Keys, err = keysOf(entries...); err != nil {
		return nil, err
	}
	type group struct {
		name  string
		depth int
	}
	repeats, reader := map[group]int{}, promptReader{fields: fields}
	for i, entry := range entries {
		p, err := reader.read(entry)
		if err == nil && !slices.ContainsFunc(p.Messages, func(m Message) bool { return strings.TrimSpace(m.Content) != "" }) {
			err = textfile.Errorf(entry.Line, "the prompt is empty; give it text, or remove it")
		}
		if fault, ok := errors.AsType[*textfile.Error](err); ok && i > 0 && entries[i-1].Line == entry.Line {
			fault.Message = fmt.Sprintf("prompt %d: %s", i+1, fault.Message)
		}
		if err != nil {
			return nil, err
		}
		p.Name = cmp.Or(p.Name, fmt.Sprintf("prompt-%d", i+1))
		p.Repeat = repeats[group{p.Group, p.Depth}]
		repeats[group{p.Group, p.Depth}]++
		file.Prompts = append(file.Prompts, p)
	}
	return file, nil
}

// promptEntries reads JSON or a table. A column of quoted cells is both, and then the file's name decides.
func (rd Reader) promptEntries(path string, data []byte) ([]*jsontree.Value, Fields, error) {
	text, err := rd.text(data)
	if err != nil {
		return nil, rd.Fields, err
	}
	lists := []string{"prompts", "examples", "data"}
	values, err := jsontree.ParseFirst(text, rd.most(), lists...)
	if !isJSON(text) && (err != nil || namedTable(path)) {
		table := textfile.Newlines(text)
		_, _, noHeader := promptFormat.findHeader(table, rd.Fields)
		if noHeader == nil || err != nil && (namedTable(path) || len(rd.Fields.parts) > 0) {
			return promptFormat.table(table, rd.Fields, rd.most())
		}
	}
	if len(values) == 1 && (isChat(values[0]) || values[0].Get("prompts") == nil && cmp.Or(member(values[0], "prompt"), member(values[0], "messages")) != nil) {
		return values, rd.Fields, nil
	}
	entries, _ := unwrap(values, lists...)
	return entries, rd.Fields, err
}

func isChat(list *jsontree.Value) bool {
	return len(list.Items) > 0 && member(list.Items[0], "role") != nil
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
