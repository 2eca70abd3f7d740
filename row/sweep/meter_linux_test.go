package sweep

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/internal/test/testenv"
)

func TestAMetersArgumentsReachTheArmAndNoFile(t *testing.T) {
	dir, out := withArm(t)
	testenv.Check(t, os.Rename(filepath.Join(dir, "arm"), filepath.Join(dir, "real")))
	write(t, filepath.Join(dir, "arm"), "#!/bin/sh\necho \"$3 $4\" >> given\nexec ./real \"$@\"\n")
	s := load(t, dir, "base.kind = 'fake'\nmatrix.meter = [['shelly://plug', 'exec:watts hunter'], [\"exec:watts\\thunter2\"]]")
	run(t, s, out, Finished, Finished)
	if again := run(t, s, out, Finished, Finished); !again.Rows[0].Skipped || !again.Rows[1].Skipped {
		t.Errorf("the rows were redone: %+v", again.Rows)
	}
	if given, _ := os.ReadFile(filepath.Join(dir, "given")); string(given) != "--meter=shelly://plug --meter=exec:watts hunter\n--meter=exec:watts\thunter2 \n" {
		t.Errorf("the arm got %q", given)
	}
	if _, _, err := s.Commands(out, "benchrow"); err == nil || !strings.Contains(err.Error(), "exec:SCRIPT") {
		t.Errorf("saving the plan gives %v", err)
	}
	testenv.Check(t, filepath.WalkDir(out, func(path string, _ fs.DirEntry, err error) error {
		if text, _ := os.ReadFile(path); strings.Contains(path+string(text), "hunter") {
			t.Errorf("%s holds the argument", path)
		}
		return err
	}))
}
