package schema

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// A shape accepts a valid document in one pass, without building it, which is
// what makes verifying a thousand bundles take seconds. It knows only the
// keywords of our generated schemas. It never rejects: whatever it does not
// accept goes to the full validator, which has the last word.
type shape struct {
	unsure     bool     // it has a keyword that is not known here
	types      []string // none means any
	ref        *shape
	anyOf      []*shape
	properties map[string]property
	required   uint64 // the bits of the required properties
	items      *shape
	enum       []string
	pattern    *regexp.Regexp
	minimum    *float64
}

type property struct {
	*shape
	bit uint64
}

// newShape reads a schema that has been decoded as plain JSON.
func newShape(root any) *shape {
	top, _ := root.(map[string]any)
	defs, _ := top["$defs"].(map[string]any)
	b := shapeBuilder{}
	for name := range defs {
		b["#/$defs/"+name] = &shape{}
	}
	for name, def := range defs {
		*b["#/$defs/"+name] = *b.build(def)
	}
	return b.build(root)
}

// shapeBuilder holds the definitions, by reference.
type shapeBuilder map[string]*shape

func (b shapeBuilder) build(schema any) *shape {
	keywords, ok := schema.(map[string]any)
	s := &shape{unsure: !ok && schema != true, properties: map[string]property{}}
	for keyword, value := range keywords {
		s.unsure = !b.take(s, keyword, value) || s.unsure
	}
	required, _ := texts(keywords["required"])
	for i, name := range required {
		p, described := s.properties[name]
		s.unsure = s.unsure || !described || i >= 64
		p.bit = 1 << i
		s.properties[name], s.required = p, s.required|p.bit
	}
	// A reference or a choice is followed only where it stands alone.
	constrained := len(s.types)+len(s.properties)+len(s.enum) > 0 || s.items != nil || s.pattern != nil || s.minimum != nil
	s.unsure = s.unsure || (s.ref != nil && (constrained || s.anyOf != nil)) || (s.anyOf != nil && constrained)
	return s
}

func (b shapeBuilder) take(s *shape, keyword string, value any) (ok bool) {
	text, isText := value.(string)
	switch keyword {
	case "$schema", "$id", "$defs", "title", "description", "examples":
		return true
	case "required":
		_, ok = texts(value)
	case "type":
		if s.types, ok = texts(value); isText {
			s.types, ok = []string{text}, true
		}
	case "enum":
		s.enum, ok = texts(value)
		ok = ok && len(s.enum) > 0
	case "$ref":
		s.ref, ok = b[text]
	case "items":
		s.items, ok = b.build(value), true
	case "pattern":
		s.pattern, _ = regexp.Compile(text)
		ok = s.pattern != nil
	case "minimum":
		var least float64
		least, ok = value.(float64)
		s.minimum = &least
	case "anyOf":
		choices, _ := value.([]any)
		for _, choice := range choices {
			s.anyOf, ok = append(s.anyOf, b.build(choice)), true
		}
	case "properties":
		var members map[string]any
		members, ok = value.(map[string]any)
		for name, member := range members {
			s.properties[name] = property{shape: b.build(member)}
		}
	}
	return ok
}

func texts(value any) (list []string, ok bool) {
	items, ok := value.([]any)
	for _, item := range items {
		text, isText := item.(string)
		list, ok = append(list, text), ok && isText
	}
	return list, ok
}

// accepts reports whether doc is certainly valid JSON of this shape, within the limits.
func (s *shape) accepts(doc []byte) bool {
	c := cursor{doc: doc}
	return len(doc) <= maxBytes && c.value(s, 0) && c.peek() == 0 && c.at == len(doc)
}

func (s *shape) allows(kind string) bool {
	return (len(s.types) == 0 || slices.Contains(s.types, kind)) && (s.enum == nil || kind == "string")
}

type cursor struct {
	doc        []byte
	at, values int
}

// peek returns the next byte that is not white space, or 0 at the end.
func (c *cursor) peek() byte {
	for ; c.at < len(c.doc); c.at++ {
		if b := c.doc[c.at]; b != ' ' && b != '\n' && b != '\t' && b != '\r' {
			return b
		}
	}
	return 0
}

