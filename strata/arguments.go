package strata

import (
	"slices"
	"strconv"
	"strings"
)

// arguments are the engine's command line, after --serve.
type arguments []string

// option is a flag with the words that follow it.
type option []string

func (a arguments) options() []option {
	var list []option
	for _, arg := range a {
		if len(list) == 0 || strings.HasPrefix(arg, "--") {
			list = append(list, nil)
		}
		list[len(list)-1] = append(list[len(list)-1], arg)
	}
	return list
}

// get gives the value of the last such flag, which is the one in force.
func (a arguments) get(flag string) string {
	for i, arg := range slices.Backward(a) {
		if arg == flag && i+1 < len(a) {
			return a[i+1]
		}
	}
	return ""
}

// count is get for a number; it gives 0 if there is none.
func (a arguments) count(flag string) int {
	n, _ := strconv.ParseInt(a.get(flag), 10, 32)
	return int(max(n, 0))
}

// with lays other flags over these: each takes the place of its namesake, or comes last.
func (a arguments) with(over ...string) arguments {
	list, own := a.options(), len(a.options())
	replaced := map[string]bool{}
	for _, o := range arguments(over).options() {
		last := -1
		for i, old := range list[:own] {
			if old[0] == o[0] && !replaced[o[0]] {
				last = i
			}
		}
		if last >= 0 {
			list[last], replaced[o[0]] = o, true
		} else {
			list = append(list, o)
		}
	}
	return arguments(slices.Concat(list...))
}

func (a arguments) without(flag string) arguments {
	return arguments(slices.Concat(slices.DeleteFunc(a.options(), func(o option) bool { return o[0] == flag })...))
}

// beyond lists the flags of a, with their values, that b does not have.
func (a arguments) beyond(b arguments) []string {
	others := b.options()
	return slices.Concat(slices.DeleteFunc(a.options(), func(o option) bool {
		return slices.ContainsFunc(others, func(other option) bool { return slices.Equal(o, other) })
	})...)
}
