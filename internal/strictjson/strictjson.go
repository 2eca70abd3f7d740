// Package strictjson finds what encoding/json lets pass in silence: repeated
// keys, of which it keeps the last, and documents of any size.
//
// It accepts the same syntax as encoding/json, and so reads invalid UTF-8 in a
// string as U+FFFD.
package strictjson

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
)

// Limits bounds a document. A zero field takes its default.
type Limits struct {
	MaxBytes  int // default 64 MiB
	MaxDepth  int // arrays and objects inside each other; default 64
	MaxValues int // values of every kind; default 2^20
}

// Past either of these a document is refused, since the list of its duplicates
// could outgrow it many times over.
const (
	maxDuplicates     = 10_000
	maxDuplicateBytes = 8 << 20
)

// The kinds of error, for [errors.Is].
var (
	ErrSyntax = errors.New("invalid JSON")
	ErrLimit  = errors.New("JSON over a limit")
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
	limits.MaxBytes = cmp.Or(limits.MaxBytes, 64<<20)
	limits.MaxDepth = cmp.Or(limits.MaxDepth, 64)
	limits.MaxValues = cmp.Or(limits.MaxValues, 1<<20)
	if len(data) > limits.MaxBytes {
		return nil, fmt.Errorf("%w: %d bytes, and at most %d are read", ErrLimit, len(data), limits.MaxBytes)
	}
	s := scanner{data: data, limits: limits, keys: make([][]byte, 0, 32), path: make([]step, 0, 8)}
	err := s.value()
	if s.peek(); err == nil && s.pos < len(data) {
		err = s.want("the end of the document")
	}
	return s.duplicates, err
}
