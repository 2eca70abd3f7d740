package schema

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// Problem is one way in which a document departs from its schema. Both fields
// can hold text from the document.
type Problem struct {
	// Path is the JSON Pointer of the value; it is empty for the whole document.
	Path string `json:"path"`
	// Message says what is wrong with the value.
	Message string `json:"message"`
}

const (
	maxProblems     = 20
	maxMessageBytes = 400
	maxBytes        = 64 << 20
	maxDepth        = 64
	maxValues       = 1 << 20
)

// Validator validates documents. It compiles each schema once, on first use, and
// never loads one from the disk or the network. The zero value is ready, and is
// safe for concurrent use.
type Validator struct {
	files    fs.FS // nil for the embedded schemas
	mu       sync.Mutex
	compiled map[string]*compiledSchema
}

type compiledSchema struct {
	quick *shape
	full  func() (*jsonschema.Schema, error) // compiled only once a document needs it
}

// Validate returns the problems of doc under the named schema, sorted by path:
// at most 20, and then one that counts the rest. The error is for an unknown
// name, or a document that is not JSON or is beyond the limits of 64 MiB, 64
// levels of nesting and 2^20 values.
func (v *Validator) Validate(name string, doc []byte) ([]Problem, error) {
	compiled, err := v.compile(name)
	if err != nil {
		return nil, err
	}
	if compiled.quick.accepts(doc) {
		return nil, nil
	}
	return compiled.validate(doc)
}

func (c *compiledSchema) validate(doc []byte) ([]Problem, error) {
	full, err := c.full()
	if err != nil {
		return nil, err
	}
	if err := withinLimits(doc); err != nil {
		return nil, err
	}
	// Not json.Number: the library would expand 1e999999 digit by digit.
	var value any
	if err := json.Unmarshal(doc, &value); err != nil {
		return nil, fmt.Errorf("invalid JSON: %w", err)
	}
	err = full.Validate(value)
	if failure, ok := err.(*jsonschema.ValidationError); ok { //nolint:errorlint // It is never wrapped.
		return problems(failure), nil
	}
	return nil, err
}

func (v *Validator) compile(name string) (*compiledSchema, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if compiled := v.compiled[name]; compiled != nil {
		return compiled, nil
	}
	if v.files == nil {
		v.files = embedded
	}
	text, err := get(v.files, name)
	if err != nil {
		return nil, err
	}
	var root any
	if err := json.Unmarshal(text, &root); err != nil {
		return nil, fmt.Errorf("schema %s: %w", name, err)
	}
	compiled := &compiledSchema{newShape(root), sync.OnceValues(func() (*jsonschema.Schema, error) {
		full, err := compile(text)
		if err != nil {
			return nil, fmt.Errorf("schema %s: %w", name, err)
		}
		return full, nil
	})}
	if v.compiled == nil {
		v.compiled = map[string]*compiledSchema{}
	}
	v.compiled[name] = compiled
	return compiled, nil
}

func compile(text []byte) (*jsonschema.Schema, error) {
	doc, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		return nil, err
	}
	const url = "embedded:///schema.json"
	c := jsonschema.NewCompiler()
	c.UseLoader(jsonschema.SchemeURLLoader{}) // knows no scheme, not even file
	if err := c.AddResource(url, doc); err != nil {
		return nil, err
	}
	return c.Compile(url)
}

// withinLimits measures a document before any of it is decoded.
func withinLimits(doc []byte) error {
	if len(doc) > maxBytes {
		return fmt.Errorf("the document is over the limit of %d MiB", maxBytes>>20)
	}
	depth, values, inString := 0, 0, false
	for i := 0; i < len(doc); i++ {
		switch c := doc[i]; {
		case c == '"':
			inString = !inString
		case c == '\\':
			i++
		case inString:
		case c == '{' || c == '[':
			values++
			if depth++; depth > maxDepth {
				return fmt.Errorf("the document is nested beyond the limit of %d levels", maxDepth)
			}
		case c == '}' || c == ']':
			depth--
		case c == ',':
			values++
		}
	}
	if values > maxValues {
		return fmt.Errorf("the document is over the limit of %d values", maxValues)
	}
	return nil
}

func problems(failure *jsonschema.ValidationError) []Problem {
	found := leaves(nil, failure)
	slices.SortStableFunc(found, func(a, b *jsonschema.ValidationError) int {
		return slices.CompareFunc(a.InstanceLocation, b.InstanceLocation, compareSteps)
	})
	printer := message.NewPrinter(language.English)
	escape := strings.NewReplacer("~", "~0", "/", "~1")
	var list []Problem
	for _, leaf := range found[:min(len(found), maxProblems)] {
		if unknown, ok := leaf.ErrorKind.(*kind.AdditionalProperties); ok {
			slices.Sort(unknown.Properties)
		}
		p := Problem{Message: leaf.ErrorKind.LocalizedString(printer)}
		if len(p.Message) > maxMessageBytes {
			p.Message = strings.ToValidUTF8(p.Message[:maxMessageBytes], "") + "…"
		}
		for _, step := range leaf.InstanceLocation {
			p.Path += "/" + escape.Replace(step)
		}
		list = append(list, p)
	}
	if rest := len(found) - len(list); rest > 0 {
		list = append(list, Problem{Message: fmt.Sprintf("and %d more", rest)})
	}
	return list
}

// compareSteps puts array indexes in numeric order, and before keys.
func compareSteps(a, b string) int {
	digits := func(s string) int {
		if strings.Trim(s, "0123456789") == "" {
			return len(s)
		}
		return maxBytes
	}
	return cmp.Or(cmp.Compare(digits(a), digits(b)), cmp.Compare(a, b))
}

func leaves(found []*jsonschema.ValidationError, e *jsonschema.ValidationError) []*jsonschema.ValidationError {
	if len(e.Causes) == 0 {
		return append(found, e)
	}
	_, choice := e.ErrorKind.(*kind.AnyOf)
	before := len(found)
	for _, cause := range e.Causes {
		// That a faulty value is not null either helps nobody.
		if t, ok := cause.ErrorKind.(*kind.Type); ok && choice && len(found) > before && slices.Equal(t.Want, []string{"null"}) {
			continue
		}
		found = leaves(found, cause)
	}
	return found
}
