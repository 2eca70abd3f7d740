package projecttest

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/test/rowtest"
	"github.com/benchrow/benchrow/row"
)

// forge replaces the first match in a file of a bundle, and rewrites its checksum.
func forge(t *testing.T, dir, name, pattern, with string) {
	t.Helper()
	before := []byte(read(t, dir, name))
	at := regexp.MustCompile(pattern).FindIndex(before)
	if at == nil {
		t.Fatalf("%s has no %s", name, pattern)
	}
	after := slices.Concat(before[:at[0]], []byte(with), before[at[1]:])
	sums := bytes.Replace([]byte(read(t, dir, row.SumsFile)), []byte(identity.Sum(before).String()), []byte(identity.Sum(after).String()), 1)
	if err := errors.Join(os.WriteFile(filepath.Join(dir, name), after, 0o644), os.WriteFile(filepath.Join(dir, row.SumsFile), sums, 0o644)); err != nil {
		t.Fatal(err)
	}
}

func TestEditedReleasedRowFails(t *testing.T) {
	for name, edit := range map[string][2]string{
		"the GPU's name":       {`"Simulated GPU"`, `"Faster GPU"`},
		"the CPU":              {`"Made-up CPU"`, `"Slower CPU"`},
		"the engine's version": {`"version": "1.0"`, `"version": "2.0"`},
		"the context":          {`"context_tokens": 8192`, `"context_tokens": 131072`},
		"the prompt's tokens":  {`"prompt_tokens": \d+`, `"prompt_tokens": 128000`},
		"a deleted finding":    {`\{\s+"code": "thermal-throttle"[^}]+\},`, ``},
		"all findings deleted": {`(?s)\n "findings": \[.*?\n \]`, `"findings": []`},
		"a finding's code":     {`"code": "thermal-throttle"`, `"code": "power-capped"`},
		"a finding's severity": {`"severity": "error"`, `"severity": "info"`},
		"a finding's path":     {`"path": "/simulated"`, `"path": "/label"`},
		"a figure":             {`"value": 100,`, `"value": 100.01,`},
		"a figure's reason":    {`"reason": "foreign-process"`, `"reason": "not-measured"`},
		"a threshold":          {`"burst_share": 0.5`, `"burst_share": 0.6`},
		"the verdict":          {`"verdict": "incomplete"`, `"verdict": "valid"`},
		"the mark":             {`"simulated": true`, `"simulated": false`},
		"the version":          {`"rules": 1`, `"rules": 2`},
	} {
		t.Run(name, func(t *testing.T) {
			dir := filepath.Join(unpack(t, "bundles/card-faults.zip"), "card-faults")
			forge(t, dir, row.RowFile, edit[0], edit[1])
			v := verify(t, dir)
			if v.OK || rowtest.Count(v.Findings, row.CodeDerivationMismatch) == 0 || rowtest.Count(v.Findings, row.CodeChecksumMismatch) > 0 {
				t.Errorf("ok %t, findings %v", v.OK, v.Findings)
			}
			if _, _, err := row.Load(t.Context(), dir, row.VerifyOptions{Validator: &validator}); !errors.Is(err, row.ErrInconsistent) {
				t.Errorf("it loads: %v", err)
			}
		})
	}
}
