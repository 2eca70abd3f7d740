package schemagen

import (
	"bytes"
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/test/testenv"
	"github.com/benchrow/benchrow/internal/tools/schemagen/testdata/sample"
)

func generate(t *testing.T, v any, meta Meta) []byte {
	t.Helper()
	text, err := Generate(testenv.Root(), v, meta)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func validate(t *testing.T, schema, doc []byte) error {
	t.Helper()
	parsed, _ := jsonschema.UnmarshalJSON(bytes.NewReader(schema))
	c := jsonschema.NewCompiler()
	if err := c.AddResource("test.json", parsed); err != nil {
		t.Fatal(err)
	}
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(doc))
	if err != nil {
		t.Fatal(err)
	}
	return c.MustCompile("test.json").Validate(value)
}

func TestGolden(t *testing.T) {
	const golden = "testdata/sample.schema.json"
	got := generate(t, sample.Record{}, Meta{ID: "urn:test:sample", Title: "Sample"})
	if os.Getenv("UPDATE_GOLDEN") != "" {
		if err := os.WriteFile(golden, got, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, _ := os.ReadFile(golden)
	if diff := cmp.Diff(string(want), string(got)); diff != "" {
		t.Errorf("set UPDATE_GOLDEN=1 to accept:\n%s", diff)
	}
}

func TestAcceptsWhatGoWrites(t *testing.T) {
	for _, v := range []any{
		sample.Record{Status: sample.Bad, Code: "new", Counts: map[int]*int{-1: nil}, Parent: &sample.Record{Status: sample.Good}},
		identity.ReadHost(),
		&identity.Pin{SHA256: identity.Sum(nil)},
	} {
		doc, _ := json.Marshal(v)
		if err := validate(t, generate(t, v, Meta{Closed: true}), doc); err != nil {
			t.Error(err)
		}
	}
}

func TestOptions(t *testing.T) {
	digest := `{"digest": "sha256:` + strings.Repeat("AB", 32) + `"}`
	for _, tc := range []struct {
		meta  Meta
		doc   string
		valid bool
	}{
		{Meta{}, `{}`, false},
		{Meta{Optional: true}, `{"unknown": 1}`, true},
		{Meta{Optional: true, Closed: true}, `{"parent": {"unknown": 1}}`, false},
		{Meta{Optional: true}, `{"status": "fine"}`, false},
		{Meta{Optional: true}, `{"at": "yesterday"}`, false},
		{Meta{Optional: true}, digest, true},
	} {
		if err := validate(t, generate(t, sample.Record{}, tc.meta), []byte(tc.doc)); (err == nil) != tc.valid {
			t.Errorf("%+v, %s: %v", tc.meta, tc.doc, err)
		}
	}
}

func TestUnsupportedTypes(t *testing.T) {
	type withChannel struct{ C chan int }
	for _, v := range []any{nil, 1, withChannel{}} {
		if _, err := Generate(testenv.Root(), v, Meta{}); err == nil {
			t.Errorf("%T has a schema", v)
		}
	}
}
