package jsontree

import (
	"bytes"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

// Unmarshal is that of encoding/json, with the same rules, in half the time.
func Unmarshal(data []byte, v any) error { return jsonv1.Unmarshal(data, v) }

// Tokens reads JSON one token at a time, repeated keys included.
type Tokens struct {
	// From and To are the offsets between which the last token stands.
	From, To int

	data    []byte
	decoder *jsontext.Decoder
}

// NewTokens starts at the beginning of data.
func NewTokens(data []byte) *Tokens {
	// The decoder reads a bytes.Buffer in place, where it would copy from any other reader.
	return &Tokens{data: data, decoder: jsontext.NewDecoder(bytes.NewBuffer(data), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))}
}

// Next reads a token, which is good until the next call of Next or More.
func (t *Tokens) Next() (jsontext.Token, error) {
	token, err := t.decoder.ReadToken()
	if err == nil {
		t.From, t.To = t.skip(t.To, space+",:"), int(t.decoder.InputOffset())
	}
	return token, err
}

// More reports whether anything but the end of an array or object comes next, even a fault.
func (t *Tokens) More() bool {
	next := t.decoder.PeekKind()
	return next != ']' && next != '}'
}

const space = " \t\r\n"

// skip returns the first offset, from at on, of a byte that is not in set.
func (t *Tokens) skip(at int, set string) int {
	for at < len(t.data) && strings.IndexByte(set, t.data[at]) >= 0 {
		at++
	}
	return at
}
