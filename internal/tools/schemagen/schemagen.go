// Package schemagen generates JSON Schemas (draft 2020-12) from Go types and
// their doc comments.
//
// A named string type with constants becomes an enum, or only lists them as
// examples if its doc comment says "open set". A schema accepts the null that
// encoding/json writes for a nil slice, map or pointer. No format keyword is
// used, so strict validators need no plugins.
package schemagen

import (
	"bytes"
	"cmp"
	"encoding"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/invopop/jsonschema"

	"github.com/benchrow/benchrow/identity"
)

// Meta is what a schema needs beyond its type.
type Meta struct {
	ID       string // the $id, if any
	Title    string
	Closed   bool // objects refuse keys that they do not know
	Optional bool // no key is required, and digests are taken as people write them
}

const (
	digestPattern      = `^[0-9a-f]{64}$`
	looseDigestPattern = `^(sha256:|SHA256:)?[0-9a-fA-F]{64}$`
	timePattern        = `^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}(\.[0-9]+)?(Z|[+-][0-9]{2}:[0-9]{2})$`
	module             = "github.com/benchrow/benchrow"
	defsPrefix         = "#/$defs/"
)

// Generate returns the schema of v's type, a struct. root is the folder of the
// module's go.mod, under which the comments and constants are read.
func Generate(root string, v any, meta Meta) (text []byte, err error) {
	t := reflect.TypeOf(v)
	if t != nil && t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t == nil || t.Kind() != reflect.Struct || t.Name() == "" {
		return nil, fmt.Errorf("the root of a schema must be a named struct, not %T", v)
	}
	g := &generator{
		root: root, meta: meta, sources: map[string]*source{},
		named: map[string]reflect.Type{}, enums: jsonschema.Definitions{}, adjusted: map[*jsonschema.Schema]bool{},
	}
	defer func() {
		// The reflector panics on a channel or a function.
		if r := recover(); r != nil {
			text, err = nil, fmt.Errorf("schema of %s: %v", t, r)
		}
	}()
	reflector := jsonschema.Reflector{
		Anonymous: true, AllowAdditionalProperties: !meta.Closed,
		Namer: g.name, Mapper: g.mapType, LookupComment: g.comment,
	}
	top := reflector.ReflectFromType(t)
	g.defs = top.Definitions
	g.adjust(t, top)
	if g.err != nil {
		return nil, fmt.Errorf("schema of %s: %w", t, g.err)
	}
	return g.assemble(g.name(t))
}

type generator struct {
	root        string
	meta        Meta
	sources     map[string]*source
	named       map[string]reflect.Type
	defs, enums jsonschema.Definitions
	adjusted    map[*jsonschema.Schema]bool
	err         error // the first; the reflector's hooks cannot return one
}

// assemble lifts the root type's definition to the top of the document.
func (g *generator) assemble(rootName string) ([]byte, error) {
	top := *g.defs[rootName]
	delete(g.defs, rootName)
	maps.Copy(g.defs, g.enums)
	top.Version, top.ID, top.Title, top.Definitions = jsonschema.Version, jsonschema.ID(g.meta.ID), g.meta.Title, g.defs
	text, err := json.MarshalIndent(&top, "", "  ")
	if err != nil {
		return nil, err
	}
	return append(bytes.ReplaceAll(text, []byte(`"`+defsPrefix+rootName+`"`), []byte(`"#"`)), '\n'), nil
}

var notInName = regexp.MustCompile(`[^\w.]+`)

// name qualifies a type by its package, so that two called Window stay apart.
func (g *generator) name(t reflect.Type) string {
	if t.Name() == "" {
		return ""
	}
	name := notInName.ReplaceAllString(path.Base(t.PkgPath())+"."+t.Name(), "_")
	if other, taken := g.named[name]; taken && other != t {
		name = notInName.ReplaceAllString(t.PkgPath()+"."+t.Name(), "_")
	}
	g.named[name] = t
	return name
}

// source returns the source of t's package; it is empty outside the module.
func (g *generator) source(t reflect.Type) *source {
	pkg := t.PkgPath()
	if g.sources[pkg] == nil {
		g.sources[pkg] = &source{}
		if rel, ok := strings.CutPrefix(pkg+"/", module+"/"); ok {
			if src, err := readSource(filepath.Join(g.root, rel)); err != nil {
				g.err = cmp.Or(g.err, err)
			} else {
				g.sources[pkg] = src
			}
		}
	}
	return g.sources[pkg]
}

func (g *generator) comment(t reflect.Type, field string) string {
	name, _, _ := strings.Cut(t.Name(), "[")
	if field != "" {
		name += "." + field
	}
	return g.source(t).docs[name]
}

