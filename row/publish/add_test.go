package publish_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/publish"
)

func from(t *testing.T, id, host string) string {
	j := small(t, id)
	j[0].Start.Host.Hostname = host
	return bundle(t, j)
}

func TestAddingToASite(t *testing.T) {
	t.Parallel()
	first, out := from(t, "a", "heron-lab7"), filepath.Join(t.TempDir(), "site")
	add := func(paths ...string) (*publish.Result, error) {
		return publish.Site(t.Context(), paths, publish.Options{Out: out, Add: true})
	}
	one, err := add(first)
	must(t, err)
	must(t, os.WriteFile(filepath.Join(out, "CNAME"), []byte("mine"), 0o644))
	before := contents(t, out)
	// Somebody else's published row has the first alias too.
	theirs := site(t, publish.Options{}, from(t, "c", "crane-lab9"))
	two, err := add(first, from(t, "b", "egret-lab8"), filepath.Join(theirs.Dir, "c"))
	must(t, err)
	if two.Kept != 1 || len(two.Rows) != 2 || !strings.Contains(strings.Join(two.Notes, "\n"), "in the site already, as a") {
		t.Fatalf("%d kept, %d added: %q", two.Kept, len(two.Rows), two.Notes)
	}
	if a, b, c := one.Rows[0].Row.Host.Hostname, two.Rows[0].Row.Host.Hostname, two.Rows[1].Row.Host.Hostname; a == b || b == c || a == c {
		t.Errorf("three machines are called %s, %s and %s", a, b, c)
	}
	after := contents(t, out)
	for name, text := range before {
		if (after[name] == text) == (name == publish.IndexFile || name == publish.TableFile) {
			t.Errorf("%s: only the index and the table should change", name)
		}
	}
	for _, name := range []string{"a", "b", "c"} {
		if !strings.Contains(after[publish.IndexFile], `href="`+name+`/report.html"`) || !strings.Contains(after[name+"/report.html"], `href="../index.html"`) {
			t.Errorf("%s and the index do not link to each other", name)
		}
		verify(t, filepath.Join(out, name+".zip"))
	}
	wantGone(t, out, "heron-lab7", "egret-lab8", "crane-lab9")

	more := from(t, "d", "stork-lab5")
	if _, err := publish.Site(t.Context(), []string{more}, publish.Options{Out: out, Add: true, SignKey: filepath.Join(out, "CNAME")}); err == nil {
		t.Error("a file that is no key signed a row")
	}
	if diff := cmp.Diff(after, contents(t, out)); diff != "" {
		t.Errorf("a failed addition changed the site: %.500s", diff)
	}
	must(t, os.WriteFile(filepath.Join(out, "b", row.RowFile), []byte("{}"), 0o644))
	if _, err := add(more); err == nil || !strings.Contains(err.Error(), "row b cannot be kept") {
		t.Errorf("a damaged site gave %v", err)
	}
	must(t, os.WriteFile(filepath.Join(out, publish.IndexFile), []byte("my page"), 0o644))
	if _, err := add(more); !errors.Is(err, row.ErrOccupied) {
		t.Errorf("somebody's own index gave %v", err)
	}
	if _, err := publish.Site(t.Context(), []string{more}, publish.Options{Out: filepath.Dir(first), Add: true}); !errors.Is(err, publish.ErrPrivate) {
		t.Errorf("a folder of originals gave %v", err)
	}
}

func TestAKeptRowWithoutALinkGetsAPage(t *testing.T) {
	t.Parallel()
	out := t.TempDir()
	must(t, os.CopyFS(filepath.Join(out, "old"), os.DirFS(bundle(t, with(small(t, "old"), row.Event{Redacted: &row.Redaction{}})))))
	for _, id := range []string{"OLD", "next"} {
		_, err := publish.Site(t.Context(), []string{bundle(t, small(t, id))}, publish.Options{Out: out, Add: true})
		must(t, err)
	}
	files := contents(t, out)
	if !strings.Contains(files[publish.IndexFile], `href="old.report.html"`) || !strings.Contains(files["old.report.html"], `href="index.html"`) || files["OLD-2/row.json"] == "" {
		t.Error("the old row and the index do not link to each other, or the new row took its name")
	}
}
