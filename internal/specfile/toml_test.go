package specfile

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/pelletier/go-toml/v2"
	"pgregory.net/rapid"
)

// The library's own decoder says which documents are TOML, and what they hold.
func TestTOMLAgreesWithItsLibrary(t *testing.T) {
	agree := func(t rapid.TB, text string) {
		var want, got any
		refusal := toml.Unmarshal([]byte(text), &want)
		tree, err := parseTOML(text)
		if (err == nil) != (refusal == nil) {
			t.Fatalf("%q: got %v, and the library says %v", text, err, refusal)
		}
		if err == nil {
			data, _ := json.Marshal(want)
			if json.Unmarshal(data, &want) != nil || json.Unmarshal(tree.JSON(), &got) != nil || !cmp.Equal(want, got) {
				t.Fatalf("%q: got %s, want %s", text, tree.JSON(), data)
			}
		}
	}
	var lines []string
	for _, key := range []string{"a", "b", "a.b", "a.b.c", "b.c"} {
		lines = append(lines, "["+key+"]\n", "[["+key+"]]\n", key+" = 1\n", key+" = {}\n", key+" = [{}]\n")
	}
	for _, first := range lines {
		for _, second := range lines {
			for _, third := range lines {
				agree(t, first+second+third)
			}
		}
	}
	for _, value := range strings.Fields(`0 -0 +1 010 -01 0x1F 0X1F -0x1 0x_1 0o17 0b11 1_000 1__0 1_ _1 1. .5 1.e3 1e 1e_3 01.5 1_0.0_1 1._5 1E+03
		{b.c=1,b.d=2} {b={},b.d=2} {b=1,b=2} [[1],["a"]] "\q" 'a`) {
		agree(t, "a = "+value)
	}
}

func TestANoBreakSpaceIsNamed(t *testing.T) {
	for _, text := range []string{"a\u00a0= 1", "a =\u00a01", "\u00a0a = 1", "a = 1\u00a0"} {
		if _, err := parseTOML(text); err == nil || strings.Contains(err.Error(), "U+00C2") || !strings.Contains(err.Error(), "no-break") {
			t.Errorf("%q: %v", text, err)
		}
	}
}
