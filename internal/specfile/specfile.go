// Package specfile reads a TOML or JSON file into a struct, strictly, with
// errors that name the line and the cure. It checks keys and types; whether
// the values make sense is for the struct's owner to say.
//
// Keys are the fields' json tags, in both formats, and are case-sensitive.
// Embedded structs are flattened. A key that is absent or null leaves its field
// as it was, so a caller sets defaults first. Tables merge into structs and
// maps; a list replaces the slice. A time.Duration is written as "90s".
//
// A spec tag marks a string, or a slice of strings, as a path:
//
//	spec:"path"            "~/" is expanded, and a relative path is taken from the file's folder
//	spec:"path-if-exists"  the same, but a relative path only if a file is there
package specfile

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"

	"github.com/benchrow/benchrow/internal/jsontree"
	"github.com/benchrow/benchrow/internal/textfile"
)

// The limits of a spec, besides jsontree.MaxDepth and jsontree.MaxKeys.
const (
	MaxBytes = 1 << 20
	// MaxItems bounds the items of one list.
	MaxItems = 10_000
)

// Load reads the file at path, which may be a pipe, into the struct that into
// points to. Paths in a pipe are taken from the working directory.
func Load(path string, into any) error {
	data, err := textfile.ReadBytes(path, MaxBytes)
	if err != nil {
		return err
	}
	dir := filepath.Dir(path)
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || dir == "/dev" || dir == "/dev/fd" {
		dir = "."
	}
	return textfile.In(path, decode(path, dir, data, into))
}

// Decode is Load for a file already read. The name appears in errors, its
// folder is where paths start, and its extension gives the format; with neither
// .toml nor .json, the content does. After an error into may be partly filled.
func Decode(name string, data []byte, into any) error {
	return textfile.In(name, decode(name, filepath.Dir(name), data, into))
}

func decode(name, dir string, data []byte, into any) error {
	target := reflect.ValueOf(into)
	if target.Kind() != reflect.Pointer || target.IsNil() {
		return fmt.Errorf("cannot decode into %T: not a pointer", into)
	}
	if len(data) > MaxBytes {
		return textfile.Errorf(0, "larger than the limit of %d MiB; check that it is the right file", MaxBytes>>20)
	}
	text, err := textfile.Decode(data)
	if err != nil {
		return err
	}
	// An empty file is more often a failed command than a wish for the defaults.
	if strings.TrimSpace(text) == "" {
		return textfile.Errorf(0, "the file is empty; write a spec in it, or leave it out")
	}
	root, err := parse(name, text)
	if err != nil {
		return err
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return err
	}
	d := decoder{dir: dir, root: target.Type().Elem()}
	return d.set(target.Elem(), root, place{})
}

func parse(name, text string) (*jsontree.Value, error) {
	switch ext := strings.ToLower(filepath.Ext(name)); {
	case ext == ".yaml" || ext == ".yml":
		return nil, textfile.Errorf(0, "YAML is not read; write the spec as TOML or JSON")
	case ext == ".toml" && startsAsJSON(text):
		return nil, textfile.Errorf(0, "this looks like JSON; rename it to end in .json")
	case ext != ".json" && !startsAsJSON(text):
		return parseTOML(text)
	}
	values, err := jsontree.ParseLenient(text)
	switch {
	case err != nil:
		return nil, err
	case len(values) == 0:
		return nil, textfile.Errorf(0, "only comments; a JSON spec is one object, {...}")
	case len(values) > 1:
		return nil, textfile.Errorf(values[1].Line, "more follows the end of the spec; a JSON spec is one object, {...}")
	}
	return values[0], nil
}

// startsAsJSON looks at the first line that is no comment. No TOML document
// starts with a brace or a slash.
func startsAsJSON(text string) bool {
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			return line[0] == '{' || line[0] == '/'
		}
	}
	return false
}

// The values of the spec tag.
const (
	tagPath         = "path"
	tagPathIfExists = "path-if-exists"
)

// resolve applies a spec tag to a string. The result is absolute where it is a
// path, so that a program beside the spec is never looked for on PATH.
func resolve(value, tag, dir string) (string, error) {
	if value == "" || tag != tagPath && tag != tagPathIfExists || filepath.IsAbs(value) {
		return value, nil
	}
	if value == "~" || len(value) > 1 && value[0] == '~' && os.IsPathSeparator(value[1]) {
		home, err := os.UserHomeDir()
		return filepath.Join(home, value[1:]), err
	}
	// The ".." of a folder reached through a link is the real folder's parent.
	if strings.HasPrefix(filepath.Clean(value), "..") {
		if real, err := filepath.EvalSymlinks(dir); err == nil {
			dir = real
		}
	}
	path := filepath.Join(dir, value)
	if tag == tagPath || exists(path) {
		return path, nil
	}
	return value, nil
}

// exists ignores folders: one named "ollama" beside a spec is not the engine.
func exists(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir()
}
