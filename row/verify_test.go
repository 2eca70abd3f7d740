package row_test

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/demo/tinymodel"
	"github.com/benchrow/benchrow/internal/jsontree"
	"github.com/benchrow/benchrow/internal/test/rowtest"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/schema"
)

var validator schema.Validator

func verify(t testing.TB, path string) *row.Verification {
	t.Helper()
	v, err := row.Verify(t.Context(), path, row.VerifyOptions{Validator: &validator})
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func smallBundle(t testing.TB) string {
	return rowtest.Bundle(t, rowtest.Journal(t, rowtest.Options{Depths: []int{64}, Repeats: 2, OutputTokens: 16, Answers: "AB"}))
}

func read(t testing.TB, path ...string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func write(t testing.TB, dir, name string, data []byte) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(dir, name), data, 0o644); err != nil {
		t.Fatal(err)
	}
}

// forge changes a file of a bundle, and rewrites the checksums to match.
func forge(t *testing.T, dir, name, old, new string) {
	t.Helper()
	before := read(t, dir, name)
	if !bytes.Contains(before, []byte(old)) {
		t.Fatalf("%s has no %q", name, old)
	}
	after := bytes.Replace(before, []byte(old), []byte(new), 1)
	write(t, dir, name, after)
	write(t, dir, row.SumsFile, bytes.Replace(read(t, dir, row.SumsFile), []byte(identity.Sum(before).String()), []byte(identity.Sum(after).String()), 1))
}

func wantFault(t *testing.T, v *row.Verification, code row.Code) {
	t.Helper()
	if v.OK || rowtest.Count(v.Findings, code) == 0 {
		t.Errorf("ok %t, findings %v; want %s", v.OK, v.Findings, code)
	}
}

func TestEveryKindOfRowVerifies(t *testing.T) {
	full := rowtest.Journal(t, rowtest.Options{Cards: 2, Repeats: 2, Streams: 2, Answers: "AB?", Confidence: 0.6, Jitter: 0.1})
	for _, j := range []row.Journal{full, full[:len(full)-1], full[:30], full[:1]} {
		dir := rowtest.Bundle(t, j)
		if v := verify(t, dir); !v.OK || len(v.Findings) > 0 {
			t.Errorf("%d events: %v", len(j), v.Findings)
		}
		if v := verify(t, filepath.Join(dir, row.RowFile)); !v.OK || len(v.Findings) != 1 || v.Findings[0].Code != row.CodeEvidenceAbsent {
			t.Errorf("%d events, the row alone: %v", len(j), v.Findings)
		}
	}
}

func TestForgeries(t *testing.T) {
	for name, c := range map[string]struct {
		file, old, new string
		code           row.Code
		lone           bool // the row alone shows it too
	}{
		"a figure":               {row.RowFile, `"value": 100,`, `"value": 100.001,`, row.CodeDerivationMismatch, true},
		"a summary":              {row.RowFile, `"max": 100,`, `"max": 120,`, row.CodeDerivationMismatch, true},
		"an accuracy":            {row.RowFile, `"value": 0.5,`, `"value": 1,`, row.CodeDerivationMismatch, true},
		"a value where none is":  {row.RowFile, `"status": "unavailable",`, `"status": "unavailable", "value": 1,`, row.CodeDerivationMismatch, true},
		"the mark":               {row.RowFile, `"simulated": true`, `"simulated": false`, row.CodeDerivationMismatch, false},
		"a finding":              {row.RowFile, `is a stand-in`, `is real`, row.CodeDerivationMismatch, false},
		"a newer version":        {row.RowFile, `"rules": 2`, `"rules": 99`, row.CodeTooNew, false},
		"no version":             {row.RowFile, `"rules": 2`, `"rules": 0`, row.CodeSchemaInvalid, true},
		"an unknown verdict":     {row.RowFile, `"verdict": "valid"`, `"verdict": "great"`, row.CodeSchemaInvalid, true},
		"a second key":           {row.RowFile, `"value": 100,`, `"value": 900, "value": 100,`, row.CodeDuplicateKey, true},
		"a key in another case":  {row.RowFile, `"value": 100,`, `"value": 900, "Value": 100,`, row.CodeDuplicateKey, true},
		"a time in the journal":  {row.JournalFile, `"decode_s":0.15`, `"decode_s":0.14`, row.CodeDerivationMismatch, false},
		"a text in the journal":  {row.JournalFile, `"body":"`, `"body":"x`, row.CodeDerivationMismatch, false},
		"a journal's second key": {row.JournalFile, `"id":"made-up"`, `"id":"x","id":"made-up"`, row.CodeDuplicateKey, false},
		"a broken journal":       {row.JournalFile, `{"t_ns"`, `{t_ns`, row.CodeSchemaInvalid, false},
	} {
		t.Run(name, func(t *testing.T) {
			dir := smallBundle(t)
			forge(t, dir, c.file, c.old, c.new)
			v := verify(t, dir)
			wantFault(t, v, c.code)
			if rowtest.Count(v.Findings, row.CodeChecksumMismatch) > 0 {
				t.Errorf("the forger's checksums should hold: %v", v.Findings)
			}
			if c.lone {
				wantFault(t, verify(t, filepath.Join(dir, row.RowFile)), c.code)
			}
		})
	}
}

