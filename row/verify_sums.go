package row

import (
	"bytes"
	"context"
	"crypto/sha256"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/identity"
)

const maxSumsBytes = 1 << 20

// readSums returns the expected digests by file name, or nil if there are none to be had.
func (v *verifier) readSums(b *Bundle) map[string]identity.Digest {
	if _, listed := b.files[SumsFile]; !listed {
		v.Findings = append(v.Findings, Finding{Code: CodeChecksumMismatch, Severity: Error,
			Message: "the bundle is not sealed: it has no " + SumsFile,
			Cure:    "If its command was killed, close it with `benchrow recover DIR`."})
		return nil
	}
	data, err := b.ReadFile(SumsFile, maxSumsBytes)
	var list []identity.Checksum
	if err == nil {
		list, err = identity.ReadSums(bytes.NewReader(data))
	}
	if err != nil {
		v.note(CodeChecksumMismatch, Error, "", "%s: %v", SumsFile, err)
		return nil
	}
	sums := map[string]identity.Digest{}
	for _, sum := range list {
		name := strings.TrimPrefix(sum.Path, "./")
		// Other spellings of a digest are refused, so that no byte of a bundle can change unseen.
		if _, twice := sums[name]; twice || !bytes.Contains(data, []byte(sum.SHA256.String()+" ")) {
			v.note(CodeChecksumMismatch, Error, "", "%s lists %s twice, or not as sha256sum writes it", SumsFile, name)
		}
		sums[name] = sum.SHA256
	}
	if !bytes.HasSuffix(data, []byte("\n")) {
		v.note(CodeChecksumMismatch, Error, "", "%s does not end in a line break", SumsFile)
	}
	return sums
}

// checkFiles holds the bundle's files against the sums. It returns the row,
// or nil if that is missing, and whether the journal is there to be read.
func (v *verifier) checkFiles(ctx context.Context, b *Bundle, sums map[string]identity.Digest) (rowData []byte, hasJournal bool) {
	for _, name := range b.litter {
		v.note(CodeStrayFile, Warning, "", "%s is not part of the bundle, and was not read", name)
	}
	for _, name := range b.others {
		v.note(CodeChecksumMismatch, Error, "", "%s is not a plain file of the bundle, and was not read", name)
	}
	expected := append(slices.Collect(maps.Keys(sums)), RowFile, JournalFile)
	slices.Sort(expected)
	for _, name := range slices.Compact(expected) {
		// Without sums the bundle is reported as unsealed, and such a one has no row yet.
		if _, there := b.files[name]; !there && !isLitter(name) && (sums != nil || name != RowFile) {
			v.note(CodeChecksumMismatch, Error, "", "%s is missing from the bundle", name)
		}
	}
	for _, name := range b.Files() {
		if name == SumsFile || name == SignatureFile || ctx.Err() != nil {
			continue
		}
		var got identity.Digest
		var err error
		switch name {
		case RowFile:
			rowData, err = b.ReadFile(name, maxRowBytes)
			got = identity.Sum(rowData)
		case JournalFile:
			got, err = b.digest(name, maxJournalBytes, &lineLimits{})
			hasJournal = err == nil
		default:
			got, err = b.digest(name, maxBundleBytes, io.Discard)
		}
		want, listed := sums[name]
		switch {
		case err != nil:
			v.note(CodeChecksumMismatch, Error, "", "%s could not be read: %v", name, err)
		case sums == nil:
		case !listed:
			v.note(CodeChecksumMismatch, Error, "", "%s is not listed in %s", name, SumsFile)
		case got != want:
			v.note(CodeChecksumMismatch, Error, "", "%s has the digest %s, but %s lists %s", name, got.Short(), SumsFile, want.Short())
		}
	}
	return rowData, hasJournal
}

// digest hashes a file, and shows its bytes to watch.
func (b *Bundle) digest(name string, limit int64, watch io.Writer) (identity.Digest, error) {
	r, err := b.open(name, limit)
	if err != nil {
		return identity.Digest{}, err
	}
	defer r.Close()
	h := sha256.New()
	_, err = io.Copy(io.MultiWriter(watch, h), r)
	return identity.Digest(h.Sum(nil)), err
}
