package row_test

import (
	"archive/zip"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/benchrow/benchrow/internal/test/rowtest"
	"github.com/benchrow/benchrow/row"
)

var updateGolden = flag.Bool("update", false, "write testdata/rules.golden again")

// released unpacks a bundle of the first release, and returns its folder.
func released(t *testing.T, name string) string {
	t.Helper()
	archive, err := zip.OpenReader(filepath.Join("testdata", "v1", "bundles", name+".zip"))
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	if err := errors.Join(os.CopyFS(dir, archive), archive.Close()); err != nil {
		t.Fatal(err)
	}
	return filepath.Join(dir, name)
}

func releasedNames(t *testing.T) []string {
	paths, _ := filepath.Glob(filepath.Join("testdata", "v1", "bundles", "*.zip"))
	if len(paths) == 0 {
		t.Fatal("no released bundles")
	}
	for i, path := range paths {
		paths[i] = strings.TrimSuffix(filepath.Base(path), ".zip")
	}
	return paths
}

func journalOf(t *testing.T, dir string) row.Journal {
	t.Helper()
	j, err := row.ReadJournal(strings.NewReader(string(read(t, dir, row.JournalFile))))
	if err != nil {
		t.Fatal(err)
	}
	return j
}

// eachString visits the strings of decoded JSON in order, and stores what visit returns.
func eachString(path string, node any, visit func(path, text string) string) any {
	switch node := node.(type) {
	case string:
		return visit(path, node)
	case []any:
		for i := range node {
			node[i] = eachString(fmt.Sprintf("%s/%d", path, i), node[i], visit)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(node)) {
			node[key] = eachString(path+"/"+key, node[key], visit)
		}
	}
	return node
}

func marshal(t *testing.T, v any) string {
	t.Helper()
	data, err := json.Marshal(v)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func decoded(t *testing.T, text string) (tree any) {
	t.Helper()
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&tree); err != nil {
		t.Fatal(err)
	}
	return tree
}

func TestACorrectionCondemnsNoOlderBundle(t *testing.T) {
	dir := released(t, "held-stream") // whose engine made 100 tok/s
	v := verify(t, dir)
	if !v.OK || v.Valid() || v.Row.Verdict != row.VerdictValid || rowtest.Count(v.Findings, row.CodeSuperseded) == 0 {
		t.Fatalf("ok %t, valid %t, findings %v", v.OK, v.Valid(), v.Findings)
	}
	wantValue(t, "the row's own decode", v.Row.Runs[1].Decode, 151.8, 0.001)
	r, _, err := row.Load(t.Context(), dir, row.VerifyOptions{Validator: &validator})
	if err != nil || rowtest.Count(r.Findings, row.CodeSuperseded) == 0 {
		t.Fatalf("loaded: %v, %v", r, err)
	}
	if rate, ok := r.Runs[1].Decode.Get(); ok && rate > 103 {
		t.Errorf("readers get the uncorrected %g tok/s", rate)
	}

	if v := verify(t, released(t, "cards")); !v.Valid() || rowtest.Count(v.Findings, row.CodeSuperseded) > 0 {
		t.Errorf("an undisturbed row loses figures by its age: %v", v.Findings)
	}
}

func TestNoVersionGetsAWeakerCheck(t *testing.T) {
	old := released(t, "cards")
	forge(t, old, row.RowFile, "Made-up CPU", "Another CPU")
	wantFault(t, verify(t, old), row.CodeDerivationMismatch)

	downgraded := smallBundle(t)
	forge(t, downgraded, row.RowFile, fmt.Sprintf(`"rules": %d`, row.RulesVersion), `"rules": 1`)
	wantFault(t, verify(t, downgraded), row.CodeDerivationMismatch)
}

// derivedProse matches the places where the rules, as against the journal, may have written a sentence.
var derivedProse = regexp.MustCompile(`^/(findings|admission|residency|ceiling|runs|probe_runs|groups|tasks|energy/windows)/(.*/)?(message|cure|reason|mismatch|source)$`)