func TestWhatIsNoForgery(t *testing.T) {
	dir := smallBundle(t)
	forge(t, dir, row.RowFile, `"rules": 2,`, `"rules": 2, "from_a_later_release": {"a": 1},`)
	forge(t, dir, row.RowFile, `"value": 100,`, `"value": 100.00000000001,`)
	forge(t, dir, row.JournalFile, `{"t_ns":0,`, `{"later":true,"t_ns":0,`)
	write(t, dir, ".DS_Store", []byte("x"))
	if v := verify(t, dir); !v.OK || len(v.Findings) != 1 || v.Findings[0].Code != row.CodeStrayFile {
		t.Errorf("ok %t, findings %v", v.OK, v.Findings)
	}
}

func TestOneFlippedByte(t *testing.T) {
	dir := smallBundle(t)
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		data := read(t, dir, e.Name())
		places := []int{0, len(data) / 2, len(data) - 1}
		if e.Name() == row.SumsFile {
			places = append(places, 1, 2, 3, 64, 65, 66, 76)
		}
		for _, at := range places {
			for _, bit := range []byte{0x01, 0x20} {
				data[at] ^= bit
				write(t, dir, e.Name(), data)
				if verify(t, dir).OK {
					t.Errorf("%s verifies with byte %d changed", e.Name(), at)
				}
				data[at] ^= bit
			}
		}
		write(t, dir, e.Name(), data)
	}
}

func TestFilesThatDoNotBelong(t *testing.T) {
	for name, edit := range map[string]func(dir string) error{
		"unlisted": func(dir string) error { return os.WriteFile(filepath.Join(dir, "extra"), nil, 0o644) },
		"a folder": func(dir string) error { return os.Mkdir(filepath.Join(dir, "sub"), 0o755) },
		"missing":  func(dir string) error { return os.Remove(filepath.Join(dir, "engine.log")) },
		"unsealed": func(dir string) error { return os.Remove(filepath.Join(dir, row.SumsFile)) },
		"a link to the right bytes": func(dir string) error {
			outside := filepath.Join(dir, "..", "outside")
			return errors.Join(os.Rename(filepath.Join(dir, row.RowFile), outside), os.Symlink(outside, filepath.Join(dir, row.RowFile)))
		},
		"a listed path outside": func(dir string) error {
			sums := fmt.Sprintf("%s%s  ../outside\n", read(t, dir, row.SumsFile), identity.Sum(nil))
			return errors.Join(os.WriteFile(filepath.Join(dir, "..", "outside"), nil, 0o644), os.WriteFile(filepath.Join(dir, row.SumsFile), []byte(sums), 0o644))
		},
		"a journal of one endless line": func(dir string) error { return os.Truncate(filepath.Join(dir, row.JournalFile), 400<<20) },
		"a huge row":                    func(dir string) error { return os.Truncate(filepath.Join(dir, row.RowFile), 1<<30) },
	} {
		t.Run(name, func(t *testing.T) {
			dir := smallBundle(t)
			if err := edit(dir); err != nil {
				t.Fatal(err)
			}
			wantFault(t, verify(t, dir), row.CodeChecksumMismatch)
		})
	}
}

