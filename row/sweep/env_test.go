package sweep

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/benchrow/benchrow/internal/test/testenv"
)

func TestAnotherEnginesVariablesMakeNoRows(t *testing.T) {
	const both = "[matrix]\nkind = ['fake', 'other']\n"
	for text, want := range map[string][]string{
		both + "env.FAKE_A = [0, 1]\nenv.OTHER_A = [0, 1]": {
			"fake FAKE_A=0 map[FAKE_A:0]", "fake FAKE_A=1 map[FAKE_A:1]", "other OTHER_A=0 map[OTHER_A:0]", "other OTHER_A=1 map[OTHER_A:1]",
		},
		both + "env = [{FAKE_A = 0, GPU = 1}, {FAKE_A = 1, GPU = 1}]": {
			"fake env=FAKE_A=0 GPU=1 map[FAKE_A:0 GPU:1]", "fake env=FAKE_A=1 GPU=1 map[FAKE_A:1 GPU:1]", "other env=GPU=1 map[GPU:1]",
		},
		"matrix.env.FAKE_A = [0, 1]\nvariants.a.kind = 'fake'\nvariants.b = {kind = 'other', env.FAKE_B = 1}": {
			"a FAKE_A=0 map[FAKE_A:0]", "a FAKE_A=1 map[FAKE_A:1]", "b map[FAKE_B:1]",
		},
		// An engine may be built on another, and then there is no one else for whom they can be meant.
		"base.kind = 'other'\nmatrix.env.FAKE_A = [0, 1]": {"FAKE_A=0 map[FAKE_A:0]", "FAKE_A=1 map[FAKE_A:1]"},
	} {
		dir := t.TempDir()
		s := load(t, dir, text)
		var got []string
		for _, c := range s.plan.Cells {
			var spec fakeSpec
			testenv.Check(t, json.Unmarshal(c.Spec, &spec))
			got = append(got, fmt.Sprint(c.Label, " ", spec.Env))
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s:\n%s", text, diff)
		}
		multiplied, err := Load(filepath.Join(dir, "night.toml"), Arm{Kind: "fake", Options: fakeOptions{}}, Arm{Kind: "other"})
		testenv.Check(t, err)
		for _, id := range idsOf(s) {
			if !slices.Contains(idsOf(multiplied), id) {
				t.Errorf("%s: a folder from when they made rows lacks %s", text, id)
			}
		}
	}
}
