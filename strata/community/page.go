package community

import (
	"bytes"
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/internal/files"
	"github.com/benchrow/benchrow/internal/plain"
)

// notMeasured is the guide's word for a gap.
const notMeasured = "not measured"

// page is the README as it is written. What comes from a row passes through [plain.Markdown], code or block.
type page struct {
	bytes.Buffer
	dir     string
	entries []*entry
	notes   notes
	gaps    []string
}

func (p *page) paragraph(format string, args ...any) { fmt.Fprintf(p, "\n"+format+"\n", args...) }

func (p *page) list(items ...string) {
	if items = nonEmpty(items); len(items) > 0 {
		p.paragraph("- %s", strings.Join(items, "\n- "))
	}
}

// block indents its lines, so that nothing in them can end it.
func (p *page) block(lines ...string) {
	p.paragraph("    %s", strings.Join(each.Map(nonEmpty(lines), plain.Text), "\n    "))
}

func (p *page) table(header []string, lines [][]string) {
	p.paragraph("| %s |\n|%s", strings.Join(header, " | "), strings.Repeat(" --- |", len(header)))
	for _, cells := range lines {
		fmt.Fprintf(p, "| %s |\n", strings.Join(cells, " | "))
	}
}

func code(text string) string {
	if text == "" || strings.ContainsAny(text, "`|") {
		return plain.Markdown(text)
	}
	return "`" + plain.Text(text) + "`"
}

func nonEmpty(parts []string) []string {
	return slices.DeleteFunc(slices.Clone(parts), func(part string) bool { return part == "" })
}

// item is a named line of a list.
func item(name string, parts ...string) string {
	return name + ": " + cmp.Or(strings.Join(nonEmpty(parts), "; "), notMeasured)
}

// with formats a value unless it is zero.
func with[T comparable](format string, value T) string {
	if value == *new(T) {
		return ""
	}
	return fmt.Sprintf(format, value)
}

// distinct gives the different things that the rows say, each with the rows that say it unless all do.
func (p *page) distinct(of func(*entry) string) (parts []string) {
	says := each.Map(p.entries, of)
	for _, text := range nonEmpty(each.Once(nil, says...)) {
		var who []string
		for i, said := range says {
			if said == text {
				who = append(who, fmt.Sprint(i+1))
			}
		}
		if len(who) < len(says) {
			text += " (configuration " + strings.Join(who, ", ") + ")"
		}
		parts = append(parts, text)
	}
	return parts
}

func (p *page) link(e *entry, name string) string {
	if !files.IsRegular(filepath.Join(p.dir, e.folder, name)) {
		return ""
	}
	return fmt.Sprintf("[%s](%s/%s)", name, e.folder, name)
}

func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// prefix names a row, where there are several.
func (p *page) prefix(e *entry) string {
	if len(p.entries) == 1 {
		return ""
	}
	return "Configuration " + plain.Markdown(e.name) + ". "
}
