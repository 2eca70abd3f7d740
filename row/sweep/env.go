package sweep

import (
	"maps"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/internal/jsontree"
	"github.com/benchrow/benchrow/row/runner"
)

// kinds lists those that the sweep names anywhere.
func (l *loader) kinds() map[string]bool {
	kinds := map[string]bool{project[runner.Spec](l.base.Value).Kind: true}
	for _, a := range l.axes {
		for _, ch := range a.choices {
			if kind := lookUp(ch.keys, []string{"kind"}); kind != nil {
				kinds[kind.Text] = true
			}
		}
	}
	return kinds
}

// foreign reports whether a variable is not of this kind's engine, but of another in the sweep.
func (l *loader) foreign(name, kind string) (is bool) {
	for _, arm := range l.arms {
		if l.named[arm.Kind] && slices.ContainsFunc(strings.Fields(arm.VariablePrefixes), func(prefix string) bool { return strings.HasPrefix(name, prefix) }) {
			if arm.Kind == kind {
				return false
			}
			is = true
		}
	}
	return is
}

// withoutForeign undoes in env what a choice of the matrix set of other engines' variables, and gives the label of the rest.
func (l *loader) withoutForeign(ch choice, kind string, env *map[string]string) (label string) {
	set := lookUp(ch.keys, []string{"env"})
	if ch.key == "" || set == nil {
		return ch.label
	}
	own := slices.DeleteFunc(slices.Clone(set.Items), func(v *jsontree.Value) bool {
		if !l.foreign(v.Key, kind) {
			return false
		}
		*env = maps.Clone(*env)
		delete(*env, v.Key)
		return true
	})
	switch len(own) {
	case len(set.Items):
		return ch.label
	case 0:
		return ""
	}
	return labelOf(ch.key, &jsontree.Value{Kind: jsontree.Object, Items: own})
}
