package jsontree

import (
	"errors"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/benchrow/benchrow/internal/textfile"
)

// The limits of one text that a person wrote.
const (
	MaxDepth  = 64
	MaxValues = 1_000_000
	// MaxKeys bounds the keys of one object.
	MaxKeys = 1000
)

// ParseLenient returns the values that follow one another in text: one for a
// JSON document, one a line for JSON Lines. It allows comments and trailing
// commas, and refuses a duplicate key. Its errors are of type *textfile.Error.
func ParseLenient(text string) ([]*Value, error) { return ParseFirst(text, 0) }

// ParseFirst is ParseLenient, but stops once it has n entries: values, or
// items of a list that is the first value or its member of one of those names. 0 is no limit.
func ParseFirst(text string, n int, names ...string) ([]*Value, error) {
	b := builder{Tokens: NewTokens(strict(text)), text: text, byHand: true, line: 1, most: n, lists: names}
	var values []*Value
	for !b.full && b.skip(b.To, space) < len(text) {
		v, err := b.value(1)
		if err != nil {
			return nil, err
		}
		values, b.most = append(values, v), 0
		b.full = b.full || len(values) == n
	}
	return values, nil
}

// TooManyKeys is the error for the key on line that passes MaxKeys.
func TooManyKeys(line int) error {
	return textfile.Errorf(line, "more than the limit of %d keys in one table or object", MaxKeys)
}

// Repeated is the error for a key that stands on line and also on first.
func Repeated(key string, line, first int) error {
	return textfile.Errorf(line, "duplicate key %s, first set on line %d; remove one of them", textfile.Quote(key), first)
}

// TooDeep is the error for a value that passes MaxDepth.
func TooDeep(line int) error {
	return textfile.Errorf(line, "nested deeper than the limit of %d levels", MaxDepth)
}

// strict returns text with spaces in place of all that only people write, so
// that every value keeps its offset.
func strict(text string) []byte {
	data := []byte(text)
	depth, comma, last := 0, -1, byte(',') // comma is the offset of the last token, if that may be a trailing comma
	for at := 0; at < len(text); at++ {
		if n := filler(text[at:]); n > 0 {
			for i := range n {
				data[at+i] = ' '
			}
			at += n - 1
			continue
		}
		c := text[at]
		if comma >= 0 && (c == ']' || c == '}') {
			data[comma] = ' '
		}
		switch comma = -1; {
		case c == '/': // Reading fails here, and looking for the end of each later comment would be slow.
			return data
		case c == '[' || c == '{':
			depth++
		case c == ']' || c == '}':
			depth--
		case c == '"':
			for at++; at < len(text) && text[at] != '"'; at++ {
				if text[at] == '\\' {
					at++
				}
			}
		case c != ',' || strings.IndexByte("[{,:", last) >= 0:
		case depth == 0:
			data[at] = ' '
		default:
			comma = at
		}
		last = c
	}
	return data
}

// filler returns the length of the white space or comment that text starts
// with. Joining files leaves byte-order marks between their values.
func filler(text string) int {
	switch c := text[0]; {
	case strings.IndexByte(space, c) >= 0:
		return 1
	case c == '#' || strings.HasPrefix(text, "//"):
		return len(firstLine(text))
	case strings.HasPrefix(text, "/*"):
		if end := strings.Index(text[2:], "*/"); end >= 0 {
			return end + len("/**/")
		}
	case strings.HasPrefix(text, "\ufeff"):
		return len("\ufeff")
	case strings.HasPrefix(text, "\u00a0"):
		return len("\u00a0")
	}
	return 0
}

func firstLine(text string) string {
	if end := strings.IndexAny(text, "\r\n"); end >= 0 {
		return text[:end]
	}
	return text
}

const aValue = "a JSON value (text in double quotes, a number, true, false or null)"

// explain says what should have followed the last good token, in a person's words. It returns nil for nil.
func (b *builder) explain(err error) error {
	if err == nil {
		return nil
	}
	open, tokens := b.decoder.StackIndex(b.decoder.StackDepth())
	separator, missing, want := ",", `a comma or "]"`, aValue
	if open == '{' && tokens%2 == 1 {
		separator, missing = ":", "a colon"
	} else if open == '{' {
		missing, want = `a comma or "}"`, "a key in double quotes"
	}
	at := b.skip(b.To, space)
	if open != 0 && tokens > 0 {
		if !strings.HasPrefix(b.text[at:], separator) {
			return b.expected(at, missing)
		}
		at = b.skip(at+1, space)
	}
	fault, ok := errors.AsType[*jsontext.SyntacticError](err)
	if !ok || !strings.HasPrefix(b.text[at:], `"`) {
		return b.expected(at, want)
	}
	line, rest := textfile.LineAt(b.text, at), b.text[fault.ByteOffset:]
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return b.expected(len(b.text), "a closing quote")
	case rest[0] == '\n' || rest[0] == '\r':
		return textfile.Errorf(line, `the line ends inside a string; add the closing quote, or write the line break as \n`)
	case rest[0] < ' ':
		return textfile.Errorf(line, `a raw control character in a string; write it as \u%04x`, rest[0])
	}
	quoted, _, _ := strings.Cut(firstLine(b.text[at+1:]), `"`)
	return textfile.Errorf(line, `a bad escape in %s; write a backslash as \\`, textfile.Quote(quoted))
}

func (b *builder) expected(at int, what string) error {
	line, rest, cure := textfile.LineAt(b.text, at), firstLine(b.text[at:]), ""
	if rest == "" {
		return textfile.Errorf(line, "the file ends where %s should be; close what is open, or check that it was not cut off", what)
	}
	if strings.IndexAny(rest, "'“”‘’") == 0 {
		cure = `; JSON takes only straight double quotes (")`
	}
	return textfile.Errorf(line, "found %s where %s should be%s", textfile.Quote(rest), what, cure)
}
