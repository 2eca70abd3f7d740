package publish

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/benchrow/benchrow/row"
)

func TestWhatAKilledPublishLeftIsCleared(t *testing.T) {
	for name, c := range map[string]struct {
		files []string // the stage lists a and b as its moves
		stays []string
	}{
		"at its start":      {files: []string{stagePrefix + "1/lock"}},
		"while it built":    {files: []string{stagePrefix + "1/site/a/row.json", stagePrefix + "2/site/b"}},
		"while it moved":    {files: []string{stagePrefix + "1/moves", stagePrefix + "1/site/b", "a/row.json"}},
		"after it had done": {files: []string{stagePrefix + "1/moves", "a/row.json", "b"}, stays: []string{"a", "b"}},
		"beside a user's":   {files: []string{stagePrefix + "1/moves", stagePrefix + "1/site/b", "a/row.json", "mine"}, stays: []string{"mine"}},
	} {
		out := t.TempDir()
		for _, file := range c.files {
			path := filepath.Join(out, file)
			if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte("a\nb"), 0o666)); err != nil {
				t.Fatal(err)
			}
		}
		err := checkFree(out)
		if left, _ := os.ReadDir(out); len(left) != len(c.stays) || errors.Is(err, row.ErrOccupied) != (len(c.stays) > 0) {
			t.Errorf("killed %s: %v is left, with %v", name, left, err)
		}
	}
}

func TestARunningPublishIsLeftAlone(t *testing.T) {
	parent := t.TempDir()
	beside, err := newStage(filepath.Join(parent, "site"))
	if err != nil {
		t.Fatal(err)
	}
	if err := checkFree(parent); !errors.Is(err, row.ErrOccupied) {
		t.Errorf("a folder with a live stage: %v", err)
	}
	if _, err := os.Stat(beside.dir); err != nil {
		t.Fatal(err)
	}
	beside.lock.Close() // as when its process dies
	err = checkFree(filepath.Join(parent, "site"))
	if left, _ := os.ReadDir(parent); err != nil || len(left) > 0 {
		t.Errorf("%v is left, with %v", left, err)
	}
}
