package publish

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/compare"
	"github.com/benchrow/benchrow/row/report"
)

// The reasons why readable bundles are not published.
var (
	ErrSimulated = errors.New("the row is simulated")
	ErrPrivate   = errors.New("a private value would be published")
)

// The files at the top of a site, beside each row's folder and zip.
const (
	IndexFile = "index.html"
	TableFile = "rows.md"
)

// Options adjust [Site]. Only Out is required.
type Options struct {
	// Out is the site's folder. It must be absent or empty, unless Add is set.
	Out string
	// Add puts the rows into the site at Out, if there is one. Its bundles stay as they are, and its index and table are written anew.
	Add bool
	// SignKey is an SSH key with which to sign each bundle's checksums.
	SignKey string
	// NoTexts leaves out the prompts and outputs, and the logs, which could hold them.
	NoTexts bool
	// AllowSimulated publishes simulated rows too. They stay marked.
	AllowSimulated bool
	// Hide lists more texts to replace wherever they stand, in any case.
	Hide []string
	// KeepEnv adds variables to the allowlist of the environment.
	KeepEnv []string
}

// Result says what was published. It holds the private values, and so is not for publishing.
type Result struct {
	// Dir is the site's folder.
	Dir string `json:"dir"`
	// Rows are in the order of the paths.
	Rows []Published `json:"rows"`
	// Kept counts the rows that the site had before.
	Kept int `json:"kept,omitempty"`
	// Replaced lists the aliases of those rows that were written now.
	Replaced []Replacement `json:"replaced"`
	// Notes say what was left out, and which names could not be replaced everywhere.
	Notes []string `json:"notes,omitempty"`
}

// Published is one row of a site.
type Published struct {
	// Source is the path of the original.
	Source string `json:"source"`
	// Folder is the name of the copy in the site. Its zip has .zip added.
	Folder string `json:"folder"`
	// Row is the copy's row.
	Row *row.Row `json:"-"`
}

// Replacement is an alias with what it stands for. The alias is empty for what was removed.
type Replacement struct {
	row.Replacement
	// Value is the original. Of a secret or an environment value it gives only the length.
	Value string `json:"value,omitempty"`
}

// Site publishes bundles, given as folders or zips, as a static site: an
// index, a Markdown table, and a redacted copy of each bundle as a folder and
// a zip. The originals are only read.
//
// Each original must verify. So must each copy, with the same verdict and
// figures, and no file may still hold a value that was replaced. On any error
// there is no site, or with [Options.Add] the site is as it was.
func Site(ctx context.Context, paths []string, o Options) (*Result, error) {
	if err := o.check(paths); err != nil {
		return nil, err
	}
	p := &publisher{Options: o, redactor: newRedactor(o.KeepEnv), total: map[value]int{}, folders: folders{}, result: Result{Dir: o.Out}}
	p.done = ctx.Done()
	if err := p.read(ctx, paths); err != nil {
		return nil, err
	}
	stage, err := newStage(o.Out)
	if err != nil {
		return nil, err
	}
	defer stage.remove()
	if o.Add && stage.within {
		if err := p.keep(ctx, stage); err != nil {
			return nil, err
		}
	}
	p.settle()
	p.result.Notes = append(p.result.Notes, p.notes...)
	if err := p.copyAll(ctx, stage.dir); err != nil {
		return nil, err
	}
	if err := p.finish(ctx, stage.dir); err != nil {
		return nil, err
	}
	if err := stage.commit(ctx); err != nil {
		return nil, err
	}
	p.result.Replaced = p.replacements(p.total)
	return &p.result, nil
}

func (o Options) check(paths []string) error {
	if len(paths) == 0 || o.Out == "" {
		return errors.New("publishing needs at least one bundle, and a folder for the site")
	}
	for _, text := range o.Hide {
		if len(text) < 4 {
			return fmt.Errorf("%q is too short to hide wherever it stands; give at least 4 characters", text)
		}
	}
	if o.SignKey != "" {
		if _, err := os.Stat(o.SignKey); err != nil {
			return fmt.Errorf("cannot use the signing key: %w", err)
		}
	}
	if o.Add {
		return checkSite(o.Out)
	}
	return checkFree(o.Out)
}

type publisher struct {
	Options
	*redactor
	sources []*source
	total   map[value]int
	folders folders
	result  Result
	kept    []report.Link
	present map[origin]string // the folders of the kept rows
}

// read verifies the originals, and learns what is private in any of them.
func (p *publisher) read(ctx context.Context, paths []string) error {
	var problems []error
	seen := map[identity.Digest]bool{}
	for s, err := range each.Ahead(slices.Values(paths), func(path string) (*contents, error) { return load(ctx, path, p.Options) }) {
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case err != nil:
			problems = append(problems, err)
		case seen[s.digest]:
			p.result.Notes = append(p.result.Notes, s.path+" repeats an earlier bundle, and was published once")
		default:
			p.sources, seen[s.digest] = append(p.sources, s.source), true
			p.learnMachine(s.journal)
		}
	}
	if len(problems) > 0 {
		return errors.Join(problems...)
	}
	for _, text := range p.Hide {
		p.learn(value{kindHidden, lower(text)}, text)
	}
	for s, err := range each.Ahead(slices.Values(p.sources), (*source).open) {
		if err != nil {
			return err
		}
		s.redact(p.redactor, p.NoTexts)
		if err := context.Cause(ctx); err != nil {
			return err
		}
	}
	return nil
}

// finish adds the index and the table, scans everything, and only then signs and packs.
func (p *publisher) finish(ctx context.Context, site string) error {
	links, rows := p.kept, each.Map(p.kept, func(l report.Link) *row.Row { return l.Row })
	for _, one := range p.result.Rows {
		links, rows = append(links, report.Link{Row: one.Row, Folder: one.Folder, Zip: one.Folder + ".zip"}), append(rows, one.Row)
	}
	p.result.Notes = append(p.result.Notes, compare.Conflicts(rows)...)
	var index, table bytes.Buffer
	if err := errors.Join(
		report.WriteIndexWithTable(&index, TableFile, links...), compare.Export(&table, compare.Markdown, rows...),
		os.WriteFile(filepath.Join(site, IndexFile), index.Bytes(), 0o666), os.WriteFile(filepath.Join(site, TableFile), table.Bytes(), 0o666),
	); err != nil {
		return err
	}
	if err := p.scan(ctx, site); err != nil {
		return err
	}
	for i := 0; p.SignKey != "" && i < len(p.result.Rows); i++ { // one by one, since it may ask for a passphrase
		if err := cmp.Or(context.Cause(ctx), sign(ctx, filepath.Join(site, p.result.Rows[i].Folder), p.SignKey)); err != nil {
			return err
		}
	}
	pack := func(one Published) (any, error) { return nil, zipFolder(filepath.Join(site, one.Folder), one.Row) }
	for _, err := range each.Ahead(slices.Values(p.result.Rows), pack) {
		if err := cmp.Or(context.Cause(ctx), err); err != nil {
			return err
		}
	}
	return nil
}
