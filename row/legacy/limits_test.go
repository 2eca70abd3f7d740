package legacy

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/internal/jsontree"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/schema"
)

func marshal(t testing.TB, v any) string {
	t.Helper()
	data, err := json.Marshal(v)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func repeated(item string, n int) string { return "[" + strings.Repeat(item+",", n-1) + item + "]" }

func TestWhatIsRefused(t *testing.T) {
	strata := func(rest string) string { return `{"kind":"strata","row_id":"x",` + rest + "}" }
	for name, c := range map[string]struct {
		text string
		want error
	}{
		"a log":        {"row one started", ErrUnknownFormat},
		"an array":     {"[]", ErrUnknownFormat},
		"another kind": {`{"kind":"other","row_id":"x"}`, ErrUnknownFormat},
		"cut off":      {own(t, "strata")[:200], ErrUnknownFormat},
		"deep":         {strata(`"a":` + strings.Repeat("[", maxDepth) + strings.Repeat("]", maxDepth)), jsontree.ErrLimit},
		"many values":  {strata(`"a":` + repeated("0", maxValues)), jsontree.ErrLimit},
		"many runs":    {strata(`"runs":` + repeated("{}", maxRuns+1)), jsontree.ErrLimit},
		"many cards":   {edit(t, own(t, "ollama"), "/posture_before/boards_on_bus="+repeated(`""`, maxCards+1)), jsontree.ErrLimit},
		"a long key":   {strata(`"` + strings.Repeat("k", maxPointerBytes) + `":0`), jsontree.ErrLimit},
	} {
		if _, err := Audit(write(t, c.text)); !errors.Is(err, c.want) {
			t.Errorf("%s: %v", name, err)
		}
	}
	if _, err := Audit(write(t, own(t, "strata")+strings.Repeat(" ", maxBytes))); err == nil {
		t.Error("a file beyond the limit was read")
	}
	if _, err := Audit(t.TempDir()); err == nil {
		t.Error("a folder was read")
	}
}

// fullest is a file at the limits, with a finding and a claim for nearly every value.
func fullest(t testing.TB) string {
	runs := repeated(`{"eval_count":1,"decode_tok_s":9,"prefill_tok_s":9,"x":0}`, maxRuns)
	var tasks []string
	for i := range maxTasks {
		tasks = append(tasks, fmt.Sprintf(`"t%d":{"summary":{"n":1000},"posture_start":{"card":{}},"posture_end":{"card":{}}}`, i))
	}
	return edit(t, own(t, "ollama"), `/probes/prefill={}`, "/probes/*/runs="+runs, "/tasks_run={"+strings.Join(tasks, ",")+"}",
		"/posture_before/boards_on_bus="+repeated(`"0, , `+strings.Repeat("n", 60_000)+`, 0"`, maxCards))
}

func BenchmarkAuditAtTheLimits(b *testing.B) {
	path := write(b, fullest(b))
	b.ReportAllocs()
	for b.Loop() {
		if _, err := Audit(path); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkImportAtTheLimits(b *testing.B) {
	text := fullest(b)
	for b.Loop() {
		imported(b, nil, text)
	}
}

// FuzzImport holds that whatever can be imported gives a readable journal and
// a row that fits the schema and is not valid.
func FuzzImport(f *testing.F) {
	f.Add([]byte(own(f, "strata")))
	f.Add([]byte(own(f, "ollama")))
	f.Add([]byte(blanked(f)))
	f.Add([]byte(`{"arm_id":"a","model":1,"started":"2026-01-01T00:00:00Z","":1,"":{"k":1,"K":2,"k":3},"tasks_run":{"":{},"":[]}}`))
	validator := &schema.Validator{}
	f.Fuzz(func(t *testing.T, data []byte) { checkImportable(t, validator, data) })
}

func checkImportable(t *testing.T, validator *schema.Validator, data []byte) {
	doc, err := parse(data)
	if err != nil {
		return
	}
	journal, err := convert(doc)
	if err != nil {
		if !row.HasError(audit(doc).Findings) && !bytes.Contains(data, []byte("withheld")) {
			t.Fatalf("it passes the audit, but: %v", err)
		}
		return
	}
	fits := func(name, text string) {
		if problems, err := validator.Validate(name, []byte(text)); err != nil || len(problems) > 0 {
			t.Fatalf("%s: %v, %v", name, err, problems)
		}
	}
	var lines bytes.Buffer
	for _, e := range journal {
		line := marshal(t, e)
		fits("journal", line)
		lines.WriteString(line + "\n")
	}
	if journal, err = row.ReadJournal(&lines); err != nil {
		t.Fatal(err)
	}
	r, err := row.Derive(journal)
	if err != nil || r.Verdict == row.VerdictValid {
		t.Fatal(err, r)
	}
	fits("row", marshal(t, r))
}

// Byte mutations seldom keep JSON whole, so this puts an odd value in each place in turn.
func TestOddValuesAnywhere(t *testing.T) {
	odd := []string{"null", "-1", "0", "1e15", "1e-320", `"withheld-x"`, `"\u001b"`, "[]", "[[]]", `{"":1,"":2}`, "true"}
	validator, turn := &schema.Validator{}, 0
	for _, text := range []string{own(t, "strata"), blanked(t)} {
		root := tree(t, text)
		walk(node{value: root}, func(n node) {
			was := *n.value
			*n.value, turn = *tree(t, odd[turn%len(odd)]), turn+1
			checkImportable(t, validator, []byte(encode(root)))
			*n.value = was
		})
	}
}