// To reword today's code is to have an old row that says something else.
func TestOlderProseMayBeReworded(t *testing.T) {
	for _, name := range releasedNames(t) {
		dir := released(t, name)
		stated := string(read(t, dir, row.RowFile))
		forge(t, dir, row.RowFile, stated, marshal(t, eachString("", decoded(t, stated), func(path, text string) string {
			if derivedProse.MatchString(path) && strings.Contains(text, " ") {
				return "in other words"
			}
			return text
		})))
		if v := verify(t, dir); !v.OK || strings.Contains(marshal(t, []*row.Row{v.Row, v.Current}), "in other words") {
			t.Errorf("%s: ok %t, or prose is shown from the file: %v", name, v.OK, v.Findings)
		}
	}
	today := smallBundle(t)
	forge(t, today, row.RowFile, verify(t, today).Row.Residency.Reason, "in other words")
	wantFault(t, verify(t, today), row.CodeDerivationMismatch)
}

func TestTheFirstDefaultsNeverChange(t *testing.T) {
	dir := released(t, "cards")
	if diff := cmp.Diff(journalOf(t, dir)[0].Start.Thresholds, row.FirstThresholds()); diff != "" {
		t.Errorf("the defaults of version 1 changed; give a new default to a new version:\n%s", diff)
	}
	if v := verify(t, dir); !v.OK || rowtest.Count(v.Row.Findings, row.CodeThresholdLoosened) > 0 {
		t.Errorf("a row with the defaults of its day: %v, %v", v.Findings, v.Row.Findings)
	}
}

// Verifying compares the prose of today's rows, so even a reworded cure is a change of the rules.
func TestTodaysRulesAreAsRecorded(t *testing.T) {
	lines := []string{fmt.Sprint("rules ", row.RulesVersion), "defaults " + marshal(t, row.DefaultThresholds())}
	for _, name := range releasedNames(t) {
		r := rowtest.Derive(t, journalOf(t, released(t, name)))
		lines = append(lines, "", fmt.Sprintf("%s: %s, %s", name, r.State, r.Verdict))
		for _, f := range r.Findings {
			lines = append(lines, fmt.Sprintf("%s %s %s: %s | %s", f.Severity, f.Code, f.Path, f.Message, f.Cure))
		}
		for _, run := range slices.Concat(r.Runs, r.ProbeRuns) {
			lines = append(lines, fmt.Sprintf("%s %d run %d: %s; %s; %s; %s; %s", run.Workload, run.Depth, run.Repeat, run.Decode, run.Prefill, run.TTFT, run.DecodeEngine, run.PrefillEngine))
		}
		for _, g := range r.Groups {
			lines = append(lines, fmt.Sprintf("%s: %s; %s; %s", g.Name(), g.Decode, g.Prefill, g.TTFT))
		}
		for _, task := range r.Tasks {
			lines = append(lines, fmt.Sprintf("task %s: %s; %s; %s", task.Name, task.Accuracy, task.Brier, task.JoulesPerDecision))
		}
		lines = append(lines, fmt.Sprintf("energy: %s; %s; %s", r.Energy.IdleResident, r.Energy.PerOutputToken, r.Energy.PerPromptToken))
		r.Findings = nil
		said := map[string]bool{}
		eachString("", decoded(t, marshal(t, r)), func(path, text string) string {
			if derivedProse.MatchString(path) && strings.Contains(text, " ") && !said[text] {
				said[text], lines = true, append(lines, path+": "+text)
			}
			return text
		})
	}
	if *updateGolden {
		write(t, "testdata", "rules.golden", []byte(strings.Join(lines, "\n")+"\n"))
	}
	want := strings.Split(strings.TrimSuffix(string(read(t, "testdata", "rules.golden")), "\n"), "\n")
	if diff := cmp.Diff(want, lines); diff != "" {
		t.Errorf("The rules give other rows than before. If version %d is released, its bundles would fail: raise RulesVersion, "+
			"and guard all but prose with d.rules. Then, or if it is not released, run: go test ./row -run TodaysRules -update\n%s", row.RulesVersion, diff)
	}
}
