package specfile

import (
	"cmp"
	"encoding"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/benchrow/benchrow/internal/jsontree"
	"github.com/benchrow/benchrow/internal/textfile"
)

type decoder struct {
	dir  string       // where relative paths start
	root reflect.Type // for finding the table that a stray key belongs in
}

// place says where in the spec a value is going.
type place struct {
	path string // dotted keys; empty at the top
	tag  string // the field's spec tag
}

func (p place) child(key, tag string) place {
	if p.path != "" {
		key = p.path + "." + key
	}
	return place{key, tag}
}

func (p place) String() string {
	if p.path == "" {
		return "the spec"
	}
	return textfile.Quote(p.path)
}

func (p place) wants(what string, v *jsontree.Value) error {
	return textfile.Errorf(v.Line, "%s must be %s, not %s", p, what, v.Describe())
}

func (p place) rejects(v *jsontree.Value, err error) error {
	if err == nil {
		return nil
	}
	return textfile.Errorf(v.Line, "%s cannot be %s: %v", p, v.Describe(), err)
}

// set stores v in to. Maps, slices and pointers are replaced by copies, since
// the caller's defaults may be shared with other specs.
func (d decoder) set(to reflect.Value, v *jsontree.Value, at place) error {
	if v.Kind == jsontree.Null {
		return nil
	}
	switch custom := to.Addr().Interface().(type) {
	case *time.Duration:
		span, err := time.ParseDuration(v.Text)
		if err != nil {
			return at.wants(`a time with its unit, such as "90s" or "2h"`, v)
		}
		*custom = span
		return nil
	case *json.RawMessage:
		*custom = v.JSON()
		return nil
	case json.Unmarshaler:
		return at.rejects(v, custom.UnmarshalJSON(v.JSON()))
	case encoding.TextUnmarshaler:
		if v.Kind == jsontree.Array || v.Kind == jsontree.Object {
			return at.wants("text in quotes", v)
		}
		return at.rejects(v, custom.UnmarshalText([]byte(v.Text)))
	}
	switch to.Kind() {
	case reflect.Pointer:
		return d.set(renew(to), v, at)
	case reflect.Struct:
		return d.setStruct(to, v, at)
	case reflect.Map:
		return d.setMap(to, v, at)
	case reflect.Slice:
		return d.setSlice(to, v, at)
	case reflect.Interface:
		return at.rejects(v, json.Unmarshal(v.JSON(), to.Addr().Interface()))
	case reflect.String:
		return d.setString(to, v, at)
	case reflect.Bool:
		if v.Kind != jsontree.Bool {
			return at.wants("true or false, with no quotes", v)
		}
		to.SetBool(v.Text == "true")
		return nil
	default:
		return setNumber(to, v, at)
	}
}

// renew points a pointer at a copy of its target, and returns that.
func renew(pointer reflect.Value) reflect.Value {
	fresh := reflect.New(pointer.Type().Elem())
	if !pointer.IsNil() {
		fresh.Elem().Set(pointer.Elem())
	}
	pointer.Set(fresh)
	return fresh.Elem()
}

func (d decoder) setStruct(to reflect.Value, v *jsontree.Value, at place) error {
	if v.Kind != jsontree.Object {
		return at.wants("a table of keys", v)
	}
	fields := fieldsOf(to.Type())
	for _, member := range v.Items {
		found := slices.IndexFunc(fields, func(f field) bool { return f.key == member.Key })
		if found < 0 {
			// Editors take the schema for completion from this key.
			if member.Key == "$schema" && at.path == "" {
				continue
			}
			return d.unknownKey(member, fields, at)
		}
		f, target := fields[found], to
		for _, i := range f.index {
			if target.Kind() == reflect.Pointer {
				target = renew(target)
			}
			target = target.Field(i)
		}
		if err := d.set(target, member, at.child(f.key, f.tag)); err != nil {
			return err
		}
	}
	return nil
}

func (d decoder) setMap(to reflect.Value, v *jsontree.Value, at place) error {
	if v.Kind != jsontree.Object {
		return at.wants("a table of keys", v)
	}
	merged := reflect.MakeMap(to.Type())
	for key, value := range to.Seq2() {
		merged.SetMapIndex(key, value)
	}
	for _, member := range v.Items {
		if member.Kind == jsontree.Null {
			continue
		}
		key, value := reflect.New(to.Type().Key()).Elem(), reflect.New(to.Type().Elem()).Elem()
		name := &jsontree.Value{Kind: jsontree.String, Line: member.Line, Text: member.Key}
		if (key.CanInt() || key.CanUint()) && json.Valid([]byte(member.Key)) {
			name.Kind = jsontree.Number
		}
		if err := d.set(key, name, at.child(member.Key, "")); err != nil {
			return err
		}
		if old := merged.MapIndex(key); old.IsValid() {
			value.Set(old)
		}
		if err := d.set(value, member, at.child(member.Key, at.tag)); err != nil {
			return err
		}
		merged.SetMapIndex(key, value)
	}
	to.Set(merged)
	return nil
}

