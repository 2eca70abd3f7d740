package strictjson

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

type scanner struct {
	data   []byte
	pos    int
	limits Limits
	values int
	path   []step
	keys   [][]byte // the first keys of each open object

	duplicates     []Duplicate
	duplicateBytes int
}

// step is a place in an array, or in an object if index is negative.
type step struct {
	key   []byte
	index int
}

// peek skips white space and returns the next byte, or 0 at the end.
func (s *scanner) peek() byte {
	for ; s.pos < len(s.data); s.pos++ {
		if c := s.data[s.pos]; c != ' ' && c != '\n' && c != '\t' && c != '\r' {
			return c
		}
	}
	return 0
}

// accept moves past the next byte if it is in set.
func (s *scanner) accept(set string) bool {
	if s.pos < len(s.data) && strings.IndexByte(set, s.data[s.pos]) >= 0 {
		s.pos++
		return true
	}
	return false
}

func (s *scanner) want(what string) error {
	before, got := s.data[:s.pos], "the end of the input"
	if s.pos < len(s.data) {
		r, _ := utf8.DecodeRune(s.data[s.pos:])
		got = strconv.QuoteRuneToASCII(r)
	}
	line, column := bytes.Count(before, []byte{'\n'})+1, s.pos-bytes.LastIndexByte(before, '\n')
	return fmt.Errorf("%w at line %d, column %d: want %s, got %s", ErrSyntax, line, column, what, got)
}

func (s *scanner) value() error {
	if s.values++; s.values > s.limits.MaxValues {
		return fmt.Errorf("%w: more than %d values", ErrLimit, s.limits.MaxValues)
	}
	switch s.peek() {
	case '{':
		return s.container('}')
	case '[':
		return s.container(']')
	case '"':
		return s.string()
	case 't':
		return s.literal("true")
	case 'f':
		return s.literal("false")
	case 'n':
		return s.literal("null")
	case '-', '0', '1', '2', '3', '4', '5', '6', '7', '8', '9':
		return s.number()
	}
	return s.want("a value")
}

func (s *scanner) container(end byte) error {
	depth := len(s.path)
	if depth >= s.limits.MaxDepth {
		return fmt.Errorf("%w: nested more than %d deep", ErrLimit, s.limits.MaxDepth)
	}
	if s.pos++; s.peek() == end {
		s.pos++
		return nil
	}
	s.path = append(s.path, step{})
	seen := keySet{start: len(s.keys)}
	for i := 0; ; i++ {
		if end == ']' {
			s.path[depth].index = i
		} else if err := s.key(&seen); err != nil {
			return err
		}
		if err := s.value(); err != nil {
			return err
		}
		switch s.peek() {
		case ',':
			s.pos++
		case end:
			s.pos++
			s.path, s.keys = s.path[:depth], s.keys[:seen.start]
			return nil
		default:
			return s.want("',' or '" + string(end) + "'")
		}
	}
}

func (s *scanner) key(seen *keySet) error {
	if s.peek() != '"' {
		return s.want("a key in double quotes")
	}
	start := s.pos
	if err := s.string(); err != nil {
		return err
	}
	key := unquote(s.data[start:s.pos])
	if s.peek() != ':' {
		return s.want("':'")
	}
	s.pos++
	s.path[len(s.path)-1] = step{key, -1}
	earlier, repeated := s.remember(seen, key)
	if !repeated {
		return nil
	}
	if len(s.duplicates) == maxDuplicates || s.duplicateBytes > maxDuplicateBytes {
		return fmt.Errorf("%w: too many duplicate keys to list", ErrLimit)
	}
	var pointer strings.Builder
	for _, st := range s.path[:len(s.path)-1] {
		if pointer.WriteByte('/'); st.index < 0 {
			pointer.WriteString(Escape(string(st.key)))
		} else {
			pointer.WriteString(strconv.Itoa(st.index))
		}
	}
	s.duplicateBytes += pointer.Len()
	s.duplicates = append(s.duplicates, Duplicate{pointer.String(), string(key), earlier})
	return nil
}

// keySet is the keys of one object. The first few are searched in turn, which
// allocates nothing; maps take the rest.
type keySet struct {
	start    int               // of this object's part of scanner.keys
	first    map[string]string // the first spelling of each folded key
	variants map[string]bool   // the other spellings
}

const fewKeys = 32

// remember adds key to set, and returns the same key if it was there, or else
// the first that differs from it only in case.
func (s *scanner) remember(set *keySet, key []byte) (earlier string, repeated bool) {
	for _, k := range s.keys[set.start:] {
		if len(k) > 0 && len(key) > 0 && k[0]|key[0] < utf8.RuneSelf && k[0]|0x20 != key[0]|0x20 {
			continue
		}
		if bytes.Equal(k, key) {
			return string(k), true
		}
		if !repeated && bytes.EqualFold(k, key) {
			earlier, repeated = string(k), true
		}
	}
	if len(s.keys)-set.start < fewKeys {
		s.keys = append(s.keys, key)
		return earlier, repeated
	}
	if set.first == nil {
		set.first, set.variants = map[string]string{}, map[string]bool{}
	}
	spelt := string(key)
	folded := strings.Map(fold, spelt)
	first, known := set.first[folded]
	switch {
	case !known:
		set.first[folded] = spelt
	case first == spelt || set.variants[spelt]:
		return spelt, true
	default:
		set.variants[spelt] = true
		if !repeated {
			return first, true
		}
	}
	return earlier, repeated
}

// fold returns the least of the runes that equal r but for case.
func fold(r rune) rune {
	least := r
	for f := unicode.SimpleFold(r); f != r; f = unicode.SimpleFold(f) {
		least = min(least, f)
	}
	return least
}

func (s *scanner) string() error {
	s.pos++
	for {
		data, i := s.data, s.pos
		for i < len(data) && data[i] >= ' ' && data[i] != '"' && data[i] != '\\' {
			i++
		}
		if s.pos = i; i == len(data) || data[i] < ' ' {
			return s.want("a closing quote")
		}
		if s.pos++; data[i] == '"' {
			return nil
		}
		if s.accept("u") {
			for range 4 {
				if !s.accept("0123456789abcdefABCDEF") {
					return s.want("a hexadecimal digit")
				}
			}
		} else if !s.accept(`"\/bfnrt`) {
			return s.want("an escape")
		}
	}
}

// unquote returns the text of a string that has been scanned.
func unquote(quoted []byte) []byte {
	if inner := quoted[1 : len(quoted)-1]; bytes.IndexByte(inner, '\\') < 0 && utf8.Valid(inner) {
		return inner
	}
	var text string
	_ = json.Unmarshal(quoted, &text)
	return []byte(text)
}

func (s *scanner) literal(word string) error {
	for i := range len(word) {
		if !s.accept(word[i : i+1]) {
			return s.want(word)
		}
	}
	return nil
}

func (s *scanner) number() error {
	s.accept("-")
	ok := s.accept("0") || s.digits()
	if ok && s.accept(".") {
		ok = s.digits()
	}
	if ok && s.accept("eE") {
		s.accept("+-")
		ok = s.digits()
	}
	if !ok {
		return s.want("a digit")
	}
	return nil
}

func (s *scanner) digits() bool {
	start := s.pos
	for s.pos < len(s.data) && s.data[s.pos]-'0' <= 9 {
		s.pos++
	}
	return s.pos > start
}
