package workload

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/benchrow/benchrow/internal/prose"
)

// A tool has a request that only it serves, and the arguments that follow from that. In both,
// %[1]s and %[2]s stand for a town and a thing, and %[3]d for a number. Every parameter is required.
type tool struct{ name, purpose, parameters, request, arguments string }

const (
	aString   = `{"type": "string"}`
	anInteger = `{"type": "integer"}`
)

// object spells the schema of an object, from names and their schemas in turn.
func object(members ...string) string {
	var properties, names []string
	for i := 0; i < len(members); i += 2 {
		properties, names = append(properties, fmt.Sprintf("%q: %s", members[i], members[i+1])), append(names, fmt.Sprintf("%q", members[i]))
	}
	return fmt.Sprintf(`{"type": "object", "properties": {%s}, "required": [%s]}`, strings.Join(properties, ", "), strings.Join(names, ", "))
}

// tools lists two with flat arguments, two with nested ones, and one whose text needs escapes.
func tools() []tool {
	return []tool{
		{"get_forecast", "Gives the weather forecast of a town", object("town", aString, "days", anInteger),
			`Get the forecast of the town "%[1]s" for %[3]d days.`, `{"town": "%[1]s", "days": %[3]d}`},
		{"order_item", "Orders an item from the depot", object("item", aString, "quantity", anInteger, "express", `{"type": "boolean"}`),
			`Order the item "%[2]s", quantity %[3]d, by express.`, `{"item": "%[2]s", "quantity": %[3]d, "express": true}`},
		{"ship_parcel", "Ships a parcel to an address", object("item", aString, "address", object("town", aString, "house_number", anInteger)),
			`Ship the item "%[2]s" to house number %[3]d in the town "%[1]s".`, `{"item": "%[2]s", "address": {"town": "%[1]s", "house_number": %[3]d}}`},
		{"tag_photo", "Sets the tags of a photo", object("photo_id", anInteger, "tags", `{"type": "array", "items": `+aString+`}`),
			`Give photo %[3]d the tags "%[1]s" and "%[2]s", in that order.`, `{"photo_id": %[3]d, "tags": ["%[1]s", "%[2]s"]}`},
		{"save_note", "Saves a line of text as a note", object("text", aString),
			"Save exactly the line between the two rules as a note.\n---\nthe \"%[2]s\" of %[1]s is in D:\\shelf%[3]d\n---", `{"text": "the \"%[2]s\" of %[1]s is in D:\\shelf%[3]d"}`},
	}
}

// ToolUse returns 24 items, each a whole request body with the same five tools: calls with
// flat arguments, nested ones and escapes, two calls at once, and questions that need none.
// settings are further members of each body, as a JSON object.
func ToolUse(salt string, settings json.RawMessage) []CheckItem {
	all := tools()
	var offered []string
	for _, t := range all {
		offered = append(offered, fmt.Sprintf(`{"type": "function", "function": {"name": %q, "description": %q, "parameters": %s}}`, t.name, t.purpose, t.parameters))
	}
	questions := []string{"What is the opposite of cold?", "Say good morning in French.", "How many legs has a spider?", "Name one colour of the rainbow.", "Which month follows April?", "What does a baker make?"}
	var items []CheckItem
	for _, part := range []struct {
		name  string
		items int
		uses  func(i int) []tool
	}{
		{"flat", 6, func(i int) []tool { return all[i%2:][:1] }},
		{"nested", 4, func(i int) []tool { return all[2+i%2:][:1] }},
		{"escapes", 4, func(int) []tool { return all[4:] }},
		{"parallel", 4, func(i int) []tool { return all[i%3:][:2] }},
		{"none", len(questions), func(int) []tool { return nil }},
	} {
		for i := range part.items {
			random := prose.NewRandom(fmt.Sprint(CheckGenerator, "\x00", salt, "\x00", len(items)))
			var requests []string
			var calls []Call
			for _, t := range part.uses(i) {
				values := []any{anyOf(random, towns), anyOf(random, goods), 2 + random.Below(13)}
				requests, calls = append(requests, fmt.Sprintf(t.request, values...)), append(calls, Call{t.name, fmt.Sprintf(t.arguments, values...)})
			}
			asked := strings.Join(requests, " At the same time: ")
			if calls == nil {
				asked = questions[i] + " Answer in a few words."
			}
			p := Prompt{Repeat: len(items), Messages: fromUser(asked)}
			messages, _ := json.Marshal(p.Messages) // strings cannot fail
			p.Body = fmt.Appendf(nil, `{"messages": %s, "tools": [%s], %s`, messages, strings.Join(offered, ", "), settings[1:])
			answer, _ := spellCalls(calls)
			items = append(items, CheckItem{ID: fmt.Sprintf("%s/%d", part.name, i+1), Prompt: p, Answer: answer})
		}
	}
	return items
}
