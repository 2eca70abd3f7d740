package specfile

import (
	"os"
	"path/filepath"
	"reflect"

	"github.com/benchrow/benchrow/internal/jsontree"
	"github.com/benchrow/benchrow/internal/textfile"
)

// Document is a parsed file, for an owner that decodes its parts one by one.
type Document struct {
	// Root is the whole file.
	Root *jsontree.Value
	// Dir is the absolute folder that the file's paths start from.
	Dir string

	name string
}

// Read parses the file at path, within the limits of [Load].
func Read(path string) (*Document, error) {
	data, err := textfile.ReadBytes(path, MaxBytes)
	if err != nil {
		return nil, err
	}
	d := &Document{Dir: filepath.Dir(path), name: path}
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || d.Dir == "/dev" || d.Dir == "/dev/fd" {
		d.Dir = "."
	}
	text, err := textfile.Decode(data)
	if err == nil {
		d.Root, err = parse(path, text)
	}
	if err == nil {
		d.Dir, err = filepath.Abs(d.Dir)
	}
	if err != nil {
		return nil, textfile.In(path, err)
	}
	return d, nil
}

// Decode lays a part of the document over what the pointer into points to.
func (d *Document) Decode(part *jsontree.Value, into any) error {
	target := reflect.ValueOf(into).Elem()
	return textfile.In(d.name, decoder{dir: d.Dir, root: target.Type()}.set(target, part, place{}))
}
