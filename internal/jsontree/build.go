package jsontree

import (
	"slices"
	"strings"

	"github.com/benchrow/benchrow/internal/textfile"
)

// builder makes trees of tokens.
type builder struct {
	*Tokens
	text   string
	byHand bool // the limits of lenient reading apply, and a repeated key is an error

	line, lineFrom, values int // the line is that of the offset lineFrom

	most   int      // the entries after which reading stops, or 0
	full   bool     // it has
	lists  []string // the keys that may hold the entries
	inList bool     // the first value's current member has one
}

var kinds = [256]Kind{'n': Null, 't': Bool, 'f': Bool, '0': Number, '"': String, '[': Array, '{': Object}

// next reads a token, as a value without items.
func (b *builder) next() (*Value, error) {
	token, err := b.Next()
	if err != nil {
		return nil, b.explain(err)
	}
	b.line, b.lineFrom = b.line+textfile.LineAt(b.text[b.lineFrom:], b.From-b.lineFrom)-1, b.From
	v := &Value{Kind: kinds[token.Kind()], Line: b.line}
	if v.Kind != Array && v.Kind != Object {
		v.Text = token.String()
	}
	// The decoder would take 8b or 007 for a number with something after it.
	if v.Kind <= Number && b.To < len(b.data) && strings.IndexByte(space+`,:[]{}"/`, b.data[b.To]) < 0 {
		return nil, b.expected(b.From, aValue)
	}
	return v, nil
}

func (b *builder) value(depth int) (*Value, error) {
	v, err := b.next()
	switch b.values++; {
	case err != nil:
		return nil, err
	case b.byHand && b.values > MaxValues:
		return nil, textfile.Errorf(v.Line, "more than the limit of %d values; split the file", MaxValues)
	case b.byHand && depth > MaxDepth:
		return nil, TooDeep(v.Line)
	}
	from := b.From
	if v.Kind == Array || v.Kind == Object {
		err = b.items(v, depth)
	}
	v.Source = b.text[from:b.To]
	return v, err
}

func (b *builder) items(v *Value, depth int) error {
	lines := map[string]int{}
	for b.More() {
		var key *Value
		var err error
		if v.Kind == Object {
			if key, err = b.key(lines); err != nil {
				return err
			}
		}
		if depth == 1 {
			b.inList = key != nil && slices.Contains(b.lists, strings.ToLower(key.Text))
		}
		item, err := b.value(depth + 1)
		if err != nil {
			return err
		}
		if key != nil {
			item.Key, item.Line = key.Text, key.Line
		}
		v.Items = append(v.Items, item)
		if b.full = b.full || (depth == 1 || depth == 2 && b.inList) && len(v.Items) == b.most; b.full {
			return nil
		}
	}
	_, err := b.Next()
	return b.explain(err)
}

// key reads a key, given the lines of those that its object has.
func (b *builder) key(lines map[string]int) (*Value, error) {
	key, err := b.next()
	switch {
	case err != nil || !b.byHand:
		return key, err
	case lines[key.Text] > 0:
		return nil, Repeated(key.Text, key.Line, lines[key.Text])
	case len(lines) == MaxKeys:
		return nil, TooManyKeys(key.Line)
	}
	lines[key.Text] = key.Line
	return key, nil
}
