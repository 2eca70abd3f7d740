package compare_test

import (
	"encoding/csv"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/perf/benchfmt"

	"github.com/benchrow/benchrow/internal/test/rowtest"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/compare"
)

func exported(t *testing.T, format compare.Format, rows ...*row.Row) string {
	t.Helper()
	var b strings.Builder
	if err := compare.Export(&b, format, rows...); err != nil {
		t.Fatal(err)
	}
	return b.String()
}

func TestTheRealBenchstatReadsIt(t *testing.T) {
	t.Parallel()
	options := rowtest.Options{ID: "a", Label: "before", Jitter: 0.005, Cards: 1, Streams: 2, Answers: "AAB"}
	a := made(t, options)
	options.ID, options.Label, options.DecodeRate = "b", "after", 80
	b := made(t, options)
	dir := t.TempDir()
	for name, rows := range map[string][]*row.Row{"a": {a}, "b": {b}, "both": {a, b}} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(exported(t, compare.Benchstat, rows...)), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	slowdown := regexp.MustCompile(`Ladder/depth=64 .* -(19|20)\.\d+% \(p=0\.002 n=6\)`)
	for _, args := range [][]string{{filepath.Join(dir, "a"), filepath.Join(dir, "b")}, {"-col", "config", filepath.Join(dir, "both")}} {
		out, err := exec.CommandContext(t.Context(), "go", append([]string{"run", "golang.org/x/perf/cmd/benchstat"}, args...)...).CombinedOutput()
		if err != nil || !slowdown.Match(out) {
			t.Fatalf("benchstat %q: %v\n%s", args, err, out)
		}
		for _, want := range []string{"simulated: yes", "residency: whole", "clock: benchrow", "clock: engine", "prompts: ", "J/output-token", "throughput-tok/s", "accuracy"} {
			if !strings.Contains(string(out), want) {
				t.Errorf("benchstat %q does not show %q:\n%s", args, want, out)
			}
		}
	}
}

func TestBenchmarkTextHoldsOnlyVerifiedFigures(t *testing.T) {
	t.Parallel()
	r := made(t, rowtest.Options{ID: "a", Answers: "AB"})
	r.Label, r.Model.Name, r.Tasks[0].Name = "x\nBenchmarkForged 1 9 decode-tok/s", "m\nclock: forged", "my task/x-4"
	text := exported(t, compare.Benchstat, r, r, aborted(t, rowtest.Options{ID: "void"}), made(t, rowtest.Options{ID: "b", Repeats: 1}))
	var decode []float64
	for reader := benchfmt.NewReader(strings.NewReader(text), "export"); reader.Scan(); {
		switch record := reader.Result().(type) {
		case *benchfmt.SyntaxError:
			t.Error(record)
		case *benchfmt.Result:
			if v, ok := record.Value("decode-tok/s"); ok {
				decode = append(decode, v)
			}
			if _, parts := record.Name.Parts(); len(parts) != 1 || record.GetConfig("clock") == "forged" {
				t.Errorf("%s has the parts %q, and the clock %q", record.Name, parts, record.GetConfig("clock"))
			}
		}
	}
	if len(decode) != 7 || !slices.Equal(decode[:6], r.Groups[0].Decode.Values) {
		t.Errorf("decode rates %v in\n%s", decode, text)
	}
}

func TestCSV(t *testing.T) {
	t.Parallel()
	r := made(t, rowtest.Options{ID: "a"})
	r.Label, r.Model.Name = `=HYPERLINK("x","y")`, "\t@SUM(1)"
	records, err := csv.NewReader(strings.NewReader(exported(t, compare.CSV, r, aborted(t, rowtest.Options{ID: "-void"})))).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	seen := map[string]bool{}
	for _, record := range records[1:] {
		get := func(column string) string { return record[slices.Index(records[0], column)] }
		seen[get("status")] = true
		if verified := get("status") == "verified"; verified != (get("value") != "") || verified == (get("reason") != "") || !verified && get("min")+get("max") != "" {
			t.Errorf("status and value disagree: %q", record)
		}
		if get("clock") == "" || get("prompts") == "" || get("residency") == "" || get("simulated") != "true" {
			t.Errorf("a figure lacks its context: %q", record)
		}
		for _, cell := range record {
			if cell != "" && strings.ContainsAny(cell[:1], "=+-@\t\r") {
				t.Errorf("%q would be a formula", cell)
			}
		}
	}
	if !seen["verified"] || !seen["void"] || !seen["unavailable"] || records[1][1] != "'"+r.Label {
		t.Errorf("statuses %v, label %q", seen, records[1][1])
	}
}

func TestMarkdown(t *testing.T) {
	t.Parallel()
	r := made(t, rowtest.Options{ID: "a"})
	r.Label = "a|b\n<script>[x](http://y) \\|"
	text := exported(t, compare.Markdown, r, aborted(t, rowtest.Options{ID: "void"}), &row.Row{ID: "refused", State: row.Refused, Verdict: row.VerdictVoid})
	lines := strings.Split(text, "\n")[:5]
	for _, line := range lines {
		if n := strings.Count(regexp.MustCompile(`\\.`).ReplaceAllString(line, ""), "|"); n != 13 {
			t.Errorf("%d bars in %s", n, line)
		}
	}
	if strings.Contains(text, "<script") || strings.Contains(text, "[x]") {
		t.Errorf("markup got through: %s", lines[2])
	}
	for i, wants := range map[int][]string{2: {"SIMULATED", "| 64 | 6 |", "| 100.0 (100.0-100.0) |", "| CPU |"}, 3: {"not measured (void: ", "0 of 6"}, 4: {"not measured", "void (refused)"}} {
		for _, want := range wants {
			if !strings.Contains(lines[i], want) {
				t.Errorf("no %q in %s", want, lines[i])
			}
		}
	}
	if strings.Contains(lines[3], "100.0") {
		t.Errorf("a void row shows a figure: %s", lines[3])
	}
}