func (c *cursor) skip(b byte) bool {
	if c.peek() != b {
		return false
	}
	c.at++
	return true
}

var anything = &shape{}

func (c *cursor) value(s *shape, depth int) bool {
	if s == nil {
		s = anything
	}
	// Well inside the limits, so that a document near one gets the exact answer.
	if c.values++; s.unsure || depth > maxDepth/2 || c.values > maxValues/2 {
		return false
	}
	if s.ref != nil {
		return c.value(s.ref, depth+1)
	}
	if start := c.at; s.anyOf != nil {
		return slices.ContainsFunc(s.anyOf, func(choice *shape) bool {
			c.at = start
			return c.value(choice, depth+1)
		})
	}
	switch c.peek() {
	case '{':
		return s.allows("object") && c.object(s, depth)
	case '[':
		return s.allows("array") && c.list(']', func() bool { return c.value(s.items, depth+1) })
	case '"':
		text, plain, ok := c.text()
		return ok && s.allows("string") && (s.pattern == nil || (plain && s.pattern.Match(text))) &&
			(s.enum == nil || (plain && slices.Contains(s.enum, string(text))))
	case 't':
		return c.word("true") && s.allows("boolean")
	case 'f':
		return c.word("false") && s.allows("boolean")
	case 'n':
		return c.word("null") && s.allows("null")
	}
	return c.number(s)
}

func (c *cursor) word(word string) bool {
	found := bytes.HasPrefix(c.doc[c.at:], []byte(word))
	c.at += len(word)
	return found
}

// list reads the entries of the array or object that opens at the cursor.
func (c *cursor) list(closing byte, entry func() bool) bool {
	if c.at++; c.skip(closing) {
		return true
	}
	for entry() {
		if !c.skip(',') {
			return c.skip(closing)
		}
	}
	return false
}

func (c *cursor) object(s *shape, depth int) bool {
	var seen uint64
	return c.list('}', func() bool {
		key, plain, ok := c.text()
		p := s.properties[string(key)]
		seen |= p.bit
		return ok && plain && c.skip(':') && c.value(p.shape, depth+1)
	}) && seen == s.required
}

// text reads a string. It is plain if its bytes are its value.
func (c *cursor) text() (raw []byte, plain, ok bool) {
	if !c.skip('"') {
		return nil, false, false
	}
	plain = true
	for i := c.at; i < len(c.doc); i++ {
		switch b := c.doc[i]; {
		case b == '"':
			raw, c.at = c.doc[c.at:i], i+1
			return raw, plain, true
		case b < ' ':
			return nil, false, false
		case b >= utf8.RuneSelf:
			plain = false
		case b == '\\':
			plain = false
			if i++; i+4 < len(c.doc) && c.doc[i] == 'u' && len(bytes.Trim(c.doc[i+1:i+5], "0123456789abcdefABCDEF")) == 0 {
				i += 4
			} else if i >= len(c.doc) || !strings.ContainsRune(`"\/bfnrt`, rune(c.doc[i])) {
				return nil, false, false
			}
		}
	}
	return nil, false, false
}

func (c *cursor) number(s *shape) bool {
	start := c.at
	take := func(set string) bool {
		found := c.at < len(c.doc) && strings.IndexByte(set, c.doc[c.at]) >= 0
		if found {
			c.at++
		}
		return found
	}
	digits := func() bool {
		from := c.at
		for c.at < len(c.doc) && c.doc[c.at]-'0' <= 9 {
			c.at++
		}
		return c.at > from
	}
	take("-")
	if !take("0") && !digits() {
		return false
	}
	whole := c.at
	if take(".") && !digits() {
		return false
	}
	if take("eE") {
		if take("+-"); !digits() {
			return false
		}
	}
	integer := c.at == whole && c.at-start < 20
	if !integer || s.minimum != nil {
		n, err := strconv.ParseFloat(string(c.doc[start:c.at]), 64)
		if err != nil || (s.minimum != nil && n < *s.minimum) {
			return false
		}
	}
	return (integer && s.allows("integer")) || s.allows("number")
}
