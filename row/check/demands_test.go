package check

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/internal/test/rowtest"
	"github.com/benchrow/benchrow/internal/test/testenv"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/publish"
)

func write(t *testing.T, path, text string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func unmet(t *testing.T, path, policy string) string {
	t.Helper()
	d, err := ReadDemands(write(t, filepath.Join(t.TempDir(), "policy"), policy))
	if err != nil {
		t.Fatal(err)
	}
	r := Path(t.Context(), path, Policy{Demands: d})
	if r.BadSignature {
		r.Unmet = append(r.Unmet, Unmet{Demand: "signers"})
	}
	if !r.Consistent || r.OK != (len(r.Unmet) == 0) {
		t.Errorf("%s: %+v", policy, r)
	}
	return list(slices.Compact(each.Map(r.Unmet, func(u Unmet) string { return u.Demand })))
}

func TestEachDemandPassesAndFails(t *testing.T) {
	bundle := func(change func(*row.Event)) string {
		journal := rowtest.Journal(t, rowtest.Options{Depths: []int{64}, Repeats: 2, NotSimulated: true})
		for i := range journal {
			change(&journal[i])
		}
		return rowtest.Bundle(t, journal)
	}
	good := bundle(func(*row.Event) {})
	r := Path(t.Context(), good, Policy{})
	model := r.Model.SHA256[0].String()
	if r.Engine.Kind == "" || r.Figures[0].Of != "ladder 64" || r.Figures[0].String() != "100.0 tok/s" {
		t.Errorf("%+v", r.About)
	}
	strict := `{"depths": [64], "least_runs": 2, "fences": ["netns"], "pins": true, "default_thresholds": true, "real_hardware": true, "texts": true,
		"least_rules": 2, "forbid": ["host-busy"], "engines": ["` + r.Engine.Kind + `"], "models": ["` + strings.ToUpper(model) + `"]}`
	start := func(change func(*row.Start)) string {
		return bundle(func(e *row.Event) {
			if e.Start != nil {
				change(e.Start)
			}
		})
	}
	cut := rowtest.Bundle(t, rowtest.Journal(t, rowtest.Options{Depths: []int{64}, Repeats: 2})[:2])
	for _, c := range []struct{ path, policy, want string }{
		{good, strict, ""},
		{filepath.Join(good, row.RowFile), strict, "bundle"},
		{"../legacy/testdata/strata.json", "{}", "bundle"},
		{start(func(s *row.Start) { s.Simulated = true }), strict, "real_hardware"},
		{start(func(s *row.Start) { s.Thresholds.OutsideCPUShare = 0.99 }), strict, "default_thresholds"},
		{start(func(s *row.Start) { s.Simulated = true }), `forbid = ["simulated"]`, "forbid"},
		{start(func(s *row.Start) { s.Tags = []string{"by=me"} }), `tags = ["by"]`, ""},
		{bundle(func(e *row.Event) {
			if e.Plan != nil { // the name of a suite, without its work
				e.Plan.Suite = &row.SuitePlan{Name: row.SuiteQuick, Version: 1}
			}
		}), `suites = ["quick"]`, "suites"},
		{cut, "pins = true", "verdicts, pins"},
		{cut, `verdicts = ["void"]`, ""},
		{good, `whole_suite = true`, "whole_suite"},
		{good, `depths = [64, 128]`, "depths"},
		{good, `least_runs = 3`, "least_runs"},
		{good, `engines = ["other"]`, "engines"},
		{good, `fences = ["ip_filter"]`, "fences"},
		{good, `residency = ["whole"]`, "residency"},
		{good, `tags = ["by"]`, "tags"},
		{good, `signed = true`, "signed"},
		{good, `models = ["` + strings.Repeat("0", 64) + `"]`, "models"},
	} {
		if got := unmet(t, c.path, c.policy); got != c.want {
			t.Errorf("%s: unmet %q, want %q", c.policy, got, c.want)
		}
	}
}

func TestSignedCopyWithoutTexts(t *testing.T) {
	dir := t.TempDir()
	key, site := filepath.Join(dir, "key"), filepath.Join(dir, "site")
	if out, err := exec.Command(testenv.Tool(t, "ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", key).CombinedOutput(); err != nil {
		t.Fatal(err, string(out))
	}
	bundle := rowtest.Bundle(t, rowtest.Journal(t, rowtest.Options{Depths: []int{64}, Repeats: 2}))
	if _, err := publish.Site(t.Context(), []string{bundle}, publish.Options{Out: site, SignKey: key, NoTexts: true, AllowSimulated: true}); err != nil {
		t.Fatal(err)
	}
	public, _ := os.ReadFile(key + ".pub")
	allowed, nobody := write(t, key+".allowed", "me "+string(public)), write(t, key+".nobody", "")
	paths, _ := Expand([]string{site})
	for policy, want := range map[string]string{"signed = true": "", "texts = true": "texts", "signed = true\nsigners = '" + allowed + "'": "", "signers = '" + nobody + "'": "signers"} {
		if got := unmet(t, paths[0], policy); got != want {
			t.Errorf("%s: unmet %q, want %q", policy, got, want)
		}
	}
	for _, both := range [][2]string{{allowed, nobody}, {nobody, allowed}} {
		if Path(t.Context(), paths[0], Policy{Signers: both[0], Demands: &Demands{Signers: both[1]}}).OK {
			t.Errorf("one of %q overruled the other", both)
		}
	}
}

func TestAMistypedPolicyIsRefused(t *testing.T) {
	for policy, want := range map[string]string{
		"": "empty", "pin = true": "pins", `forbid = ["host_busy"]`: "no finding's code", `fences = ["net"]`: "netns", `suites = ["fast"]`: "quick/v1",
		`signers = ""`: "empty", `signers = "absent"`: "no file", `models = ["abc"]`: "64 digits", "least_runs = -1": "above 0", `verdicts = ["ok"]`: "incomplete",
	} {
		if _, err := ReadDemands(write(t, filepath.Join(t.TempDir(), "policy.toml"), policy)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %q", policy, err, want)
		}
	}
}

func TestTextStaysInItsCodeSpan(t *testing.T) {
	const text = "MARK` | MARK\n## MARK <b>@MARK [MARK](x) \\"
	f := []row.Finding{{Code: text, Severity: row.Warning, Message: text}}
	r := Result{Path: text, Error: text, Signer: text, Verdict: text, RowFindings: f, Unmet: []Unmet{{"tags", text}},
		About: About{ID: text, Engine: Engine{text, text}, Model: Model{Model: row.Model{Name: text}}, Hardware: []string{text, ""},
			Figures: []Figure{{text, "decode", row.Figure{Status: row.Void, Reason: text}}}}}
	var out strings.Builder
	if err := WriteMarkdown(&out, []Result{r}); err != nil {
		t.Fatal(err)
	}
	outside := regexp.MustCompile("`[^`|\n]+`").ReplaceAllString(out.String(), "")
	if strings.Count(out.String(), "@MARK") < 10 || strings.Contains(outside, "MARK") || strings.Contains(outside, "`") {
		t.Error(out.String())
	}
	if data, err := json.Marshal(Result{}); err != nil || strings.Contains(string(data), "engine") {
		t.Errorf("a path that is no bundle has %s, %v", data, err)
	}
}

func TestExpandTakesSitesAndSweeps(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, path := range strings.Fields(`site/index.html site/rows.md site/a/row.json site/a.zip site/broken/x site/.git/HEAD site/lone.json
		sweep/rows/a/row.json sweep/logs/a.log sweep/specs/a.json sweep/report.html posing/index.html posing/rows.md posing/row.json posing/a/row.json`) {
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			t.Fatal(err)
		}
		write(t, path, "")
	}
	for given, want := range map[string]string{
		"site": "site/a site/a.zip site/broken", "site/a site/index.html site/lone.json site/rows.md": "site/a site/lone.json", "site/index.html": "site/index.html",
		"sweep/": "sweep/rows/a", "sweep/logs sweep/report.html sweep/rows sweep/specs": "sweep/rows/a", "posing absent": "posing absent",
	} {
		if got, _ := Expand(strings.Fields(given)); filepath.ToSlash(strings.Join(got, " ")) != want {
			t.Errorf("%s: %q", given, got)
		}
	}
}

func TestLeastRunsCountsOnlyRunsWithARate(t *testing.T) {
	journal := rowtest.Journal(t, rowtest.Options{Depths: []int{64}, Repeats: 3})
	short := rowtest.Journal(t, rowtest.Options{Depths: []int{64}, Repeats: 3, OutputTokens: 3})
	// The last two replies end after three tokens.
	for i, q := range rowtest.Requests(short, row.WorkloadLadder)[1:] {
		long := rowtest.Requests(journal, row.WorkloadLadder)[i+1]
		q.Span.From, q.Span.To, q.MaxTokens, q.Report.Finish = long.Span.From, long.Span.From+q.Span.To-q.Span.From, long.MaxTokens, row.FinishStop
		*long = *q
	}
	copy(journal[len(journal)-1].Recount.Counts[2:], short[len(short)-1].Recount.Counts[2:])
	texts := short.Texts()
	for i, e := range journal {
		if q := e.Request; q != nil && q.Report.Finish == row.FinishStop {
			journal[i-1].Text = &row.Text{SHA256: q.OutputSHA256, Body: texts[q.OutputSHA256]}
		}
	}
	bundle := rowtest.Bundle(t, journal)
	for policy, want := range map[string]string{"depths = [64]\nleast_runs = 1": "", "depths = [64]\nleast_runs = 3": "least_runs", "least_runs = 2": "least_runs"} {
		if got := unmet(t, bundle, policy); got != want {
			t.Errorf("%q: got %q, want %q", policy, got, want)
		}
	}
}
