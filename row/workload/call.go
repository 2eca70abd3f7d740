package workload

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/internal/each"
)

// Call is a tool call, as an engine parsed it.
type Call struct {
	// Name names the tool.
	Name string `json:"name"`
	// Arguments should be a JSON object.
	Arguments string `json:"arguments"`
}

// Step is one of the things that a right tool call takes, each resting on those before it.
type Step string

// The steps, in order.
const (
	StepMarkup Step = "markup" // The server took the call out of the reply's text.
	StepCalled Step = "called" // As many calls were made as were needed, which may be none.
	StepName   Step = "name"   // They name the right tools.
	StepJSON   Step = "json"   // Their arguments are JSON objects.
	StepSchema Step = "schema" // Those have the tools' keys and types.
	StepValues Step = "values" // And the request's values.
)

const noCall = "no call"

// ReadCalls spells a reply's calls as a [CheckItem.Answer] does, whatever their order, spacing and
// escapes. It also gives the first step at which they fail against such an answer, if they do.
func ReadCalls(calls []Call, reply, answer string) (spelt string, failed Step) {
	spelt, valid := spellCalls(calls)
	got, want := parseCalls(spelt), parseCalls(answer)
	name, shape := func(c Call) string { return c.Name }, func(c Call) string { return shapeOf(json.RawMessage(c.Arguments)) }
	switch {
	case spelt == answer:
	case len(got) == 0 && len(want) > 0 && strings.Contains(reply, want[0].Name) && strings.ContainsAny(reply, "{(<"):
		failed = StepMarkup
	case len(got) != len(want):
		failed = StepCalled
	case !slices.Equal(each.Map(got, name), each.Map(want, name)):
		failed = StepName
	case !valid:
		failed = StepJSON
	case !slices.Equal(each.Map(got, shape), each.Map(want, shape)):
		failed = StepSchema
	default:
		failed = StepValues
	}
	return spelt, failed
}

// spellCalls writes the calls, sorted, each as its quoted name and its arguments, with a tab after each of the two.
func spellCalls(calls []Call) (spelt string, valid bool) {
	if len(calls) == 0 {
		return noCall, true
	}
	var lines []string
	valid = true
	for _, c := range calls {
		var value any // any JSON, which is written again with sorted keys
		arguments := []byte("?")
		if json.Unmarshal([]byte(c.Arguments), &value) == nil && strings.HasPrefix(strings.TrimSpace(c.Arguments), "{") {
			arguments, _ = json.Marshal(value) // what was read can be written
		} else {
			valid = false
		}
		name, _ := json.Marshal(c.Name)
		lines = append(lines, string(name)+"\t"+string(arguments)+"\t")
	}
	slices.Sort(lines)
	return strings.Join(lines, ""), valid
}

func parseCalls(spelt string) (calls []Call) {
	for fields := strings.Split(spelt, "\t"); len(fields) > 2; fields = fields[2:] {
		calls = append(calls, Call{strings.Trim(fields[0], `"`), fields[1]})
	}
	return calls
}

// shapeOf gives the keys and types of compact JSON, without its values.
func shapeOf(value json.RawMessage) string {
	var members map[string]json.RawMessage
	var items []json.RawMessage
	var shapes []string
	switch {
	case len(value) == 0 || value[0] == 'n':
		return "null"
	case json.Unmarshal(value, &members) == nil:
		for _, key := range slices.Sorted(maps.Keys(members)) {
			shapes = append(shapes, key+":"+shapeOf(members[key]))
		}
		return "{" + strings.Join(shapes, ",") + "}"
	case json.Unmarshal(value, &items) == nil:
		return "[" + strings.Join(slices.Compact(each.Map(items, shapeOf)), ",") + "]"
	case value[0] == '"':
		return "string"
	case value[0] == 't' || value[0] == 'f':
		return "boolean"
	case bytes.ContainsRune(value, '.'):
		return "number"
	}
	return "integer"
}
