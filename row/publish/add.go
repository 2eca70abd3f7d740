package publish

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/benchrow/benchrow/identity"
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

func originOf(journal row.Journal, figures []byte) origin {
	return origin{aliasShape.ReplaceAllString(journal[0].Start.ID, "alias"), identity.Sum(figures)}
}

// keep verifies the rows that a site has, and sets their names and aliases aside.
func (p *publisher) keep(ctx context.Context, s *stage) error {
	entries, err := os.ReadDir(p.Out)
	if err != nil {
		return err
	}
	s.adding, p.present = true, map[origin]string{}
	for _, e := range entries {
		name, path := e.Name(), filepath.Join(p.Out, e.Name())
		p.folders[lower(strings.TrimSuffix(name, filepath.Ext(name)))] = 1
		switch {
		case isStage(e) && name != filepath.Base(s.private):
			return fmt.Errorf("%w: another publish seems to be writing to %s; wait for it, or if there is none, delete %s", row.ErrOccupied, p.Out, path)
		case files.IsRegular(filepath.Join(path, row.JournalFile)) || files.IsRegular(filepath.Join(path, row.SumsFile)):
			if err := p.keepRow(ctx, name, s.dir); err != nil {
				return fmt.Errorf("the site's row %s cannot be kept, so nothing was added; restore it, or move it out of the site: %w", name, err)
			}
		}
	}
	if p.result.Kept = len(p.kept); len(p.kept) > 0 && (p.NoTexts || len(p.Hide) > 0) {
		p.result.Notes = append(p.result.Notes, "--hide and --no-texts hold for the added rows only; the site's earlier rows stay as they are")
	}
	return nil
}

func (p *publisher) keepRow(ctx context.Context, name, stage string) error {
	dir := filepath.Join(p.Out, name)
	r, journal, err := row.Load(ctx, dir, row.VerifyOptions{Validator: &p.validator})
	if err != nil {
		return err
	}
	if r.Redacted == nil {
		return fmt.Errorf("%w: %s is an original, and no redacted copy", ErrPrivate, dir)
	}
	// What an earlier alias stood for is not recorded, so none is given again.
	for _, file := range []string{row.JournalFile, row.RowFile} {
		data, err := os.ReadFile(filepath.Join(dir, file))
		if err != nil {
			return err
		}
		p.reserve(string(data))
	}
	link := report.Link{Row: r, Folder: name}
	if files.IsRegular(dir + ".zip") {
		link.Zip = name + ".zip"
	}
	// A sealed report that does not lead to the index cannot be changed, so the row gets a page beside it.
	if page, _ := os.ReadFile(filepath.Join(dir, report.File)); !bytes.Contains(page, []byte(`href="`+indexFromRow+`"`)) {
		link.Page = name + pageEnd
		var out bytes.Buffer
		if err := errors.Join(report.ViewInSite(IndexFile).Render(&out, r, journal), os.WriteFile(filepath.Join(stage, link.Page), out.Bytes(), 0o666)); err != nil {
			return err
		}
	}
	figures, err := figuresOf(journal)
	p.kept, p.present[originOf(journal, figures)] = append(p.kept, link), name
	return err
}
