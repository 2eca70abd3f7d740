// Package jsontree is the project's JSON reader. It finds what encoding/json
// lets pass in silence, repeated keys and documents of any size, and gives a
// tree that keeps the order of keys.
//
// [Check] and [Parse] are for what programs write. They accept the same syntax
// as encoding/json, and so read invalid UTF-8 in a string as U+FFFD.
// [ParseLenient] is for what people write.
package jsontree

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/benchrow/benchrow/internal/textfile"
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

// Get returns an object's member, or nil; of a repeated key the last, which
// most readers keep. It accepts nil, so that calls can be chained.
func (v *Value) Get(key string) *Value {
	if v != nil && v.Kind == Object {
		for _, member := range slices.Backward(v.Items) {
			if member.Key == key {
				return member
			}
		}
	}
	return nil
}

// Float returns the value of a number that a float64 can hold. It accepts nil.
func (v *Value) Float() (float64, bool) {
	if v == nil || v.Kind != Number {
		return 0, false
	}
	f, err := strconv.ParseFloat(v.Text, 64)
	return f, err == nil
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
