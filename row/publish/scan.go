package publish

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/row"
)

// scan looks through every name and file of a site for the values that were
// replaced, without regard to what the file is or where a value stands.
func (r *redactor) scan(ctx context.Context, dir string) error {
	site := os.DirFS(dir)
	return fs.WalkDir(site, ".", func(name string, entry fs.DirEntry, err error) error {
		if err = cmp.Or(err, context.Cause(ctx)); err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(site, name)
		if err != nil {
			return err
		}
		// These files add only our own wording to the journals, and a name made
		// of letters may be a word of it. The journals are held to every name.
		worded := path.Dir(name) == "." || (slices.Contains(derivedFiles, path.Base(name)) && path.Base(name) != row.JournalFile)
		text := lower(name + "\n" + string(data))
		for _, n := range r.needles.in(text) {
			if !n.mustGo || (worded && (n.kind == kindHost || n.kind == kindUser) && only(n.text, letters)) {
				continue
			}
			return fmt.Errorf("%w: the %s %q would be left in line %d of %s, at a place that cannot be changed",
				ErrPrivate, n.kind.name, shown(n.kind, r.spelling[n.value]), strings.Count(text[:n.at], "\n"), name)
		}
		return nil
	})
}
