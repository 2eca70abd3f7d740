package projecttest

import (
	"archive/zip"
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/internal/arms"
	"github.com/benchrow/benchrow/internal/test/testenv"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/compare"
	"github.com/benchrow/benchrow/row/publish"
	"github.com/benchrow/benchrow/row/report"
	"github.com/benchrow/benchrow/row/runner"
	"github.com/benchrow/benchrow/schema"
)

// released names a file that the first release wrote. If a test fails on one,
// mend the code; never make the file again.
func released(name string) string {
	return filepath.Join(testenv.Root(), "row", "testdata", "v1", name)
}

func releasedBundles(t *testing.T) []string {
	paths, err := filepath.Glob(released("bundles/*.zip"))
	if err != nil || len(paths) == 0 {
		t.Fatalf("no bundles: %v", err)
	}
	return append(paths, released("ollama.zip"), released("llamacpp.zip"), released("strata.zip"), released("made-up.zip"))
}

// unpack copies a released zip into a new folder.
func unpack(t *testing.T, name string) string {
	t.Helper()
	archive, err := zip.OpenReader(released(name))
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	if err := errors.Join(os.CopyFS(dir, archive), archive.Close()); err != nil {
		t.Fatal(err)
	}
	return dir
}

var validator schema.Validator

func verify(t *testing.T, path string) *row.Verification {
	t.Helper()
	v, err := row.Verify(t.Context(), path, row.VerifyOptions{Validator: &validator})
	if err != nil {
		t.Fatal(err)
	}
	return v
}

// releasedCodes are the first release's codes, but for the four that only
// verifying gives: checksum-mismatch, signature-invalid, stray-file and older-rules.
const releasedCodes = `
	pin-mismatch tree-dirty build-mismatch prompt-mismatch env-mismatch unpinned tree-absent setting-unread
	random-weights simulated fence-open admission-refused residency-mismatch residency-unknown memory-not-released
	foreign-process card-locked guard-tripped thermal-throttle hardware-slowdown power-limit-changed power-capped
	swapping host-busy clock-jumped engine-failed interrupted write-failed threshold-loosened evidence-missing
	count-unverified count-mismatch vocabulary-unpinned prompt-truncated prompt-cached too-few-tokens above-ceiling
	clock-disagrees stream-incomplete engine-restarted load-in-ttft slow-first-run outlier requests-queued
	unparsed-scored answers-unparsed items-refused accuracy-low no-logprobs not-measured no-meter window-short
	window-uncovered sensor-stale peak-below-mean box-below-boards idle-unsettled meters-disagree duplicate-key
	schema-invalid derivation-mismatch evidence-absent percentile-differs imported config-changed shared-settings vram-low`

func TestReleasedBundlesVerifyAndCoverTheRules(t *testing.T) {
	seen := map[string]bool{}
	for _, path := range releasedBundles(t) {
		name, v := filepath.Base(path), verify(t, path)
		if !v.OK || v.Row.Rules != 1 || v.Current.Rules != row.RulesVersion {
			t.Errorf("%s: %v", name, v.Findings)
			continue
		}
		for _, f := range v.Findings {
			// made-up.zip has a task whose prompts are no items.
			absent := f.Code == row.CodeEvidenceAbsent && (name == "no-texts.zip" || name == "made-up.zip")
			if f.Severity != row.Info && f.Code != row.CodeSuperseded && !absent {
				t.Errorf("%s is honest, but has %v", name, f)
			}
		}
		seen[string(v.Row.State)], seen[string(v.Row.Verdict)] = true, true
		for _, f := range v.Row.Findings {
			seen[string(f.Code)] = true
		}
	}
	for _, want := range strings.Fields(releasedCodes + " refused ended aborted valid incomplete void") {
		if !seen[want] {
			t.Errorf("no released bundle has %s", want)
		}
	}
}

