// Package jsontree parses JSON that people write by hand into a tree that
// remembers where each value stood, so that a complaint can name its line.
//
// Unlike encoding/json it refuses a duplicate key, keeps the order of keys and
// the source of every value, and allows comments and trailing commas.
package jsontree

import (
	"encoding/json"
	"strings"

	"github.com/benchrow/benchrow/internal/textfile"
)

// The limits of one text.
const (
	MaxDepth  = 64
	MaxValues = 1_000_000
	// MaxKeys bounds the keys of one object.
	MaxKeys = 1000
)

// Kind is the type of a value.
type Kind uint8

// The kinds.
const (
	Null Kind = iota
	Bool
	Number
	String
	Array
	Object
)

// Value is one node of the tree.
type Value struct {
	Kind Kind
	// Line is where the value starts or, in an object, where its key does.
	Line int
	// Key is the value's name in its object.
	Key string
	// Text is a string's content, or the spelling of another scalar.
	Text string
	// Source is the value as it stands in the text.
	Source string
	// Items holds an array's elements or an object's members, in order.
	Items []*Value
}

// Get returns an object's member, or nil.
func (v *Value) Get(key string) *Value {
	if v.Kind == Object {
		for _, member := range v.Items {
			if member.Key == key {
				return member
			}
		}
	}
	return nil
}

// Describe names the value for a message.
func (v *Value) Describe() string {
	switch v.Kind {
	case String:
		return "the text " + textfile.Quote(v.Text)
	case Number:
		return "the number " + strings.Trim(textfile.Quote(v.Text), `"`)
	case Array:
		return "a list"
	case Object:
		return "a table of keys"
	default:
		return v.Text
	}
}

// JSON returns the value as strict, compact JSON.
func (v *Value) JSON() []byte { return v.appendJSON(nil) }

func (v *Value) appendJSON(out []byte) []byte {
	switch v.Kind {
	case String:
		return appendString(out, v.Text)
	case Array, Object:
		brackets := "[]"
		if v.Kind == Object {
			brackets = "{}"
		}
		out = append(out, brackets[0])
		for i, item := range v.Items {
			if i > 0 {
				out = append(out, ',')
			}
			if v.Kind == Object {
				out = append(appendString(out, item.Key), ':')
			}
			out = item.appendJSON(out)
		}
		return append(out, brackets[1])
	default:
		return append(out, v.Text...)
	}
}

func appendString(out []byte, s string) []byte {
	quoted, _ := json.Marshal(s) // a string always marshals
	return append(out, quoted...)
}

// Parse returns the values that follow one another in text: one for a JSON
// document, one a line for JSON Lines. Its errors are of type *textfile.Error.
func Parse(text string) ([]*Value, error) {
	p := parser{text: text, line: 1}
	var values []*Value
	for p.skip(); p.at < len(text); p.skip() {
		v, err := p.value(1)
		if err != nil {
			return nil, err
		}
		values = append(values, v)
		p.take(',')
	}
	return values, nil
}

type parser struct {
	text             string
	at, line, values int
}

// skip passes white space, comments, and the byte-order marks that joining
// files leaves between them.
func (p *parser) skip() {
	for p.at < len(p.text) {
		rest, n := p.text[p.at:], 1
		switch c := rest[0]; {
		case c == ' ' || c == '\t':
		case c == '\n' || c == '\r':
			if c == '\n' || !strings.HasPrefix(rest, "\r\n") && !strings.HasPrefix(rest, "\r\r\n") {
				p.line++
			}
		case c == '#' || strings.HasPrefix(rest, "//"):
			if n = strings.IndexAny(rest, "\r\n"); n < 0 {
				n = len(rest)
			}
		case strings.HasPrefix(rest, "/*"):
			end := strings.Index(rest[2:], "*/")
			if end < 0 {
				return
			}
			n = end + 4
			p.line += textfile.LineAt(rest, n) - 1
		case strings.HasPrefix(rest, "\ufeff"):
			n = len("\ufeff")
		case strings.HasPrefix(rest, "\u00a0"):
			n = len("\u00a0")
		default:
			return
		}
		p.at += n
	}
}

func (p *parser) sees(c byte) bool {
	p.skip()
	return p.at < len(p.text) && p.text[p.at] == c
}

func (p *parser) take(c byte) bool {
	seen := p.sees(c)
	if seen {
		p.at++
	}
	return seen
}

