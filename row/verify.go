package row

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/files"
	"github.com/benchrow/benchrow/internal/jsontree"
	"github.com/benchrow/benchrow/schema"
)

var (
	// ErrNotRow means that a path holds neither a bundle nor a row of this format.
	ErrNotRow = errors.New("not a benchrow row")
	// ErrInconsistent means that a bundle does not verify, so none of its figures can be used.
	ErrInconsistent = errors.New("the bundle does not verify")
	// ErrTooNew means that a row or journal is of rules that this release does not have.
	ErrTooNew = errors.New("the row is too new")
)

func tooNew(rules int) error {
	return fmt.Errorf("%w: it is of version %d of the rules, and this release has version %d; update benchrow", ErrTooNew, rules, RulesVersion)
}

// VerifyOptions adjusts [Verify].
type VerifyOptions struct {
	// Model is a GGUF file, a tokenizer.json or a folder, with which to redo the recount.
	Model string
	// Validator can be left out: all of them share the compiled schemas.
	Validator *schema.Validator
}

// Verification is the outcome of checking a bundle or a lone row.
type Verification struct {
	// OK is true if the record is consistent, whatever the row's verdict.
	OK bool `json:"ok"`
	// Findings are about the record; the row's own are in the row.
	Findings []Finding `json:"findings"`
	// TooNew is true if the row is of newer rules, so that it is neither consistent nor inconsistent. OK is then false.
	TooNew bool `json:"too_new,omitempty"`
	// Unchecked lists the files of a consistent bundle that were held against their checksums alone, and not against the journal,
	// and the fields that this release does not know, such as row.json#/host/gpu.
	Unchecked []string `json:"unchecked,omitempty"`
	// Row is the row under its own rules: as derived if the bundle is consistent, and otherwise as
	// stated. It is nil if it could not be read, and not to be trusted unless OK.
	Row *Row `json:"-"`
	// Current is the row under today's rules, with a finding for what they supersede. It is nil unless a bundle is OK.
	Current *Row `json:"-"`
	// Journal is the evidence. It is nil for a lone row.
	Journal Journal `json:"-"`

	keyInDoubt bool
}

// Valid reports whether the record is consistent, no answer key is in doubt, and the row
// is valid both under its own rules and under today's. For a lone row that is the verdict it states.
func (v *Verification) Valid() bool {
	return v.OK && !v.keyInDoubt && v.Row.Verdict == VerdictValid && (v.Current == nil || v.Current.Verdict == VerdictValid)
}

// Verify checks a bundle, as a folder or a zip: its checksums, that it has no
// other file, the schemas, duplicate keys, and that the row follows from the
// journal. A lone row.json gets the checks that need no journal. Faults of the
// record are findings; the error is for a path that cannot be checked at all.
//
// A bundle that was changed and then sealed again gives:
//
//   - derivation-mismatch for a known field of row.json, except the prose of an older version of
//     the rules. Floats must be equal to 1e-9.
//   - derivation-mismatch for a task's answer key, since items_sha256 is made again from the
//     prompts and the answers. A copy without texts is held against the plan's key_sha256; if that
//     is gone, the key is in doubt. A copy of version 1 has none, and gets only a warning.
//   - evidence-missing for a run or a probe that was left out: the row is incomplete under today's
//     rules, and its groups have no summaries. The gap shows in the plan, the repeats, the groups'
//     sizes, the command's flags, or what the request left behind: a text, a count, an energy
//     window or a reading of the host.
//   - evidence-missing for a request of traffic that was left out or moved, whose load then has no
//     figures.
//   - the warning foreign-file for an added file, and evidence-absent for a removed log.
//   - an entry among the unchecked for an unknown field of row.json, which a later release may have
//     written, and for report.html and logs. row.log is checked if it is what this release writes
//     for the journal.
//
// Where a question has lines that look like options, its prompt can be read as several items. Up to
// 64 readings of a task are tried; if there are more and none of those fits, the key is in doubt.
// That is a warning, and the verification is then not [Verification.Valid].
//
// Verify reads nothing outside the bundle, follows no link, and opens no special file. Its limits
// are:
//
//   - a bundle: 256 entries and 2 GiB;
//   - row.json: 48 MiB, 786,432 values and 32 levels;
//   - the journal: 640 MiB and 262,144 events;
//   - one event: 32 MiB, 262,144 values and 32 levels. A larger recount goes on in lines marked
//     continued.
func Verify(ctx context.Context, path string, o VerifyOptions) (*Verification, error) {
	v := &verifier{Verification: Verification{Findings: []Finding{}}, options: o}
	v.options.Validator = cmp.Or(o.Validator, &schema.Validator{})
	bundled, err := files.IsFolderOrZip(path)
	switch {
	case err != nil:
	case bundled:
		err = v.bundle(ctx, path)
	default:
		err = v.lone(path)
	}
	if err != nil {
		return nil, err
	}
	v.OK = !HasError(v.Findings)
	if !v.OK {
		v.Current, v.Unchecked = nil, nil
	}
	return &v.Verification, nil
}

