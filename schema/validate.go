package schema

import (
	"bytes"
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/benchrow/benchrow/internal/jsontree"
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

// Validator validates documents. A schema is compiled on its first use in the process,
// and never loaded from the disk or the network. The zero value is ready, and is safe
// for concurrent use.
type Validator struct {
	schemas compiledSchemas // nil for the embedded ones
}

// compiledSchemas gives each schema by its name. Compiling one takes longer than verifying a bundle.
type compiledSchemas map[string]func() (*jsonschema.Schema, error)

var builtIn = compileLater(embedded)

func compileLater(files fs.FS) compiledSchemas {
	all := compiledSchemas{}
	for _, name := range names(files) {
		all[name] = sync.OnceValues(func() (*jsonschema.Schema, error) {
			text, _ := get(files, name) // it was just listed
			return compile(text)
		})
	}
	return all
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
	// Numbers are float64 and not json.Number: the library would expand 1e999999 digit by digit.
	value, err := jsontree.Decode(doc, jsontree.Limits{MaxBytes: maxBytes, MaxDepth: maxDepth, MaxValues: maxValues})
	if err != nil {
		return nil, err
	}
	err = compiled.Validate(value)
	if failure, ok := err.(*jsonschema.ValidationError); ok { //nolint:errorlint // It is never wrapped.
		return problems(failure), nil
	}
	return nil, err
}

func (v *Validator) compile(name string) (*jsonschema.Schema, error) {
	schemas := v.schemas
	if schemas == nil {
		schemas = builtIn
	}
	if schemas[name] == nil {
		return nil, unknown(name, slices.Sorted(maps.Keys(schemas)))
	}
	compiled, err := schemas[name]()
	if err != nil {
		return nil, fmt.Errorf("schema %s: %w", name, err)
	}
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
	compiled, err := c.Compile(url)
	if err != nil {
		return nil, err
	}
	hasten(compiled, doc, doc, map[*jsonschema.Schema]bool{})
	return compiled, nil
}

func problems(failure *jsonschema.ValidationError) []Problem {
	found := leaves(nil, failure)
	slices.SortStableFunc(found, func(a, b *jsonschema.ValidationError) int {
		return slices.CompareFunc(a.InstanceLocation, b.InstanceLocation, compareSteps)
	})
	printer := message.NewPrinter(language.English)
	var list []Problem
	for _, leaf := range found[:min(len(found), maxProblems)] {
		if extra, ok := leaf.ErrorKind.(*kind.AdditionalProperties); ok {
			slices.Sort(extra.Properties)
		}
		p := Problem{Message: leaf.ErrorKind.LocalizedString(printer)}
		if len(p.Message) > maxMessageBytes {
			p.Message = strings.ToValidUTF8(p.Message[:maxMessageBytes], "") + "…"
		}
		for _, step := range leaf.InstanceLocation {
			p.Path += "/" + jsontree.Escape(step)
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
