package publish_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/benchrow/benchrow/energy"
	"github.com/benchrow/benchrow/internal/test/rowtest"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/publish"
)

func TestReleasedBundlesArePublishedUnderTodaysRules(t *testing.T) {
	t.Parallel()
	paths, err := filepath.Glob("../testdata/v1/bundles/*.zip")
	if err != nil || len(paths) == 0 {
		t.Fatal(paths, err)
	}
	for _, name := range []string{"llamacpp", "ollama", "strata", "made-up"} {
		paths = append(paths, filepath.Join("..", "testdata", "v1", name+".zip"))
	}
	for _, noTexts := range []bool{false, true} {
		result := site(t, publish.Options{AllowSimulated: true, NoTexts: noTexts}, paths...)
		for _, one := range result.Rows {
			original, copied := verify(t, one.Source), verify(t, filepath.Join(result.Dir, one.Folder+".zip")).Row
			if diff := cmp.Diff(original.Current.Groups, copied.Groups); diff != "" || copied.Rules != row.RulesVersion {
				t.Errorf("the copy of %s is of version %d:\n%s", one.Source, copied.Rules, diff)
			}
			told := slices.DeleteFunc(slices.Clone(result.Notes), func(note string) bool { return !strings.HasPrefix(note, one.Source+": superseded: ") })
			if want := rowtest.Count(original.Findings, row.CodeSuperseded); len(told) != want {
				t.Errorf("%s has %d superseded figures, and the notes are %q", one.Source, want, told)
			}
		}
	}
}

func TestObservationsPassThroughWhole(t *testing.T) {
	t.Parallel()
	journal := with(small(t, "r"), row.Event{Pauses: []energy.Span{{From: 1, To: 2}}})
	journal[0].Start.LeastPauseSeconds = 0.25
	q := rowtest.Requests(journal, row.WorkloadLadder)[0]
	q.ChunkBytes = slices.Repeat([]int{4}, len(q.ChunkGapsUS))
	dir := bundle(t, journal)
	observed := func(path string) (kept []any) {
		for _, e := range verify(t, path).Journal {
			if e.Start != nil {
				kept = append(kept, e.Start.Rules, e.Start.LeastPauseSeconds)
			}
			if e.Pauses != nil || e.Request != nil || e.Recount != nil {
				kept = append(kept, e)
			}
		}
		return kept
	}
	if diff := cmp.Diff(observed(dir), observed(filepath.Join(site(t, publish.Options{}, dir).Dir, "r"))); diff != "" {
		t.Error(diff)
	}
}
