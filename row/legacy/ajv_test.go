package legacy

import (
	"encoding/json"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/internal/test/rowtest"
	"github.com/benchrow/benchrow/internal/test/testenv"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/schema"
)

// ajv gives the errors that a validator from another ecosystem finds in each file.
func ajv(t *testing.T, files []string) map[string][]string {
	t.Helper()
	module := filepath.Join(testenv.Root(), ".tools", "ajv", "node_modules", "ajv")
	program, err := exec.LookPath("node")
	if _, absent := os.Stat(module); err != nil || absent != nil {
		testenv.Missing(t, "ajv or node is not installed; scripts/ajv installs ajv")
	}
	schemas := t.TempDir()
	for _, name := range schema.Names() {
		text, err := schema.Get(name)
		if err == nil {
			err = os.WriteFile(filepath.Join(schemas, name), text, 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), program, append([]string{"testdata/ajv.js", module, schemas}, files...)...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	var errs map[string][]string
	if err == nil {
		err = json.Unmarshal(out, &errs)
	}
	if err != nil || len(errs) != len(files) {
		t.Fatalf("%v: %s%s", err, out, &stderr)
	}
	return errs
}

func TestSchemasInAjv(t *testing.T) {
	made := rowtest.Bundle(t, rowtest.Journal(t, rowtest.Options{Cards: 2, Streams: 2, Answers: "AB?A"}))
	fromOllama, _ := imported(t, nil, blanked(t))
	fromStrata, _ := imported(t, nil, own(t, "strata"))
	bundles := []string{made, fromOllama, fromStrata, rowtest.Bundle(t, rowtest.Journal(t, rowtest.Options{})[:4])}
	_ = filepath.WalkDir(filepath.Join(testenv.Root(), "row", "testdata"), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == row.JournalFile {
			bundles = append(bundles, filepath.Dir(path))
		}
		return nil // the folder may be absent
	})
	var files []string
	for _, dir := range bundles {
		files = append(files, filepath.Join(dir, row.RowFile), filepath.Join(dir, row.JournalFile))
	}
	sound := read(t, filepath.Join(made, row.RowFile))
	files = append(files, write(t, edit(t, sound, `/added_in_a_later_release=1`)))

	broken := map[string]string{} // the pointer at which each file must fail
	for _, change := range []string{`/verdict="splendid"`, `/runs/0/decode/value="fast"`, `/runs/0/prompt_sha256="abc"`, `/findings={}`} {
		broken[write(t, edit(t, sound, change))], _, _ = strings.Cut(change, "=")
	}
	journal := filepath.Join(t.TempDir(), row.JournalFile)
	if err := os.WriteFile(journal, []byte(`{"t_ns":"soon","time":"2026-01-01T00:00:00Z"}`), 0o600); err != nil {
		t.Fatal(err)
	}
	broken[journal] = "/t_ns"
	for file := range broken {
		files = append(files, file)
	}

	for file, errs := range ajv(t, files) {
		pointer, isBroken := broken[file]
		if isBroken && !slices.ContainsFunc(errs, func(e string) bool { return strings.HasPrefix(e, pointer+" ") }) {
			t.Errorf("a broken %s gave %q", pointer, errs)
		}
		if !isBroken && len(errs) > 0 {
			t.Errorf("%s: %q", file, errs)
		}
	}
}
