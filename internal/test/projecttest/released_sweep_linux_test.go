package projecttest

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/row/sweep"
)

// The ids in the folder are digests of the specs. A new key of specs, or a new
// or changed default, must leave them as they are.
func TestReleasedSweepResumes(t *testing.T) {
	dir, bin := unpack(t, "sweep.zip"), build(t, "./cmd/...")
	stored, _ := filepath.Glob(filepath.Join(dir, "night", "rows", "*", "*"))
	digests := func() map[string]identity.Digest {
		all := map[string]identity.Digest{}
		for _, path := range stored {
			all[path] = identity.Sum([]byte(read(t, path)))
		}
		return all
	}
	before := digests()

	cmd := exec.Command(filepath.Join(bin, "benchrow"), "sweep", "night.toml", "--out", "night")
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "CUDA_VISIBLE_DEVICES=", "XDG_CACHE_HOME="+t.TempDir())
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() > 1 { // 1 is for a row that is not valid, which a busy machine may cause
		t.Fatalf("%v\n%s", err, out)
	}
	var result sweep.Result
	check(t, json.Unmarshal([]byte(read(t, dir, "night", "night-result.json")), &result))
	skipped := map[string]bool{}
	for _, r := range result.Rows {
		if skipped[filepath.Base(r.Dir)] = r.Skipped; r.State != sweep.Finished {
			t.Errorf("%s is %s: %s", r.ID, r.State, r.Detail)
		}
	}
	if diff := cmp.Diff(map[string]bool{
		"strata-plain-33d3fc8441-r1":          true,
		"strata-own-thresholds-257aebb6bc-r1": true,
		"strata-plain-33d3fc8441-r2.2":        false, // beside the aborted attempt
		"strata-own-thresholds-257aebb6bc-r2": false,
	}, skipped); diff != "" {
		t.Errorf("the folders, and whether each was skipped:\n%s\n%s", diff, out)
	}
	if diff := cmp.Diff(before, digests()); diff != "" || len(before) < 15 {
		t.Errorf("of %d stored files, these changed:\n%s", len(before), diff)
	}
}
