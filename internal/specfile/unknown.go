package specfile

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/internal/jsontree"
	"github.com/benchrow/benchrow/internal/textfile"
)

// unknownKey explains a key that is not among fields.
func (d decoder) unknownKey(member *jsontree.Value, fields []field, at place) error {
	in := ""
	if at.path != "" {
		in = " in " + at.String()
	}
	return textfile.Errorf(member.Line, "unknown key %s%s; %s", textfile.Quote(member.Key), in, d.suggest(member.Key, fields))
}

func (d decoder) suggest(key string, fields []field) string {
	var here []string
	for _, f := range fields {
		here = append(here, f.key)
	}
	nearest, likely := textfile.Nearest(key, here)
	if likely && strings.EqualFold(key, nearest) {
		return fmt.Sprintf("keys are case-sensitive: did you mean %q?", nearest)
	}
	var everywhere []string
	homes := map[string][]string{}
	visitKeys(d.root, place{}, nil, func(key string, table place) {
		everywhere = append(everywhere, key)
		homes[key] = append(homes[key], home(table))
	})
	if tables, ok := homes[key]; ok {
		return "it belongs " + strings.Join(tables, " or ")
	}
	if likely {
		return fmt.Sprintf("did you mean %q?", nearest)
	}
	if other, likely := textfile.Nearest(key, everywhere); likely {
		return fmt.Sprintf("did you mean %q, which belongs %s?", other, strings.Join(homes[other], " or "))
	}
	if len(here) == 0 {
		return "no keys are known here"
	}
	slices.Sort(here)
	return fmt.Sprintf("the nearest is %q; the keys here are %s", nearest, strings.Join(here, ", "))
}

func home(table place) string {
	if table.path == "" {
		return "at the top level, before the first [table]"
	}
	return "in the table [" + table.path + "]"
}

// visitKeys calls visit for each key of t and of the tables within it.
func visitKeys(t reflect.Type, at place, outer []reflect.Type, visit func(key string, table place)) {
	if slices.Contains(outer, t) {
		return
	}
	outer = append(outer, t)
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice:
		visitKeys(t.Elem(), at, outer, visit)
	case reflect.Map:
		visitKeys(t.Elem(), at.child("NAME", ""), outer, visit)
	case reflect.Struct:
		for _, f := range fieldsOf(t) {
			visit(f.key, at)
			visitKeys(f.typ, at.child(f.key, ""), outer, visit)
		}
	}
}
