package community_test

import (
	"encoding/csv"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/internal/files"
	"github.com/benchrow/benchrow/internal/test/rowtest"
	"github.com/benchrow/benchrow/internal/test/testenv"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/strata"
	"github.com/benchrow/benchrow/strata/community"
)

// journal makes up a row of Strata, with three runs of one depth unless o says otherwise.
func journal(t *testing.T, o rowtest.Options, args ...string) row.Journal {
	t.Helper()
	if o.NotSimulated = true; o.Depths == nil {
		o.Depths, o.Repeats = []int{64}, 3
	}
	args = append([]string{"--pack", "/home/marisolq/Strata-data/packs/iq3_s", "--kv", "int8"}, args...)
	detail, err := json.Marshal(strata.Detail{Args: args, Starts: []strata.Start{{GPU: "NVIDIA GeForce RTX 5090"}}, Residency: strata.Residency{Verdict: "unknown"}})
	testenv.Check(t, err)
	j := rowtest.Journal(t, o)
	j[0].Start.Kind, j[0].Start.Host.Hostname = strata.Kind, "heron-box"
	for _, e := range j {
		if e.Claim != nil {
			e.Claim.Detail = detail
			e.Claim.Config = row.Config{EngineArgs: args, Env: []string{"STRATA_HIPBLASLT_TUNING=/home/marisolq/tables/gfx1100.txt", "MY_PROJECT=kingfisher-plans"}}
		}
	}
	return j
}

func write(t *testing.T, o community.Options, journals ...row.Journal) (*community.Result, error) {
	t.Helper()
	var paths []string
	for _, j := range journals {
		paths = append(paths, rowtest.Bundle(t, j))
	}
	return community.Write(t.Context(), paths, o)
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	testenv.Check(t, err)
	return string(data)
}

func readme(t *testing.T, notes []string, journals ...row.Journal) (text string, result *community.Result) {
	t.Helper()
	result, err := write(t, community.Options{Out: t.TempDir(), Notes: notes}, journals...)
	testenv.Check(t, err)
	return read(t, result.Dir, community.ReadmeFile), result
}

func has(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Fatalf("no %q in\n%s", want, text)
		}
	}
}

func TestTheTableHasTheEnginesRates(t *testing.T) {
	j := journal(t, rowtest.Options{Label: "default", Depths: []int{64}, Repeats: 5})
	runs := rowtest.Requests(j, row.WorkloadLadder)
	for i, q := range runs {
		q.Report.PromptSeconds = new(float64(*q.Report.PromptTokens) / float64(5000+100*i)) // the client's rate is 4000
	}
	runs[3].Error, runs[4].Report.CachedTokens = "the engine stopped", new(60)
	text, result := readme(t, nil, j)
	has(t, text, "# Community benchmark on NVIDIA GeForce RTX 5090\n", "\n## Hardware and software\n", "\n## Model and configuration\n", "\n## Method\n", "\n## Correctness and limitations\n",
		"| default, ladder 64 | 83 | 0 | 64 | 3 | 5100 (5000-5200) | 100.0 (100.0-100.0) |",
		"| default, ladder 64, reusing a prefix | 83 | 60 | 64 | 1 | not measured | 100.0 |",
		"reusing a prefix (1 run)", "| 4000 (4000-4000) |", "ladder 64, run 4: stream-incomplete: the engine stopped")

	records, err := csv.NewReader(strings.NewReader(read(t, result.Dir, community.RunsFile))).ReadAll()
	testenv.Check(t, err)
	for name, want := range map[string]string{"engine_prompt_tok_s": "5000,5100,5200,,", "fresh_tokens": "83,83,83,83,23", "engine_decode_ms": "630,630,630,630,630"} {
		var got []string
		for _, record := range records[1:] {
			got = append(got, record[slices.Index(records[0], name)])
		}
		if strings.Join(got, ",") != want {
			t.Errorf("%s is %q; want %s", name, got, want)
		}
	}
}

func TestFidelityIsReported(t *testing.T) {
	j := journal(t, rowtest.Options{})
	plan := j[slices.IndexFunc(j, func(e row.Event) bool { return e.Plan != nil })].Plan
	plan.Fidelity = &row.FidelityPlan{Mode: row.FidelityOutputs, Reference: row.FidelitySource{ID: "theirs"}, Prompts: 1}
	end := slices.IndexFunc(j, func(e row.Event) bool { return e.End != nil })
	led := j[end]
	led.End, led.Led = nil, &row.Led{Name: "one", Ranks: []int{1, 1, 2, 1}}
	text, _ := readme(t, nil, slices.Insert(j, end, led))
	has(t, text, "Fidelity to `theirs`: same best token 0.750", "Nothing else about the answers")
}

