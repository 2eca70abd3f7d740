package legacy

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/benchrow/benchrow/internal/files"
	"github.com/benchrow/benchrow/row"
)

// ErrUnknownFormat means that a file is in neither reference format.
var ErrUnknownFormat = errors.New("not a row in a reference format")

// Format names a reference format.
type Format string

// The reference formats.
const (
	Strata Format = "strata-reference"
	Ollama Format = "ollama-reference"
)

// Report is the outcome of an audit.
type Report struct {
	// Format is the file's format.
	Format Format
	// Recomputed counts the stated figures that were worked out again from others.
	Recomputed int
	// Findings have paths that point into the file; [row.HasError] tells whether it failed.
	Findings []row.Finding
}

// Audit holds a file against itself and against benchrow's default thresholds.
// Its faults are findings; the error is for a file that cannot be audited.
func Audit(path string) (*Report, error) {
	doc, err := load(path)
	if err != nil {
		return nil, err
	}
	return audit(doc), nil
}

// sourceFile is the name of the imported file in its bundle.
const sourceFile = "source.json"

// Import writes a file as a sealed bundle, which keeps the file byte for byte
// as source.json and has the audit's findings among its own. dir must be absent
// or empty; otherwise the error wraps [row.ErrOccupied].
func Import(ctx context.Context, path, dir string, views ...row.View) (*row.Row, error) {
	doc, err := load(path)
	if err != nil {
		return nil, err
	}
	journal, err := convert(doc)
	if err != nil {
		return nil, fmt.Errorf("%s cannot be imported: %w", path, err)
	}
	// row.Create would replace a refused row, and an import is no retry of one.
	if entries, _ := os.ReadDir(dir); len(entries) > 0 {
		return nil, fmt.Errorf("%w: nothing in %s is overwritten; choose a new or empty folder", row.ErrOccupied, dir)
	}
	w, err := row.Create(dir)
	if err != nil {
		return nil, err
	}
	var r *row.Row
	if err = errors.Join(w.Append(journal...), w.Attach(sourceFile, doc.data)); err == nil {
		r, err = w.Seal(ctx, views...)
	}
	if err = errors.Join(err, w.Close()); err != nil {
		discard(dir, views)
		return nil, fmt.Errorf("cannot write the bundle %s: %w", dir, err)
	}
	return r, nil
}

// discard removes what a failed import wrote, so that it can be tried again.
func discard(dir string, views []row.View) {
	names := []string{row.SumsFile, row.RowFile, row.JournalFile, row.LogFile, sourceFile}
	for _, view := range views {
		names = append(names, filepath.Base(view.Name))
	}
	for _, name := range names {
		_ = os.Remove(filepath.Join(dir, name)) // most were never written
	}
}

func load(path string) (*document, error) {
	data, err := files.Read(path, maxBytes)
	if err != nil {
		return nil, err
	}
	doc, err := parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return doc, nil
}
