package workload

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/textfile"
)

const body = `{"model": "m",  "messages": [{"role": "user", "content": [{"type": "text", "text": "a > \u00e9"}]}], "max_tokens": 256, "stream": true}`

func promptEntries() []string {
	return []string{
		`" Hi "`,
		`" Hi "`,
		`{"Prompt": "Hi", "system": "Be brief", "name": "n", "depth": 64, "max_tokens": 8, "category": "x"}`,
		`[{"role": "System", "content": "s"}, {"role": "user", "content": "u"}]`,
		`{"id": 7, "messages": [{"role": "user", "content": "u"}]}`,
		body,
		`{"depth": 64, "body": ` + body + `}`,
	}
}

func parsePrompts(data []byte) ([]Prompt, error) {
	file, err := Reader{}.parsePrompts("p", data)
	if err != nil {
		return nil, err
	}
	return file.Prompts, nil
}

func TestPromptFileLayouts(t *testing.T) {
	want := []Prompt{
		{Name: "prompt-1", Messages: fromUser(" Hi ")},
		{Name: "prompt-2", Repeat: 1, Messages: fromUser(" Hi ")},
		{Name: "n", Depth: 64, MaxTokens: 8, Messages: []Message{{"system", "Be brief"}, {"user", "Hi"}}},
		{Name: "prompt-4", Repeat: 2, Messages: []Message{{"system", "s"}, {"user", "u"}}},
		{Name: "7", Repeat: 3, Messages: fromUser("u")},
		{Name: "prompt-6", Repeat: 4, MaxTokens: 256, Messages: fromUser("a > é"), Body: json.RawMessage(body)},
		{Name: "prompt-7", Depth: 64, Repeat: 1, MaxTokens: 256, Messages: fromUser("a > é"), Body: json.RawMessage(body)},
	}
	array := "[" + strings.Join(promptEntries(), ",\n") + "]"
	for name, text := range map[string]string{
		"lines":   strings.Join(promptEntries(), "\n"),
		"windows": "\ufeff" + strings.Join(promptEntries(), "\r\n\r\n") + "\r\n",
		"utf-16":  utf16LE(array),
		"array":   array,
		"wrapped": `{"prompts": ` + array + "}",
	} {
		got, err := ReadPrompts(write(t, name, text))
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, got.Prompts); diff != "" || got.SHA256 != identity.Sum([]byte(text)) {
			t.Errorf("%s, with the digest %s:\n%s", name, got.SHA256, diff)
		}
	}
}

func TestALoneEntryIsOnePrompt(t *testing.T) {
	if got, err := parsePrompts([]byte(promptEntries()[3])); err != nil || len(got) != 1 || len(got[0].Messages) != 2 {
		t.Errorf("a chat: %v, %v", got, err)
	}
	const pretty = "{\r\n \"messages\": [{\"role\": \"user\", \"content\": \"u\"}],\r\n \"options\": {\"num_predict\": 9}\r\n}"
	if got, err := parsePrompts([]byte(pretty + "\r\n")); err != nil || string(got[0].Body) != pretty || got[0].MaxTokens != 9 {
		t.Errorf("a body: %v, %v", got, err)
	}
}

func TestPromptFileErrors(t *testing.T) {
	for text, want := range map[string]string{
		"":                                                       "no prompts",
		"Tell a story.":                                          `line 1: found "Tell a story." where a JSON value (text in double quotes`,
		"\"a\"\n\" \"":                                           "line 2: the prompt is empty",
		"\"a\"\n{\"promt\": \"b\"}":                              `line 2: "promt" is not a known name; did you mean "prompt"?`,
		`{"prompt": "a", "max_token": 1}`:                        `did you mean "max_tokens"?`,
		`{"prompt": "a", "Prompt": "b"}`:                         "duplicate key",
		`{"prompt": "a", "messages": []}`:                        "exactly one of",
		`{"prompt": "a", "depth": -1}`:                           "1 or more",
		`{"prompt": "a", "name": "\u001b[2J"}`:                   "one line of",
		`{"prompt": "a", "temperature": 1}`:                      `needs "messages"`,
		`{"role": "user", "content": "a"}`:                       "outside a chat",
		`[{"role": "human", "content": "a"}]`:                    `"role" must be`,
		`[{"role": "user", "content": [{"type": "image_url"}]}]`: "not text",
		strings.Replace(body, "true", "false", 1):                `"stream": true`,
		strings.Replace(body, "true", "true,", 1):                "strict JSON",
		strings.Replace(body, `"model"`, `"name"`, 1):            `{"name": ..., "body": {...}}`,
		`{"max_tokens": 1, "body": ` + body + "}":                "move the rest inside",
		strings.Repeat("\"a\"\n", maxEntries+1):                  "line 100001: more than the limit",
	} {
		if _, err := ReadPrompts(write(t, "p.jsonl", text)); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "p.jsonl: ") {
			t.Errorf("%.80s:\n got %v\nwant %s", text, err, want)
		}
	}
}

func checkFitForAUser(t *testing.T, err error) {
	if _, ok := errors.AsType[*textfile.Error](err); err != nil && (!ok || strings.Contains(err.Error(), "\x1b")) {
		t.Fatalf("unfit for a user: %q", err)
	}
}

func FuzzPrompts(f *testing.F) {
	for _, seed := range promptEntries() {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		prompts, err := parsePrompts(data)
		checkFitForAUser(t, err)
		for _, p := range prompts {
			if p.Text() == "" || p.Body != nil && !json.Valid(p.Body) {
				t.Fatalf("cannot be sent: %+v", p)
			}
		}
	})
}
