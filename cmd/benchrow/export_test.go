package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/internal/test/rowtest"
)

func TestExportAStrataReport(t *testing.T) {
	journal := rowtest.Journal(t, rowtest.Options{Repeats: 1, OutputTokens: 16})
	journal[0].Start.Kind = "strata"
	dir, out := rowtest.Bundle(t, journal), filepath.Join(t.TempDir(), "report")
	showRun(t, 2, "--out is for --format strata-report", "export", dir, "--format", "csv", "--out", out)
	showRun(t, 2, "strata-report", "export", dir, "--format", "strata")
	showRun(t, 1, "--allow-simulated", "export", dir, "--format", "strata-report", "--out", out)
	showRun(t, 0, `"not measured" for: GPU, RAM, GPU driver`, "export", dir, "--format", "strata-report", "--out", out,
		"--allow-simulated", "--no-texts", "--author", "someone", "--note", "Storage: NVMe, 2 TB")
	text, err := os.ReadFile(filepath.Join(out, "README.md"))
	for _, want := range []string{"**SIMULATED", " by someone ", "Storage: NVMe, 2 TB", "logs are left out"} {
		if err != nil || !strings.Contains(string(text), want) {
			t.Errorf("%v; no %q in\n%s", err, want, text)
		}
	}
}
