// Command genschemas writes the JSON Schemas in schema/json from the Go types.
// Run it from the root of the checkout, with `make generate`.
package main

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/benchrow/benchrow/internal/arms"
	"github.com/benchrow/benchrow/internal/tools/schemagen"
	"github.com/benchrow/benchrow/row"
)

type source struct {
	name  string
	value any
	meta  schemagen.Meta
}

func sources() []source {
	list := []source{
		{"row", row.Row{}, schemagen.Meta{Title: "benchrow row"}},
		{"journal", row.Event{}, schemagen.Meta{Title: "benchrow journal event"}},
		{"spec", arms.File{}, schemagen.Meta{Title: "benchrow spec", Closed: true, Optional: true}},
	}
	for _, arm := range arms.All() {
		list = append(list, source{arm.Kind, arm.Detail, schemagen.Meta{Title: "benchrow row: the detail of " + arm.Title}})
	}
	return list
}

func (s source) path(root string) string {
	return filepath.Join(root, "schema", "json", s.name+".schema.json")
}

func (s source) generate(root string) ([]byte, error) {
	s.meta.ID = "urn:benchrow:" + s.name + ":v1"
	return schemagen.Generate(root, s.value, s.meta)
}

func main() {
	for _, s := range sources() {
		text, err := s.generate(".")
		if err == nil {
			err = os.WriteFile(s.path("."), text, 0o644)
		}
		if err != nil {
			fmt.Fprintf(os.Stderr, "genschemas: %s: %v\n", s.name, err)
			os.Exit(1)
		}
	}
}
