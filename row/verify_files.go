package row

import (
	"bytes"
	"slices"
	"strings"
)

// reportFile is the view that the commands add to a bundle.
const reportFile = "report.html"

// otherFiles says which files nothing but their checksums vouch for, and which
// are not what a row writes. It needs the row as derived.
func (v *verifier) otherFiles(b *Bundle, o *observed) {
	hasEngineLog := false
	for _, name := range b.Files() {
		switch {
		case slices.Contains([]string{RowFile, JournalFile, SumsFile, SignatureFile}, name):
			continue
		case name == LogFile:
			// Another release may word its log otherwise, so one that differs is no fault.
			want := logText(v.Journal, v.Row)
			if got, err := b.ReadFile(name, int64(len(want))); err == nil && bytes.Equal(got, want) {
				continue
			}
		case o.imports() && name == o.imported.File:
			if o.redacted == nil {
				continue // the journal has its digest
			}
		case strings.HasSuffix(name, ".log") && !strings.EqualFold(name, LogFile):
			hasEngineLog = true
		case name != reportFile:
			v.note(CodeForeignFile, Warning, "", "%s is no file that a row writes, and nothing ties it to the journal", name)
		}
		v.Unchecked = append(v.Unchecked, name)
	}

	if _, there := b.files[LogFile]; !there {
		v.note(CodeEvidenceAbsent, Warning, "", "%s was removed from the bundle", LogFile)
	}
	excused := (o.redacted != nil && o.redacted.TextsLeftOut) || slices.ContainsFunc(o.seen, func(f Finding) bool { return f.Code == CodeWriteFailed })
	if o.launch != nil && !o.imports() && v.Row.State == Ended && !hasEngineLog && !excused {
		v.note(CodeEvidenceAbsent, Warning, "", "the row launched its engine, but the bundle has no log of it")
	}
}
