// Package schema holds the JSON Schemas (draft 2020-12) of benchrow's files, and
// validates documents against them.
//
// A schema gives only the shape of a document. It does not see duplicate keys,
// and it does not show that a row's figures follow from its journal.
package schema

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
)

//go:embed all:json
var embedded embed.FS

const (
	folder = "json/"
	suffix = ".schema.json"
)

// ErrUnknown is wrapped by the error for a name that has no schema.
var ErrUnknown = errors.New("no such schema")

// Names returns the names of the schemas, sorted.
func Names() []string { return names(embedded) }

// Get returns the text of a schema.
func Get(name string) ([]byte, error) { return get(embedded, name) }

func names(files fs.FS) []string {
	found, _ := fs.Glob(files, folder+"*"+suffix)
	for i, path := range found {
		found[i] = strings.TrimSuffix(strings.TrimPrefix(path, folder), suffix)
	}
	slices.Sort(found)
	return found
}

func get(files fs.FS, name string) ([]byte, error) {
	data, err := fs.ReadFile(files, folder+name+suffix)
	if err != nil {
		return nil, unknown(name, names(files))
	}
	return data, nil
}

func unknown(name string, known []string) error {
	return fmt.Errorf("%w: %.80q; the schemas are %s", ErrUnknown, name, strings.Join(known, ", "))
}
