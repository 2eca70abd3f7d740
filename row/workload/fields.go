package workload

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/internal/jsontree"
	"github.com/benchrow/benchrow/internal/textfile"
)

// Fields says which columns of a task or prompt file are which. The zero value says nothing.
type Fields struct{ parts []part }

// A part is a purpose with the columns that serve it, in order.
type part struct {
	column
	names []string
}

// parts lists what a column can be.
var parts = map[string]column{
	"id": {purpose: forID}, "passage": {purpose: forPassage}, "question": {purpose: forQuestion}, "input": {purpose: forInput},
	"choices": {purpose: forOptions}, "wrong": {purpose: forWrong}, "scores": {purpose: forScores},
	"answer":        {purpose: forAnswer},
	"answer_letter": {purpose: forAnswer, spelling: byLetter}, "answer_text": {purpose: forAnswer, spelling: byText},
	"answer_from_0": {purpose: forAnswer, spelling: fromZero}, "answer_from_1": {purpose: forAnswer, spelling: fromOne},
	"answer_yes_no": {purpose: forAnswer, spelling: byTruth}, "answer_number": {purpose: forAnswer, spelling: asNumber},
	"prompt": {purpose: forQuestion}, "system": {purpose: forSystem}, "messages": {purpose: forMessages}, "turns": {purpose: forTurns},
	"name": {purpose: forName}, "group": {purpose: forGroup}, "depth": {purpose: forDepth}, "max_tokens": {purpose: forMaxTokens},
	"ignore": {purpose: forIgnoring},
}

// ParseFields reads a list such as "passage=article,choices=a+b+c,answer_from_1=key".
// A dot reaches into an object, as in "question=item.stem". If the question is given
// by its number from 1, so are all columns, and a table has no header.
func ParseFields(text string) (Fields, error) {
	var f Fields
	var purposes []purpose
	seen := map[string]bool{}
	for entry := range strings.SplitSeq(text, ",") {
		if strings.TrimSpace(entry) == "" {
			continue
		}
		name, list, assigns := strings.Cut(entry, "=")
		name = strings.ReplaceAll(strings.ToLower(strings.TrimSpace(name)), "-", "_")
		c, known := parts[name]
		p := part{c, each.Map(strings.Split(list, "+"), strings.TrimSpace)}
		switch several := []purpose{forPassage, forQuestion, forInput, forOptions, forWrong, forIgnoring}; {
		case !assigns:
			return f, fmt.Errorf("fields: %s is not PART=COLUMN; write, say, question=title,choices=a+b+c", textfile.Quote(entry))
		case !known:
			return f, fmt.Errorf("fields: there is no part %s; before the = stands one of %s", textfile.Quote(name), strings.Join(slices.Sorted(maps.Keys(parts)), ", "))
		case len(p.names) > 1 && !slices.Contains(several, c.purpose):
			return f, fmt.Errorf("fields: %s takes one column, not %s", name, textfile.Quote(list))
		case len(p.names) > maxOptions && c.purpose != forIgnoring:
			return f, fmt.Errorf("fields: %s takes at most %d columns", name, maxOptions)
		case slices.Contains(purposes, c.purpose) && c.purpose != forIgnoring:
			return f, fmt.Errorf("fields: %s is given twice; keep one, and join several columns with +", name)
		}
		for _, column := range p.names {
			switch key := foldKey(column); {
			case column == "*" && c.purpose == forIgnoring:
			case key == "":
				return f, fmt.Errorf("fields: %s lacks a column's name", textfile.Quote(entry))
			case seen[key]:
				return f, fmt.Errorf("fields: the column %s is named twice; give it one part", textfile.Quote(column))
			default:
				seen[key] = true
			}
		}
		f.parts, purposes = append(f.parts, p), append(purposes, c.purpose)
	}
	return f, nil
}

// Check refuses a named column that is not among keys, which are the Keys of all the files that were read.
func (f Fields) Check(keys []string) error {
	found := foldAll(keys)
	for _, p := range f.parts {
		for _, name := range p.names {
			if p.purpose != forIgnoring && !found[foldKey(name)] && !found[foldKey(byPlace(name))] {
				return fmt.Errorf("fields names the column %s, which no task or prompt file has; %s", textfile.Quote(name), listKeys(keys))
			}
		}
	}
	return nil
}

// byPlace names a column of a table without a header.
func byPlace(number string) string { return "column " + number }

func isPlace(name string) bool { return strings.Trim(name, "0123456789") == "" }

// placed gives the fields for a table without a header, if they are meant for one.
func (f Fields) placed() (_ Fields, ok bool) {
	var out Fields
	for _, p := range f.parts {
		ok = ok || p.purpose == forQuestion && isPlace(p.names[0])
		out.parts = append(out.parts, part{p.column, each.Map(p.names, func(name string) string {
			if !isPlace(name) {
				return name
			}
			return byPlace(name)
		})})
	}
	return out, ok
}

func foldAll(keys []string) map[string]bool {
	set := map[string]bool{}
	for _, key := range keys {
		set[foldKey(key)] = true
	}
	return set
}

func listKeys(keys []string) string {
	const shown = 24
	keys = each.Once(nil, keys...)
	if len(keys) == 0 {
		return "no keys were found"
	}
	list := strings.Join(each.Map(keys[:min(len(keys), shown)], textfile.Quote), ", ")
	if len(keys) > shown {
		list += fmt.Sprintf(" and %d more", len(keys)-shown)
	}
	return "the keys found are " + list
}

// keysOf lists the keys of some objects and, as "outer.inner", those of the objects within the first few.
func keysOf(objects ...*jsontree.Value) ([]string, error) {
	const searched = 8
	var keys, inner []string
	seen := map[string]bool{}
	var descend func(path string, v *jsontree.Value)
	descend = func(path string, v *jsontree.Value) {
		for _, m := range v.Items {
			if key := path + "." + m.Key; v.Kind == jsontree.Object && len(inner) < maxColumns && len(path) < 64 {
				inner = each.Once(inner, key)
				descend(key, m)
			}
		}
	}
	for i, object := range objects {
		if object.Kind != jsontree.Object {
			continue
		}
		for _, v := range object.Items {
			if !seen[v.Key] {
				if seen[v.Key], keys = true, append(keys, v.Key); len(keys) > maxColumns {
					return nil, tooManyKeys(v.Line)
				}
			}
			if i < searched {
				descend(v.Key, v)
			}
		}
	}
	return append(keys, inner...), nil
}