// Load returns the row, under today's rules, and the journal of a bundle that
// verifies, whatever its verdict. For one that does not, the error wraps
// [ErrInconsistent] or [ErrTooNew]. A lone row.json is an error too.
func Load(ctx context.Context, path string, o VerifyOptions) (*Row, Journal, error) {
	v, err := Verify(ctx, path, o)
	switch {
	case err != nil:
		return nil, nil, err
	case v.TooNew:
		return nil, nil, fmt.Errorf("%s: %w", path, tooNew(v.Row.Rules))
	case !v.OK:
		f := v.Findings[slices.IndexFunc(v.Findings, func(f Finding) bool { return f.Severity == Error })]
		return nil, nil, fmt.Errorf("%s: %w: %s: %s. %s", path, ErrInconsistent, f.Code, f.Message, f.Cure)
	case v.Journal == nil:
		return nil, nil, fmt.Errorf("%s is a lone row, and nothing shows that its figures were observed; name its bundle's folder or zip", path)
	}
	return v.Current, v.Journal, nil
}

type verifier struct {
	Verification
	options VerifyOptions
}

// mostFindings bounds what a hostile bundle can make a reader hold.
const mostFindings = 200

func (v *verifier) note(code Code, severity Severity, path, format string, args ...any) {
	v.add(NewFinding(code, severity, path, fmt.Sprintf(format, args...)))
}

func (v *verifier) add(f Finding) {
	if len(v.Findings) < mostFindings || (f.Severity == Error && !HasError(v.Findings)) {
		v.Findings = append(v.Findings, f)
	}
}

func (v *verifier) lone(path string) error {
	data, err := readRowFile(path)
	if err != nil {
		return err
	}
	var head struct {
		Schema json.RawMessage `json:"schema"`
	}
	if _, err = checkRowSyntax(data); err == nil {
		err = json.Unmarshal(data, &head)
	}
	if err != nil {
		return fmt.Errorf("%s: %w: %w", path, ErrNotRow, err)
	}
	if !bytes.HasPrefix(head.Schema, []byte(`"benchrow`)) {
		return fmt.Errorf("%s: %w: it does not name the schema %s", path, ErrNotRow, Schema)
	}
	if v.options.Model != "" {
		return fmt.Errorf("%s is a lone row, and a recount needs its journal; name the bundle's folder", path)
	}
	if v.readRow(data) {
		v.internalChecks(data)
		v.unknownFields(tree(json.RawMessage(data)), tree(v.Row))
	}
	v.note(CodeEvidenceAbsent, Warning, "", "this is a lone row: its journal was not there to check, so nothing shows that its figures were observed")
	return nil
}

func (v *verifier) bundle(ctx context.Context, path string) error {
	b, err := OpenBundle(path)
	if err != nil {
		return err
	}
	defer b.Close()
	if !slices.ContainsFunc(append(b.Files(), b.others...), func(name string) bool { return name == RowFile || name == JournalFile }) {
		return fmt.Errorf("%s: %w: it has neither %s nor %s%s", path, ErrNotRow, RowFile, JournalFile, b.layoutHint())
	}
	if _, sealed := b.files[SumsFile]; !sealed && v.newer(b.journalRules()) {
		return nil // this release could not recover it
	}
	sums := v.readSums(b)
	rowData, hasJournal := v.checkFiles(ctx, b, sums)
	if err := ctx.Err(); err != nil {
		return err
	}
	hasRow := rowData != nil && v.readRow(rowData)
	if v.TooNew || !hasJournal || !v.readJournal(b) || !hasRow {
		return nil
	}
	v.derivation(rowData)
	if o, err := gather(v.Journal); err == nil { // else the derivation has said so
		v.texts(o)
		if v.Current != nil {
			v.otherFiles(b, o)
		}
	}
	if o := v.Row.Imported; o != nil && sums[o.File] != o.SHA256 && v.Row.Redacted == nil {
		v.note(CodeChecksumMismatch, Error, "/imported", "%s is not the file that was imported", o.File)
	}
	if v.options.Model != "" {
		return v.recount(ctx)
	}
	return nil
}

// validate holds a document against a schema; where says where it is.
func (v *verifier) validate(name string, doc []byte, where, prefix string) bool {
	problems, err := v.options.Validator.Validate(name, doc)
	if err != nil {
		v.note(CodeSchemaInvalid, Error, prefix, "%s: %v", where, err)
	}
	for _, p := range problems {
		v.note(CodeSchemaInvalid, Error, prefix+p.Path, "%s: %s", where, p.Message)
	}
	return err == nil && len(problems) == 0
}

func (v *verifier) duplicates(where string, duplicates []jsontree.Duplicate) {
	for _, d := range duplicates {
		v.note(CodeDuplicateKey, Error, d.Path(), "%s: the key %q repeats %q", where, d.Key, d.Earlier)
	}
}

