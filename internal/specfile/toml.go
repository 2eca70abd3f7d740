package specfile

import (
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/benchrow/benchrow/internal/jsontree"
	"github.com/benchrow/benchrow/internal/textfile"
)

// parseTOML gives a TOML document the same tree as a JSON one.
func parseTOML(text string) (*jsontree.Value, error) {
	b := builder{text: text, headed: map[*jsontree.Value]bool{}}
	for i := range len(text) {
		if text[i] == '\n' {
			b.lineEnds = append(b.lineEnds, i)
		}
	}
	root, err := b.document()
	if err != nil {
		return nil, err
	}
	// The builder stops quietly at a syntax error and knows only the common
	// ways to define a table twice. The library has the last word on both.
	var checked map[string]any
	if err := toml.Unmarshal([]byte(text), &checked); err != nil {
		return nil, syntaxError(text, err)
	}
	return root, nil
}

type builder struct {
	text     string
	lineEnds []int
	headed   map[*jsontree.Value]bool // tables that have had their [header]
}

func (b *builder) line(n *unstable.Node) int {
	before, _ := slices.BinarySearch(b.lineEnds, int(n.Raw.Offset))
	return before + 1
}

func (b *builder) document() (*jsontree.Value, error) {
	root := &jsontree.Value{Kind: jsontree.Object, Line: 1}
	table, depth := root, 1
	var p unstable.Parser
	p.Reset([]byte(b.text))
	for p.NextExpression() {
		var err error
		if n := p.Expression(); n.Kind == unstable.KeyValue {
			err = b.assign(table, n, depth)
		} else {
			table, depth, err = b.header(root, n)
		}
		if err != nil {
			return nil, err
		}
	}
	return root, nil
}

// slot is where a dotted key leads: the last part, in its table.
type slot struct {
	table       *jsontree.Value
	key         string
	line, depth int
}

func (s slot) add(v *jsontree.Value) (*jsontree.Value, error) {
	if old := s.table.Get(s.key); old != nil {
		return nil, jsontree.Repeated(s.key, s.line, old.Line)
	}
	if len(s.table.Items) == jsontree.MaxKeys {
		return nil, jsontree.TooManyKeys(s.line)
	}
	v.Key, v.Line = s.key, s.line
	s.table.Items = append(s.table.Items, v)
	return v, nil
}

// open returns the member in the slot, and makes it if need be.
func (s slot) open(kind jsontree.Kind) (*jsontree.Value, error) {
	if old := s.table.Get(s.key); old != nil && old.Kind == kind {
		return old, nil
	}
	return s.add(&jsontree.Value{Kind: kind})
}

func (b *builder) walk(table *jsontree.Value, n *unstable.Node, depth int) (slot, error) {
	s := slot{table: table, depth: depth}
	for parts := n.Key(); parts.Next(); {
		s.key, s.line = string(parts.Node().Data), b.line(parts.Node())
		if s.depth++; s.depth > jsontree.MaxDepth {
			return s, tooDeep(s.line)
		}
		if parts.IsLast() {
			break
		}
		if list := s.table.Get(s.key); list != nil && list.Kind == jsontree.Array && b.headed[list] {
			s.table = list.Items[len(list.Items)-1]
			continue
		}
		var err error
		if s.table, err = s.open(jsontree.Object); err != nil {
			return s, err
		}
	}
	return s, nil
}

func tooDeep(line int) error {
	return textfile.Errorf(line, "nested deeper than the limit of %d levels", jsontree.MaxDepth)
}

func (b *builder) header(root *jsontree.Value, n *unstable.Node) (*jsontree.Value, int, error) {
	s, err := b.walk(root, n, 1)
	if err != nil {
		return nil, 0, err
	}
	if n.Kind == unstable.ArrayTable {
		list, err := s.open(jsontree.Array)
		if err != nil {
			return nil, 0, err
		}
		table := &jsontree.Value{Kind: jsontree.Object, Line: s.line}
		list.Items = append(list.Items, table)
		b.headed[list] = true
		return table, s.depth + 1, nil
	}
	table, err := s.open(jsontree.Object)
	if err != nil {
		return nil, 0, err
	}
	if b.headed[table] {
		return nil, 0, textfile.Errorf(s.line, "duplicate table %s, first opened on line %d; join the two", textfile.Quote(s.key), table.Line)
	}
	b.headed[table] = true
	return table, s.depth, nil
}

func (b *builder) assign(table *jsontree.Value, n *unstable.Node, depth int) error {
	s, err := b.walk(table, n, depth)
	if err != nil {
		return err
	}
	v, err := b.value(n.Value(), s.line, s.depth)
	if err != nil {
		return err
	}
	_, err = s.add(v)
	return err
}

func (b *builder) value(n *unstable.Node, line, depth int) (*jsontree.Value, error) {
	if n.Raw.Length > 0 {
		line = b.line(n)
	}
	if depth > jsontree.MaxDepth {
		return nil, tooDeep(line)
	}
	v := &jsontree.Value{Kind: jsontree.String, Line: line, Text: string(n.Data)}
	switch n.Kind {
	case unstable.Bool:
		v.Kind = jsontree.Bool
	case unstable.Integer:
		i, err := strconv.ParseInt(v.Text, 0, 64)
		if err != nil {
			return nil, textfile.Errorf(line, "%s is not a whole number that fits in 64 bits", textfile.Quote(v.Text))
		}
		v.Kind, v.Text = jsontree.Number, strconv.FormatInt(i, 10)
	case unstable.Float:
		f, err := strconv.ParseFloat(strings.ReplaceAll(v.Text, "_", ""), 64)
		if err != nil || math.IsNaN(f) || math.IsInf(f, 0) {
			return nil, textfile.Errorf(line, "%s is not a finite number; write one, or leave the key out", textfile.Quote(v.Text))
		}
		v.Kind, v.Text = jsontree.Number, strings.TrimPrefix(strings.ReplaceAll(v.Text, "_", ""), "+")
	case unstable.Array:
		v.Kind = jsontree.Array
		for items := n.Children(); items.Next(); {
			item, err := b.value(items.Node(), line, depth+1)
			if err != nil {
				return nil, err
			}
			v.Items = append(v.Items, item)
		}
	case unstable.InlineTable:
		v.Kind = jsontree.Object
		for members := n.Children(); members.Next(); {
			if err := b.assign(v, members.Node(), depth); err != nil {
				return nil, err
			}
		}
	}
	return v, nil
}

func syntaxError(text string, err error) error {
	cause := strings.TrimPrefix(err.Error(), "toml: ")
	cause = strings.Trim(strconv.Quote(cause[:min(len(cause), 200)]), `"`)
	at, ok := errors.AsType[*toml.DecodeError](err)
	if !ok {
		return textfile.Errorf(0, "not valid TOML: %s", cause)
	}
	number, _ := at.Position()
	lines := strings.Split(text, "\n")
	line := strings.TrimSpace(lines[min(max(number, 1), len(lines))-1])
	return textfile.Errorf(number, "%s is not valid TOML (%s); %s", textfile.Quote(line), cause, syntaxCure(line))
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
