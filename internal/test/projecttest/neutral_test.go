package projecttest

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/internal/test/testenv"
)

func TestRunnerAndRulesNameNoInstrument(t *testing.T) {
	instrument := regexp.MustCompile(`(?i:nvml|cuda|nvidia|rapl|rocm|amdgpu|shelly|tasmota|[^-\w](nut|ups)\b)|NUT|UPS`)
	// Spec.NUT and Posture.UPS are released, with their keys, and so is the variable that a bare Selection stands for.
	const released = `^\t(// )?(NUT|UPS) .*|\.(NUT|UPS)\b|"nut"|contradicts nut`
	for dir, allowed := range map[string]string{"row": released + `|^\tBackend\w+ +Backend = .*`, "row/runner": released, "residency": `//.*|cmp.Or\(sel.Grant, .*`} {
		paths, _ := filepath.Glob(filepath.Join(testenv.Root(), dir, "*.go"))
		if len(paths) == 0 {
			t.Errorf("%s has no source to search", dir)
		}
		allowed := regexp.MustCompile(allowed)
		for _, path := range paths {
			if strings.HasSuffix(path, "_test.go") {
				continue
			}
			for i, line := range strings.Split(read(t, path), "\n") {
				if name := instrument.FindString(allowed.ReplaceAllString(line, "")); name != "" {
					t.Errorf("%s:%d names %q, but vendors and meters are values of row/machine", path, i+1, name)
				}
			}
		}
	}
}
