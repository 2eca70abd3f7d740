package secret

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// Least is the length from which a secret is sought wherever it stands.
const Least = 6

// Spellings lists the ways in which a secret may be written: as it is, in a
// URL and in JSON, and each item of it if it is a list.
func Spellings(value string) []string {
	var quoted strings.Builder
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // a string always marshals
	escaped, _ := json.Marshal(value)
	return append([]string{value, url.QueryEscape(value), string(escaped[1 : len(escaped)-1]), quoted.String()[1 : quoted.Len()-2]}, strings.Split(value, ",")...)
}

// A Set holds known secrets. The zero Set is empty, and no method changes one.
type Set struct {
	long  []string // hidden wherever they stand; the longest first
	short []string // they could be a part of anything, and are hidden only as a whole value or where Find sees them
}

// With adds values that are certainly secrets.
func (s Set) With(values ...string) Set {
	s = Set{slices.Clone(s.long), slices.Clone(s.short)}
	for _, value := range values {
		switch {
		case len(value) >= Least:
			s.long = append(s.long, slices.DeleteFunc(Spellings(value), func(text string) bool { return len(text) < Least })...)
		case value != "":
			s.short = append(s.short, value)
		}
	}
	slices.SortFunc(s.long, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	s.long = slices.Compact(s.long)
	return s
}

var wordShape = regexp.MustCompile(`^(?:[A-Za-z][a-z]{0,14}|\d{0,9})$`)

// WithFound adds the secrets that [Find] sees in free text.
func (s Set) WithFound(text string) Set {
	var sure, words []string
	for _, span := range Find(text) {
		// In "password: required" it is a word, and must stay one elsewhere.
		if value := text[span.From:span.To]; wordShape.MatchString(value) {
			words = append(words, value)
		} else {
			sure = append(sure, value)
		}
	}
	slices.Sort(sure)
	s = s.With(slices.Compact(sure)...)
	s.short = append(s.short, words...)
	slices.Sort(s.short)
	s.short = slices.Compact(s.short)
	return s
}

// WithSettings adds the secrets among arguments and NAME=value pairs.
func (s Set) WithSettings(list ...string) Set {
	var values []string
	for i, item := range list {
		name, value, joined := strings.Cut(item, "=")
		if !joined && strings.HasPrefix(name, "-") && i+1 < len(list) && !strings.HasPrefix(list[i+1], "--") {
			value = list[i+1]
		}
		if !strings.ContainsAny(name, " :/\"") && IsSetting(name, value) {
			values = append(values, value[len(scheme.FindString(value)):])
		}
	}
	return s.With(values...).WithFound(strings.Join(list, "\n"))
}

// Sought lists the texts that are hidden wherever they stand.
func (s Set) Sought() []string { return slices.Clone(s.long) }

// Hide replaces the set's secrets in a text.
func (s Set) Hide(text string) string {
	if slices.Contains(s.short, text) {
		return Hidden
	}
	if name, value, _ := strings.Cut(text, "="); slices.Contains(s.short, value) && IsName(name) {
		return name + "=" + Hidden
	}
	return s.hideWithin(text)
}

func (s Set) hideWithin(text string) string {
	var spans []Span
	for _, value := range s.long {
		for at := 0; ; at += len(value) {
			i := strings.Index(text[at:], value)
			if i < 0 {
				break
			}
			at += i
			spans = append(spans, spanOf(text, at, at+len(value))...)
		}
	}
	if slices.ContainsFunc(s.short, func(value string) bool { return strings.Contains(text, value) }) {
		for _, span := range Find(text) {
			if slices.Contains(s.short, text[span.From:span.To]) {
				spans = append(spans, span)
			}
		}
	}
	if len(spans) == 0 {
		return text
	}
	slices.SortFunc(spans, func(a, b Span) int { return a.From - b.From })
	var out strings.Builder
	done := 0
	for _, span := range spans {
		if span.From >= done { // two that overlap become one
			out.WriteString(text[done:span.From])
			out.WriteString(Hidden)
		}
		done = max(done, span.To)
	}
	return out.String() + text[done:]
}

// jsonString matches a string, with the colon after it if it is a key.
var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"(?:\s*:)?`)

// HideJSON replaces the set's secrets in the strings of a document. All else stays as it is written.
func (s Set) HideJSON(data []byte) []byte {
	return jsonString.ReplaceAllFunc(data, func(match []byte) []byte {
		literal, isKey := bytes.CutSuffix(match, []byte(":"))
		hide := s.Hide
		if isKey {
			hide = s.hideWithin
		}
		var text string
		if json.Unmarshal(literal, &text) != nil || hide(text) == text {
			return match
		}
		hidden, _ := json.Marshal(hide(text))
		return append(hidden, match[len(literal):]...)
	})
}
