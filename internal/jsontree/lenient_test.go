package jsontree

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestValuesKeepTheirLineAndSource(t *testing.T) {
	values, err := ParseLenient("// one\r\n{\"a\":  [1,\r 2,], /* three\n four */ \"b\": \"\\u00e9\"}\n\ufefftrue")
	if err != nil || len(values) != 2 {
		t.Fatal(values, err)
	}
	a, b := values[0].Get("a"), values[0].Get("b")
	if lines := []int{a.Line, a.Items[1].Line, b.Line, values[1].Line}; !reflect.DeepEqual(lines, []int{2, 3, 4, 5}) {
		t.Errorf("lines %v", lines)
	}
	if a.Source != "[1,\r 2,]" || string(values[0].JSON()) != `{"a":[1,2],"b":"é"}` {
		t.Errorf("source %q, JSON %s", a.Source, values[0].JSON())
	}
}

func TestErrors(t *testing.T) {
	for text, want := range map[string]string{
		"[1\n2]":                          `line 2: found "2]" where a comma`,
		`{'a': 1}`:                        "straight double quotes",
		`{"a": "C:\models"}`:              `write a backslash as \\`,
		"[\"a\nb\"]":                      "ends inside a string",
		`{"a": [`:                         "cut off",
		`{"a" 1}`:                         "where a colon",
		`{"a": 1 "b": 2}`:                 `where a comma or "}"`,
		`{a: 1}`:                          "where a key in double quotes",
		`{"a": ,}`:                        `found ",}" where a JSON value`,
		`[1,,]`:                           `found ",]" where a JSON value`,
		`[8b]`:                            `found "8b]" where a JSON value`,
		`007`:                             `found "007"`,
		`[,]`:                             `found ",]" where a JSON value`,
		"1,\n,2":                          `line 2: found ",2" where a JSON value`,
		"[1 /* open":                      `found "/* open"`,
		"[\"a\tb\"]":                      `write it as \u0009`,
		`["a`:                             "ends where a closing quote",
		`[True]`:                          "true, false or null",
		`{"a": 1, "\u0061": 2}`:           `duplicate key "a"`,
		strings.Repeat("[", MaxDepth+1):   "limit of 64 levels",
		strings.Repeat("0 ", MaxValues+1): "limit of 1000000 values",
	} {
		if _, err := ParseLenient(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %s", text, err, want)
		}
	}
}

// On strict JSON, the parser must agree with encoding/json.
func FuzzParseLenient(f *testing.F) {
	for _, seed := range []string{`{"a": [1.5e3, "\ud83d\ude00", null, true]}`, "[1,] # c", `"\`} {
		f.Add(seed)
	}
	decode := func(data []byte) (v any, err error) {
		d := json.NewDecoder(bytes.NewReader(data))
		d.UseNumber()
		err = d.Decode(&v)
		return v, err
	}
	f.Fuzz(func(t *testing.T, text string) {
		values, err := ParseLenient(text)
		if !json.Valid([]byte(text)) || !utf8.ValidString(text) {
			return
		}
		if err != nil {
			if !strings.Contains(err.Error(), "duplicate key") && !strings.Contains(err.Error(), "the limit") {
				t.Fatal(err)
			}
			return
		}
		want, _ := decode([]byte(text))
		if got, err := decode(values[0].JSON()); err != nil || len(values) != 1 || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %v (%v), want %v", got, err, want)
		}
	})
}
