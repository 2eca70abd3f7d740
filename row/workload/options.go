package workload

import (
	"slices"
	"strings"

	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/internal/jsontree"
	"github.com/benchrow/benchrow/internal/textfile"
)

// readOptions returns an item's options, or nil if it has none, and the labels by which its answer may name them.
func (f *itemReader) readOptions(r record) (options, labels []string, err error) {
	if values := r.values[forOption]; len(values) > 0 && f.of(values[0].Key).named {
		options, labels, err = f.namedOptions(values)
	} else {
		options, err = keyedOptions(values)
	}
	if err != nil {
		return nil, nil, err
	}
	if v := r.first(forOptions); v != nil {
		listed, own, err := listedOptions(v)
		if err != nil {
			return nil, nil, err
		}
		if listed = trimEmpty(listed); len(listed) > 0 && len(options) > 0 {
			return nil, nil, f.refuse(v.Line, "options are given both in %s and one by one; keep one of the two, as with %s", textfile.Quote(v.Key), flag("ignore", v.Key))
		} else if len(listed) > 0 {
			options, labels = listed, own
		}
	}
	if len(options) == 0 {
		return nil, nil, nil
	}
	if labels != nil {
		labels = labels[:len(options)]
	}
	return withoutLetters(options), labels, checkOptions(r.line, options)
}

func checkOptions(line int, options []string) error {
	switch gap := slices.Index(options, ""); {
	case len(options) > maxOptions:
		return tooManyOptions(line)
	case gap >= 0:
		return textfile.Errorf(line, "option %s is empty, but a later one is not; fill it in, or remove the item", letter(gap))
	case len(options) == 1:
		return textfile.Errorf(line, `only one option, %s; remove the item, or give two or more: as a list, in columns A, B and so on, or in one cell with "|" between them`, textfile.Quote(options[0]))
	}
	return nil
}

// namedOptions reads the columns that fields list. If they have letters, an answer's letter is a column's, in whatever order they were listed.
func (f *itemReader) namedOptions(values []*jsontree.Value) (options, labels []string, err error) {
	slots, letters, names := make([]*jsontree.Value, maxOptions), make([]string, maxOptions), make([]string, maxOptions)
	lettered := true
	for _, v := range values {
		at, c := f.of(v.Key).position, columnOf(v.Key)
		if slots[at] != nil {
			return nil, nil, textfile.Errorf(v.Line, "two columns are named %s; rename one", textfile.Quote(v.Key))
		}
		slots[at], letters[at], names[at] = v, letter(c.position), v.Key
		lettered = lettered && c.purpose == forOption && !c.numbered
	}
	if options, err = plainList(slots); lettered {
		return options, letters, err
	}
	if slices.ContainsFunc(names, func(name string) bool { i, _ := cutLetter(name); return i >= 0 }) {
		return options, nil, err // a name such as x must not pass for an answer's letter
	}
	return options, names, err
}

func tooManyOptions(line int) error {
	return textfile.Errorf(line, "more than the limit of %d options, one for each letter", maxOptions)
}

func trimEmpty(options []string) []string {
	for len(options) > 0 && options[len(options)-1] == "" {
		options = options[:len(options)-1]
	}
	return options
}

// keyedOptions orders options by their keys: A, B, C, or option1, option2.
func keyedOptions(values []*jsontree.Value) ([]string, error) {
	if len(values) == 0 {
		return nil, nil
	}
	var slots [maxOptions + 1]*jsontree.Value
	numbered := columnOf(values[0].Key).numbered
	for _, v := range values {
		c := columnOf(v.Key)
		if c.purpose != forOption || c.numbered != numbered || slots[c.position] != nil {
			return nil, textfile.Errorf(v.Line, "%s has no clear place among the options; name them A, B, C and so on, once each", textfile.Quote(v.Key))
		}
		slots[c.position] = v
	}
	if numbered && slots[0] == nil {
		return plainList(slots[1:])
	}
	return plainList(slots[:])
}

func plainList(values []*jsontree.Value) ([]string, error) {
	var texts []string
	for _, v := range values {
		text, err := plain(v)
		if err != nil {
			return nil, err
		}
		texts = append(texts, text)
	}
	return slices.Clone(trimEmpty(texts)), nil
}

// listedOptions reads options that share one key or cell, with their labels if they come in pairs.
func listedOptions(v *jsontree.Value) (options, labels []string, err error) {
	switch texts, marks := member(v, "text"), member(v, "label"); {
	case len(v.Items) > maxOptions:
		return nil, nil, tooManyOptions(v.Line)
	case texts != nil && marks != nil:
		return labelledOptions(v.Line, marks.Items, texts.Items)
	case v.Kind == jsontree.Object:
		options, err = keyedOptions(v.Items)
	case v.Kind == jsontree.Array && len(v.Items) > 0 && member(v.Items[0], "label") != nil:
		var labels, texts []*jsontree.Value
		for _, item := range v.Items {
			labels, texts = append(labels, member(item, "label")), append(texts, member(item, "text"))
		}
		return labelledOptions(v.Line, labels, texts)
	case v.Kind == jsontree.Array:
		options, err = plainList(v.Items)
	default:
		options, err = cellOptions(v)
	}
	return options, nil, err
}

