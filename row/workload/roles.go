package workload

import (
	"fmt"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/internal/jsontree"
	"github.com/benchrow/benchrow/internal/textfile"
)

// A format is what task files or prompt files look like.
type format struct {
	columnOf func(name string) column
	layouts  []layout
	header   string // an example of a table's
}

// roles gives each key of one file its purpose: by the user's fields, then by its layout, then by its name.
type roles struct {
	format
	layout  layout
	keys    []string
	named   map[string]column // by folded key
	settled map[string]column // by key, as it was asked for
	claimed map[purpose]bool  // the purposes that named columns serve
	opened  map[string]bool   // the objects that a dotted name reaches into
	// stated has the purposes that the user gave, and forIgnoring if that was for every other column.
	stated  map[purpose]bool
	lacking string // a column that the user named beside others that are there
}

// rivals are parts that say the same in different ways.
var rivals = [][]purpose{{forQuestion, forMessages, forTurns}, {forOptions, forWrong, forScores}}

func (f format) resolve(keys []string, fields Fields) *roles {
	r := &roles{format: f, keys: keys, named: map[string]column{}, settled: map[string]column{}, claimed: map[purpose]bool{}, opened: map[string]bool{}, stated: map[purpose]bool{}}
	found := foldAll(keys)
	there := func(name string) bool { return found[foldKey(name)] }
	absent := func(name string) bool { return !there(name) }
	for _, p := range fields.parts {
		if slices.ContainsFunc(p.names, there) && p.purpose != forIgnoring {
			r.stated[p.purpose] = true
			if i := slices.IndexFunc(p.names, absent); i >= 0 {
				r.lacking = p.names[i]
			}
		}
		r.add(p, there)
	}
	for _, l := range f.layouts {
		if !slices.ContainsFunc(l.needs, absent) {
			r.layout = l
			break
		}
	}
	for _, p := range r.layout.fields.parts {
		taken := slices.ContainsFunc(p.names, func(name string) bool { return r.named[foldKey(name)].purpose != forNothing })
		overruled := slices.ContainsFunc(rivals, func(list []purpose) bool {
			return slices.Contains(list, p.purpose) && slices.ContainsFunc(list, func(other purpose) bool { return r.stated[other] })
		})
		if p.purpose == forIgnoring || !r.claimed[p.purpose] && !taken && !overruled {
			r.add(p, there)
		}
	}
	if r.stated[forAnswer] {
		r.layout.usual = anySpelling
	}
	if r.stated[forQuestion] {
		r.layout.asks = ""
	}
	return r
}

func (r *roles) add(p part, there func(string) bool) {
	for i, name := range p.names {
		r.stated[forIgnoring] = r.stated[forIgnoring] || name == "*"
		if _, done := r.named[foldKey(name)]; done || name == "*" || !there(name) {
			continue
		}
		c := p.column
		if c.position, c.named = i, true; c.purpose == forOptions && len(p.names) > 1 {
			c.purpose = forOption
		}
		r.named[foldKey(name)], r.claimed[p.purpose] = c, true
		for at := range name {
			if name[at] == '.' {
				r.opened[foldKey(name[:at])] = true
			}
		}
	}
}

// of gives a key's purpose. One that its name alone would give yields to the columns that were named for it.
func (r *roles) of(key string) column {
	c, known := r.settled[key]
	if !known {
		c = r.find(key)
		r.settled[key] = c
	}
	return c
}

func (r *roles) find(key string) column {
	if c, ok := r.named[foldKey(key)]; ok {
		return c
	}
	c := r.columnOf(key)
	switch options := r.claimed[forOptions] || r.claimed[forWrong] || r.claimed[forScores]; c.purpose {
	case forOption, forOptions:
		if options {
			return column{displaced: true}
		}
	case forAnswer, forID, forName, forGroup:
		if r.claimed[c.purpose] || c.purpose == forAnswer && r.claimed[forScores] {
			return column{purpose: forIgnoring}
		}
	default:
		if r.claimed[c.purpose] {
			return column{displaced: true}
		}
	}
	return c
}

// members lists an object's values, with those of an opened object in its place.
func (r *roles) members(object *jsontree.Value) []*jsontree.Value {
	if len(r.opened) == 0 {
		return object.Items
	}
	var all []*jsontree.Value
	for _, v := range object.Items {
		if v.Kind != jsontree.Object || !r.opened[foldKey(v.Key)] || len(v.Key) > 64 {
			all = append(all, v)
			continue
		}
		inner := &jsontree.Value{}
		for _, m := range v.Items {
			inner.Items = append(inner.Items, rekeyed(m, v.Key+"."+m.Key))
		}
		all = append(all, r.members(inner)...)
	}
	return all
}

func rekeyed(v *jsontree.Value, key string) *jsontree.Value {
	c := *v
	c.Key = key
	return &c
}

// check refuses fields that fit the file only in part.
func (r *roles) check() error {
	if r.lacking != "" {
		return r.refuse(0, "fields names the column %s, which is not there", textfile.Quote(r.lacking))
	}
	return nil
}

// refuse is an error that naming the columns may cure, and so lists them.
func (r *roles) refuse(line int, format string, args ...any) error {
	return textfile.Errorf(line, "%s; %s", fmt.Sprintf(format, args...), listKeys(r.keys))
}

// flag spells the flag that gives a column a part, fit for a shell. Punctuation in a name does not matter.
func flag(part, key string) string {
	key = strings.Map(func(r rune) rune {
		if r == '.' || r == '-' || foldKey(string(r)) != "" {
			return r
		}
		return '_'
	}, strings.ToValidUTF8(key[:min(len(key), 64)], ""))
	return "--fields " + part + "=" + key
}
