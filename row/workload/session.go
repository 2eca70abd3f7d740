package workload

import (
	"fmt"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/internal/prose"
)

// SessionGenerator is the version of the generated sessions. It changes whenever the bytes of any of them do.
const SessionGenerator = "sessions/v1"

// The names of a session's turns, by how each differs from the one before.
const (
	TurnOpening = "opening" // The system prompt and the task.
	TurnAppend  = "append"  // A tool call and its result were added.
	TurnEdit    = "edit"    // So they were, and a result in mid-history was cleared, as agents do to save room.
)

const agentRules = "You are an agent that keeps a town's archive. Call one tool at a time, as JSON, and then report in full what you learned.\n\nTools:\n"

// They are text in the system prompt, since many templates drop a request's tools and some engines refuse them.
const agentTools = `{"name": "read_file", "description": "Gives a file's text", "parameters": {"path": "string"}}
{"name": "search", "description": "Finds the files that hold a word", "parameters": {"word": "string", "limit": "integer"}}
{"name": "list_folder", "description": "Names the files in a folder", "parameters": {"path": "string"}}
{"name": "write_file", "description": "Replaces a file's text", "parameters": {"path": "string", "text": "string"}}
{"name": "run", "description": "Runs a shell command and gives its output", "parameters": {"command": "string", "timeout_s": "integer"}}
{"name": "ask_user", "description": "Asks the user a question, and waits", "parameters": {"question": "string"}}
`

// Sessions returns the turns of agent-like conversations, in the order in which they
// are sent: the first turn of each, then the second of each. Repeat counts them all.
//
// The sessions share a system prompt with tools, and open at about depth tokens. Each
// turn adds an eighth of that. From three turns on, the last is a [TurnEdit]. The
// history is canned, so that every engine gets the same bytes whatever it replied.
func Sessions(sessions, turns, depth int, salt string) []Prompt {
	series := SessionGenerator + "\x00" + salt
	system := fmt.Sprintf("Archive %05d. %s", prose.NewRandom(series).Below(100_000), agentRules)
	for tool := range strings.Lines(agentTools) {
		if system += tool; roughTokens(system) >= depth/3 {
			break
		}
	}
	histories := make([][]Message, sessions)
	var prompts []Prompt
	for turn := range turns {
		for session, history := range histories {
			name, n := TurnAppend, len(prompts)
			if turn == 0 {
				name, history = TurnOpening, []Message{{roleSystem, system}, {roleUser, prose.Story(series, n, min(depth, MaxDepth)-roughTokens(system))}}
			} else {
				call := fmt.Sprintf(`{"name": "read_file", "arguments": {"path": "notes/%d-%d.txt"}}`, session+1, turn)
				history = append(slices.Clone(history), Message{roleAssistant, call}, Message{roleUser, "Result:\n" + prose.Story(series, n, min(depth, MaxDepth)/8)})
			}
			if turn >= 2 && turn == turns-1 {
				name, history[1+turn/2*2].Content = TurnEdit, "This result was cleared to save room."
			}
			histories[session] = history
			prompts = append(prompts, Prompt{Name: name, Repeat: n, Messages: history})
		}
	}
	return prompts
}

// roughTokens estimates the tokens of English mixed with JSON.
func roughTokens(text string) int { return len(text) * 2 / 7 }

// MessagesIn counts the messages that begin within part of a generated chat's [Prompt.Text].
func MessagesIn(text string) int {
	return strings.Count(text, markSystem) + strings.Count(text, markUser) + strings.Count(text, markAssistant)
}
