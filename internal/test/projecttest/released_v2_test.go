package projecttest

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/sweep"
)

// secondRelease leads from the first release's files to those of version 2 of the rules.
const secondRelease = "../v2"

func TestReleasedRowsOfEveryEngineAndWorkloadAreWhole(t *testing.T) {
	verified := func(f row.Figure) bool { return f.Status == row.Verified }
	ladder := func(kind string) func(*row.Row) bool {
		return func(r *row.Row) bool { return r.Kind == kind && verified(r.Groups[0].Decode.Figure) }
	}
	for name, whole := range map[string]func(*row.Row) bool{
		"ollama": ladder("ollama"), "llamacpp": ladder("llamacpp"), "strata": ladder("strata"), "openai": ladder("openai"),
		"sessions": func(r *row.Row) bool { return len(r.Sessions) == 2 && verified(r.Sessions[1].Reuse) },
		"traffic": func(r *row.Row) bool {
			return len(r.Traffic.Points) == 2 && verified(r.Traffic.Points[0].Goodput) && verified(r.Traffic.Points[1].Goodput)
		},
		"domains":            func(r *row.Row) bool { return len(r.Groups) == 4 && verified(*r.Groups[2].TokensPerRound) },
		"checks":             func(r *row.Row) bool { return len(r.Tasks) == 2 && verified(r.Tasks[0].Accuracy) },
		"fidelity-reference": func(r *row.Row) bool { return r.Fidelity.Mode == row.FidelityRecord },
		"fidelity-score":     func(r *row.Row) bool { return verified(r.Fidelity.KL.Figure) },
		"fidelity-outputs": func(r *row.Row) bool {
			return r.Fidelity.Mode == row.FidelityOutputs && verified(r.Fidelity.Top1.Figure)
		},
		"suite": func(r *row.Row) bool { return r.Suite.String() == "quick/v1" },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			path := filepath.Join(secondRelease, "bundles", name+".zip")
			v := verify(t, released(path))
			if !v.OK || slices.ContainsFunc(v.Findings, func(f row.Finding) bool { return f.Severity != row.Info && f.Code != row.CodeSuperseded }) {
				t.Fatal(v.Findings)
			}
			if r := v.Row; r.Rules != 2 || r.Verdict != row.VerdictValid || !whole(r) {
				t.Errorf("a row of rules %d that is %s lacks its figures: %v", r.Rules, r.Verdict, r.Findings)
			}
			lone, _ := filepath.Glob(filepath.Join(unpack(t, path), "*", row.RowFile))
			if v := verify(t, lone[0]); !v.OK {
				t.Errorf("the row alone: %v", v.Findings)
			}
		})
	}
}

func TestReleasedSweepOfTheSecondReleaseIsFinished(t *testing.T) {
	dir := unpack(t, filepath.Join(secondRelease, "sweep.zip"))
	cmd := exec.Command(filepath.Join(build(t, "./cmd/..."), "benchrow"), "sweep", "night.toml", "--out", "night", "--json")
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "CUDA_VISIBLE_DEVICES=", "XDG_CACHE_HOME="+t.TempDir())
	out, err := cmd.Output()
	check(t, err)
	var result sweep.Result
	check(t, json.Unmarshal(out, &result))
	if len(result.Rows) != 7 || result.Answer == nil {
		t.Errorf("it has no answer from seven rows:\n%s", out)
	}
	for _, r := range result.Rows {
		if !r.Skipped || r.State != sweep.Finished {
			t.Errorf("%s was not found finished: %+v", r.ID, r)
		}
	}
}