func cellOptions(v *jsontree.Value) ([]string, error) {
	cell, err := plain(v)
	if err != nil || cell == "" {
		return nil, err
	}
	var values []*jsontree.Value
	if cell[0] == '[' && cell[len(cell)-1] == ']' {
		if values = bracketed(cell); values == nil && cell != "[]" {
			return nil, textfile.Errorf(v.Line, `cannot read %s as a list; write ["one", "two"] or one|two`, textfile.Quote(cell))
		}
		return plainList(values)
	}
	separator := ";"
	if strings.Contains(cell, "\n") {
		separator = "\n"
	} else if strings.Contains(cell, "|") {
		separator = "|"
	}
	parts := strings.SplitN(cell, separator, maxOptions+1)
	return plainList(each.Map(parts, func(part string) *jsontree.Value { return &jsontree.Value{Kind: jsontree.String, Text: part} }))
}

func labelledOptions(line int, labels, texts []*jsontree.Value) (options, own []string, err error) {
	if len(labels) != len(texts) || len(texts) == 0 || slices.Contains(labels, nil) || slices.Contains(texts, nil) {
		return nil, nil, textfile.Errorf(line, `each option needs one "label" and one "text"`)
	}
	var keyed []*jsontree.Value
	for i, text := range texts[:min(len(texts), maxOptions+1)] {
		keyed, own = append(keyed, rekeyed(text, labels[i].Text)), append(own, strings.ToUpper(strings.TrimSpace(labels[i].Text)))
	}
	slices.SortFunc(own, func(a, b string) int { return columnOf(a).position - columnOf(b).position })
	if options, err = keyedOptions(keyed); len(options) > len(own) {
		own = nil // there is a gap, which is refused
	}
	return options, own, err
}

// bracketed reads a list of quoted strings or of numbers in a cell, as JSON,
// Python or NumPy print one. It returns nil if the cell is anything else.
func bracketed(cell string) []*jsontree.Value {
	var values []*jsontree.Value
	for rest := cell[1 : len(cell)-1]; len(values) <= maxOptions; {
		if rest = strings.TrimLeft(rest, ", \n"); rest == "" {
			break
		}
		var literal string
		if rest[0] == '"' || rest[0] == '\'' {
			literal, rest = cutString(rest)
		} else {
			literal, rest, _ = strings.Cut(rest, ",")
		}
		parsed, err := jsontree.ParseLenient(literal)
		if err != nil || len(parsed) != 1 || parsed[0].Kind != jsontree.String && parsed[0].Kind != jsontree.Number {
			return nil
		}
		values = append(values, parsed[0])
	}
	return values
}

// cutString cuts a string in single or double quotes from the front of s and
// respells it as JSON. The literal is empty if the quote never closes.
func cutString(s string) (literal, rest string) {
	out := []byte{'"'}
	for i := 1; i < len(s); i++ {
		switch {
		case s[i] == s[0]:
			return string(out) + `"`, s[i+1:]
		case s[i] == '"':
			out = append(out, `\"`...)
		case strings.HasPrefix(s[i:], `\'`):
			out = append(out, '\'')
			i++
		case strings.HasPrefix(s[i:], `\x`):
			out = append(out, `\u00`...)
			i++
		case s[i] == '\\' && i+1 < len(s):
			out = append(out, s[i:i+2]...)
			i++
		default:
			out = append(out, s[i])
		}
	}
	return "", ""
}

// withoutLetters drops "A. ", "B. " and so on, if every option has its own.
func withoutLetters(options []string) []string {
	stripped := make([]string, len(options))
	for i, option := range options {
		index, text := cutLetter(option)
		if index != i || text == "" {
			return options
		}
		stripped[i] = text
	}
	return stripped
}

// cutLetter splits "B", "b.", "(B)" or "B) text" into the letter's index and
// the text. The index is -1 for anything else.
func cutLetter(s string) (index int, text string) {
	s = strings.TrimPrefix(s, "(")
	if s == "" || s[0]|0x20 < 'a' || s[0]|0x20 > 'z' {
		return -1, ""
	}
	index = int(s[0] | 0x20 - 'a')
	switch {
	case len(s) == 1:
		return index, ""
	case s[1] == ')', (s[1] == '.' || s[1] == ':') && (len(s) == 2 || s[2] == ' '):
		return index, strings.TrimSpace(s[2:])
	}
	return -1, ""
}
