package publish

import (
	"archive/zip"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/jsontree"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/report"
)

// A source is a verified bundle. A site has too many to hold, so each step reads them again.
type source struct {
	path         string
	digest       identity.Digest // of its files, by which to tell that they are the verified ones
	figures      identity.Digest // see figuresOf
	notes        []string
	textsLeftOut bool
}

// contents are a source in memory.
type contents struct {
	*source
	journal row.Journal
	files   []attachment
	quotes  quotes
}

type attachment struct {
	name string
	data []byte
}

// derivedFiles are written anew for the copy, or dropped.
var derivedFiles = []string{row.RowFile, row.JournalFile, row.LogFile, report.File, row.SumsFile, row.SignatureFile}

const (
	maxAttachmentBytes = 64 << 20 // twice the most that the runner keeps of a log
	maxJournalBytes    = 1 << 30  // above that of any bundle that verifies
)

func load(ctx context.Context, path string, o Options) (*contents, error) {
	r, journal, err := row.Load(ctx, path, row.VerifyOptions{})
	if err != nil {
		return nil, err
	}
	_, signature, err := CheckSignature(ctx, path, "")
	if err != nil {
		return nil, err
	}
	if row.HasError(signature) {
		return nil, fmt.Errorf("%s: %w: %s: %s", path, row.ErrInconsistent, signature[0].Code, signature[0].Message)
	}
	if r.Simulated && !o.AllowSimulated {
		return nil, fmt.Errorf("%s: %w; leave it out, or publish it with its mark by --allow-simulated", path, ErrSimulated)
	}
	s := &source{path: path}
	for _, f := range r.Findings {
		if f.Code == row.CodeSuperseded {
			s.notes = append(s.notes, fmt.Sprintf("%s: %s: %s; the copy is under today's rules", path, f.Code, f.Message))
		}
	}
	s.textsLeftOut = o.NoTexts || (r.Redacted != nil && r.Redacted.TextsLeftOut)
	journal.Settle(s.textsLeftOut)
	if s.figures, err = figuresOf(journal); err != nil {
		return nil, err
	}
	_, _, s.digest, err = readFiles(path)
	return &contents{source: s, journal: journal}, err
}

// readFiles gives what a copy is made of, and a digest of that and of the checksums.
func readFiles(path string) (journal []byte, files []attachment, digest identity.Digest, err error) {
	b, err := row.OpenBundle(path)
	if err != nil {
		return nil, nil, digest, err
	}
	defer b.Close()
	var list []byte
	for _, name := range b.Files() {
		var data []byte
		switch {
		case name == row.JournalFile:
			data, err = b.ReadFile(name, maxJournalBytes)
			journal = data
		case name == row.SumsFile:
			data, err = b.ReadFile(name, maxAttachmentBytes)
		case slices.Contains(derivedFiles, name):
			continue
		default:
			data, err = b.ReadFile(name, maxAttachmentBytes)
			files = append(files, attachment{name, data})
		}
		if err != nil {
			return nil, nil, digest, fmt.Errorf("%s: %w", path, err)
		}
		list = fmt.Appendln(list, identity.Sum(data), name)
	}
	return journal, files, identity.Sum(list), nil
}

// open reads a source again.
func (s *source) open() (*contents, error) {
	data, files, digest, err := readFiles(s.path)
	if err != nil {
		return nil, err
	}
	if digest != s.digest {
		return nil, fmt.Errorf("%s changed after it was verified; publish again when nothing writes to it", s.path)
	}
	journal, err := row.ReadJournal(bytes.NewReader(data))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.path, err)
	}
	journal.Settle(s.textsLeftOut)
	return &contents{source: s, journal: journal, files: files}, nil
}

// redact passes a source through the redactor, and returns the files that the copy is to have.
func (s *contents) redact(r *redactor, noTexts bool) []attachment {
	w := walker{r, s.quotes}
	for i := 0; i < len(s.journal) && !r.stopped(); i++ {
		w.walk(reflect.ValueOf(&s.journal[i]), "")
	}
	var files []attachment
	for _, f := range s.files {
		var why string
		switch {
		case bytes.IndexByte(f.data, 0) >= 0:
			why = "it is not text, so it cannot be redacted"
		case noTexts && !r.learning:
			why = "it could hold prompts or outputs"
		default:
			files = append(files, attachment{w.text("file", f.name), w.file(f.data)})
		}
		if why != "" && !r.learning {
			s.notes = append(s.notes, fmt.Sprintf("%s: %s was left out: %s", s.path, f.name, why))
		}
	}
	return files
}

