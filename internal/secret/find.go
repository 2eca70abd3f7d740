package secret

import (
	"regexp"
	"slices"
	"strings"
)

// A Span is the place of a secret in a text.
type Span struct{ From, To int }

// spanOf gives text[from:to], unless that is no secret or lies in the mark of a hidden one.
func spanOf(text string, from, to int) []Span {
	mark := strings.Contains(text[max(from-1, 0):min(from+len(Hidden), len(text))], Hidden) && to-from <= len(Hidden)+1
	if mark || IsNothing(text[from:to]) {
		return nil
	}
	return []Span{{from, to}}
}

const schemes = `(?:bearer|basic|token|digest|negotiate|apikey)\s+`

var (
	scheme     = regexp.MustCompile(`(?i)^` + schemes)
	privateKey = regexp.MustCompile(`(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*PRIVATE KEY-----|$)`)
)

// A shape gives away the secret in its first group, on a line that holds one of its hints.
type shape struct {
	hints []string
	re    *regexp.Regexp
}

var (
	formats = shape{
		[]string{"sk-", "hf_", "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat", "xox", "akia", "eyj"},
		regexp.MustCompile(`\b(sk-[\w-]{16,}|hf_[A-Za-z0-9]{20,}|gh[pousr]_\w{20,}|github_pat_\w{20,}|xox[abpr]-[\w-]{10,}|AKIA[0-9A-Z]{16}|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]+)`),
	}
	places = []shape{
		{[]string{"authorization"}, regexp.MustCompile(`(?i)authorization\\?["']?\s*[:=][\s\\"'\[]*(?:` + schemes + `)?([^\s"'\\\],]+)`)},
		{[]string{"bearer"}, regexp.MustCompile(`(?i)\bbearer\s+([\w.~+/=-]*\d[\w.~+/=-]*|[\w.~+/=-]{16,})`)},
		{[]string{"cookie:"}, regexp.MustCompile(`(?i)\bcookie: *([\w.-]+=[^\s;"'\\]+(?:; *[\w.-]+=[^\s;"'\\]+)+)`)},
		{[]string{"@"}, regexp.MustCompile(`://[^\s/"\\:@]*:([^\s/"\\]+)@`)},
		{[]string{"@"}, regexp.MustCompile(`https?://([^\s/"'\\:@]+)@`)},
	}
)

func (s shape) in(line, low string) []Span {
	if !slices.ContainsFunc(s.hints, func(hint string) bool { return strings.Contains(low, hint) }) {
		return nil
	}
	var spans []Span
	for _, m := range s.re.FindAllStringSubmatchIndex(line, -1) {
		spans = append(spans, spanOf(line, m[2], m[3])...)
	}
	return spans
}

// Find lists the secrets in free text: those of a known format, and those that
// a header, a URL or a name gives away. Spans may overlap.
func Find(text string) []Span {
	return find(text, func(line, low string) []Span {
		spans := formats.in(line, low)
		for _, s := range places {
			spans = append(spans, s.in(line, low)...)
		}
		for _, p := range Pairs(line, mayName) {
			// A header's value has a scheme before it, and a shape of its own.
			if !strings.HasSuffix(words(p.Name), "authorization") || p.Name[0] == '-' {
				for _, s := range Under(p.Name, p.Value) {
					spans = append(spans, spanOf(line, p.At+s.From, p.At+s.To)...)
				}
			}
		}
		return spans
	})
}

// FindFormats lists only the secrets of a known format. It suits a prompt or
// an output, in which a password may well be an example.
func FindFormats(text string) []Span { return find(text, formats.in) }

func find(text string, inLine func(line, low string) []Span) []Span {
	var spans []Span
	at := 0
	for line := range strings.Lines(text) {
		for _, s := range inLine(line, strings.ToLower(line)) {
			spans = append(spans, Span{at + s.From, at + s.To})
		}
		at += len(line)
	}
	if strings.Contains(text, "PRIVATE KEY-----") {
		for _, m := range privateKey.FindAllStringIndex(text, -1) {
			spans = append(spans, Span{m[0], m[1]})
		}
	}
	return spans
}
