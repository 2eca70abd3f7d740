package schema

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/santhosh-tekuri/jsonschema/v6"
)

func TestIntegersAreJudgedAsTheLibraryAloneJudgesThem(t *testing.T) {
	const text = `{"properties": {"one": {"type": "integer"}, "least": {"type": "integer", "minimum": 1}, "ref": {"$ref": "#/$defs/n", "maximum": 9},
		"list": {"type": "array", "items": {"type": "integer"}, "maxItems": 2}, "bounded": {"items": {"type": "integer", "minimum": 1}},
		"pair": {"prefixItems": [{"type": "string"}], "items": {"type": "integer"}}}, "$defs": {"n": {"type": "integer"}}}`
	source, _ := jsonschema.UnmarshalJSON(strings.NewReader(text))
	c := jsonschema.NewCompiler()
	if err := c.AddResource("plain.json", source); err != nil {
		t.Fatal(err)
	}
	plain, hastened := c.MustCompile("plain.json"), validator(text)
	for _, key := range []string{"one", "least", "ref", "list", "bounded", "pair"} {
		for _, n := range strings.Fields(`0 -0 7 -7 10 7.0 7.5 1e3 1e-3 1e300 5e-324 9007199254740993 4503599627370495.5 "7" true null {} []`) {
			for _, form := range []string{"N", "[N]", "[1, N]", `["a", N]`, "[N, 1, N]"} {
				doc := []byte(`{"` + key + `": ` + strings.ReplaceAll(form, "N", n) + `}`)
				var value any
				if err := json.Unmarshal(doc, &value); err != nil {
					t.Fatal(err)
				}
				var want []Problem
				if failure, ok := plain.Validate(value).(*jsonschema.ValidationError); ok { //nolint:errorlint // It is never wrapped.
					want = problems(failure)
				}
				if got, err := hastened.Validate("test", doc); err != nil || !cmp.Equal(want, got) {
					t.Errorf("%s: got %v, %v; want %v", doc, got, err, want)
				}
			}
		}
	}
}