func zipOf(t testing.TB, dir, prefix string, extra ...string) string {
	var buf bytes.Buffer
	w := zip.NewWriter(&buf)
	add := func(name string, data []byte) {
		f, err := w.Create(name)
		if err == nil {
			_, err = f.Write(data)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		add(prefix+e.Name(), read(t, dir, e.Name()))
	}
	for _, name := range extra {
		add(name, nil)
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	out := t.TempDir()
	write(t, out, "row.zip", buf.Bytes())
	return filepath.Join(out, "row.zip")
}

func TestZips(t *testing.T) {
	dir := smallBundle(t)
	for _, path := range []string{zipOf(t, dir, ""), zipOf(t, dir, "r/", "r/", "__MACOSX/", "__MACOSX/r/._row.json", "r/.DS_Store")} {
		if v := verify(t, path); !v.OK {
			t.Errorf("findings %v", v.Findings)
		}
	}
	for _, extra := range []string{"r/row.json", "../evil", "/etc/evil", "r/../evil", "other/file"} {
		wantFault(t, verify(t, zipOf(t, dir, "r/", extra)), row.CodeChecksumMismatch)
	}
}

func TestWhatIsNoRow(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "other.json", []byte(`{"runs": []}`))
	write(t, dir, "deep.json", []byte(strings.Repeat("[", 1<<20)))
	for _, path := range []string{dir, filepath.Join(dir, "other.json"), filepath.Join(dir, "deep.json")} {
		if _, err := row.Verify(t.Context(), path, row.VerifyOptions{}); !errors.Is(err, row.ErrNotRow) {
			t.Errorf("%s: %v", path, err)
		}
	}
}

func TestRedoingTheRecount(t *testing.T) {
	_, model := rowtest.Tokenizer(t)
	j := rowtest.Journal(t, rowtest.Options{Repeats: 1})
	v, err := row.Verify(t.Context(), rowtest.Bundle(t, j), row.VerifyOptions{Model: model})
	if err != nil || !v.OK {
		t.Fatal(v, err)
	}

	// Counts that were inflated in the claim and the recount alike agree with each other.
	q := rowtest.Requests(j, row.WorkloadLadder)[0]
	*q.Report.OutputTokens, q.MaxTokens, recountOf(j).Counts[1].Output.Tokens = 100, 100, 100
	dir := rowtest.Bundle(t, j)
	if !verify(t, dir).OK {
		t.Fatal("the forged bundle should be consistent")
	}
	if v, err = row.Verify(t.Context(), dir, row.VerifyOptions{Model: model}); err != nil {
		t.Fatal(err)
	}
	wantFault(t, v, row.CodeCountMismatch)
}

func TestAnotherTokenizerIsNeverSubstituted(t *testing.T) {
	_, model := rowtest.Tokenizer(t)
	other := filepath.Join(t.TempDir(), "spm.gguf")
	if err := tinymodel.WriteFile(other, tinymodel.Options{SPM: true}); err != nil {
		t.Fatal(err)
	}
	j := rowtest.Journal(t, rowtest.Options{Repeats: 1})
	if _, err := row.RecountWith(t.Context(), j, other); err == nil {
		t.Error("a row with a vocabulary took another")
	}
	*recountOf(j) = row.Recount{Error: "unknown pre-tokenizer", Unsupported: true}
	if _, err := row.RecountWith(t.Context(), j, model); err == nil {
		t.Error("a row whose model has its own vocabulary took a file that it does not pin")
	}
	j[2].Pins.Files[1].SHA256 = identity.Sum(read(t, model))
	if recount, err := row.RecountWith(t.Context(), j, model); err != nil || recount.Vocabulary.Unpinned {
		t.Errorf("the pinned file: %v", err)
	}

	j = rowtest.Journal(t, rowtest.Options{Repeats: 1})
	*recountOf(j) = row.Recount{Error: "no vocabulary at hand"}
	if recount, err := row.RecountWith(t.Context(), j, model); err != nil || !recount.Vocabulary.Unpinned {
		t.Errorf("a row that never saw a vocabulary: %v", err)
	}
	for _, q := range rowtest.Requests(j, row.WorkloadLadder) {
		*q.Report.PromptTokens *= 2
	}
	if _, err := row.RecountWith(t.Context(), j, model); err == nil {
		t.Error("a vocabulary that disagrees with every count was taken")
	}
}

func FuzzJournal(f *testing.F) {
	dir := rowtest.Bundle(f, rowtest.Journal(f, rowtest.Options{Depths: []int{32}, Repeats: 1, OutputTokens: 9, Streams: 1, Answers: "A"}))
	f.Add(read(f, dir, row.JournalFile))
	f.Add([]byte("{}\n"))
	f.Add([]byte(`{"TIME":"2026-01-02T03:04:05+01:00","ſamples":[null],"t-ns":1,"text":{"body":"\ud800"},"end":null}` + "\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		journal, err := row.ReadJournal(bytes.NewReader(data))
		if err != nil {
			return
		}
		for line := range bytes.Lines(data) {
			var ours, theirs row.Event
			if err := errors.Join(jsontree.Unmarshal(line, &ours), json.Unmarshal(line, &theirs)); err != nil || !reflect.DeepEqual(ours, theirs) {
				t.Errorf("encoding/json reads %s otherwise: %v", line, err)
			}
		}
		r, err := row.Derive(journal)
		if err != nil {
			return
		}
		for _, run := range r.Runs {
			if v, ok := run.Decode.Get(); ok && (v <= 0 || r.Verdict == row.VerdictVoid) {
				t.Errorf("decode %g is verified in a %s row", v, r.Verdict)
			}
		}
	})
}

func FuzzVerify(f *testing.F) {
	dir := smallBundle(f)
	f.Add(read(f, dir, row.RowFile))
	f.Add(read(f, zipOf(f, dir, "r/")))
	scratch := f.TempDir()
	f.Fuzz(func(t *testing.T, data []byte) {
		write(t, scratch, "input", data)
		v, err := row.Verify(t.Context(), filepath.Join(scratch, "input"), row.VerifyOptions{Validator: &validator})
		if err == nil && v.OK && v.Row == nil {
			t.Error("ok without a row")
		}
	})
}
