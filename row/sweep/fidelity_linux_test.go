package sweep

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/row/runner"
)

func TestScoresFollowTheirReference(t *testing.T) {
	dir, out := withArm(t)
	s := load(t, dir, `after = 'echo "$BENCHROW_ROW" >> after'
base = {kind = "fake", suite = "quick", limit = 2, ctx = 512, require = ["energy"]}
variants.small = {kv_type = "q4_0"}
variants.exact = {fake.act = "die"}`)
	first := run(t, s, out, Aborted, Finished, Aborted, Failed, Failed)
	if detail := first.Rows[3].Detail; !strings.Contains(detail, "the reference, exact, is not recorded") {
		t.Error(detail)
	}
	write(t, filepath.Join(dir, "mended"), "")
	second := run(t, s, out, slices.Repeat([]State{Finished}, 5)...)
	if !second.Rows[1].Skipped || len(lines(t, filepath.Join(dir, "after"))) != 3+4 {
		t.Errorf("%+v", second.Rows)
	}
	specs := make([]fakeSpec, len(second.Rows))
	for i, status := range second.Rows {
		if err := runner.ReadSpec(filepath.Join(out, "specs", filepath.Base(status.Dir)+".json"), &specs[i]); err != nil {
			t.Fatal(err)
		}
	}
	if reference := specs[0]; !reference.Fidelity || !reference.NoLadder || reference.Limit != 2 || reference.Suite != "" || reference.ContextTokens != 0 {
		t.Errorf("the reference: %+v", reference)
	}
	if timed := specs[1]; timed.Fidelity || timed.FidelityTo != "" || timed.Limit != 0 || timed.Suite == "" {
		t.Errorf("a timed launch: %+v", timed)
	}
	if score := specs[3]; score.FidelityTo != second.Rows[0].Dir || !strings.HasSuffix(score.FidelityTo, ".2") || score.KVType != "q4_0" {
		t.Errorf("a score: %+v", score)
	}
}

func TestScoresWaitInSlurm(t *testing.T) {
	dir, out := withArm(t)
	bin := filepath.Join(dir, "bin")
	write(t, filepath.Join(bin, "scontrol"), "#!/bin/sh\n")
	write(t, filepath.Join(bin, "sbatch"), `#!/bin/sh
cd "${0%/*}"; echo "$*" >> calls; n=$(grep -c . calls); cat > "script$n"; echo $n`)
	t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
	s := load(t, dir, "base.kind = 'fake'\nmatrix.kv_type = ['q8_0', 'f16']")
	if _, err := s.Submit(t.Context(), out, "benchrow"); err != nil {
		t.Fatal(err)
	}
	calls := lines(t, filepath.Join(bin, "calls"))
	for i, want := range []string{"--array=0-2", "--array=0-1 --dependency=afterany:1", "--dependency=afterany:1:2"} {
		if !strings.HasSuffix(calls[i], want) {
			t.Errorf("%s does not end with %s", calls[i], want)
		}
	}
	plans, _ := filepath.Glob(filepath.Join(out, "specs", "*"+planExtension))
	if saved, err := Load(plans[0]); err != nil || !slices.Equal(idsOf(saved), idsOf(s)) {
		t.Errorf("the saved plan has other rows: %v", err)
	}
}