func TestReleasedRowsAlonePassTheirOwnChecks(t *testing.T) {
	for _, path := range releasedBundles(t) {
		name, _ := filepath.Rel(released(""), path)
		lone, _ := filepath.Glob(filepath.Join(unpack(t, name), "*", row.RowFile))
		if v := verify(t, lone[0]); !v.OK {
			t.Errorf("%s: %v", name, v.Findings)
		}
	}
}

func TestReleasedBundlesOpenEverywhere(t *testing.T) {
	second, _ := filepath.Glob(released(secondRelease + "/bundles/*.zip"))
	for _, path := range append(releasedBundles(t), second...) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			entries, err := report.Load(t.Context(), path) //nolint:staticcheck // Released programs call it.
			if err != nil {
				t.Fatal(err)
			}
			var page bytes.Buffer
			if err := report.Write(&page, entries...); err != nil || !strings.Contains(page.String(), entries[0].Row.ID) {
				t.Errorf("the report does not show the row: %v", err)
			}
			rows, err := compare.Load(t.Context(), path, released("bundles/queued.zip"), released("bundles/cards.zip")) //nolint:staticcheck // Released programs call it.
			if err != nil {
				t.Fatal(err)
			}
			if _, err := compare.Rows(rows, compare.Options{AllowDifferentPrompts: true}); err != nil {
				t.Errorf("compare: %v", err)
			}
			for _, format := range []compare.Format{compare.CSV, compare.Markdown, compare.Benchstat} {
				if err := compare.Export(io.Discard, format, rows...); err != nil {
					t.Errorf("export as %s: %v", format, err)
				}
			}
			for _, noTexts := range []bool{false, true} {
				site, err := publish.Site(t.Context(), []string{path}, publish.Options{Out: filepath.Join(t.TempDir(), "site"), AllowSimulated: true, NoTexts: noTexts})
				if err != nil {
					t.Fatalf("publish, texts left out %t: %v", noTexts, err)
				}
				if got, want := site.Rows[0].Row.Verdict, entries[0].Row.Verdict; got != want {
					t.Errorf("the published copy is %s, and the row %s", got, want)
				}
			}
		})
	}
}

func TestReleasedDemosAreWhole(t *testing.T) {
	for name, runs := range map[string]int{"ollama": 12, "llamacpp": 2, "strata": 9, "made-up": 1} {
		v := verify(t, released(name+".zip"))
		if r := v.Row; !v.OK || r.Kind != name || r.Verdict != row.VerdictValid || len(r.Runs) != runs || len(v.Current.Runs) != runs {
			t.Errorf("%s: a row of %s that is %s, with %d runs", name, r.Kind, r.Verdict, len(r.Runs))
		}
	}
}

func TestReleasedSpecsOpen(t *testing.T) {
	for _, name := range []string{"ollama.toml", "llamacpp.json", "strata.toml"} {
		var spec arms.File
		err := runner.ReadSpec(released(name), &spec)
		if err == nil {
			err = spec.Check()
		}
		if err != nil || !spec.Demo {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestReleasedSiteVerifies(t *testing.T) {
	testenv.Tool(t, "ssh-keygen")
	dir := unpack(t, "site.zip")
	zips, _ := filepath.Glob(filepath.Join(dir, "site", "*.zip"))
	if len(zips) != 2 {
		t.Fatalf("the site has %v", zips)
	}
	for _, path := range zips {
		for _, path := range []string{path, strings.TrimSuffix(path, ".zip")} {
			v := verify(t, path)
			if !v.OK || slices.ContainsFunc(v.Findings, func(f row.Finding) bool { return f.Severity != row.Info && f.Code != row.CodeSuperseded }) {
				t.Errorf("%s: %v", path, v.Findings)
			}
			signer, findings, err := publish.CheckSignature(t.Context(), path, filepath.Join(dir, "allowed_signers"))
			if err != nil || signer != "release" {
				t.Errorf("%s is signed by %q: %v %v", path, signer, findings, err)
			}
		}
	}
}
