package publish

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/row"
)

// A draft is a redacted source on its way into the site.
type draft struct {
	*contents
	folder    string // empty if the site has the row already
	redaction *row.Redaction
	copied    *row.Row
}

// copyAll redacts the sources in order, on which the aliases depend, and writes a few at a time.
func (p *publisher) copyAll(ctx context.Context, site string) error {
	var problems []error
	drafts := func(yield func(*draft) bool) {
		for s, err := range each.Ahead(slices.Values(p.sources), (*source).open) {
			if err == nil {
				err = p.clearTexts(s)
			}
			if err != nil {
				problems = append(problems, err)
			}
			// After a problem, the rest are only read for theirs.
			if ctx.Err() != nil || len(problems) == 0 && !yield(p.draft(s)) {
				return
			}
		}
	}
	for d, err := range each.Ahead(drafts, func(d *draft) (*draft, error) { return d, p.write(ctx, d, site) }) {
		if err != nil {
			return fmt.Errorf("%s: %w", d.path, err)
		}
		if d.copied != nil {
			p.result.Rows = append(p.result.Rows, Published{Source: d.path, Folder: d.folder, Row: d.copied})
		}
		p.result.Notes = append(p.result.Notes, d.notes...)
	}
	if err := context.Cause(ctx); err != nil {
		return err
	}
	return errors.Join(problems...)
}

// clearTexts leaves out the prompts and outputs, or holds them against what is to be replaced.
func (p *publisher) clearTexts(s *contents) error {
	if p.NoTexts {
		s.quotes = quotesOf(s.journal)
		s.journal = withoutTexts(s.journal)
	} else if err := p.checkTexts(s.journal); err != nil {
		return fmt.Errorf("%s: %w", s.path, err)
	}
	return nil
}

func (p *publisher) draft(s *contents) *draft {
	clear(p.counts)
	s.files = s.redact(p.redactor, p.NoTexts)
	if folder, there := p.present[originOf(s.journal, s.figures)]; there {
		s.notes = []string{fmt.Sprintf("%s is in the site already, as %s, which stays as it is", s.path, folder)}
		return &draft{contents: s}
	}
	s.journal.RenewKeys()
	for v, n := range p.counts {
		p.total[v] += n
	}
	replaced := each.Map(p.replacements(p.counts), func(one Replacement) row.Replacement { return one.Replacement })
	return &draft{contents: s, folder: p.folders.name(s.journal[0].Start.ID), redaction: &row.Redaction{TextsLeftOut: s.textsLeftOut, Replaced: replaced}}
}

// write seals a draft, and holds it against the original.
func (p *publisher) write(ctx context.Context, d *draft, site string) error {
	if err := context.Cause(ctx); err != nil || d.folder == "" { // once ctx has ended, the redactor finds nothing
		return err
	}
	dir := filepath.Join(site, d.folder)
	if err := d.seal(ctx, dir, d.redaction); err != nil {
		return err
	}
	copied, journal, err := row.Load(ctx, dir, row.VerifyOptions{})
	if err != nil {
		return fmt.Errorf("redacting spoilt the copy: %w", err)
	}
	figures, err := figuresOf(journal)
	if err != nil {
		return err
	}
	if figures != d.figures {
		return fmt.Errorf("%w: redacting would change its verdict, a figure or a finding", ErrPrivate)
	}
	d.copied = copied
	return nil
}
