package testenv

import (
	"os"
	"path/filepath"
	"testing"
)

// Tokenizers returns a Python that has Hugging Face's tokenizers. Without it
// the test is skipped, except in CI, where it fails.
func Tokenizers(t testing.TB) string {
	t.Helper()
	python := filepath.Join(Root(), ".tools", "tokenizers", "bin", "python")
	if _, err := os.Stat(python); err != nil {
		Missing(t, "Hugging Face's tokenizers is not installed; `make tools` installs it")
	}
	return python
}
