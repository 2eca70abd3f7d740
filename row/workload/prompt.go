package workload

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/benchrow/benchrow/identity"
)

// Message is one turn of a chat.
type Message struct {
	// Role is who speaks: "system", "user" or "assistant".
	Role string `json:"role"`
	// Content is the text, with no chat template applied.
	Content string `json:"content"`
}

const (
	roleSystem    = "system"
	roleUser      = "user"
	roleAssistant = "assistant"
)

// Prompt is one request to make of an engine.
type Prompt struct {
	// Name labels the prompt in progress lines and tables.
	Name string
	// Group names the set of prompts that it is summarised with, if any.
	Group string
	// Depth is the nominal length in tokens, or 0 where none was stated.
	Depth int
	// Repeat counts, from 0, the prompts of this group and depth that come before.
	Repeat int
	// Messages is the chat to continue.
	Messages []Message
	// Body, if set, is a whole request body to send byte for byte. Messages
	// and MaxTokens then say what it holds.
	Body json.RawMessage
	// MaxTokens limits the answer; 0 leaves that to the row.
	MaxTokens int
}

// Control characters that mark the turns in Text.
const (
	markSystem    = "\x1c"
	markUser      = "\x1d"
	markAssistant = "\x1e"
	markOther     = "\x1f"
	markEscape    = "\x10"
)

// Text returns the message text with no chat template applied. For a lone user
// message that is exactly its content.
//
// In any other chat each message follows one control character for its role:
// U+001C for system, U+001D for user, U+001E for assistant; another role is
// spelt out between two U+001F. Where the text itself holds one of these, or
// U+0010, a U+0010 goes before it. Chats that differ in their roles or
// boundaries thus differ in their text, at the cost of one token a message,
// which is less than any chat template adds.
//
// If there are [Prompt.Parts], they come first, between U+0010 and a line feed.
func (p Prompt) Text() string {
	var text strings.Builder
	if parts := p.Parts(); parts != "" {
		text.WriteString(markEscape + parts + "\n")
	} else if len(p.Messages) == 1 && p.Messages[0].Role == roleUser {
		return p.Messages[0].Content
	}
	var pairs []string
	for _, mark := range []string{markSystem, markUser, markAssistant, markOther, markEscape} {
		pairs = append(pairs, mark, markEscape+mark)
	}
	escape := strings.NewReplacer(pairs...)
	roleMarks := map[string]string{roleSystem: markSystem, roleUser: markUser, roleAssistant: markAssistant}
	for _, m := range p.Messages {
		mark := cmp.Or(roleMarks[m.Role], markOther+escape.Replace(m.Role)+markOther)
		text.WriteString(mark + escape.Replace(m.Content))
	}
	return text.String()
}

// Digest returns the SHA-256 of Text.
func (p Prompt) Digest() identity.Digest { return identity.Sum([]byte(p.Text())) }

func fromUser(text string) []Message { return []Message{{Role: roleUser, Content: text}} }

// ChatOf is the inverse of [Prompt.Text]: it gives the messages back. It is nil if they have parts or roles that only a request body can send.
func ChatOf(text string) []Message {
	roles := map[string]string{markSystem: roleSystem, markUser: roleUser, markAssistant: roleAssistant}
	switch {
	case text == "" || PartsOf(text) != "" || text[:1] == markOther:
		return nil
	case roles[text[:1]] == "":
		return fromUser(text)
	}
	var chat []Message
	var contents [][]byte
	for i := 0; i < len(text); i++ {
		switch mark := text[i : i+1]; {
		case roles[mark] != "":
			chat, contents = append(chat, Message{Role: roles[mark]}), append(contents, nil)
			continue
		case mark == markOther:
			return nil
		case mark == markEscape && i+1 < len(text):
			i++
		}
		contents[len(chat)-1] = append(contents[len(chat)-1], text[i])
	}
	for i := range chat {
		chat[i].Content = string(contents[i])
	}
	if (Prompt{Messages: chat}).Text() != text { // a lone message that opens with a mark
		return fromUser(text)
	}
	return chat
}
