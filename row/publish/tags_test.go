package publish_test

import (
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/publish"
)

func TestTagsAreRedactedAndStayText(t *testing.T) {
	t.Parallel()
	journal := small(t, "r")
	journal[0].Start.Host.Hostname = "quillon"
	journal[0].Start.Tags = []string{"box=quillon", "note=007, <b>a=b</b>", "quillon=at 10.1.2.3", "status=verified", "unit=2"}
	result := site(t, publish.Options{}, bundle(t, journal))
	wantGone(t, result.Dir, "quillon", "10.1.2.3")
	want := map[string]string{"box": "host-0", "note": "007, <b>a=b</b>", "host-0": "at address-0", "status": "verified", "unit": "2"}
	for _, path := range []string{"r", filepath.Join("r", row.RowFile)} {
		v := verify(t, filepath.Join(result.Dir, path))
		if diff := cmp.Diff(want, v.Row.Tags); diff != "" || !v.OK {
			t.Errorf("%s: %v\n%s", path, v.Findings, diff)
		}
	}
}
