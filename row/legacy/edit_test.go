package legacy

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/internal/jsontree"
	"github.com/benchrow/benchrow/internal/test/testenv"
)

func read(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func own(t testing.TB, kind string) string { return read(t, filepath.Join("testdata", kind+".json")) }

func sample(t testing.TB, kind string) string {
	return read(t, testenv.Sample(t, "rows/"+kind+"-row.json"))
}

// blanked is our Ollama row as a publisher leaves it who blanks the UUIDs.
func blanked(t testing.TB) string {
	return strings.NewReplacer("GPU-big", "", "GPU-small", "").Replace(own(t, "ollama"))
}

func write(t testing.TB, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "row.json")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func tree(t testing.TB, text string) *jsontree.Value {
	t.Helper()
	v, err := jsontree.Parse([]byte(text), jsontree.Limits{})
	if err != nil {
		t.Fatal(err)
	}
	return v
}

// edit sets values in a document and keeps its repeated keys. Each change is
// POINTER=JSON, in which a step * is every child and #N is the child at N.
func edit(t testing.TB, text string, changes ...string) string {
	t.Helper()
	root := tree(t, text)
	for _, change := range changes {
		pointer, value, _ := strings.Cut(change, "=")
		targets := []node{{value: root}}
		for step := range strings.SplitSeq(pointer[1:], "/") {
			var next []node
			for _, parent := range targets {
				before := len(next)
				for i, child := range parent.children() {
					if step == "*" || step == child.key || step == "#"+strconv.Itoa(i) {
						next = append(next, child)
					}
				}
				if len(next) == before && parent.value.Kind == jsontree.Object {
					added := &jsontree.Value{Key: step}
					parent.value.Items = append(parent.value.Items, added)
					next = append(next, node{value: added})
				}
			}
			targets = next
		}
		if len(targets) == 0 {
			t.Fatalf("nothing is at %s", pointer)
		}
		for _, target := range targets {
			key := target.value.Key
			*target.value = *tree(t, value)
			target.value.Key = key
		}
	}
	return encode(root)
}

func encode(v *jsontree.Value) string {
	quote := func(s string) string { q, _ := json.Marshal(s); return string(q) }
	var parts []string
	switch v.Kind {
	case jsontree.String:
		return quote(v.Text)
	case jsontree.Array:
		for _, item := range v.Items {
			parts = append(parts, encode(item))
		}
		return "[" + strings.Join(parts, ",") + "]"
	case jsontree.Object:
		for _, m := range v.Items {
			parts = append(parts, quote(m.Key)+":"+encode(m))
		}
		return "{" + strings.Join(parts, ",") + "}"
	}
	return v.Text
}

// found audits a document, and gives each finding as "severity code path", sorted.
func found(t testing.TB, text string) []string {
	t.Helper()
	report, err := Audit(write(t, text))
	if err != nil {
		t.Fatal(err)
	}
	var all []string
	for _, f := range report.Findings {
		if f.Message == "" || f.Cure == "" || strings.Contains(f.Message, "NaN") {
			t.Errorf("a finding lacks its cause or its cure: %+v", f)
		}
		all = append(all, fmt.Sprint(f.Severity, " ", f.Code, " ", f.Path))
	}
	slices.Sort(all)
	return all
}
