package row_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/test/rowtest"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/workload"
)

// dropRuns removes requests with their counts and their digests in the plan, and unless told otherwise their texts.
func dropRuns(j row.Journal, keepTexts bool, match func(*row.Request) bool) row.Journal {
	gone, named := map[identity.Digest]bool{}, map[identity.Digest]bool{}
	j = without(j, func(e row.Event) bool {
		if q := e.Request; q != nil && match(q) {
			gone[q.PromptSHA256] = true
			return true
		} else if q != nil {
			named[q.PromptSHA256], named[q.OutputSHA256] = true, true
		}
		return false
	})
	plan, recount := planOf(j), last(j, func(e row.Event) bool { return e.Recount != nil }).Recount
	plan.Prompts = slices.DeleteFunc(plan.Prompts, func(p identity.Digest) bool { return gone[p] })
	recount.Counts = slices.DeleteFunc(recount.Counts, func(c row.Count) bool { return gone[c.PromptSHA256] })
	return without(j, func(e row.Event) bool { return e.Text != nil && !keepTexts && !named[e.Text.SHA256] })
}

func planOf(j row.Journal) *row.Plan {
	return last(j, func(e row.Event) bool { return e.Plan != nil }).Plan
}

// The released row has three repeats of two depths, of the probes and of two streams.
func TestEachTraceOfAMissingRunIsUsed(t *testing.T) {
	run := func(w row.Workload, repeat int) func(*row.Request) bool {
		return func(q *row.Request) bool { return q.Workload == w && (q.Repeat == repeat || repeat < 0) }
	}
	probes := func(q *row.Request) bool { return run("decode", -1)(q) || run("prefill", -1)(q) || run("ttft", -1)(q) }
	lastOfAll := func(q *row.Request) bool { return q.Repeat == 2 && q.Workload != "ttft" && q.Workload != "task" }
	noCommand := func(j row.Journal) { j[0].Start.Harness.Command = nil }
	for name, c := range map[string]struct {
		drop      func(*row.Request) bool
		keepTexts bool
		edit      func(row.Journal)
		says      string
	}{
		"a probe in the middle":   {drop: run("decode", 1), says: "decode lacks a request of run 2"},
		"the first at each depth": {drop: run("ladder", 0), says: "ladder 64 lacks a request of run 1"},
		"the last probe":          {drop: run("decode", 2), says: "decode ran 2 times, and by the other groups"},
		"the last TTFT probe":     {drop: run("ttft", 11), says: "ttft ran 11 times"},
		"the last batch":          {drop: run("concurrency", 2), says: "concurrency x2 ran 2 times"},
		"one kind of probe":       {drop: run("prefill", -1), says: "run together"},
		"all probes":              {drop: probes, says: "--probes"},
		"all streams":             {drop: run("concurrency", -1), says: "concurrency of 2"},
		"a depth":                 {drop: func(q *row.Request) bool { return q.Workload == "ladder" && q.Depth == 128 }, says: "depth 128"},
		"the last of every group": {drop: lastOfAll, says: "--repeats"},
		"the same, from a spec":   {drop: lastOfAll, keepTexts: true, edit: noCommand, says: "no request names"},
		"streams, from a spec":    {drop: run("concurrency", -1), edit: noCommand, says: "during the concurrency workload"},
		"against planned groups": {drop: lastOfAll, says: "the plan has 3", edit: func(j row.Journal) {
			noCommand(j)
			planOf(j).Groups = []row.PlannedGroup{{Workload: row.WorkloadLadder, Depth: 64, Runs: 3}}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			j := dropRuns(journalOf(t, released(t, "workloads")), c.keepTexts, c.drop)
			if c.edit != nil {
				c.edit(j)
			}
			dir := rowtest.Bundle(t, j)
			v := verify(t, dir)
			if !v.OK || v.Valid() || !slices.ContainsFunc(v.Row.Findings, func(f row.Finding) bool {
				return f.Code == row.CodeEvidenceMissing && strings.Contains(f.Message, c.says)
			}) {
				t.Fatalf("valid %t, %v, %v", v.Valid(), v.Findings, v.Row.Findings)
			}
			wantBar(t, "a median of what is left", v.Row.Groups[0].Prefill.Figure, row.Withheld, row.CodeEvidenceMissing)
			if lone := verify(t, filepath.Join(dir, row.RowFile)); !lone.OK {
				t.Errorf("the row alone: %v", lone.Findings)
			}
		})
	}
	if r := rowtest.Derive(t, journalOf(t, released(t, "workloads"))); rowtest.Count(r.Findings, row.CodeEvidenceMissing) > 0 {
		t.Errorf("the whole row: %v", r.Findings)
	}
}

