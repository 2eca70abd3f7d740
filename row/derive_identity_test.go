//go:build linux || darwin

package row_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/test/rowtest"
	"github.com/benchrow/benchrow/row"
)

func TestAFileThatIsChangedAndRestored(t *testing.T) {
	const weights = "weights"
	rewrite := func(path string) error {
		return errors.Join(os.WriteFile(path, []byte("0000000"), 0o600), os.WriteFile(path, []byte(weights), 0o600))
	}
	for name, c := range map[string]struct {
		role   string
		change func(path string) error
		want   row.Severity
	}{
		"rewritten": {row.RoleModel, rewrite, row.Error},
		"replaced": {row.RoleEngine, func(path string) error {
			return errors.Join(os.WriteFile(path+"2", []byte(weights), 0o600), os.Rename(path+"2", path))
		}, row.Error},
		"rewritten, with its time set back": {row.RoleModel, func(path string) error {
			info, err := os.Stat(path)
			return errors.Join(err, rewrite(path), os.Chtimes(path, time.Time{}, info.ModTime()))
		}, row.Warning},
		"a manifest written again": {"manifest", rewrite, row.Warning},
		"read":                     {row.RoleModel, func(path string) error { _, err := os.ReadFile(path); return err }, ""},
		"a new mode":               {row.RoleModel, func(path string) error { return os.Chmod(path, 0o400) }, ""},
		"a new link":               {row.RoleModel, func(path string) error { return os.Link(path, path+"2") }, ""},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "file")
			if err := os.WriteFile(path, []byte(weights), 0o600); err != nil {
				t.Fatal(err)
			}
			time.Sleep(40 * time.Millisecond) // a file that was just written has no stat key
			first, err := identity.PinFiles(t.Context(), []identity.File{{Role: c.role, Path: path}}, identity.Options{})
			if err = errors.Join(err, c.change(path)); err != nil {
				t.Fatal(err)
			}
			later, err := identity.Recheck(t.Context(), first, identity.Options{})
			if err != nil {
				t.Fatal(err)
			}
			r := rowtest.Derive(t, withPins(t, first[0], later[0]))
			var got row.Severity
			for _, f := range findingsOf(r, row.CodePinMismatch) {
				got += f.Severity
			}
			if held := c.want != row.Error; got != c.want || r.Identity.PinsHeld != held || (r.Verdict == row.VerdictValid) != held {
				t.Errorf("%s, pins held %t, findings %v", r.Verdict, r.Identity.PinsHeld, r.Findings)
			}
		})
	}
}

func withPins(t *testing.T, first, later identity.Pin) row.Journal {
	j := rowtest.Journal(t, rowtest.Options{Depths: []int{64}, Repeats: 1})
	pins := []identity.Pin{first, later}
	for _, e := range j {
		if e.Pins != nil {
			e.Pins.Files, pins = append(e.Pins.Files, pins[0]), pins[1:]
		}
	}
	return j
}

func TestAnOlderJournalsStatKeys(t *testing.T) {
	first := identity.Pin{Role: row.RoleModel, Path: "/shard", SHA256: identity.Sum(nil), StatKey: "1:2:3:4:5"}
	for key, findings := range map[string]int{"1:2:3:8:9": 1, "1:7:3:4:9": 1, "1:2:3:4:9": 0, "6:7:3:4:5": 0, "": 0} {
		later := first
		later.StatKey = key
		j := withPins(t, first, later)
		before := findingsOf(rowtest.Derive(t, j), row.CodePinMismatch)
		j.Settle(false)
		for _, e := range j {
			if e.Pins != nil {
				e.Pins.Files[2].StatKey = "an alias"
			}
		}
		if after := findingsOf(rowtest.Derive(t, j), row.CodePinMismatch); len(before) != findings || !slices.Equal(before, after) {
			t.Errorf("%q gives %v, and once published %v", key, before, after)
		}
	}
}