func TestSettingsAreShownAndNeverMerged(t *testing.T) {
	void := journal(t, rowtest.Options{ID: "c", DecodeRate: 777})
	for _, e := range void {
		if e.Claim != nil {
			e.Claim.Settings[0].Got = new("4096")
		}
	}
	text, _ := readme(t, []string{"storage: NVMe, *fast*", "Calibration: none", "It was a hot day"},
		journal(t, rowtest.Options{ID: "a", Label: "default", Streams: 2, Answers: "AAB"}),
		journal(t, rowtest.Options{ID: "b", Label: "tuned | <b>", DecodeRate: 125}, "--pool-workers", "4"), void)
	has(t, text, "| 1: default, ladder 64 | 83 | 0 | 64 | 3 | 4082 (4082-4082) | 100.0 ", `| 2: tuned \| &lt;b&gt;, ladder 64 | 83 | 0 | 64 | 3 | 4082 (4082-4082) | 125.0 `,
		"&gt;. `--pool-workers 4`\n", "/tables/gfx1100.txt", "concurrency x2: each stream is a run", "2 of 3 right", "Configuration 3: Q4\\_0. The row is void",
		`- Storage: NVMe, \*fast\* (as the author states)`, "- Calibration: none (as", "- The author notes: It was a hot day")
	for _, private := range []string{"marisolq", "heron-box", "kingfisher", "777.0"} {
		if strings.Contains(text, private) {
			t.Errorf("%s is in\n%s", private, text)
		}
	}
}

func TestAReportSurvivesStratasRepository(t *testing.T) {
	git, repository, clone := testenv.Tool(t, "git"), t.TempDir(), t.TempDir()
	j := journal(t, rowtest.Options{Cards: 2})
	t.Chdir(repository)
	result, err := write(t, community.Options{}, j)
	testenv.Check(t, err)
	if !regexp.MustCompile(`^2026-01-02-community-2x-[a-z0-9-]+$`).MatchString(result.Dir) || !slices.Contains(result.Gaps, "Storage") || slices.Contains(result.Gaps, "GPU") {
		t.Errorf("it is %s, and lacks %v", result.Dir, result.Gaps)
	}
	if _, err := write(t, community.Options{}, j); err == nil || !strings.Contains(err.Error(), "--out") {
		t.Errorf("a second report of the day: %v", err)
	}
	testenv.Check(t, os.WriteFile(".gitignore", []byte("*.log\n"), 0o644))
	for _, args := range [][]string{{"init", "-q"}, {"add", "."}, {"-c", "core.autocrlf=true", "checkout-index", "-a", "--prefix", clone + "/"}} {
		cmd := exec.Command(git, args...)
		cmd.Env = []string{"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1"}
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("git %v: %v: %s", args, err, out)
		}
	}
	dir := filepath.Join(clone, result.Dir)
	if _, _, err := row.Load(t.Context(), filepath.Join(dir, result.Rows[0].Folder), row.VerifyOptions{}); err != nil {
		t.Error(err)
	}
	text := read(t, dir, community.ReadmeFile)
	has(t, text, "/engine.log)", "24.00 GiB", "GPU driver: 595.84", "| not measured | 5.00 GiB |", "None: no run failed")
	for _, link := range regexp.MustCompile(`\]\((.*?)\)`).FindAllStringSubmatch(text, -1) {
		if !files.IsRegular(filepath.Join(dir, link[1])) {
			t.Errorf("the link to %s is broken", link[1])
		}
	}
}

// remote makes up the row of a server that was known only by its address.
func remote(t *testing.T, url string) row.Journal {
	return slices.DeleteFunc(journal(t, rowtest.Options{}), func(e row.Event) bool {
		switch {
		case e.Start != nil:
			e.Start.Require = nil
		case e.Plan != nil:
			e.Plan.URL, e.Plan.Command, e.Plan.FreshSalt = url, nil, true
		case e.Claim != nil:
			e.Claim.Detail, e.Claim.Config = nil, row.Config{}
		case e.Posture != nil:
			e.Posture.EnginePIDs = nil
		}
		return e.Launch != nil || e.Fences != nil || e.Exit != nil
	})
}

func TestTheClientsMachineIsNotTheServers(t *testing.T) {
	text, result := readme(t, []string{"GPU: Arc Pro B60, 24 GB"}, remote(t, "http://127.0.0.1:8080"))
	has(t, text, "# Community benchmark on Arc Pro B60\n", "- CPU: not measured", "- Low-RAM mode: not measured", "only by its address")
	if strings.Contains(text, "Made-up CPU") || !slices.Contains(result.Gaps, "OS") {
		t.Errorf("it lacks %v:\n%s", result.Gaps, text)
	}
}

func TestRefusalsLeaveNothing(t *testing.T) {
	edited := func(edit func(*row.Start)) row.Journal {
		j := journal(t, rowtest.Options{})
		edit(j[0].Start)
		return j
	}
	uncounted := journal(t, rowtest.Options{})
	for want, journals := range map[string][]row.Journal{
		"--format markdown": {edited(func(s *row.Start) { s.Kind = "made-up" })},
		"--allow-simulated": {edited(func(s *row.Start) { s.Simulated = true })},
		"export them apart": {uncounted, edited(func(s *row.Start) { s.Host.Hostname = "other-box" })},
		"the same machine":  {remote(t, "http://127.0.0.1:8080"), remote(t, "http://127.0.0.2:8080")},
		`--note "GPU: `:     {remote(t, "http://127.0.0.1:8080")},
		"no run of these":   {uncounted[:len(uncounted)-1]},
	} {
		parent := t.TempDir()
		_, err := write(t, community.Options{Out: filepath.Join(parent, "report")}, journals...)
		if left, _ := os.ReadDir(parent); err == nil || !strings.Contains(err.Error(), want) || len(left) > 0 {
			t.Errorf("%v, and %v is left; want %q", err, left, want)
		}
	}
}
