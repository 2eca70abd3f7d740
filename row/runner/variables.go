package runner

import (
	"maps"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/internal/gpuenv"
	"github.com/benchrow/benchrow/internal/secret"
	"github.com/benchrow/benchrow/row"
)

const libraryPath = "LD_LIBRARY_PATH"

// threadPrefixes open the variables that tune any engine's threads, and would contradict the row's own setting.
var threadPrefixes = []string{"OMP_", "GOMP_", "KMP_", "MKL_", "OPENBLAS_"}

func opensWith(name string, prefixes ...[]string) bool {
	return slices.ContainsFunc(slices.Concat(prefixes...), func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// tuning picks from an environment what tunes a GPU or the engine, and never a credential.
func tuning(environ []string, plan *Plan) map[string]string {
	found, drivers, caches, installed := map[string]string{}, gpuenv.DriverPrefixes(), gpuenv.CacheFolders(), gpuenv.Installed()
	for _, pair := range environ {
		name, value, _ := strings.Cut(pair, "=")
		if (opensWith(name, drivers, threadPrefixes, plan.Tuning) || caches[name] != "") && !slices.Contains(installed, name) && !secret.IsSetting(name, value) {
			found[name] = value
		}
	}
	return found
}

// inherit lays the drivers' variables of the user's shell under env, and says what became of all that tune.
// Those that the spec sets are the user's own choice, and those that are reserved are a vendor's.
func inherit(env map[string]string, shell []string, plan *Plan, spec *Spec, reserved func(string) bool) (v row.Variables) {
	found := tuning(shell, plan)
	for _, name := range slices.Sorted(maps.Keys(found)) {
		_, chosen := spec.Env[name]
		switch own, set := env[name]; {
		case chosen || reserved(name) || set && own == found[name]:
		case set || gpuenv.CacheFolders()[name] != "":
			v.Replaced = append(v.Replaced, name)
		case opensWith(name, plan.Tuning, threadPrefixes):
			v.Dropped = append(v.Dropped, name)
		default:
			env[name], v.Env = found[name], append(v.Env, name+"="+found[name])
		}
	}
	return v
}
