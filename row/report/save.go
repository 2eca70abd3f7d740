package report

import (
	"html/template"
	"net/url"
	"regexp"
	"strings"

	"github.com/benchrow/benchrow/internal/plain"
)

// A poster is a chart laid out as a picture of its own, in pixels.
type poster struct {
	*chart
	Height, Top int
	Items       []posterItem
	Foot        []posterItem
}

type posterItem struct {
	Y, WarningY int
	Text        string
	Bar         bar
}

var notInFileName = regexp.MustCompile(`[^a-z0-9]+`)

// FileName is the name under which the chart is saved.
func (c *chart) FileName() string {
	return strings.Trim(notInFileName.ReplaceAllString(strings.ToLower(c.Title), "-"), "-") + ".svg"
}

// save gives a chart as an SVG file within a URL. It is not in base64, so that a search of the page finds its words.
func save(t *template.Template, c *chart) (template.URL, error) {
	p, y := poster{chart: c, Top: 84}, 84
	for _, b := range c.Bars {
		b.Name, b.About = plain.Clip(b.Name, 64), plain.Clip(b.About, 120)
		item := posterItem{Y: y, Bar: b, WarningY: 45}
		if y += 48; b.About != "" {
			y, item.WarningY = y+16, 61
		}
		if b.Warning != "" {
			y += 16
		}
		p.Items = append(p.Items, item)
	}
	if len(c.Bars) == 0 {
		y += 370
	}
	for _, k := range c.Keys {
		item := posterItem{Y: y, Bar: k, WarningY: 16}
		if y += 20; k.Warning != "" {
			y += 16
		}
		p.Items = append(p.Items, item)
	}
	for _, line := range wrap(join(" · ", c.Source, "measured with benchrow"), 110) {
		y += 17
		p.Foot = append(p.Foot, posterItem{Y: y, Text: line})
	}
	p.Height = y + 20
	var file strings.Builder
	if err := t.ExecuteTemplate(&file, "poster", p); err != nil {
		return "", err
	}
	return template.URL("data:image/svg+xml," + url.PathEscape(plain.Lines(file.String()))), nil
}

func wrap(text string, width int) []string {
	var lines []string
	for _, word := range strings.Fields(text) {
		if n := len(lines) - 1; n >= 0 && len(lines[n])+len(word) < width {
			lines[n] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return lines
}
