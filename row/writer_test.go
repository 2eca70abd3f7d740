package row_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/benchrow/benchrow/internal/test/rowtest"
	"github.com/benchrow/benchrow/row"
)

func TestOnlyARefusedRowIsReplaced(t *testing.T) {
	j := rowtest.Journal(t, rowtest.Options{Repeats: 1})
	other := t.TempDir()
	write(t, other, "notes.txt", nil)
	for _, dir := range []string{rowtest.Bundle(t, j), rowtest.Bundle(t, j[:20]), other} {
		before, _ := os.ReadDir(dir)
		_, err := row.Create(dir)
		if after, _ := os.ReadDir(dir); !errors.Is(err, row.ErrOccupied) || len(after) != len(before) {
			t.Errorf("error %v; %d files became %d", err, len(before), len(after))
		}
	}

	dir := rowtest.Bundle(t, append(j[:3:3], row.Event{Time: j[0].Time, End: &row.End{State: row.Refused, LastPhase: row.PhasePreflight}}))
	w, err := row.Create(dir)
	if err != nil {
		t.Fatal(err)
	}
	defer w.Close()
	if _, err := row.Create(dir); !errors.Is(err, row.ErrOccupied) {
		t.Errorf("a second writer: %v", err)
	}
	if _, err := row.Reopen(dir); !errors.Is(err, row.ErrLive) {
		t.Errorf("reopening a live bundle: %v", err)
	}
	if err := w.Append(j...); err != nil {
		t.Fatal(err)
	}
	if r, err := w.Seal(t.Context()); err != nil || r.Verdict != row.VerdictValid || !verify(t, dir).OK {
		t.Errorf("the retry: %v", err)
	}
}

func TestTornJournal(t *testing.T) {
	j := rowtest.Journal(t, rowtest.Options{Repeats: 1})
	dir := rowtest.Bundle(t, j)
	data := read(t, dir, row.JournalFile)
	write(t, dir, row.JournalFile, data[:len(data)-7])
	if _, err := row.Reopen(dir); err == nil {
		t.Fatal("a sealed bundle with a torn journal was reopened")
	}
	os.Remove(filepath.Join(dir, row.SumsFile))
	w, err := row.Reopen(dir)
	if err != nil {
		t.Fatal(err)
	}
	defer w.Close()
	r, err := w.Seal(t.Context())
	if err != nil || len(w.Journal()) != len(j)-1 || len(r.Runs) != 2 || !verify(t, dir).OK {
		t.Errorf("%d of %d events kept; error %v", len(w.Journal()), len(j), err)
	}
}

func TestWritingDropsTheSignature(t *testing.T) {
	dir := smallBundle(t)
	write(t, dir, row.SignatureFile, []byte("old"))
	w, err := row.Reopen(dir)
	if err != nil {
		t.Fatal(err)
	}
	defer w.Close()
	if err := w.Attach("../escape", nil); err == nil || !w.Sealed() {
		t.Errorf("a name outside the bundle: error %v, sealed %t", err, w.Sealed())
	}
	if _, err := w.Seal(t.Context()); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(filepath.Join(dir, row.SignatureFile)); err == nil || !verify(t, dir).OK {
		t.Error("the old signature is still there, or the bundle does not verify")
	}
}
