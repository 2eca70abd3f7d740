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

// Document is a file that has been read, for an owner that decodes its parts one by one.
type Document struct {
	// Root is the whole file.
	Root *jsontree.Value
	// Dir is the absolute folder that the file's paths start from; for a pipe, the working directory.
	Dir string
	// EncodingGuess is a warning, if the file's code page was guessed.
	EncodingGuess string

	path string
}

// Load reads the file at path, which may be a pipe, into the struct that into
// points to. Its extension gives the format; with neither .toml nor .json, the
// content does. After an error into may be partly filled.
func Load(path string, into any) (*Document, error) {
	text, guess, err := textfile.Read(path, MaxBytes)
	if err != nil {
		return nil, err
	}
	d := &Document{Dir: filepath.Dir(path), EncodingGuess: guess, path: path}
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || d.Dir == "/dev" || d.Dir == "/dev/fd" {
		d.Dir = "."
	}
	if d.Dir, err = filepath.Abs(d.Dir); err == nil {
		d.Root, err = parse(path, text)
	}
	if err != nil {
		return nil, textfile.In(path, err)
	}
	return d, d.Decode(d.Root, into)
}

// Of is [Load] for values that come from no file. Their paths start from the working directory.
func Of(root *jsontree.Value, into any) (*Document, error) {
	dir, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	d := &Document{Root: root, Dir: dir}
	return d, d.Decode(root, into)
}

// Decode lays a part of the document over what the pointer into points to.
func (d *Document) Decode(part *jsontree.Value, into any) error {
	target := reflect.ValueOf(into).Elem()
	return textfile.In(d.path, decoder{dir: d.Dir, root: target.Type()}.set(target, part, place{}))
}

func parse(name, text string) (*jsontree.Value, error) {
	switch ext := strings.ToLower(filepath.Ext(name)); {
	case strings.TrimSpace(text) == "": // more often a failed command than a wish for the defaults
		return nil, textfile.Errorf(0, "the file is empty; write your settings in it")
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
	// A folder named "ollama" beside a spec is not the engine.
	if info, err := os.Stat(path); tag == tagPath || err == nil && !info.IsDir() {
		return path, nil
	}
	return value, nil
}
