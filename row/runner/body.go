package runner

import (
	"encoding/json"
	"maps"
	"slices"
)

// Translated says that the arm sends the settings of [Request.Body] in its engine's own terms, all but
// the keys in unsent. Without this call, a key counts as sent if what [Exchange.Stream] posted has it.
func (x *Exchange) Translated(unsent ...string) { x.translated, x.left = true, unsent }

// unsent lists the keys of the user's body that did not reach the engine.
func (x *Exchange) unsent(body json.RawMessage) []string {
	if body == nil || x.translated {
		return slices.Sorted(slices.Values(x.left))
	}
	var given, posted map[string]json.RawMessage
	_, _ = json.Unmarshal(body, &given), json.Unmarshal(x.posted, &posted) // what is no object has no keys
	maps.DeleteFunc(given, func(key string, value json.RawMessage) bool {
		// These only say how to reach the model, and the row has its own way.
		return posted[key] != nil || string(value) == "null" || slices.Contains([]string{"model", "messages", "stream", "stream_options"}, key)
	})
	return slices.Sorted(maps.Keys(given))
}
