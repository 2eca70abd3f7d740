package legacy

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/schema"
)

// imported imports a document, and gives the bundle with its verification.
func imported(t testing.TB, validator *schema.Validator, text string) (string, *row.Verification) {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "bundle")
	if _, err := Import(t.Context(), write(t, text), dir); err != nil {
		t.Fatal(err)
	}
	v, err := row.Verify(t.Context(), dir, row.VerifyOptions{Validator: validator})
	if err != nil || !v.OK || len(v.Findings) > 0 {
		t.Fatalf("the bundle does not verify: %v, %+v", err, v)
	}
	return dir, v
}

func claimsOf(v *row.Verification) map[string]row.ImportedClaim {
	claims := map[string]row.ImportedClaim{}
	for _, c := range v.Journal[len(v.Journal)-1].Imported.Claims {
		claims[c.Source] = c
	}
	return claims
}

func walk(n node, visit func(node)) {
	visit(n)
	for _, child := range n.children() {
		walk(child, visit)
	}
}

func everyRow(t *testing.T, test func(t *testing.T, text string)) {
	for _, kind := range []string{"ollama", "strata"} {
		t.Run("our "+kind, func(t *testing.T) { test(t, own(t, kind)) })
		t.Run("published "+kind, func(t *testing.T) { test(t, sample(t, kind)) })
	}
}

func TestImportVerifiesNothing(t *testing.T) {
	validator := &schema.Validator{}
	everyRow(t, func(t *testing.T, text string) {
		dir, v := imported(t, validator, text)
		if v.Row.Verdict != row.VerdictIncomplete || read(t, filepath.Join(dir, v.Row.Imported.File)) != text {
			t.Errorf("verdict %s, or the source was changed", v.Row.Verdict)
		}
		figures := 0
		walk(node{value: tree(t, read(t, filepath.Join(dir, row.RowFile)))}, func(n node) {
			if status := n.get("status").text(); n.get("unit").present() {
				figures++
				if status != "withheld" || n.get("reason").text() != "imported" || n.get("value").present() {
					t.Errorf("%s is %s", n.path, encode(n.value))
				}
			}
		})
		if figures < 30 || len(v.Row.Findings) != len(found(t, text))+1 {
			t.Errorf("%d figures, and findings %v", figures, v.Row.Findings)
		}
	})
}

