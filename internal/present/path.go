package present

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/row"
)

// PathHint says what to do with a file that is no row, if its name tells, as a clause to add to an error.
func PathHint(path string) string {
	switch name := filepath.Base(path); {
	case slices.Contains([]string{row.LogFile, row.JournalFile, row.SumsFile, row.SignatureFile}, name):
		return "; this is one file of a bundle; name the bundle's folder"
	case strings.EqualFold(filepath.Ext(name), ".log"):
		return "; if this is a log of Strata, read it with `strata-row inspect " + path + "`"
	}
	return ""
}
