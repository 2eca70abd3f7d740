package publish

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/internal/jsontree"
)

// file redacts an attached file: as JSON if it is that, and otherwise as text.
func (w walker) file(data []byte) []byte {
	if start := bytes.TrimSpace(data); len(start) > 0 && (start[0] == '{' || start[0] == '[') {
		if _, err := jsontree.Check(data, jsontree.Limits{}); err == nil {
			return w.json(data, "", "")
		}
	}
	text := string(data)
	return []byte(w.replace(text, w.find(text, false)))
}

// json redacts the keys and values of a document that has passed
// jsontree.Check, and that stands under key within parent. All else stays as
// it is written, repeated keys included.
func (w walker) json(data []byte, parent, key string) []byte {
	if len(data) == 0 {
		return data
	}
	e := &jsonEditor{walker: w, Tokens: jsontree.NewTokens(data), data: data}
	e.value(parent, &list{name: key})
	return append(e.out, data[e.done:]...)
}

type jsonEditor struct {
	walker
	*jsontree.Tokens
	data []byte
	out  []byte
	done int // so much of data is in out
}

func (e *jsonEditor) token() (kind byte, text string) {
	token, err := e.Next()
	if err != nil {
		panic(err) // the document is known to be valid
	}
	return byte(token.Kind()), token.String()
}

// put writes something else in the place of the last token.
func (e *jsonEditor) put(v any) {
	literal, _ := json.Marshal(v)
	e.out = append(append(e.out, e.data[e.done:e.From]...), literal...)
	e.done = e.To
}

func (e *jsonEditor) value(parent string, l *list) {
	switch kind, token := e.token(); kind {
	case '[', '{':
		items := &list{name: l.name}
		for e.More() {
			if kind == '[' {
				e.value(parent, items)
				continue
			}
			_, key := e.token()
			if out := e.distinct(key, e.replace(key, e.find(key, false))); out != key {
				e.put(out)
			}
			e.value(l.name, &list{name: key})
		}
		e.token()
	case '"':
		out := leftOut
		switch name := l.next(token); {
		case e.quotes.in(token) && !e.learning:
		case isEnvironment(parent) && !only(name, digits):
			out = e.replace(token, e.variable(name, token))
		case isEnvironment(parent) && only(name, digits): // a claim on one item of a list
			out = e.text(parent, token)
		default:
			if strings.Contains(lower(name), "version") && quadShape.FindString(token) == token {
				e.versions[token] = true
			}
			out = e.text(name, token)
		}
		if out != token {
			e.put(out)
		}
	case '0':
		// A number stays a number, so that the document still fits its schema.
		spans := e.named(l.next(""), token)
		if slices.ContainsFunc(spans, func(s span) bool { return s.kind == kindPort || s.kind == kindSecret }) && e.replace(token, spans) != token {
			e.put(0)
		}
	}
}