// withItems gives a journal whose task asks these items.
func withItems(t *testing.T, items []workload.Item) row.Journal {
	j := rowtest.Journal(t, rowtest.Options{Depths: []int{64}, Repeats: 1, Answers: strings.Repeat("A", len(items))})
	tokenizer, _ := rowtest.Tokenizer(t)
	plan := &planOf(j).Tasks[0]
	plan.ItemsSHA256 = workload.Task{Items: items}.ItemsDigest()
	for i, q := range rowtest.Requests(j, row.WorkloadTask) {
		p := items[i].Prompt()
		*last(j, func(e row.Event) bool { return e.Text != nil && e.Text.SHA256 == q.PromptSHA256 }).Text = row.Text{SHA256: p.Digest(), Body: p.Text()}
		q.PromptSHA256, *q.Report.PromptTokens = p.Digest(), tokenizer.Count(p.Text())+rowtest.TemplateTokens
		plan.Items[i] = row.Item{Options: len(items[i].Options)}
		if answer := items[i].Answer; answer != nil {
			plan.Items[i].Answer = items[i].Letters()[*answer]
		}
	}
	recount, err := row.CountTokens(t.Context(), j, tokenizer)
	if err != nil {
		t.Fatal(err)
	}
	*recountOf(j) = *recount
	return j
}

func TestAnswerKeys(t *testing.T) {
	item := func(question string, options ...string) workload.Item {
		return workload.Item{Question: question, Options: options, Answer: new(1)}
	}
	var echoing []workload.Item
	for i := range 10 {
		echoing = append(echoing, item(fmt.Sprint("Which is ", i, "?\n\nA. this\nB. that"), "this", "that"))
	}
	for name, items := range map[string][]workload.Item{
		"plain":                    {item("Which?", "this", "that"), item("And now?\n", "", "é\n", "both")},
		"unlabelled":               {{Question: "Which?", Options: []string{"this", "that"}}, item("And now?", "Yes", "No")},
		"options in an option":     {item("Which?", "this\n\nA. or so", "that\nB. or so")},
		"a prompt in a question":   {item(item("Which?", "this", "that").Prompt().Text(), "Yes", "No")},
		"options in all questions": echoing,
	} {
		t.Run(name, func(t *testing.T) {
			j := withItems(t, items)
			if v := verify(t, rowtest.Bundle(t, j)); !v.Valid() || len(v.Findings) > 0 {
				t.Errorf("as it was run: %v, %v", v.Findings, v.Row.Findings)
			}
			planOf(j).Tasks[0].Items[0].Answer = "A"
			if v := verify(t, rowtest.Bundle(t, j)); v.Valid() || len(v.Findings) != 1 || v.Findings[0].Path != "/tasks/0/items_sha256" {
				t.Errorf("with an edited key: valid %t, %v", v.Valid(), v.Findings)
			}
		})
	}
	for _, answer := range []string{"", "A"} {
		j := journalOf(t, released(t, "workloads"))
		planOf(j).Tasks[0].Items[2].Answer = answer
		wantFault(t, verify(t, rowtest.Bundle(t, j)), row.CodeDerivationMismatch)
	}
}

func TestFilesThatOnlyChecksumsVouchFor(t *testing.T) {
	dir := smallBundle(t)
	if v := verify(t, dir); !slices.Equal(v.Unchecked, []string{"engine.log"}) {
		t.Errorf("unchecked: %v", v.Unchecked)
	}
	forge(t, dir, row.LogFile, "verdict valid", "verdict great")
	if v := verify(t, dir); !v.OK || !slices.Contains(v.Unchecked, row.LogFile) {
		t.Errorf("with an edited log, unchecked: %v", v.Unchecked)
	}

	var sums string
	for line := range strings.Lines(string(read(t, dir, row.SumsFile))) {
		if name := strings.Fields(line)[1]; !strings.HasSuffix(name, ".log") {
			sums += line
		} else if err := os.Remove(filepath.Join(dir, name)); err != nil {
			t.Fatal(err)
		}
	}
	for _, name := range []string{"index.html", "ROW.JSON", "Row.log"} {
		write(t, dir, name, nil)
		sums += identity.Sum(nil).String() + "  " + name + "\n"
	}
	write(t, dir, row.SumsFile, []byte(sums))
	if v := verify(t, dir); !v.OK || rowtest.Count(v.Findings, row.CodeForeignFile) != 3 || rowtest.Count(v.Findings, row.CodeEvidenceAbsent) != 2 {
		t.Errorf("with files added and logs removed: %v", v.Findings)
	}
}