func (v *verifier) readRow(data []byte) bool {
	duplicates, err := checkRowSyntax(data)
	if err != nil {
		v.note(CodeSchemaInvalid, Error, "", "%s: %v", RowFile, err)
		return false
	}
	v.duplicates(RowFile, duplicates)
	// A newer row need not fit this release's schema, so its version is read first.
	var head struct {
		Rules int `json:"rules"`
	}
	if jsontree.Unmarshal(data, &head) == nil && !HasError(v.Findings) && v.newer(head.Rules) {
		return false
	}
	if !v.validate("row", data, RowFile, "") {
		return false
	}
	r := new(Row)
	if err := jsontree.Unmarshal(data, r); err != nil {
		v.note(CodeSchemaInvalid, Error, "", "%s: %v", RowFile, err)
		return false
	}
	v.Row = r
	if _, err := schema.Get(r.Kind); err == nil && r.Engine.Detail != nil && r.Imported == nil {
		v.validate(r.Kind, r.Engine.Detail, RowFile, "/engine/detail")
	}
	return true
}

// newer reports whether a version of the rules is beyond this release, and if so says it.
func (v *verifier) newer(rules int) bool {
	if rules > RulesVersion {
		v.TooNew, v.Row = true, &Row{Rules: rules}
		v.note(CodeTooNew, Error, "/rules", "the row is of version %d of the rules, and this release has version %d, so it was not checked", rules, RulesVersion)
	}
	return v.TooNew
}

// journalRules gives the version of the rules that the journal's first event names, or 0.
func (b *Bundle) journalRules() int {
	var first struct{ Start struct{ Rules int } }
	if file, err := b.open(JournalFile, maxJournalBytes); err == nil {
		defer file.Close()
		_ = json.NewDecoder(io.LimitReader(file, maxEventBytes)).Decode(&first) // reading it whole reports what is wrong
	}
	return first.Start.Rules
}

func (v *verifier) readJournal(b *Bundle) bool {
	file, err := b.open(JournalFile, maxJournalBytes)
	if err != nil {
		v.note(CodeChecksumMismatch, Error, "", "%v", err)
		return false
	}
	defer file.Close()
	journal, _, err := readJournal(file, func(number int, line []byte, duplicates []jsontree.Duplicate) error {
		where := fmt.Sprintf("line %d of %s", number, JournalFile)
		v.duplicates(where, duplicates)
		if !v.validate("journal", line, where, "") {
			return errReported
		}
		return nil
	})
	if err != nil && !errors.Is(err, errReported) {
		v.note(CodeSchemaInvalid, Error, "", "%v", err)
	}
	if err == nil {
		v.Journal = journal
	}
	return err == nil
}

var errReported = errors.New("already reported")

// texts holds the prompts and outputs against what the requests say of them.
func (v *verifier) texts(o *observed) {
	for _, e := range v.Journal {
		if e.Text != nil && identity.Sum([]byte(e.Text.Body)) != e.Text.SHA256 {
			v.note(CodeDerivationMismatch, Error, "", "the text %s in the journal does not have that digest", e.Text.SHA256.Short())
		}
	}
	if v.Row.Imported != nil {
		return
	}
	texts := v.Journal.Texts()
	v.answerKeys(o, texts)
	leftOut := v.Row.Redacted != nil && v.Row.Redacted.TextsLeftOut
	if v.keyDigests(o, leftOut); leftOut {
		v.note(CodeEvidenceAbsent, Warning, "/redacted", "the prompts and outputs were left out, so their digests, the recount, the answers' letters and the check of answer keys against items_sha256 could not be redone")
		return
	}
	for i, q := range o.requests {
		_, hasPrompt := texts[q.PromptSHA256]
		output, hasOutput := texts[q.OutputSHA256]
		_, answer := cutAt(output, q.ThinkingBytes)
		switch {
		case !hasPrompt || !hasOutput:
			v.note(CodeDerivationMismatch, Error, "", "%s: the journal lacks its prompt or its output", q.subject())
		case o.recount != nil && i < len(o.recount.Counts) && o.recount.Counts[i].Output.Bytes != len(output):
			v.note(CodeDerivationMismatch, Error, "", "%s: the recount is of a text of another length than its output", q.subject())
		case q.Choice != nil:
			if again := o.readAgain(q, texts[q.PromptSHA256], answer); again.Letter != q.Choice.Letter {
				v.note(CodeDerivationMismatch, Error, "/tasks", "%s: its answer does not give the letter %q", q.subject(), q.Choice.Letter)
			} else if again.Value != q.Choice.Value || again.Failed != q.Choice.Failed {
				v.note(CodeDerivationMismatch, Error, "/tasks", "%s: its answer does not give the value %q", q.subject(), q.Choice.Value)
			}
		}
	}
}

func (o *observed) itemOf(q *Request) Item {
	if q.Task < 0 || q.Task >= len(o.plan.Tasks) || q.Repeat < 0 || q.Repeat >= len(o.plan.Tasks[q.Task].Items) {
		return Item{}
	}
	return o.plan.Tasks[q.Task].Items[q.Repeat]
}
