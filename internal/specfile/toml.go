package specfile

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/benchrow/benchrow/internal/jsontree"
	"github.com/benchrow/benchrow/internal/plain"
	"github.com/benchrow/benchrow/internal/textfile"
)

// parseTOML gives a TOML document the same tree as a JSON one. The library's
// decoder keeps neither lines nor the order of keys, so its parser is used alone.
func parseTOML(text string) (*jsontree.Value, error) {
	b := builder{text: text, lineNumber: 1, madeBy: map[*jsontree.Value]maker{}}
	root := &jsontree.Value{Kind: jsontree.Object, Line: 1}
	table, depth := root, 1
	var p unstable.Parser
	for p.Reset([]byte(text)); p.NextExpression(); {
		var err error
		if n := p.Expression(); n.Kind == unstable.KeyValue {
			_, _, err = b.define(table, n, depth)
		} else {
			table, depth, err = b.define(root, n, 1)
		}
		if err != nil {
			return nil, err
		}
	}
	if fault, ok := errors.AsType[*unstable.ParserError](p.Error()); ok {
		return nil, syntaxError(text, int(p.Range(fault.Highlight).Offset), fault.Message)
	}
	return root, p.Error()
}

// A maker says how a table came to be, and so what may still add to it.
type maker uint8

const (
	literal     maker = iota // written out as a value: nothing may
	dottedKey                // a.b = 1
	innerHeader              // [a.b]; it may yet get a header of its own
	header                   // [a]
	listHeader               // [[a]]
)

type builder struct {
	text               string
	lineNumber, offset int // of the last node
	madeBy             map[*jsontree.Value]maker
}

// line returns a node's line. Nodes are asked for in the order of the text.
func (b *builder) line(n *unstable.Node) int {
	if at := int(n.Raw.Offset); at > b.offset {
		b.lineNumber, b.offset = b.lineNumber+strings.Count(b.text[b.offset:at], "\n"), at
	}
	return b.lineNumber
}

// define follows the dotted key of a header or an assignment from the table v,
// making what is not there. It returns the value at the key's end, and its depth.
func (b *builder) define(v *jsontree.Value, n *unstable.Node, depth int) (_ *jsontree.Value, _ int, err error) {
	way, end := innerHeader, header
	switch n.Kind {
	case unstable.KeyValue:
		way, end = dottedKey, literal
	case unstable.ArrayTable:
		end = listHeader
	}
	for parts := n.Key(); parts.Next(); {
		key, line, by := string(parts.Node().Data), b.line(parts.Node()), way
		if parts.IsLast() {
			by = end
		}
		if depth++; depth > jsontree.MaxDepth {
			return nil, 0, jsontree.TooDeep(line)
		}
		if v, err = b.member(v, key, line, by); err != nil {
			return nil, 0, err
		}
		if by == listHeader {
			v.Kind, v.Items, depth = jsontree.Array, append(v.Items, &jsontree.Value{Kind: jsontree.Object, Line: line}), depth+1
		}
		if b.madeBy[v] == listHeader {
			v = v.Items[len(v.Items)-1]
		}
	}
	if end == literal {
		err = b.value(v, n.Value(), depth)
	}
	return v, depth, err
}

// member returns what a table has under key, which is a new table if it had nothing.
func (b *builder) member(table *jsontree.Value, key string, line int, by maker) (*jsontree.Value, error) {
	v := table.Get(key)
	switch was := b.madeBy[v]; {
	case v == nil && len(table.Items) == jsontree.MaxKeys:
		return nil, jsontree.TooManyKeys(line)
	case v == nil:
		v = &jsontree.Value{Kind: jsontree.Object, Key: key, Line: line}
		table.Items, b.madeBy[v] = append(table.Items, v), by
	case was == innerHeader && by == header:
		b.madeBy[v] = header
	case was != literal && by == innerHeader, was == by && (by == dottedKey || by == listHeader):
	case was != literal && by != literal:
		return nil, textfile.Errorf(line, "duplicate table %s, first opened on line %d; join the two", textfile.Quote(key), v.Line)
	default:
		return nil, jsontree.Repeated(key, line, v.Line)
	}
	return v, nil
}

// value fills in v.
func (b *builder) value(v *jsontree.Value, n *unstable.Node, depth int) error {
	if depth > jsontree.MaxDepth {
		return jsontree.TooDeep(v.Line)
	}
	v.Kind, v.Text = jsontree.String, string(n.Data)
	switch n.Kind {
	case unstable.Bool:
		v.Kind = jsontree.Bool
	case unstable.Integer:
		i, err := strconv.ParseInt(v.Text, 0, 64)
		if err != nil {
			return textfile.Errorf(b.line(n), "%s is not a whole number that fits in 64 bits", textfile.Quote(v.Text))
		}
		v.Kind, v.Text = jsontree.Number, strconv.FormatInt(i, 10)
	case unstable.Float:
		v.Kind, v.Text = jsontree.Number, strings.TrimPrefix(strings.ReplaceAll(v.Text, "_", ""), "+")
		if f, ok := v.Float(); !ok || math.IsNaN(f) || math.IsInf(f, 0) {
			return textfile.Errorf(b.line(n), "%s is not a finite number; write one, or leave the key out", textfile.Quote(string(n.Data)))
		}
	case unstable.Array:
		v.Kind = jsontree.Array
		for items := n.Children(); items.Next(); {
			v.Items = append(v.Items, &jsontree.Value{Line: b.line(items.Node())})
			if err := b.value(v.Items[len(v.Items)-1], items.Node(), depth+1); err != nil {
				return err
			}
		}
	case unstable.InlineTable:
		v.Kind = jsontree.Object
		for members := n.Children(); members.Next(); {
			if _, _, err := b.define(v, members.Node(), depth); err != nil {
				return err
			}
		}
	}
	return nil
}

func syntaxError(text string, at int, cause string) error {
	line, _, _ := strings.Cut(text[strings.LastIndexByte(text[:at], '\n')+1:], "\n")
	line = strings.Trim(line, " \t")
	// The parser names a character by its first byte.
	if r, size := utf8.DecodeRuneInString(text[at:]); size > 1 {
		cause = strings.ReplaceAll(cause, fmt.Sprintf("%#U", text[at]), fmt.Sprintf("%#U", r))
	}
	return textfile.Errorf(textfile.LineAt(text, at), "%s is not valid TOML (%s); %s", textfile.Quote(line), plain.Clip(cause, 200), syntaxCure(line))
}

// syntaxCure knows the slips of people who come from JSON, YAML, Python or a
// word processor.
func syntaxCure(line string) string {
	_, value, assigns := strings.Cut(line, "=")
	value = strings.TrimSpace(value)
	switch {
	case strings.ContainsAny(line, "“”‘’"):
		return `use straight quotes (")`
	case strings.Contains(line, "\u00a0"):
		return "replace its no-break spaces with plain ones"
	case strings.HasPrefix(line, "//") || strings.HasPrefix(line, ";"):
		return "start a comment with #"
	case strings.Contains(value, `\`):
		return `put a path with backslashes in single quotes: 'C:\models'`
	case strings.EqualFold(value, "true") || strings.EqualFold(value, "false"):
		return "write true and false in lower case"
	case assigns && value == "":
		return "give the key a value, or remove the line"
	case assigns && !strings.ContainsAny(value[:1], `"'[{`):
		return `put text in quotes and a list in brackets, and write a number plainly: "qwen3:8b", [1, 2], 0.5`
	case !assigns && strings.Contains(line, ":"):
		return "write key = value"
	}
	return "write key = value or [table], and check the quotes, brackets and commas on this line and the one before"
}