// seal writes the redacted journal and files as a bundle.
func (s *contents) seal(ctx context.Context, dir string, redaction *row.Redaction) error {
	last := s.journal[len(s.journal)-1]
	var events row.Journal
	for _, e := range s.journal {
		// An event that is left empty held a text, an earlier redaction, or what this release does not know.
		e.Redacted = nil
		if !reflect.DeepEqual(e, row.Event{At: e.At, Time: e.Time}) {
			events = append(events, e)
		}
	}
	events = append(events, row.Event{At: last.At, Time: last.Time, Redacted: redaction})
	w, err := row.Create(dir)
	if err != nil {
		return err
	}
	defer w.Close()
	if err := w.Append(events...); err != nil {
		return err
	}
	for _, f := range s.files {
		if err := w.Attach(f.name, f.data); err != nil {
			return err
		}
	}
	_, err = w.Seal(ctx, report.ViewInSite(indexFromRow))
	return err
}

// replacements lists what the redactor has counted, in the order of the kinds and the aliases.
func (r *redactor) replacements(counts map[value]int) []Replacement {
	var list []Replacement
	for v, n := range counts {
		one := Replacement{Replacement: row.Replacement{Kind: v.kind.name, Count: n}}
		if v.key != "" && v.kind != kindStat {
			one.Alias, one.Value = r.alias(v), shown(v.kind, r.spelling[v])
		}
		list = append(list, one)
	}
	rank := func(one Replacement) int {
		return slices.IndexFunc(kinds, func(k kind) bool { return k.name == one.Kind })
	}
	slices.SortFunc(list, func(a, b Replacement) int {
		return cmp.Or(rank(a)-rank(b), len(a.Alias)-len(b.Alias), cmp.Compare(a.Alias, b.Alias))
	})
	return list
}

// shown keeps a secret off the terminal too.
func shown(k kind, text string) string {
	if k == kindSecret || k == kindEnv {
		return fmt.Sprintf("(%d bytes)", len(text))
	}
	return text
}

// figuresOf gives the digest of a journal's row without its free text: its verdict, every
// figure, count and digest, and the code of every finding.
func figuresOf(journal row.Journal) (identity.Digest, error) {
	derived, err := row.Derive(journal)
	if err != nil {
		return identity.Digest{}, err
	}
	// The row shares memory with the journal, so blank a copy.
	data, err := json.Marshal(derived)
	var r row.Row
	if err := errors.Join(err, jsontree.Unmarshal(data, &r)); err != nil {
		return identity.Digest{}, err
	}
	r.Redacted, r.Host.UID, r.Engine.Detail, r.Tags = nil, nil, nil, nil
	blank(reflect.ValueOf(&r))
	data, err = json.Marshal(r)
	return identity.Sum(data), err
}

func blank(v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer:
		blank(v.Elem())
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() {
				blank(value)
			}
		}
	case reflect.Slice:
		for i := range v.Len() {
			blank(v.Index(i))
		}
	case reflect.String:
		if v.Type() == reflect.TypeFor[string]() {
			v.SetString("")
		}
	}
}

// zipFolder packs a bundle's folder beside it. The same files give the same bytes.
func zipFolder(dir string, r *row.Row) (err error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	file, err := os.Create(dir + ".zip")
	if err != nil {
		return err
	}
	archive := zip.NewWriter(file)
	defer func() { err = errors.Join(err, archive.Close(), file.Close()) }()
	for _, e := range entries {
		data, err := os.ReadFile(filepath.Join(dir, e.Name()))
		if err != nil {
			return err
		}
		header := &zip.FileHeader{Name: filepath.Base(dir) + "/" + e.Name(), Method: zip.Deflate, Modified: r.Started.UTC()}
		header.SetMode(0o644)
		w, err := archive.CreateHeader(header)
		if err == nil {
			_, err = w.Write(data)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