func (p *parser) expected(what string) error {
	rest := p.text[p.at:]
	if rest == "" {
		return textfile.Errorf(p.line, "the file ends where %s should be; close what is open, or check that it was not cut off", what)
	}
	if end := strings.IndexAny(rest, "\r\n"); end >= 0 {
		rest = rest[:end]
	}
	cure := ""
	if strings.IndexAny(rest, "'“”‘’") == 0 {
		cure = `; JSON takes only straight double quotes (")`
	}
	return textfile.Errorf(p.line, "found %s where %s should be%s", textfile.Quote(rest), what, cure)
}

func (p *parser) value(depth int) (*Value, error) {
	p.skip()
	if p.values++; p.values > MaxValues {
		return nil, textfile.Errorf(p.line, "more than the limit of %d values; split the file", MaxValues)
	}
	if depth > MaxDepth {
		return nil, textfile.Errorf(p.line, "nested deeper than the limit of %d levels", MaxDepth)
	}
	v, start := &Value{Line: p.line}, p.at
	var err error
	switch {
	case p.take('{'):
		v.Kind, err = Object, p.members(v, depth)
	case p.take('['):
		v.Kind, err = Array, p.elements(v, depth)
	case p.sees('"'):
		v.Kind = String
		v.Text, err = p.quoted()
	default:
		err = p.literal(v)
	}
	v.Source = p.text[start:p.at]
	return v, err
}

func (p *parser) elements(array *Value, depth int) error {
	for !p.take(']') {
		item, err := p.value(depth + 1)
		if err != nil {
			return err
		}
		array.Items = append(array.Items, item)
		if !p.take(',') && !p.sees(']') {
			return p.expected(`a comma or "]"`)
		}
	}
	return nil
}

func (p *parser) members(object *Value, depth int) error {
	lines := map[string]int{}
	for !p.take('}') {
		if !p.sees('"') {
			return p.expected("a key in double quotes")
		}
		line := p.line
		key, err := p.quoted()
		if err != nil {
			return err
		}
		if first, ok := lines[key]; ok {
			return Duplicate(key, line, first)
		}
		if len(lines) == MaxKeys {
			return TooManyKeys(line)
		}
		lines[key] = line
		if !p.take(':') {
			return p.expected("a colon")
		}
		member, err := p.value(depth + 1)
		if err != nil {
			return err
		}
		member.Key, member.Line = key, line
		object.Items = append(object.Items, member)
		if !p.take(',') && !p.sees('}') {
			return p.expected(`a comma or "}"`)
		}
	}
	return nil
}

// Duplicate is the error for a key that stands on line and also on first.
func Duplicate(key string, line, first int) error {
	return textfile.Errorf(line, "duplicate key %s, first set on line %d; remove one of them", textfile.Quote(key), first)
}

// TooManyKeys is the error for the key on line that passes MaxKeys.
func TooManyKeys(line int) error {
	return textfile.Errorf(line, "more than the limit of %d keys in one table or object", MaxKeys)
}

func (p *parser) quoted() (string, error) {
	start, plain := p.at, true
	for p.at++; p.at < len(p.text); p.at++ {
		switch c := p.text[p.at]; {
		case c == '"':
			p.at++
			if plain {
				return p.text[start+1 : p.at-1], nil
			}
			var s string
			if json.Unmarshal([]byte(p.text[start:p.at]), &s) != nil {
				return "", textfile.Errorf(p.line, `a bad escape in %s; write a backslash as \\`, textfile.Quote(p.text[start+1:p.at-1]))
			}
			return s, nil
		case c == '\\':
			plain = false
			p.at++
		case c == '\n' || c == '\r':
			return "", textfile.Errorf(p.line, `the line ends inside a string; add the closing quote, or write the line break as \n`)
		case c < ' ':
			return "", textfile.Errorf(p.line, `a raw control character in a string; write it as \u%04x`, c)
		}
	}
	p.at = len(p.text)
	return "", p.expected("a closing quote")
}

func (p *parser) literal(v *Value) error {
	word := p.text[p.at:]
	if end := strings.IndexAny(word, " \t\r\n,:[]{}\"/#\u00a0"); end >= 0 {
		word = word[:end]
	}
	switch {
	case word == "null":
		v.Kind = Null
	case word == "true" || word == "false":
		v.Kind = Bool
	case json.Valid([]byte(word)):
		v.Kind = Number
	default:
		return p.expected("a JSON value (text in double quotes, a number, true, false or null)")
	}
	v.Text = word
	p.at += len(word)
	return nil
}
