package check_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/benchrow/benchrow/internal/test/rowtest"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/check"
)

func TestEachKindOfPathUnderEachPolicy(t *testing.T) {
	journal := rowtest.Journal(t, rowtest.Options{Depths: []int{64}, Repeats: 2})
	valid, void, damaged := rowtest.Bundle(t, journal), rowtest.Bundle(t, journal[:4]), rowtest.Bundle(t, journal)
	nobody := filepath.Join(t.TempDir(), "signers")
	if err := errors.Join(os.WriteFile(filepath.Join(damaged, row.LogFile), nil, 0o600), os.WriteFile(nobody, nil, 0o600)); err != nil {
		t.Fatal(err)
	}
	type answer struct{ consistent, valid, row, current bool }
	for path, want := range map[string]answer{
		valid:                             {true, true, true, true},
		void:                              {true, false, true, true},
		damaged:                           {},
		filepath.Join(valid, row.RowFile): {true, true, true, false},
		"../legacy/testdata/strata.json":  {consistent: true},
	} {
		for policy, ok := range map[check.Policy]bool{{}: want.consistent, {RequireValid: true}: want.valid, {Signers: nobody}: false} {
			r := check.Path(t.Context(), path, policy)
			got := answer{r.Consistent, r.Valid, r.Row != nil, r.Current != nil}
			if r.Err != nil || got != want || r.OK != ok || r.BadSignature != (policy.Signers != "") {
				t.Errorf("%s under %+v: %+v, %v", path, policy, r, r.Err)
			}
		}
	}
	for _, policy := range []check.Policy{{Signers: nobody + "-absent"}, {Model: nobody + "-absent"}} {
		if r := check.Path(t.Context(), valid, policy); r.Err == nil || r.OK || r.Error != r.Err.Error() {
			t.Errorf("%+v was passed over: %+v, %v", policy, r, r.Err)
		}
	}
}

func TestNoPathIsLeftOutOrOutOfOrder(t *testing.T) {
	valid := rowtest.Bundle(t, rowtest.Journal(t, rowtest.Options{Depths: []int{64}, Repeats: 2}))
	paths := slices.Repeat([]string{valid, "absent", "../legacy/testdata/strata.json"}, 12)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var seen []string
	for r := range check.Paths(ctx, paths, check.Policy{}) {
		switch seen = append(seen, r.Path); {
		case len(seen) <= 12 && r.OK != (r.Path != "absent"), r.OK != (r.Err == nil):
			t.Errorf("%s: ok %t, %v", r.Path, r.OK, r.Err)
		case len(seen) == 12:
			cancel()
		case len(seen) > 20 && !errors.Is(r.Err, context.Canceled): // those before may have been finished
			t.Errorf("%s after the end: %v", r.Path, r.Err)
		}
	}
	if !slices.Equal(seen, paths) {
		t.Errorf("got %q", seen)
	}
}
