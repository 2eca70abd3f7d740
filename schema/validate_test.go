package schema

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
)

const runsSchema = `{"type": "object", "required": ["runs"],
	"properties": {"runs": {"type": "array", "items": {"type": "object", "properties": {
		"sha256": {"type": "string", "pattern": "^[0-9a-f]{64}$"}, "tokens": {"type": "integer"},
		"a/b": {"anyOf": [{"$ref": "#/$defs/figure"}, {"type": "null"}]}}}}},
	"$defs": {"figure": {"type": "object", "properties": {"status": {"enum": ["verified", "void"]}, "value": {"type": "number"}}}}}`

func validator(schema string) *Validator {
	return &Validator{schemas: compileLater(fstest.MapFS{"json/test.schema.json": {Data: []byte(schema)}})}
}

func TestLeafCauses(t *testing.T) {
	v := validator(runsSchema)
	var users sync.WaitGroup
	for doc, want := range map[string][]Problem{
		`{"runs": [{"a/b": null, "new": 1}]}`: nil,
		`{}`:                                  {{"", "missing property 'runs'"}},
		`{"runs": [{"tokens": 1.5, "a/b": {"status": "fine"}}]}`: {
			{"/runs/0/a~1b/status", "value must be one of 'verified', 'void'"},
			{"/runs/0/tokens", "got number, want integer"},
		},
	} {
		users.Go(func() {
			got, err := v.Validate("test", []byte(doc))
			if diff := cmp.Diff(want, got); err != nil || diff != "" {
				t.Error(doc, err, diff)
			}
		})
	}
	users.Wait()
}

func TestProblemsAreCapped(t *testing.T) {
	got, err := validator(runsSchema).Validate("test", []byte(`{"runs": [`+strings.Repeat("1,", 49)+`1]}`))
	if err != nil || len(got) != maxProblems+1 || got[10].Path != "/runs/10" || got[maxProblems].Message != "and 30 more" {
		t.Error(got, err)
	}
}

func TestRefusals(t *testing.T) {
	v := validator(runsSchema)
	for _, doc := range []string{`{`, `{} {}`, `1e999999`, strings.Repeat("[", 65) + strings.Repeat("]", 65), "[" + strings.Repeat("0,", maxValues) + "0]"} {
		if _, err := v.Validate("test", []byte(doc)); err == nil {
			t.Errorf("%.20s was accepted", doc)
		}
	}
	if _, err := v.Validate("../test", nil); !errors.Is(err, ErrUnknown) || !strings.HasSuffix(err.Error(), "are test") {
		t.Error(err)
	}
}

func TestNothingIsLoadedFromDisk(t *testing.T) {
	path := filepath.Join(t.TempDir(), "other.json")
	if err := os.WriteFile(path, []byte(`{}`), 0o644); err != nil {
		t.Fatal(err)
	}
	if _, err := validator(`{"$ref": "file://`+filepath.ToSlash(path)+`"}`).Validate("test", []byte(`{}`)); err == nil {
		t.Error("a schema was read from disk")
	}
}

func TestEmbeddedSchemasCompile(t *testing.T) {
	var v Validator
	for _, name := range Names() {
		if problems, err := v.Validate(name, []byte(`1`)); err != nil || len(problems) == 0 {
			t.Errorf("%s: a number gave %v, %v", name, problems, err)
		}
	}
}

func FuzzValidate(f *testing.F) {
	f.Add([]byte(`{"runs": [{"sha256": "\"[", "tokens": 1e3, "a/b": {"value": 1}}]}`))
	v := validator(runsSchema)
	f.Fuzz(func(t *testing.T, doc []byte) {
		if problems, err := v.Validate("test", doc); err == nil && !json.Valid(doc) || len(problems) > maxProblems+1 {
			t.Error(problems, err)
		}
	})
}

// BenchmarkValidate validates a document of 25 KB.
func BenchmarkValidate(b *testing.B) {
	run := `{"sha256": "` + strings.Repeat("ab", 32) + `", "tokens": 4038, "a/b": {"status": "verified", "value": 240.2}}`
	doc := []byte(`{"runs": [` + strings.Repeat(run+",", 175) + run + `]}`)
	v := validator(runsSchema)
	b.SetBytes(int64(len(doc)))
	for b.Loop() {
		if problems, err := v.Validate("test", doc); err != nil || problems != nil {
			b.Fatal(problems, err)
		}
	}
}
