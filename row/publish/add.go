package publish

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/internal/files"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/report"
)

const (
	indexFromRow = "../" + IndexFile
	pageEnd      = "." + report.File
)

// checkSite refuses a folder whose index or table is somebody's own, and clears what a killed publish left.
func checkSite(out string) error {
	if !files.IsDir(out) {
		return checkFree(out)
	}
	if err := row.OutsideBundles(out); err != nil {
		return err
	}
	clearStages(out, true)
	for name, ours := range map[string]string{IndexFile: "<footer>This page is only a view.", TableFile: "| Configuration | Actual prompt tokens |"} {
		path := filepath.Join(out, name)
		switch data, err := files.Read(path, 1<<30); {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return err
		case !bytes.Contains(data, []byte(ours)):
			return fmt.Errorf("%w: %s was not written by benchrow, and would be replaced; move it away, or choose another folder", row.ErrOccupied, path)
		}
	}
	return nil
}

// An origin is a measurement, whatever aliases a copy of it has.
type origin struct {
	id      string
	figures identity.Digest
}

func originOf(journal row.Journal, figures identity.Digest) origin {
	return origin{aliasShape.ReplaceAllString(journal[0].Start.ID, "alias"), figures}
}

// keep verifies the rows that a site has, and sets their names and aliases aside.
func (p *publisher) keep(ctx context.Context, s *stage) error {
	entries, err := os.ReadDir(p.Out)
	if err != nil {
		return err
	}
	s.adding, p.present = true, map[origin]string{}
	var names []string
	for _, e := range entries {
		name, path := e.Name(), filepath.Join(p.Out, e.Name())
		p.folders[lower(strings.TrimSuffix(name, filepath.Ext(name)))] = 1
		switch {
		case isStage(e) && name != filepath.Base(s.private):
			return fmt.Errorf("%w: another publish seems to be writing to %s; wait for it, or if there is none, delete %s", row.ErrOccupied, p.Out, path)
		case files.IsRegular(filepath.Join(path, row.JournalFile)) || files.IsRegular(filepath.Join(path, row.SumsFile)):
			names = append(names, name)
		}
	}
	for k, err := range each.Ahead(slices.Values(names), func(name string) (keptRow, error) { return p.readKept(ctx, name, s.dir) }) {
		if err != nil {
			return fmt.Errorf("the site's row %s cannot be kept, so nothing was added; restore it, or move it out of the site: %w", k.link.Folder, err)
		}
		// What an earlier alias stood for is not recorded, so none is given again.
		for _, alias := range k.aliases {
			p.taken[alias] = true
		}
		p.kept, p.present[k.origin] = append(p.kept, k.link), k.link.Folder
	}
	if p.result.Kept = len(p.kept); len(p.kept) > 0 && (p.NoTexts || len(p.Hide) > 0) {
		p.result.Notes = append(p.result.Notes, "--hide and --no-texts hold for the added rows only; the site's earlier rows stay as they are")
	}
	return nil
}

type keptRow struct {
	link    report.Link
	origin  origin
	aliases []string
}

func (p *publisher) readKept(ctx context.Context, name, stage string) (keptRow, error) {
	k, dir := keptRow{link: report.Link{Folder: name}}, filepath.Join(p.Out, name)
	r, journal, err := row.Load(ctx, dir, row.VerifyOptions{})
	if err != nil {
		return k, err
	}
	if r.Redacted == nil {
		return k, fmt.Errorf("%w: %s is an original, and no redacted copy", ErrPrivate, dir)
	}
	for _, file := range []string{row.JournalFile, row.RowFile} {
		data, err := os.ReadFile(filepath.Join(dir, file))
		if err != nil {
			return k, err
		}
		k.aliases = append(k.aliases, aliasesIn(string(data))...)
	}
	if k.link.Row = r; files.IsRegular(dir + ".zip") {
		k.link.Zip = name + ".zip"
	}
	// A sealed report that does not lead to the index cannot be changed, so the row gets a page beside it.
	if page, _ := os.ReadFile(filepath.Join(dir, report.File)); !bytes.Contains(page, []byte(`href="`+indexFromRow+`"`)) {
		k.link.Page = name + pageEnd
		var out bytes.Buffer
		if err := errors.Join(report.ViewInSite(IndexFile).Render(&out, r, journal), os.WriteFile(filepath.Join(stage, k.link.Page), out.Bytes(), 0o666)); err != nil {
			return k, err
		}
	}
	figures, err := figuresOf(journal)
	k.origin = originOf(journal, figures)
	return k, err
}