// A value must be in a claim, or in an event, which would then change with it.
func TestNoValueIsLost(t *testing.T) {
	everyRow(t, func(t *testing.T, text string) {
		doc, err := parse([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		journal, err := convert(doc)
		if err != nil {
			t.Fatal(err)
		}
		claimed := map[string]bool{}
		for _, c := range journal[len(journal)-1].Imported.Claims {
			claimed[c.Source] = true
		}
		events := func() string {
			c := newConverter(doc)
			c.events(doc.format)
			return marshal(t, c.journal)
		}
		before := events()
		var check func(n node)
		check = func(n node) {
			if claimed[n.path] {
				return
			}
			for _, child := range n.children() {
				check(child)
			}
			if len(n.children()) == 0 && n.path != "/started" {
				was := *n.value
				if n.time().IsZero() {
					n.value.Text = "7" + was.Text
				} else {
					n.value.Text = "2100" + was.Text[len("2100"):]
				}
				if events() == before {
					t.Errorf("%s is in no claim and no event", n.path)
				}
				*n.value = was
			}
		}
		check(node{value: doc.root})
	})
}

func TestEveryKeyHasAPlaceOrAReason(t *testing.T) {
	everyRow(t, func(t *testing.T, text string) {
		doc, err := parse([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		walk(node{value: doc.root}, func(n node) {
			if _, _, listed := lookup(doc.format, n.path); !listed && len(n.children()) == 0 {
				t.Errorf("%s has no mapping", n.path)
			}
		})
	})
}

func TestEveryPlaceIsInTheRowSchema(t *testing.T) {
	text, err := schema.Get("row")
	if err != nil {
		t.Fatal(err)
	}
	root := node{value: tree(t, string(text))}
	resolve := func(n node) node {
		if name, ok := strings.CutPrefix(n.get("$ref").text(), "#/$defs/"); ok {
			return root.get("$defs", name)
		}
		return n
	}
	for _, m := range slices.Concat(mappings[Strata], mappings[Ollama]) {
		if (m.to == "") == (m.dropped == "") {
			t.Errorf("%s needs a place or a reason", m.from)
		}
		n := root
		for _, step := range strings.Split(m.to, "/")[1:] {
			if step == "#" {
				n = resolve(n).get("items")
			} else {
				n = resolve(n).get("properties", step)
			}
		}
		if !n.present() {
			t.Errorf("a row has no %s", m.to)
		}
	}
}

func TestBothCardsSurviveBlankKeys(t *testing.T) {
	_, v := imported(t, nil, edit(t, blanked(t), `/surprise={"a/b":[1e999,"withheld-x"]}`))
	first, loaded := v.Row.Posture[0].Snapshot.Cards, v.Row.Posture[1].Snapshot.Cards
	got := []any{
		first[0].UUID, first[0].Name, *first[0].PowerLimitWatts, first[0].PowerDrawWatts == nil, *loaded[0].Processes[0].Bytes / mib,
		first[1].UUID, first[1].Name, *first[1].PowerLimitWatts, first[1].BusID, *loaded[1].Processes[0].Bytes / mib,
	}
	want := []any{"gpu-0", "Big Card", 250.0, true, int64(2100), "gpu-1", "Small Card", 120.0, "withheld-bus", int64(800)}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	claims := claimsOf(v)
	for source, want := range map[string]string{
		"/pin/bench_growth_per_board_mib":  `/residency/at_ready/cards {"gpu-0":2100,"gpu-1":800}`,
		"/instrument/harness":              `/identity/pins "withheld-digest"`,
		"/posture_before/card/power.draw":  `/posture "[N/A]"`,
		"/probes/ttft/runs/1/ttft_s":       "/probe_runs/3/ttft 0.2",
		"/tasks_run/sums/summary/accuracy": "/tasks/0/accuracy 0.5",
		"/surprise/a~1b/0":                 ` "1e999"`,
		"/surprise/a~1b/1":                 ` "withheld-x"`,
	} {
		if got := claims[source].Place + " " + string(claims[source].Value); got != want {
			t.Errorf("the claim of %s is %s, want %s", source, got, want)
		}
	}
	if run := v.Row.ProbeRuns[3]; run.Workload != row.WorkloadTTFT || *run.PromptTokens != 310 || run.StartSeconds != 91 {
		t.Errorf("%+v", run)
	}
	if len(v.Row.Tasks) != 1 || v.Row.Tasks[0].N != 2 || len(v.Row.Energy.Windows) != 2 {
		t.Errorf("tasks %+v, windows %+v", v.Row.Tasks, v.Row.Energy.Windows)
	}
}

func TestStrataRowTakesItsPlaces(t *testing.T) {
	_, v := imported(t, nil, own(t, "strata"))
	r, last := v.Row, v.Row.Runs[2]
	got := []any{r.ID, r.Model.Name, r.Engine.Options.ContextTokens, *r.Engine.Exit.Code, r.Ceiling.RoundsPerSecond, r.Ceiling.WindowTokens,
		r.Prompts.Count, last.Depth, *last.PromptTokens, last.PromptSHA256.String()[:4], len(r.FencesHeld), string(r.Residency.Verdict), string(r.Residency.Claim.Verdict)}
	want := []any{"made-up-strata", "tiny.gguf", 8192, 0, 200.0, 4, 3, 4096, 4020, "cccc", 0, "unknown", "whole"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if c := claimsOf(v)["/runs/1/decode"]; c.Place != "/runs/1/decode" || string(c.Value) != "310.5" {
		t.Errorf("%+v", c)
	}
}

func TestImportNeverOverwrites(t *testing.T) {
	// A refused row is the one that a retry of a run may replace.
	dir, v := imported(t, nil, edit(t, own(t, "strata"), `/state="refused"`))
	before := read(t, filepath.Join(dir, row.SumsFile))
	_, err := Import(t.Context(), "testdata/ollama.json", dir)
	if v.Row.Verdict != row.VerdictVoid || !errors.Is(err, row.ErrOccupied) || read(t, filepath.Join(dir, row.SumsFile)) != before {
		t.Errorf("verdict %s, error %v", v.Row.Verdict, err)
	}
}

func TestFailedImportLeavesNothing(t *testing.T) {
	dir := t.TempDir()
	broken := row.View{Name: "view.txt", Render: func(io.Writer, *row.Row, row.Journal) error { return io.ErrShortWrite }}
	if _, err := Import(t.Context(), "testdata/strata.json", dir, broken); !errors.Is(err, io.ErrShortWrite) {
		t.Errorf("a failing view: %v", err)
	}
	if _, err := Import(t.Context(), write(t, edit(t, own(t, "strata"), `/started="noon"`)), dir); err == nil || !strings.Contains(err.Error(), "RFC 3339") {
		t.Errorf("no start: %v", err)
	}
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}
