package openai

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/benchrow/benchrow/row/runner"
	"github.com/benchrow/benchrow/row/runner/chat"
)

// maxIDsBytes is the longest prompt for which ids are asked. vLLM repeats the prompt's in one line, and a line has a limit.
const maxIDsBytes = 400 << 10

// A dialect is how one server is asked: its profile, corrected by what it answered.
type dialect struct {
	profile
	root    string // what stands between the server's address and OpenAI's routes
	model   string // "" leaves it out
	way     int    // which of the profile's ways to run on
	ends    []int  // the model's end tokens
	salt    string
	refused []string
}

func (d *dialect) route() string { return d.root + strings.TrimPrefix(chat.Path, "/v1") }

// passiveRoute costs the server nothing, and any answer to it shows that the server is there.
func (d *dialect) passiveRoute() string {
	if d.listsCache { // without one, it would fill its log with a traceback
		return "/health"
	}
	return "/v1" + modelsRoute
}

// members gives a request's body. One of the user's keeps all but the model that it names.
func (d *dialect) members(request runner.Request) (map[string]json.RawMessage, error) {
	if d.noLogprobs {
		request.TopLogprobs = 0
	}
	body, err := chat.Body(request, nil)
	var members map[string]json.RawMessage
	if err == nil {
		err = json.Unmarshal(body, &members)
	}
	if err != nil {
		return nil, err
	}
	if delete(members, "model"); d.model != "" {
		members["model"], _ = json.Marshal(d.model) // a string always marshals
	}
	if request.Body != nil {
		if _, has := members["stream_options"]; !has && !slices.Contains(d.refused, "stream_options") {
			members["stream_options"] = json.RawMessage(`{"include_usage":true}`)
		}
		return members, nil
	}

	// Templates know the switch for reasoning under two names.
	const switches = "chat_template_kwargs"
	members[switches] = fmt.Appendf(nil, `{"thinking":%t,%s`, request.Think, members[switches][1:])
	own := []fields{d.always}
	if len(body) <= maxIDsBytes {
		own = append(own, d.ids)
	}
	if !request.NaturalEnd {
		own = append(own, d.runOn[d.way])
	}
	var bias []string
	for _, id := range d.ends {
		bias = append(bias, fmt.Sprintf(`"%d":-100.0`, id)) // some want the point
	}
	fill := strings.NewReplacer("{limit}", strconv.Itoa(request.MaxTokens), "{salt}", d.salt, "{ends}", "{"+strings.Join(bias, ",")+"}")
	for _, set := range own {
		for name, value := range set {
			if value = fill.Replace(value); value != "{}" {
				members[name] = json.RawMessage(value)
			}
		}
	}
	for _, name := range d.refused {
		delete(members, name)
	}
	return members, nil
}

func (d *dialect) body(request runner.Request) ([]byte, error) {
	members, err := d.members(request)
	if err != nil {
		return nil, err
	}
	var body bytes.Buffer
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false)
	err = encoder.Encode(members)
	return body.Bytes(), err
}

// fieldNames lists a request's fields.
func (d *dialect) fieldNames(request runner.Request) []string {
	members, _ := d.members(request) // only a user's body can be wrong
	return slices.Sorted(maps.Keys(members))
}
