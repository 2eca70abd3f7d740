package sweep

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/internal/jsontree"
	"github.com/benchrow/benchrow/internal/plain"
	"github.com/benchrow/benchrow/internal/secret"
	"github.com/benchrow/benchrow/internal/textfile"
)

// An axis is one thing that varies: the variants, a key of the matrix, or a variable.
type axis struct {
	table   string // the first part of a matrix key
	choices []choice
}

// A choice is one value on an axis.
type choice struct {
	label           string
	key             string          // of the matrix
	keys            *jsontree.Value // to lay over the spec; nil for a variable
	variant         string
	variable, value string
}

func (l *loader) readAxes() error {
	for _, part := range []struct {
		key  string
		read func(*jsontree.Value) error
	}{
		{"variants", l.readVariants},
		{"matrix", func(v *jsontree.Value) error { return l.readMatrix(v, nil) }},
		{"variables", l.readVariables},
	} {
		table := l.part(part.key)
		if table == nil {
			continue
		}
		if table.Kind != jsontree.Object {
			return l.errorAt(table, "%s must be a table, not %s; write it as in [variants.NAME], [matrix] and [variables]", part.key, table.Describe())
		}
		if err := part.read(table); err != nil {
			return err
		}
	}
	return nil
}

// add adds an axis, unless the sweep would then be too large to expand.
func (l *loader) add(at *jsontree.Value, a axis) error {
	l.axes = append(l.axes, a)
	rows := *l.header.Repetitions
	for _, a := range l.axes {
		if rows *= len(a.choices); rows > maxRows {
			return l.errorAt(at, "this makes more than %d rows, which is the limit of a sweep; split it", maxRows)
		}
	}
	if len(l.axes) > maxAxes {
		return l.errorAt(at, "more than %d keys vary; move those with one value to base", maxAxes)
	}
	return nil
}

const maxAxes = 32

func (l *loader) readVariants(table *jsontree.Value) error {
	var a axis
	for _, v := range table.Items {
		if v.Kind != jsontree.Object || strings.TrimSpace(v.Key) == "" {
			return l.errorAt(v, "a variant is a table of spec keys with a name, [variants.NAME], and %s is not", textfile.Quote(v.Key))
		}
		if err := l.doc.Decode(v, l.base.clone().pointer()); err != nil {
			return err
		}
		a.choices = append(a.choices, choice{label: plain.Clip(v.Key, longestWord), keys: v, variant: v.Key})
	}
	if len(a.choices) == 0 {
		return nil
	}
	return l.add(table, a)
}