// mapType gives the schema of a type whose JSON is not what its kind suggests,
// and nil for any other.
func (g *generator) mapType(t reflect.Type) *jsonschema.Schema {
	switch t {
	case reflect.TypeFor[identity.Digest]():
		if g.meta.Optional {
			return &jsonschema.Schema{Type: "string", Pattern: looseDigestPattern}
		}
		return &jsonschema.Schema{Type: "string", Pattern: digestPattern}
	case reflect.TypeFor[time.Time]():
		return &jsonschema.Schema{Type: "string", Pattern: timePattern}
	case reflect.TypeFor[json.Number]():
		return &jsonschema.Schema{Type: "number"}
	}
	switch pointer := reflect.PointerTo(t); {
	case t.Kind() == reflect.String && len(g.source(t).values[t.Name()]) > 0:
		g.enums[g.name(t)] = g.enum(t)
		return &jsonschema.Schema{Ref: defsPrefix + g.name(t)}
	case t.Kind() != reflect.Struct && pointer.Implements(reflect.TypeFor[json.Marshaler]()):
		return &jsonschema.Schema{} // json.RawMessage and its like: anything
	case pointer.Implements(reflect.TypeFor[encoding.TextMarshaler]()):
		return &jsonschema.Schema{Type: "string"}
	case pointer.Implements(reflect.TypeFor[json.Unmarshaler]()) && pointer.Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		return &jsonschema.Schema{} // it is written as text or in a form of its own
	}
	return nil
}

func (g *generator) enum(t reflect.Type) *jsonschema.Schema {
	s := &jsonschema.Schema{Type: "string", Description: g.comment(t, "")}
	list := &s.Enum
	if strings.Contains(strings.ToLower(s.Description), "open set") {
		list = &s.Examples
	}
	for _, v := range g.source(t).values[t.Name()] {
		*list = append(*list, v.text)
		if v.doc != "" {
			s.Description += fmt.Sprintf("\n- `%s`: %s", v.text, v.doc)
		}
	}
	return s
}

// adjust walks a type and its schema together, to say what the reflector does
// not: which keys are required, and where encoding/json can write null.
func (g *generator) adjust(t reflect.Type, s *jsonschema.Schema) {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if s != nil && s.Ref != "" {
		s = g.defs[strings.TrimPrefix(s.Ref, defsPrefix)]
	}
	if s == nil || g.adjusted[s] || g.mapType(t) != nil {
		return
	}
	g.adjusted[s] = true
	switch t.Kind() {
	case reflect.Struct:
		s.Required = nil
		g.adjustFields(t, s, !g.meta.Optional)
	case reflect.Slice, reflect.Array:
		g.adjustValue(t.Elem(), s.Items, true)
	case reflect.Map:
		if s.PatternProperties != nil { // integer keys, which the reflector takes to be unsigned
			s.PatternProperties = map[string]*jsonschema.Schema{"^-?[0-9]+$": s.PatternProperties["^[0-9]+$"]}
			g.adjustValue(t.Elem(), s.PatternProperties["^-?[0-9]+$"], true)
		} else {
			g.adjustValue(t.Elem(), s.AdditionalProperties, true)
		}
	}
}

func (g *generator) adjustFields(t reflect.Type, s *jsonschema.Schema, require bool) {
	for field := range t.Fields() {
		tag := strings.Split(field.Tag.Get("json"), ",")
		switch embedded := field.Anonymous && tag[0] == ""; {
		case embedded && field.Type.Kind() == reflect.Struct:
			g.adjustFields(field.Type, s, require)
		case embedded && field.Type.Kind() == reflect.Pointer && field.Type.Elem().Kind() == reflect.Struct:
			g.adjustFields(field.Type.Elem(), s, false)
		default:
			key := cmp.Or(tag[0], field.Name)
			property, ok := s.Properties.Get(key)
			if !ok {
				continue
			}
			always := !slices.Contains(tag[1:], "omitempty") && !slices.Contains(tag[1:], "omitzero")
			if always && require && !slices.Contains(s.Required, key) {
				s.Required = append(s.Required, key)
			}
			g.adjustValue(field.Type, property, always)
		}
	}
}

// adjustValue adjusts s, and lets it be null if t can be nil and nil is written.
func (g *generator) adjustValue(t reflect.Type, s *jsonschema.Schema, nilIsWritten bool) {
	g.adjust(t, s)
	if k := t.Kind(); s == nil || !nilIsWritten || k != reflect.Pointer && k != reflect.Slice && k != reflect.Map {
		return
	}
	if s.Ref != "" {
		s.AnyOf, s.Ref = []*jsonschema.Schema{{Ref: s.Ref}, {Type: "null"}}, ""
	} else if s.Type != "" {
		s.Extras, s.Type = map[string]any{"type": []string{s.Type, "null"}}, ""
	}
}
