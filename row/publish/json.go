package publish

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/internal/strictjson"
)

// file redacts an attached file: as JSON if it is that, and otherwise as text.
func (w walker) file(data []byte) []byte {
	if start := bytes.TrimSpace(data); len(start) > 0 && (start[0] == '{' || start[0] == '[') {
		if _, err := strictjson.Check(data, strictjson.Limits{}); err == nil {
			return w.json(data, "", "")
		}
	}
	text := string(data)
	return []byte(w.replace(text, w.find(text, false)))
}

// json redacts the keys and values of a document that has passed
// strictjson.Check, and that stands under key within parent. All else stays as
// it is written, repeated keys included.
func (w walker) json(data []byte, parent, key string) []byte {
	if len(data) == 0 {
		return data
	}
	e := &jsonEditor{walker: w, data: data, decoder: json.NewDecoder(bytes.NewReader(data))}
	e.decoder.UseNumber()
	e.value(parent, &list{name: key})
	return append(e.out, data[e.done:]...)
}

type jsonEditor struct {
	walker
	data    []byte
	decoder *json.Decoder
	out     []byte
	done    int // so much of data is in out
	from    int // where the last token begins
}

func (e *jsonEditor) token() json.Token {
	e.from = int(e.decoder.InputOffset())
	token, _ := e.decoder.Token() // the document is known to be valid
	for e.from < len(e.data) && strings.IndexByte(" \t\r\n,:", e.data[e.from]) >= 0 {
		e.from++
	}
	return token
}

// put writes something else in the place of the last token.
func (e *jsonEditor) put(v any) {
	literal, _ := json.Marshal(v)
	e.out = append(append(e.out, e.data[e.done:e.from]...), literal...)
	e.done = int(e.decoder.InputOffset())
}

func (e *jsonEditor) value(parent string, l *list) {
	switch token := e.token().(type) {
	case json.Delim:
		items := &list{name: l.name}
		for e.decoder.More() {
			if token == '[' {
				e.value(parent, items)
				continue
			}
			key, _ := e.token().(string)
			if out := e.distinct(key, e.replace(key, e.find(key, false))); out != key {
				e.put(out)
			}
			e.value(l.name, &list{name: key})
		}
		e.token()
	case string:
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
	case json.Number:
		// A number stays a number, so that the document still fits its schema.
		spans := e.named(l.next(""), token.String())
		if slices.ContainsFunc(spans, func(s span) bool { return s.kind == kindPort || s.kind == kindSecret }) && e.replace(token.String(), spans) != token.String() {
			e.put(0)
		}
	}
}