func (d decoder) setSlice(to reflect.Value, v *jsontree.Value, at place) error {
	if v.Kind == jsontree.Object {
		return at.wants(fmt.Sprintf("a list in brackets (for tables in TOML, [[%s]])", strings.Trim(at.String(), `"`)), v)
	}
	if v.Kind != jsontree.Array {
		return at.wants("a list in brackets, [...]", v)
	}
	// Grown as it is filled, so that a long list of the wrong things costs nothing.
	list := reflect.MakeSlice(to.Type(), 0, 0)
	for i, item := range v.Items {
		here := place{fmt.Sprintf("%s[%d]", at.path, i), at.tag}
		if item.Kind == jsontree.Null {
			return here.wants("a value", item)
		}
		if i == MaxItems {
			return textfile.Errorf(item.Line, "%s has more than the limit of %d items", at, MaxItems)
		}
		list = reflect.Append(list, reflect.Zero(to.Type().Elem()))
		if err := d.set(list.Index(i), item, here); err != nil {
			return err
		}
	}
	to.Set(list)
	return nil
}

// setString takes a number or a boolean as it is spelt, since a variable such
// as OLLAMA_FLASH_ATTENTION = 1 can mean nothing else. A path must be quoted.
func (d decoder) setString(to reflect.Value, v *jsontree.Value, at place) error {
	if v.Kind == jsontree.Array || v.Kind == jsontree.Object || v.Kind != jsontree.String && at.tag != "" {
		return at.wants("text in quotes", v)
	}
	text, err := resolve(v.Text, at.tag, d.dir)
	if err != nil {
		return at.rejects(v, err)
	}
	to.SetString(text)
	return nil
}

func setNumber(to reflect.Value, v *jsontree.Value, at place) error {
	if !to.CanFloat() && !to.CanInt() && !to.CanUint() {
		return fmt.Errorf("%s has the type %s, which a spec cannot set", at, to.Type())
	}
	what := "a whole number"
	if to.CanFloat() {
		what = "a number"
	}
	if v.Kind == jsontree.String {
		what += " with no quotes"
	}
	if v.Kind != jsontree.Number {
		return at.wants(what, v)
	}
	f, ok := v.Float()
	switch {
	case !ok || to.CanFloat() && to.OverflowFloat(f):
		return at.wants(what+" of a usable size", v)
	case to.CanFloat():
		to.SetFloat(f)
		return nil
	case f != math.Trunc(f):
		return at.wants(what, v)
	case f < 0 && to.CanUint():
		return at.wants("0 or more", v)
	}
	digits := v.Text
	if strings.ContainsAny(digits, ".eE") { // Programs write whole numbers as 4096.0 and 1e3, too.
		digits = strconv.FormatFloat(f, 'f', 0, 64)
	}
	if json.Unmarshal([]byte(digits), to.Addr().Interface()) != nil {
		return at.wants(fmt.Sprintf("a whole number that fits in %d bits", to.Type().Bits()), v)
	}
	return nil
}

// field is a struct field that a key can set.
type field struct {
	key, tag string
	index    []int
	typ      reflect.Type
}

// fieldsOf lists a struct's keys. As in Go, a field hides those of the same
// name in embedded structs.
func fieldsOf(t reflect.Type) []field {
	var own, embedded []field
	for f := range t.Fields() {
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		inner := f.Type
		if inner.Kind() == reflect.Pointer && f.IsExported() {
			inner = inner.Elem()
		}
		switch {
		case f.Tag.Get("json") == "-":
		case f.Anonymous && name == "" && inner.Kind() == reflect.Struct:
			for _, sub := range fieldsOf(inner) {
				sub.index = append([]int{f.Index[0]}, sub.index...)
				embedded = append(embedded, sub)
			}
		case f.IsExported():
			own = append(own, field{cmp.Or(name, f.Name), f.Tag.Get("spec"), f.Index, f.Type})
		}
	}
	for _, f := range embedded {
		if !slices.ContainsFunc(own, func(other field) bool { return other.key == f.key }) {
			own = append(own, f)
		}
	}
	return own
}
