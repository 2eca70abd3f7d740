package legacy

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/benchrow/benchrow/internal/jsontree"
)

// The limits keep an imported bundle within the limits of bundles.
const (
	maxBytes        = 4 << 20
	maxDepth        = 16
	maxValues       = 1 << 15
	maxPointerBytes = 256
	maxRuns         = 2000
	maxTasks        = 100
	maxCards        = 16
)

// document is a file in a reference format.
type document struct {
	data       []byte
	format     Format
	root       *jsontree.Value
	duplicates []jsontree.Duplicate
}

func parse(data []byte) (*document, error) {
	limits := jsontree.Limits{MaxBytes: maxBytes, MaxDepth: maxDepth, MaxValues: maxValues}
	text := bytes.TrimPrefix(data, []byte("\ufeff")) // some editors add the mark
	doc := &document{data: data}
	var err error
	if doc.duplicates, err = jsontree.Check(text, limits); err == nil {
		doc.root, err = jsontree.Parse(text, limits)
	}
	if errors.Is(err, jsontree.ErrSyntax) {
		return nil, fmt.Errorf("%w: %w", ErrUnknownFormat, err)
	}
	if err != nil {
		return nil, err
	}
	root := node{value: doc.root}
	switch {
	case root.get("row_id").text() != "" && root.get("kind").text() == "strata":
		doc.format = Strata
	case root.get("arm_id").text() != "" && root.get("model").present():
		doc.format = Ollama
	default:
		return nil, fmt.Errorf(`%w: Strata's has "row_id" and "kind": "strata", and Ollama's has "arm_id" and "model"`, ErrUnknownFormat)
	}
	if err := checkSizes(root); err != nil {
		return nil, fmt.Errorf("%w: %w", jsontree.ErrLimit, err)
	}
	return doc, nil
}

var sizeLimits = []struct {
	pattern string
	most    int
}{
	{"/runs", maxRuns}, {"/probes/*/runs", maxRuns}, {"/tasks_run", maxTasks}, {"/probes", maxTasks},
	{"/*/*/per_card", maxCards}, {"/*/*/*/per_card", maxCards},
	{"/baseline/boards", maxCards}, {"/postflight/after_unload/rows", maxCards}, {"/pin/bench_growth_per_board_mib", maxCards},
	{"/*/boards_on_bus", maxCards}, {"/*/*/boards_on_bus", maxCards}, {"/*/*/*/boards_on_bus", maxCards},
}

func checkSizes(n node) error {
	if len(n.path) > maxPointerBytes {
		return fmt.Errorf("a value's path is longer than %d bytes", maxPointerBytes)
	}
	children := n.children()
	for _, limit := range sizeLimits {
		if len(children) > limit.most {
			if _, rest, ok := match(limit.pattern, n.path); ok && rest == "" {
				return fmt.Errorf("%s has %d entries, and at most %d are read", n.path, len(children), limit.most)
			}
		}
	}
	for _, child := range children {
		if err := checkSizes(child); err != nil {
			return err
		}
	}
	return nil
}

// A node is a value with its place in the document. An absent value is a node
// too, so that lookups can be chained.
type node struct {
	value     *jsontree.Value
	path, key string

	taken   map[*jsontree.Value]bool  // if set, gets every value that is read
	misread func(n node, want string) // if set, hears of every value of the wrong type
}

func (n node) child(key string, value *jsontree.Value) node {
	n.value, n.key, n.path = value, key, n.path+"/"+jsontree.Escape(key)
	return n
}

func (n node) get(keys ...string) node {
	for _, key := range keys {
		if !n.is(jsontree.Object, "an object") {
			n.value = nil
		}
		n = n.child(key, n.value.Get(key))
	}
	return n
}

// peek gives the node without the side effects of reading it.
func (n node) peek() node {
	n.taken, n.misread = nil, nil
	return n
}

func isWithheld(text string) bool { return strings.HasPrefix(text, "withheld") }

func (n node) present() bool { return n.value != nil && n.value.Kind != jsontree.Null }

// stated reports whether there is a value, and its publisher did not withhold it.
func (n node) stated() bool { return n.present() && !isWithheld(n.value.Text) }

func (n node) is(kind jsontree.Kind, want string) bool {
	return n.expect(n.value != nil && n.value.Kind == kind, want)
}

func (n node) expect(ok bool, want string) bool {
	if !ok && n.stated() && n.misread != nil {
		n.misread(n, want)
	}
	return ok
}

// take notes that the value has gone into an event.
func (n node) take() {
	if n.taken != nil && n.value != nil {
		n.taken[n.value] = true
	}
}

// children lists an array's items or an object's members, repeated keys included.
func (n node) children() []node {
	if n.value == nil {
		return nil
	}
	var all []node
	for i, item := range n.value.Items {
		key := item.Key
		if n.value.Kind == jsontree.Array {
			key = strconv.Itoa(i)
		}
		all = append(all, n.child(key, item))
	}
	return all
}

func (n node) items() []node {
	if !n.is(jsontree.Array, "an array") {
		return nil
	}
	return n.children()
}

func (n node) members() []node {
	if !n.is(jsontree.Object, "an object") {
		return nil
	}
	return n.children()
}

func (n node) text() string {
	if !n.is(jsontree.String, "a string") || n.value.Text == "" {
		return ""
	}
	n.take()
	return n.value.Text
}

func (n node) texts() []string {
	var all []string
	for _, item := range n.items() {
		all = append(all, item.text())
	}
	return all
}

func (n node) isTrue() bool { return n.is(jsontree.Bool, "true or false") && n.value.Text == "true" }
func (n node) isFalse() bool {
	return n.is(jsontree.Bool, "true or false") && n.value.Text == "false"
}

// largest bounds every number that is read, so that no sum or product overflows.
const largest = 1e15

// number gives NaN for an unknown value, which makes unknown whatever is
// computed from it, and fails every comparison.
func (n node) number() float64 {
	f, ok := n.value.Float()
	if !n.expect(ok && math.Abs(f) <= largest, "a number within 1e15 of zero") {
		return math.NaN()
	}
	n.take()
	return f
}

// scaled gives a whole number of units, such as the bytes in so many MiB, or nil.
func (n node) scaled(unit float64) *int64 {
	f, ok := n.value.Float()
	if !n.expect(ok && f >= 0 && f*unit <= largest, "a size") {
		return nil
	}
	n.take()
	return new(int64(math.Round(f * unit)))
}

func (n node) count() *int {
	f, ok := n.value.Float()
	if !n.expect(ok && f >= 0 && f <= math.MaxInt32 && f == math.Trunc(f), "a count") {
		return nil
	}
	n.take()
	return new(int(f))
}

// time gives the zero time for an unknown value.
func (n node) time() time.Time {
	t, err := time.Parse(time.RFC3339, n.peek().text())
	if !n.expect(err == nil && t.Year() > 1970 && t.Year() < 2200, "an RFC 3339 time") {
		return time.Time{}
	}
	n.take()
	return t.UTC()
}

func known(f float64) bool { return !math.IsNaN(f) && !math.IsInf(f, 0) }

// optional turns an unknown number into nil.
func optional(f float64) *float64 {
	if !known(f) {
		return nil
	}
	return &f
}

func orZero[T any](p *T) (v T) {
	if p != nil {
		v = *p
	}
	return v
}

const (
	mib = 1 << 20
	gib = 1 << 30
)
