//go:build unix

package row_test

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/benchrow/benchrow/row"
)

func TestFIFOsNeverBlock(t *testing.T) {
	for _, name := range []string{row.RowFile, row.JournalFile, row.SumsFile, "engine.log"} {
		dir := smallBundle(t)
		path := filepath.Join(dir, name)
		os.Remove(path)
		if err := syscall.Mkfifo(path, 0o600); err != nil {
			t.Fatal(err)
		}
		wantFault(t, verify(t, dir), row.CodeChecksumMismatch)
		if _, err := row.Verify(t.Context(), path, row.VerifyOptions{}); err == nil {
			t.Errorf("%s was taken for a row", path)
		}
	}
}