func TestACureGoesOnlyToItsOwnFinding(t *testing.T) {
	j := rowtest.Journal(t, rowtest.Options{Depths: []int{64}, Repeats: 1})
	recountOf(j).Counts[1].FirstChunkTokens++
	dir := rowtest.Bundle(t, j)
	for i := range 210 {
		write(t, dir, fmt.Sprint("extra", i), nil)
	}
	_, model := rowtest.Tokenizer(t)
	v, err := row.Verify(t.Context(), dir, row.VerifyOptions{Model: model, Validator: &validator})
	if err != nil {
		t.Fatal(err)
	}
	if f := v.Findings[len(v.Findings)-1]; len(v.Findings) != 200 || f.Cure != f.Code.Cure() {
		t.Errorf("the last of %d findings is %v, with the cure %q", len(v.Findings), f, f.Cure)
	}
}

func TestLayoutsOfZips(t *testing.T) {
	dir := smallBundle(t)
	for _, path := range []string{
		zipOf(t, dir, "night/rows/r/", "night/", "night/rows/", "night/rows/r/", "night/.DS_Store", "__MACOSX/night/rows/r/._row.json"),
		zipOf(t, dir, `r\`), zipOf(t, dir, `rows\r\`, `rows\`), zipOf(t, dir, "./"),
	} {
		if v := verify(t, path); !v.OK {
			t.Errorf("findings %v", v.Findings)
		}
	}
	for _, extra := range []string{`r\row.json`, `r\..\evil`, "r/deeper/row.json", "row.json"} {
		wantFault(t, verify(t, zipOf(t, dir, "r/", extra)), row.CodeChecksumMismatch)
	}
	for says, path := range map[string]string{
		"several bundles":         filepath.Join("testdata", "v1", "sweep.zip"),
		"outside the archive's":   zipOf(t, dir, "../r/"),
		`"a.zip", which may be a`: zipOf(t, t.TempDir(), "", "a.zip"),
	} {
		if _, err := row.Verify(t.Context(), path, row.VerifyOptions{}); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("want %q, got %v", says, err)
		}
	}
}

func TestAnAnswerKeyWithoutTexts(t *testing.T) {
	for name, c := range map[string]struct {
		edit      func(row.Journal, *row.TaskPlan)
		ok, valid bool
	}{
		"as it was run": {func(row.Journal, *row.TaskPlan) {}, true, true},
		"an answer":     {func(_ row.Journal, p *row.TaskPlan) { p.Items[1].Answer = "B" }, false, false},
		"an id":         {func(_ row.Journal, p *row.TaskPlan) { p.Items[1].ID = "other" }, false, false},
		"an alias":      {func(j row.Journal, p *row.TaskPlan) { p.Items[1].ID = "user-0"; j.RenewKeys() }, true, true},
		"no digest":     {func(_ row.Journal, p *row.TaskPlan) { p.KeySHA256 = identity.Digest{} }, true, false},
		"version 1":     {func(j row.Journal, p *row.TaskPlan) { p.KeySHA256 = identity.Digest{}; asFirstVersion(j) }, true, true},
	} {
		j := rowtest.Journal(t, rowtest.Options{Depths: []int{64}, Repeats: 1, Answers: "AB"})
		plan, asked := &planOf(j).Tasks[0], rowtest.Requests(j, row.WorkloadTask)
		plan.KeySHA256 = plan.KeyDigest([]identity.Digest{asked[0].PromptSHA256, asked[1].PromptSHA256})
		c.edit(j, plan)
		end := j[len(j)-1]
		j = append(without(j, func(e row.Event) bool { return e.Text != nil }), row.Event{At: end.At, Time: end.Time, Redacted: &row.Redaction{TextsLeftOut: true}})
		if v := verify(t, rowtest.Bundle(t, j)); v.OK != c.ok || v.Valid() != c.valid {
			t.Errorf("%s: consistent %t, valid %t, %v", name, v.OK, v.Valid(), v.Findings)
		}
	}
}

func TestUnknownFieldsAreListed(t *testing.T) {
	dir := smallBundle(t)
	forge(t, dir, row.RowFile, `"host": {`, `"best": {"status": "verified", "value": 9, "unit": "tok/s"}, "host": {"gpu": "H100",`)
	for _, path := range []string{dir, filepath.Join(dir, row.RowFile)} {
		if v := verify(t, path); !v.OK || !slices.Contains(v.Unchecked, "row.json#/best") || !slices.Contains(v.Unchecked, "row.json#/host/gpu") {
			t.Errorf("%s: unchecked %v, %v", path, v.Unchecked, v.Findings)
		}
	}
}

func TestAnUnsealedJournalOfNewerRules(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, row.JournalFile, fmt.Appendf(nil, `{"start":{"rules":%d}}`+"\n", row.RulesVersion+1))
	if v := verify(t, dir); !v.TooNew || len(v.Findings) != 1 || v.Findings[0].Code != row.CodeTooNew {
		t.Errorf("%+v", v)
	}
}
