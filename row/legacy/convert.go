package legacy

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/benchrow/benchrow/energy"
	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/jsontree"
	"github.com/benchrow/benchrow/row"
)

// converter turns a document into a journal. Whatever it reads into no event
// becomes a claim, so that nothing is lost by being overlooked.
type converter struct {
	root    node
	started time.Time
	journal row.Journal
	cards   roster
	indexes map[string]int // in the row, of the runs and tasks at these pointers
}

func newConverter(doc *document) *converter {
	root := node{value: doc.root, taken: map[*jsontree.Value]bool{}}
	return &converter{root: root, started: root.get("started").time(), indexes: map[string]int{}}
}

func convert(doc *document) (row.Journal, error) {
	c := newConverter(doc)
	if c.started.IsZero() {
		return nil, errors.New(`a row needs the time at which it began; give "started" as an RFC 3339 time`)
	}
	c.events(doc.format)
	imported := &row.Imported{
		Origin:   row.Origin{Format: string(doc.format), File: sourceFile, SHA256: identity.Sum(doc.data)},
		Findings: audit(doc).Findings,
	}
	c.claims(c.root, func(n node, value json.RawMessage) {
		imported.Claims = append(imported.Claims, row.ImportedClaim{Source: n.path, Place: c.place(doc.format, n.path), Value: value})
	})
	c.add(c.journal[len(c.journal)-1].Time, row.Event{Imported: imported})
	return c.journal, nil
}

func (c *converter) events(format Format) {
	if format == Strata {
		c.strata(c.root)
	} else {
		c.ollama(c.root)
	}
}

func (c *converter) open(start row.Start) {
	start.Schema, start.Rules, start.Thresholds = row.JournalSchema, row.RulesVersion, row.DefaultThresholds()
	c.add(c.started, row.Event{Start: &start})
}

func (c *converter) add(at time.Time, e row.Event) {
	e.Time, e.At = at, at.Sub(c.started)
	c.journal = append(c.journal, e)
}

// close puts the events in the order of their times, and ends the journal.
func (c *converter) close(at time.Time, end row.End) {
	slices.SortStableFunc(c.journal, func(a, b row.Event) int { return cmp.Compare(a.At, b.At) })
	if last := c.journal[len(c.journal)-1].Time; last.After(at) {
		at = last
	}
	c.add(at, row.Event{End: &end})
}

// timeOf reads a time within the row. Failing that it gives the time of the
// last event, and the value becomes a claim.
func (c *converter) timeOf(n node) time.Time {
	if n.peek().time().Before(c.started) {
		return c.journal[len(c.journal)-1].Time
	}
	return n.time()
}

// span reads two times in seconds since 1970.
func (c *converter) span(from, to node) (energy.Span, bool) {
	const longest = 366 * 24 * 3600
	origin := float64(c.started.UnixMicro()) / 1e6
	first, last := from.peek().number()-origin, to.peek().number()-origin
	if !(first >= 0 && first <= last && last <= longest) {
		return energy.Span{}, false
	}
	from.take()
	to.take()
	since := func(seconds float64) time.Duration { return time.Duration(math.Round(seconds*1e6)) * time.Microsecond }
	return energy.Span{From: since(first), To: since(last)}, true
}

// claims calls keep for every value that no event holds: each scalar, each
// empty array or object, and whole, each object with a repeated key, since no
// JSON Pointer tells its members apart.
func (c *converter) claims(n node, keep func(node, json.RawMessage)) {
	children := n.children()
	keys := map[string]bool{}
	for _, child := range children {
		keys[child.key] = true
	}
	switch {
	case n.taken[n.value]:
	case len(children) == 0 || len(keys) < len(children):
		keep(n, c.render(nil, n))
	default:
		for _, child := range children {
			c.claims(child, keep)
		}
	}
}

// render appends a value as JSON in which no key repeats, even in another case.
// A blank key takes its card's name, and any other repeat a number.
func (c *converter) render(out []byte, n node) []byte {
	quote := func(text string) []byte {
		quoted, _ := json.Marshal(text) // a string always encodes
		return quoted
	}
	switch n.value.Kind {
	case jsontree.String:
		return append(out, quote(n.value.Text)...)
	case jsontree.Number:
		if _, ok := n.value.Float(); !ok {
			return append(out, quote(n.value.Text)...) // few readers take a number beyond a float64
		}
	case jsontree.Array:
		out = append(out, '[')
		for i, item := range n.children() {
			if i > 0 {
				out = append(out, ',')
			}
			out = c.render(out, item)
		}
		return append(out, ']')
	case jsontree.Object:
		out = append(out, '{')
		fold := func(key string) string { return strings.ToLower(strings.ToUpper(key)) }
		used := map[string]bool{}
		for i, member := range n.children() {
			key := member.key
			if (key == "" || isWithheld(key)) && len(c.cards.cards) > 0 {
				key = c.cards.find("", i).UUID
			}
			for used[fold(key)] {
				key = fmt.Sprintf("%s#%d", key, i)
			}
			used[fold(key)] = true
			if i > 0 {
				out = append(out, ',')
			}
			out = c.render(append(append(out, quote(key)...), ':'), member)
		}
		return append(out, '}')
	}
	return append(out, n.value.Text...)
}
