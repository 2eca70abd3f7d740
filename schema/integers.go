package schema

import (
	"math"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// Three values in four of a journal are integers, and the library tests each by printing it and parsing that as a
// fraction. So where a schema asks for an integer and nothing else, a whole number passes here. Any other value
// goes to the library's own schema, which alone refuses and words the problem.

type integer struct{ schema *jsonschema.Schema }

func (n integer) Validate(ctx *jsonschema.ValidatorContext, v any) {
	if !isWhole(v) {
		ctx.AddErr(ctx.Validate(n.schema, v, nil))
	}
}

type integerItems struct{ schema *jsonschema.Schema }

func (n integerItems) Validate(ctx *jsonschema.ValidatorContext, v any) {
	items, _ := v.([]any)
	for i, item := range items {
		if !isWhole(item) {
			ctx.AddErr(ctx.Validate(n.schema, item, []string{strconv.Itoa(i)}))
		}
	}
}

func isWhole(v any) bool {
	number, ok := v.(float64)
	return ok && number == math.Trunc(number)
}

// hasten puts those two into a compiled schema, given its source and the document of which that is a part.
func hasten(s *jsonschema.Schema, source, doc any, seen map[*jsonschema.Schema]bool) {
	if s == nil || seen[s] {
		return
	}
	seen[s] = true
	if onlyInteger(source) {
		plain := *s
		s.Types, s.Extensions = nil, []jsonschema.SchemaExt{integer{&plain}}
		return
	}
	if items := member(source, "items"); onlyInteger(items) && s.PrefixItems == nil {
		s.Items2020, s.Extensions = nil, []jsonschema.SchemaExt{integerItems{s.Items2020}}
	} else {
		hasten(s.Items2020, items, doc, seen)
	}
	for name, property := range s.Properties {
		hasten(property, member(member(source, "properties"), name), doc, seen)
	}
	if ref, _ := member(source, "$ref").(string); strings.HasPrefix(ref, "#/$defs/") {
		hasten(s.Ref, member(member(doc, "$defs"), strings.TrimPrefix(ref, "#/$defs/")), doc, seen)
	}
}

func onlyInteger(source any) bool {
	keywords, _ := source.(map[string]any)
	for keyword := range keywords {
		if keyword != "type" && keyword != "description" {
			return false
		}
	}
	return keywords["type"] == "integer"
}

func member(v any, key string) any {
	object, _ := v.(map[string]any)
	return object[key]
}
