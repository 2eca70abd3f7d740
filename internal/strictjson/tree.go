package strictjson

import (
	"slices"
	"strconv"
)

// Kind is the type of a JSON value.
type Kind uint8

// The kinds of value.
const (
	Null Kind = iota
	Bool
	Number
	String
	Array
	Object
)

// Value is a JSON value with its order and its repeated keys intact. Its methods
// accept nil, which stands for an absent value, so that calls can be chained.
type Value struct {
	Kind    Kind
	Text    string   // a string unescaped; a number, true, false or null as written
	Items   []*Value // of an array
	Members []Member // of an object
}

// Member is one key of an object and its value.
type Member struct {
	Key   string
	Value *Value
}

// Parse returns data as a tree. It refuses what [Check] refuses, before it has
// built anything.
func Parse(data []byte, limits Limits) (*Value, error) {
	if _, err := Check(data, limits); err != nil {
		return nil, err
	}
	return (&scanner{data: data}).build(), nil
}

// build reads a value that is known to be valid.
func (s *scanner) build() *Value {
	c := s.peek()
	start := s.pos
	switch c {
	case '"':
		_ = s.string()
		return &Value{Kind: String, Text: string(unquote(s.data[start:s.pos]))}
	case '[':
		v := &Value{Kind: Array}
		for s.pos++; s.peek() != ']'; s.accept(",") {
			v.Items = append(v.Items, s.build())
			s.peek()
		}
		s.pos++
		return v
	case '{':
		v := &Value{Kind: Object}
		for s.pos++; s.peek() != '}'; s.accept(",") {
			key := s.build().Text
			s.peek()
			s.accept(":")
			v.Members = append(v.Members, Member{key, s.build()})
			s.peek()
		}
		s.pos++
		return v
	case 'n':
		s.pos += len("null")
		return &Value{Kind: Null, Text: "null"}
	case 't', 'f':
		text := strconv.FormatBool(c == 't')
		s.pos += len(text)
		return &Value{Kind: Bool, Text: text}
	}
	_ = s.number()
	return &Value{Kind: Number, Text: string(s.data[start:s.pos])}
}

// Get returns the last value of key, the one that most readers keep, or nil.
func (v *Value) Get(key string) *Value {
	if v != nil {
		for _, m := range slices.Backward(v.Members) {
			if m.Key == key {
				return m.Value
			}
		}
	}
	return nil
}

// All returns every value of key, in order.
func (v *Value) All(key string) []*Value {
	var all []*Value
	if v != nil {
		for _, m := range v.Members {
			if m.Key == key {
				all = append(all, m.Value)
			}
		}
	}
	return all
}

// Float returns the value of a number that a float64 can hold.
func (v *Value) Float() (float64, bool) {
	if v == nil || v.Kind != Number {
		return 0, false
	}
	f, err := strconv.ParseFloat(v.Text, 64)
	if err != nil {
		return 0, false
	}
	return f, true
}
