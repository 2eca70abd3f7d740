package main

import (
	"bytes"
	"testing"

	"github.com/benchrow/benchrow/internal/test/testenv"
	"github.com/benchrow/benchrow/schema"
)

func TestSchemasFollowTheTypes(t *testing.T) {
	for _, s := range sources() {
		want, err := s.generate(testenv.Root())
		if err != nil {
			t.Fatal(err)
		}
		if got, err := schema.Get(s.name); err != nil || !bytes.Equal(got, want) {
			t.Errorf("the %s schema has drifted from its types; run `make generate`", s.name)
		}
	}
	if got, want := len(schema.Names()), len(sources()); got != want {
		t.Errorf("%d schemas are embedded, and %d are generated", got, want)
	}
}
