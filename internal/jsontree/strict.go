package jsontree

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"
)

// Limits bounds a document. A zero field takes its default.
type Limits struct {
	MaxBytes  int // default 64 MiB
	MaxDepth  int // arrays and objects inside each other; default 64
	MaxValues int // values of every kind; default 2^20
}

// The kinds of error from [Check] and [Parse], for [errors.Is].
var (
	ErrSyntax = errors.New("invalid JSON")
	ErrLimit  = errors.New("JSON over a limit")
)

// Past either of these a document is refused, since the list of its duplicates
// could outgrow it many times over.
const (
	maxDuplicates     = 10_000
	maxDuplicateBytes = 8 << 20
)

// Duplicate is a key that its object already had.
type Duplicate struct {
	Pointer string // the JSON Pointer of the object; "" for the root
	Key     string // the key, unescaped
	Earlier string // the key that it repeats
}

// CaseOnly reports whether the keys differ in case. They are then distinct in
// JSON, yet encoding/json decodes both into one struct field.
func (d Duplicate) CaseOnly() bool { return d.Key != d.Earlier }

// Path returns the JSON Pointer of the repeated member.
func (d Duplicate) Path() string { return d.Pointer + "/" + Escape(d.Key) }

// Escape writes a key as one step of a JSON Pointer.
func Escape(key string) string {
	return strings.ReplaceAll(strings.ReplaceAll(key, "~", "~0"), "/", "~1")
}

// Check reads data once and returns every repeated key, in document order. The
// error is for anything but one JSON value within the limits and with at most
// 10,000 duplicates; those found before it are returned too.
func Check(data []byte, limits Limits) ([]Duplicate, error) {
	_, duplicates, err := read(data, limits, false)
	return duplicates, err
}

// Decode gives what encoding/json makes of data for an any, within the limits. Of a repeated key it keeps the last.
func Decode(data []byte, limits Limits) (any, error) {
	value, _, err := read(data, limits, true)
	return value, err
}

func read(data []byte, limits Limits, keep bool) (any, []Duplicate, error) {
	if most := cmp.Or(limits.MaxBytes, 64<<20); len(data) > most {
		return nil, nil, fmt.Errorf("%w: %d bytes, and at most %d are read", ErrLimit, len(data), most)
	}
	c := checker{Tokens: NewTokens(data), keep: keep, maxDepth: cmp.Or(limits.MaxDepth, 64), maxValues: cmp.Or(limits.MaxValues, 1<<20)}
	value, err := c.value(1)
	at := c.skip(c.To, space)
	switch fault, ok := errors.AsType[*jsontext.SyntacticError](err); {
	case ok:
		at, err = int(fault.ByteOffset), fault.Err
	case errors.Is(err, io.EOF):
		err = errors.New("there is no value")
	case err == nil && at < len(data):
		err = errors.New("more follows the end of the document")
	default:
		return value, c.duplicates, err
	}
	line, column := bytes.Count(data[:at], []byte("\n"))+1, at-bytes.LastIndexByte(data[:at], '\n')
	return nil, c.duplicates, fmt.Errorf("%w at line %d, column %d: %s", ErrSyntax, line, column, err.Error())
}

// Parse returns data as a tree, repeated keys included. It refuses what [Check]
// refuses, before it has built anything.
func Parse(data []byte, limits Limits) (*Value, error) {
	if _, err := Check(data, limits); err != nil {
		return nil, err
	}
	return (&builder{Tokens: NewTokens(data), text: string(data), line: 1}).value(1)
}

type checker struct {
	*Tokens
	keep                 bool
	maxDepth, maxValues  int
	values, pointerBytes int
	duplicates           []Duplicate
}

// value reads a value, and gives it if values are kept.
func (c *checker) value(depth int) (any, error) {
	token, err := c.Next()
	kind := token.Kind()
	switch c.values++; {
	case err != nil:
		return nil, err
	case c.values > c.maxValues:
		return nil, fmt.Errorf("%w: more than %d values", ErrLimit, c.maxValues)
	case kind != '[' && kind != '{':
		return c.scalar(token)
	case depth > c.maxDepth:
		return nil, fmt.Errorf("%w: nested more than %d deep", ErrLimit, c.maxDepth)
	case kind == '[':
		return c.array(depth)
	}
	return c.object(depth)
}

func (c *checker) scalar(token jsontext.Token) (any, error) {
	switch kind := token.Kind(); {
	case !c.keep || kind == 'n':
		return nil, nil
	case kind == '"':
		return token.String(), nil
	case kind != '0':
		return token.Bool(), nil
	}
	number, err := strconv.ParseFloat(string(c.data[c.From:c.To]), 64)
	if err != nil {
		return nil, fmt.Errorf("%w: the number %.40s is out of range", ErrSyntax, token)
	}
	return number, nil
}

func (c *checker) array(depth int) (any, error) {
	items := []any{}
	for c.More() {
		item, err := c.value(depth + 1)
		if err != nil {
			return nil, err
		}
		if c.keep {
			items = append(items, item)
		}
	}
	_, err := c.Next()
	return items, err
}

func (c *checker) object(depth int) (any, error) {
	var members map[string]any
	if c.keep {
		members = map[string]any{}
	}
	first, repeats := map[string]string{}, map[string]bool{}
	for c.More() {
		key, err := c.key(first, repeats)
		if err != nil {
			return nil, err
		}
		member, err := c.value(depth + 1)
		if err != nil {
			return nil, err
		}
		if c.keep {
			members[key] = member
		}
	}
	_, err := c.Next()
	return members, err
}

// key reads a key, given the first spelling of each folded key of its object, and the later ones.
func (c *checker) key(first map[string]string, repeats map[string]bool) (string, error) {
	token, err := c.Next()
	if err != nil {
		return "", err
	}
	key := token.String()
	if c.keep {
		return key, nil
	}
	folded := strings.Map(fold, key)
	earlier, repeated := first[folded]
	if !repeated {
		first[folded] = key
		return key, nil
	}
	if repeats[key] {
		earlier = key
	}
	repeats[key] = true
	if len(c.duplicates) == maxDuplicates || c.pointerBytes > maxDuplicateBytes {
		return "", fmt.Errorf("%w: too many duplicate keys to list", ErrLimit)
	}
	pointer := string(c.decoder.StackPointer().Parent())
	c.pointerBytes += len(pointer)
	c.duplicates = append(c.duplicates, Duplicate{pointer, key, earlier})
	return key, nil
}

// fold maps the runes that are equal but for case to one of them: to the small
// letter in ASCII, so that most keys need no copy.
func fold(r rune) rune {
	least := r
	for f := unicode.SimpleFold(r); least > unicode.MaxASCII && f != r; f = unicode.SimpleFold(f) {
		least = min(least, f)
	}
	if least > unicode.MaxASCII {
		return least
	}
	return unicode.ToLower(least)
}