func (l *loader) readMatrix(table *jsontree.Value, outer []string) error {
	for _, v := range table.Items {
		path := append(slices.Clone(outer), v.Key)
		if len(outer) == 0 {
			path = strings.SplitN(v.Key, ".", jsontree.MaxDepth) // JSON has no dotted keys of its own
		}
		var err error
		if v.Kind == jsontree.Object {
			err = l.readMatrix(v, path)
		} else {
			err = l.readKey(v, path)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// readKey reads the list of values that one key of the spec takes.
func (l *loader) readKey(list *jsontree.Value, path []string) error {
	name := strings.Join(path, ".")
	if err := l.checkList(list, name); err != nil {
		return err
	}
	if variants := l.part("variants"); variants != nil {
		for _, variant := range variants.Items {
			if v := lookUp(variant, path); v != nil && v.Kind != jsontree.Object {
				return l.errorAt(v, "%s is set by the variant %s and by the matrix, on line %d; keep one of them", textfile.Quote(name), textfile.Quote(variant.Key), list.Line)
			}
		}
	}
	a := axis{table: path[0]}
	for _, item := range list.Items {
		keys := nest(path, *item)
		if err := l.doc.Decode(keys, l.base.clone().pointer()); err != nil {
			// depths = [512, 4096] can only mean one row at each.
			keys = nest(path, jsontree.Value{Kind: jsontree.Array, Line: item.Line, Items: []*jsontree.Value{item}})
			if l.doc.Decode(keys, l.base.clone().pointer()) != nil {
				return err
			}
		}
		a.choices = append(a.choices, choice{label: labelOf(name, item), key: name, keys: keys})
	}
	return l.add(list, a)
}

func (l *loader) checkList(list *jsontree.Value, name string) error {
	if list.Kind != jsontree.Array || len(list.Items) == 0 {
		return l.errorAt(list, "%s must be a list of the values to try, such as [1, 2], not %s", textfile.Quote(name), list.Describe())
	}
	if len(list.Items) > maxRows {
		return l.errorAt(list, "this makes more than %d rows, which is the limit of a sweep; split it", maxRows)
	}
	seen := map[string]bool{}
	for _, item := range list.Items {
		text := string(item.JSON())
		if seen[text] {
			return l.errorAt(item, "%s has the same value twice; name each once, and use repetitions for more rows", textfile.Quote(name))
		}
		seen[text] = true
	}
	return nil
}

var variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

func (l *loader) readVariables(table *jsontree.Value) error {
	for _, list := range table.Items {
		if !variableName.MatchString(list.Key) {
			return l.errorAt(list, "%s cannot name a shell variable; use letters, digits and underscores", textfile.Quote(list.Key))
		}
		if err := l.checkList(list, list.Key); err != nil {
			return err
		}
		var a axis
		for _, item := range list.Items {
			if item.Kind == jsontree.Array || item.Kind == jsontree.Object || item.Kind == jsontree.Null || strings.Contains(item.Text, "\x00") {
				return l.errorAt(item, "a value of %s must be text or a number, not %s", list.Key, item.Describe())
			}
			if watts, err := strconv.ParseFloat(item.Text, 64); isPowerLimit(list.Key) && (err != nil || !(watts > 0 && watts < 1e6)) {
				return l.errorAt(item, "%s is read back from the GPUs, so it must be a number of watts, not %s", list.Key, item.Describe())
			}
			a.choices = append(a.choices, choice{label: labelOf(list.Key, item), variable: list.Key, value: item.Text})
		}
		if err := l.add(list, a); err != nil {
			return err
		}
	}
	return nil
}

func lookUp(v *jsontree.Value, path []string) *jsontree.Value {
	for _, key := range path {
		if v == nil || v.Kind != jsontree.Object {
			return nil
		}
		v = v.Get(key)
	}
	return v
}

// nest makes the spec in which only path is set.
func nest(path []string, v jsontree.Value) *jsontree.Value {
	for _, key := range slices.Backward(path) {
		member := v
		member.Key = key
		v = jsontree.Value{Kind: jsontree.Object, Line: v.Line, Items: []*jsontree.Value{&member}}
	}
	return &v
}

const longestWord = 80

// labelOf names a value in a label, which is published with the row.
func labelOf(name string, v *jsontree.Value) string {
	name, text := strings.TrimPrefix(name, "env."), cmp.Or(spell(v), "none")
	switch {
	case name == "meter" && (strings.ContainsAny(text, "@= \t\n") || strings.Count(text, ":") > 1) || secret.IsSetting(name, text) || len(secret.Find(name+"="+text)) > 0 || slices.ContainsFunc(secret.Pairs(text, secret.IsName), isSecret):
		return plain.Clip(name, longestWord) + "=#" + identity.Sum([]byte(text)).Short()[:4]
	case name == "kind" || name == "label":
		return plain.Clip(text, longestWord)
	}
	return plain.Clip(name+"="+text, longestWord)
}

func isSecret(p secret.Pair) bool { return secret.IsSetting(p.Name, p.Value) }

func spell(v *jsontree.Value) string {
	switch {
	case v.Kind == jsontree.Null:
		return "default"
	case v.Kind == jsontree.String && (filepath.IsAbs(v.Text) || strings.HasPrefix(v.Text, "~/") || strings.HasSuffix(v.Text, ".gguf")):
		return filepath.Base(v.Text)
	case v.Kind == jsontree.Array:
		return strings.Join(each.Map(v.Items, spell), " ")
	case v.Kind == jsontree.Object:
		return strings.Join(each.Map(v.Items, func(item *jsontree.Value) string { return item.Key + "=" + spell(item) }), " ")
	}
	return v.Text
}
