package publish

import (
	"encoding/json"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/secret"
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/sandbox"
)

// learnMachine takes the values whose fields say what they are. They come
// before all others, so that gpu-0 is the first card.
func (r *redactor) learnMachine(journal row.Journal) {
	card := func(uuid string) {
		// An imported row or a published copy may name its cards by aliases already.
		if key := cardKey(uuid); !secret.IsNothing(uuid) && aliasShape.FindString(uuid) != uuid && key != "" && !r.isCard(key) {
			r.addCard(key)
			r.learn(value{kindGPU, key}, uuid)
		}
	}
	host := journal[0].Start.Host
	if short, _, full := strings.Cut(lower(host.Hostname), "."); full && r.shortFor[short] == "" && !only(short, digits) {
		r.shortFor[short] = lower(host.Hostname)
	}
	if host.Hostname != "localhost" {
		r.learn(r.host(host.Hostname), host.Hostname)
	}
	r.learn(user(host.User), host.User)
	if home := strings.TrimRight(host.Home, `/\`); len(home) > 1 && !usualHome.MatchString(home) {
		r.learn(value{kindHome, home}, home)
	}
	for _, e := range journal {
		if e.Posture != nil {
			for _, c := range e.Posture.Snapshot.Cards {
				if card(c.UUID); !secret.IsNothing(c.BusID) {
					r.learn(bus(c.BusID), c.BusID)
				}
			}
		}
		if e.Claim != nil {
			for _, version := range quadShape.FindAllString(e.Claim.Version, -1) {
				r.versions[version] = true
			}
		}
	}
	for _, e := range journal {
		if e.Cards != nil {
			for _, uuid := range e.Cards.Chosen {
				card(uuid)
			}
		}
	}
}

var usualHome = regexp.MustCompile(`^(?:/home/|/Users/|[A-Za-z]:\\Users\\)[^/\\]+$`)

// fixedKeys are the plain string fields that hold our own words, which the rules may read.
var fixedKeys = []string{"schema", "kind", "role", "os", "arch", "go_version", "thp_enabled", "thp_defrag", "generator", "format", "place", "field", "letter", "answer", "token"}

// hardwareKeys hold the names of products, after which machines are often named.
var hardwareKeys = []string{"cpu_model", "architecture", "quantization", "family"}

// commandKeys hold arguments, which no rule compares, so that two spellings of a value may become one.
var commandKeys = []string{"command", "sandbox_command", "engine_args", "env"}

// A walker redacts the events of one journal in place. It goes by reflection,
// so that a field added to the journal is redacted without being listed here.
type walker struct {
	*redactor
	quotes quotes // of the texts, if they are left out
}

func (w walker) walk(v reflect.Value, key string) {
	switch v.Kind() {
	case reflect.Pointer:
		w.walk(v.Elem(), key)
	case reflect.Struct:
		if !w.special(v.Addr().Interface()) {
			w.fields(v)
		}
	case reflect.Slice:
		switch items := v.Addr().Interface().(type) {
		case *json.RawMessage:
			*items = w.json(*items, "", key)
		case *[]string:
			l := list{name: key}
			for i, item := range *items {
				if name := l.next(item); slices.Contains(commandKeys, key) {
					(*items)[i] = w.replace(item, w.field(name, item))
				} else {
					(*items)[i] = w.text(name, item)
				}
			}
		case *[]int32, *[]int64:
		default:
			for i := range v.Len() {
				w.walk(v.Index(i), key)
			}
		}
	case reflect.String:
		switch {
		case v.Type() != reflect.TypeFor[string]() || slices.Contains(fixedKeys, key):
			addWord(&w.words.fixed, v.String())
		case slices.Contains(hardwareKeys, key):
			addWord(&w.words.hardware, v.String())
			fallthrough
		default:
			v.SetString(w.text(key, v.String()))
		}
	}
}

// fields walks a struct's fields, but for those whose keys are given.
func (w walker) fields(v reflect.Value, except ...string) {
	for f, value := range v.Fields() {
		if key, _, _ := strings.Cut(f.Tag.Get("json"), ","); f.IsExported() && !slices.Contains(except, key) {
			w.walk(value, key)
		}
	}
}

// special treats the types in which a field means more than its key says, and reports whether it is done.
func (w walker) special(v any) bool {
	rest := func(except ...string) bool {
		w.fields(reflect.ValueOf(v).Elem(), except...)
		return true
	}
	switch v := v.(type) {
	case *row.Text, *row.Redaction:
		return true
	case *row.Item: // answers are kept whole or as digests, like the texts that they must agree with
		return rest("kind", "answer", "aliases")
	case *row.Choice:
		return rest("value", "calls", "failed")
	case *identity.Host:
		v.Hostname, v.User = w.whole(v.Hostname, w.host(v.Hostname)), w.whole(v.User, user(v.User))
		if v.UID != nil && !w.learning {
			v.UID = nil
			w.counts[value{kind: kindUID}]++
		}
		return rest("hostname", "user")
	case *residency.Card:
		addWord(&w.words.hardware, v.Name)
		v.BusID = w.whole(v.BusID, bus(v.BusID))
		return rest("bus_id")
	case *row.Model:
		addWord(&w.words.models, v.Name)
	case *sandbox.Check:
		addWord(&w.words.fixed, v.Name)
		return rest("name")
	case *row.Finding:
		addWord(&w.words.fixed, v.Code.Cure())
	case *row.Setting:
		v.Want = w.setting(v.Name, v.Want)
		if v.Got != nil {
			v.Got = new(w.setting(v.Name, *v.Got))
		}
		return rest("want", "got")
	case *row.ImportedClaim:
		keys := strings.Split("/"+v.Source, "/")
		v.Value = w.json(v.Value, keys[len(keys)-2], keys[len(keys)-1])
		return rest("value")
	}
	return false
}

// whole replaces a field that is a value and nothing else.
func (w walker) whole(text string, v value) string {
	if !w.knows(v) {
		return text
	}
	if w.learning {
		w.reserve(text)
	}
	return w.replace(text, []span{{0, len(text), v}})
}

func (w walker) text(key, text string) string {
	if slices.Contains([]string{"error", "message", "detail", "reason", "cure"}, key) && w.quotes.in(text) && !w.learning {
		return leftOut
	}
	spans := w.field(key, text)
	if v := (value{kindGPU, cardKey(text)}); w.knows(v) && lower(w.spelling[v]) == lower(text) && slices.Contains([]string{"uuid", "chosen", "card", "id", "source"}, key) {
		spans = append(slices.Clip(spans), span{0, len(text), v})
	}
	out := w.replace(text, spans)
	if out == "" {
		return out
	}
	return w.distinct(text, out)
}

// setting hides a setting's value where the environment's variable of that name is hidden.
func (w walker) setting(name, text string) string {
	if slices.Contains(w.envNames[text], name) {
		return w.distinct(text, w.replace(text, w.variable(name, text)))
	}
	return w.text(name, text)
}
