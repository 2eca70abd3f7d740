package report

import (
	"bufio"
	"cmp"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"errors"
	"fmt"
	"html/template"
	"io"
	"iter"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/internal/files"
	"github.com/benchrow/benchrow/internal/plain"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/compare"
)

// File is the name of the report in a bundle.
const File = "report.html"

var (
	//go:embed page.tmpl
	pageTemplate string
	//go:embed style.css
	styleSheet string
	//go:embed many.tmpl
	manyTemplate string
	//go:embed board.js
	boardScript string
)

// Entry is one row to show.
type Entry struct {
	Row *row.Row
	// Journal holds the meters' samples. Without it there is no power trace,
	// and the report says that the row's evidence was not at hand.
	Journal row.Journal

	energy *section // drawn from a journal that is no longer held
}

// NewEntry draws what a report shows of a journal and lets go of the rest, so that thousands of entries fit into memory.
func NewEntry(r *row.Row, journal row.Journal) Entry {
	if r == nil || journal == nil {
		return Entry{Row: r}
	}
	return Entry{Row: r, energy: new(power(r, journal))}
}

// View renders a bundle's report.html; pass it to [row.Writer.Seal].
func View() row.View { return ViewInSite("") }

// ViewInSite is [View] with a link to a site's index, given as a path from the page.
func ViewInSite(index string) row.View {
	return row.View{Name: File, Render: func(w io.Writer, r *row.Row, journal row.Journal) error {
		return page{Back: index}.report(w, nil, []Entry{{Row: r, Journal: journal}})
	}}
}

// Write writes the report of one or more rows. Over several it opens with the
// finding and its charts. The same rows always give the same bytes.
func Write(w io.Writer, rows ...Entry) error { return page{}.report(w, nil, rows) }

func (p page) report(w io.Writer, a *compare.Answer, rows []Entry) error {
	if err := checkEntries(rows); err != nil {
		return err
	}
	anchor := func(i int) string { return fmt.Sprintf("row-%d", i+1) }
	p.Sheets = func(yield func(*sheet) bool) { // one at a time, as the page is written
		for i, e := range rows {
			s := newSheet(e)
			if s.Anchor = anchor(i); !yield(s) {
				return
			}
		}
	}
	if r := rows[0].Row; len(rows) == 1 {
		if p.Title, p.Summary = fmt.Sprintf("%s: %s", title(r), r.Verdict), about(r); r.Simulated {
			p.Title = "SIMULATED " + p.Title
		}
		return p.write(w, a)
	}
	for i, e := range rows {
		p.Lines = append(p.Lines, newOverviewLine(e.Row, "#"+anchor(i), ""))
	}
	return p.write(w, a)
}

var errNoRows = errors.New("a report needs at least one row")

func checkEntries(rows []Entry) error {
	if len(rows) == 0 {
		return errNoRows
	}
	if i := slices.IndexFunc(rows, func(e Entry) bool { return e.Row == nil }); i >= 0 {
		return fmt.Errorf("entry %d of the report has no row", i+1)
	}
	return nil
}

// WriteFile is [Write] to a file that [CheckFile] allows, which is written whole or not at all.
func WriteFile(path string, rows ...Entry) error { return WriteAnswerFile(path, nil, rows...) }

// WriteAnswerFile is [WriteFile] for rows that were ranked already, perhaps with other options. A nil answer ranks them.
func WriteAnswerFile(path string, a *compare.Answer, rows ...Entry) error {
	if err := cmp.Or(CheckFile(path), checkEntries(rows)); err != nil {
		return err
	}
	return cmp.Or(os.MkdirAll(filepath.Dir(path), 0o777), files.Stream(path, 0o644, func(w io.Writer) error { return page{}.report(w, a, rows) }))
}

// CheckFile refuses a path at which a report would spoil a bundle, or replace a file that is not HTML.
func CheckFile(path string) error {
	html := filepath.Ext(path) == ".html" || filepath.Ext(path) == ".htm"
	if info, err := os.Stat(path); err == nil && (!info.Mode().IsRegular() || (info.Size() > 0 && !html)) {
		return fmt.Errorf("%s exists and is no HTML file; name a file such as report.html, or - for stdout", path)
	}
	return row.OutsideBundles(filepath.Dir(path))
}

// Link is one row of an index, with slash-separated paths from the index to its files.
type Link struct {
	Row *row.Row
	// Folder holds the bundle, with its report.
	Folder string
	// Zip holds the same files.
	Zip string
	// Page is shown in place of the folder's report, if it is not empty.
	Page string
}

// WriteIndex writes the front page of a site of bundles: a board that sorts and filters, with the finding and its charts.
func WriteIndex(w io.Writer, links ...Link) error { return WriteIndexWithTable(w, "", links...) }

// WriteIndexWithTable is [WriteIndex] with a link to a Markdown table, given as a path from the index.
func WriteIndexWithTable(w io.Writer, table string, links ...Link) error {
	if len(links) == 0 {
		return errNoRows
	}
	p := page{Index: true, Table: table}
	href := func(path string) string { return (&url.URL{Path: path}).String() }
	for i, l := range links {
		if l.Row == nil {
			return fmt.Errorf("link %d of the index has no row", i+1)
		}
		p.Lines = append(p.Lines, newOverviewLine(l.Row, href(cmp.Or(l.Page, l.Folder+"/"+File)), href(l.Zip)))
	}
	return p.write(w, nil)
}

type page struct {
	Title  string
	Policy string
	Style  template.CSS
	Index  bool
	Tally  string
	Lines  []overviewLine
	Sheets iter.Seq[*sheet]

	Summary, Back, Table string
	Script               template.JS
	Answer               *answer
	Unranked             string
}

func (p page) write(w io.Writer, a *compare.Answer) error {
	if p.Title == "" {
		p.Title, p.Tally = count(len(p.Lines), "benchmark row"), tally(p.Lines)
		dropEmptyColumns(p.Lines)
	}
	if a == nil && len(p.Lines) > 1 {
		a, p.Unranked = rank(each.Map(p.Lines, func(l overviewLine) *row.Row { return l.Row }))
	}
	if a != nil && len(p.Lines) > 1 {
		p.Answer, p.Summary = newAnswer(a), a.Sentence
	}
	style := unixLines(styleSheet)
	p.Style, p.Policy = template.CSS(style), "default-src 'none'; base-uri 'none'; form-action 'none'; style-src "+allowed(style)
	if p.Index {
		script := unixLines(boardScript)
		p.Script, p.Policy = template.JS(script), p.Policy+"; script-src "+allowed(script)
	}
	t := template.New("page")
	t, err := t.Funcs(template.FuncMap{"save": func(c *chart) (template.URL, error) { return save(t, c) }}).Parse(unixLines(manyTemplate + pageTemplate))
	if err != nil {
		return err
	}
	out := bufio.NewWriterSize(w, 64<<10)
	return cmp.Or(t.Execute(escaping{out}, p), out.Flush())
}

// The template keeps text from becoming markup; escaping keeps it from reordering its neighbours with direction marks.
type escaping struct{ to *bufio.Writer }

func (w escaping) Write(text []byte) (int, error) {
	_, err := w.to.WriteString(plain.Lines(string(text)))
	return len(text), err
}

// unixLines undoes what a checkout on Windows may have done to the line ends.
func unixLines(text string) string { return strings.ReplaceAll(text, "\r", "") }

// allowed names a style or a script in a content security policy.
func allowed(text string) string {
	digest := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(digest[:]) + "'"
}
