// Package report shows rows as one HTML file that needs no network and no
// script, in light and dark and at any width.
//
// It judges nothing: a value appears only where the row states it as verified.
// [Write] takes rows at their word, so read other people's bundles with [Load],
// which verifies them.
package report

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"errors"
	"fmt"
	"html/template"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/benchrow/benchrow/internal/files"
	"github.com/benchrow/benchrow/internal/plain"
	"github.com/benchrow/benchrow/row"
)

// File is the name of the report in a bundle.
const File = "report.html"

var (
	//go:embed page.tmpl
	pageTemplate string
	//go:embed style.css
	styleSheet string
)

// Entry is one row to show.
type Entry struct {
	Row *row.Row
	// Journal holds the meters' samples. Without it there is no power trace,
	// and the report says that the row's evidence was not at hand.
	Journal row.Journal
}

// View renders a bundle's report.html; pass it to [row.Writer.Seal].
func View() row.View {
	return row.View{Name: File, Render: func(w io.Writer, r *row.Row, journal row.Journal) error {
		return Write(w, Entry{Row: r, Journal: journal})
	}}
}

// Write writes the report of one or more rows. Over several it opens with an
// overview. The same rows always give the same bytes.
func Write(w io.Writer, rows ...Entry) error {
	var p page
	for i, e := range rows {
		if e.Row == nil {
			return fmt.Errorf("entry %d of the report has no row", i+1)
		}
		s := newSheet(e)
		s.Anchor = fmt.Sprintf("row-%d", i+1)
		p.Sheets = append(p.Sheets, s)
		p.Lines = append(p.Lines, newOverviewLine(e.Row, "#"+s.Anchor, ""))
	}
	if len(rows) == 1 {
		p.Title, p.Lines = fmt.Sprintf("%s: %s", p.Sheets[0].Title, p.Sheets[0].Row.Verdict), nil
		if rows[0].Row.Simulated {
			p.Title = "SIMULATED " + p.Title
		}
	}
	return p.write(w)
}

// WriteFile is [Write] to a file that [CheckFile] allows, which is written whole or not at all.
func WriteFile(path string, rows ...Entry) error {
	var page bytes.Buffer
	if err := cmp.Or(CheckFile(path), Write(&page, rows...)); err != nil {
		return err
	}
	return cmp.Or(os.MkdirAll(filepath.Dir(path), 0o777), files.Write(path, page.Bytes(), 0o644))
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
}

// WriteIndex writes the overview alone, as the front page of a site of bundles.
func WriteIndex(w io.Writer, links ...Link) error {
	p := page{Index: true}
	href := func(path string) string { return (&url.URL{Path: path}).String() }
	for i, l := range links {
		if l.Row == nil {
			return fmt.Errorf("link %d of the index has no row", i+1)
		}
		p.Lines = append(p.Lines, newOverviewLine(l.Row, href(l.Folder+"/"+File), href(l.Zip)))
	}
	return p.write(w)
}

type page struct {
	Title  string
	Policy string
	Style  template.CSS
	Index  bool
	Tally  string
	Lines  []overviewLine
	Sheets []*sheet
}

func (p page) write(w io.Writer) error {
	if len(p.Lines)+len(p.Sheets) == 0 {
		return errors.New("a report needs at least one row")
	}
	if p.Title == "" {
		p.Title, p.Tally = count(len(p.Lines), "benchmark row"), tally(p.Lines)
	}
	// A checkout on Windows may have changed the line ends.
	style := strings.ReplaceAll(styleSheet, "\r", "")
	digest := sha256.Sum256([]byte(style))
	p.Style = template.CSS(style)
	p.Policy = "default-src 'none'; base-uri 'none'; form-action 'none'; style-src 'sha256-" + base64.StdEncoding.EncodeToString(digest[:]) + "'"
	t, err := template.New("page").Parse(strings.ReplaceAll(pageTemplate, "\r", ""))
	if err != nil {
		return err
	}
	// The template keeps text from becoming markup; the escapes keep it from
	// reordering its neighbours with direction marks.
	var buf bytes.Buffer
	if err := t.Execute(&buf, p); err != nil {
		return err
	}
	_, err = io.WriteString(w, plain.Lines(buf.String()))
	return err
}
