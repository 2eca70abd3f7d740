package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/internal/present"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/legacy"
	"github.com/benchrow/benchrow/row/publish"
)

// Policy is what is demanded of a path. The zero value demands that it is consistent, with any signature intact.
type Policy struct {
	RequireValid bool     // The verdict must be valid, as [row.Verification.Valid] says.
	Signers      string   // A key in this file, in ssh-keygen's format of allowed signers, must have signed it.
	Model        string   // The recount is done again with this GGUF file or tokenizer folder.
	Demands      *Demands // Those of a policy file. If they name signers too, both files must allow the key.
}

// Result is the answer for one path. Its JSON is that of `benchrow verify --json`.
type Result struct {
	Path          string        `json:"path"`
	OK            bool          `json:"ok"`                       // It is consistent, and meets the policy.
	Consistent    bool          `json:"consistent"`               // It verifies, or its audit found no error.
	Verdict       row.Verdict   `json:"verdict,omitempty"`        // Under the row's own rules, if it is consistent.
	VerdictToday  row.Verdict   `json:"verdict_today,omitempty"`  // Under today's rules, if they give another.
	TooNew        bool          `json:"too_new,omitempty"`        // Its rules are newer than this release's, so it was not checked.
	Unchecked     []string      `json:"unchecked,omitempty"`      // The files, and unknown fields of row.json, that were held against their checksums alone.
	Simulated     bool          `json:"simulated"`                // The row says that it came from a stand-in.
	Signer        string        `json:"signer,omitempty"`         // Who of the policy's signers signed it.
	Format        legacy.Format `json:"format,omitempty"`         // The reference format, if it was audited as one.
	Error         string        `json:"error,omitempty"`          // Why it could not be checked at all.
	Findings      []row.Finding `json:"findings"`                 // Faults of the record and its signature, or the audit's findings.
	RowFindings   []row.Finding `json:"row_findings,omitempty"`   // The row's own.
	FindingsToday []row.Finding `json:"findings_today,omitempty"` // The errors behind VerdictToday.
	Unmet         []Unmet       `json:"unmet,omitempty"`          // The policy's demands that a consistent path does not meet.
	About

	Err          error    `json:"-"` // Error, as an error. The result then has only that and the path.
	Row          *row.Row `json:"-"` // The row under its own rules. It is nil unless it is consistent, and for an audited file.
	Current      *row.Row `json:"-"` // The same under today's rules, whose figures may be quoted. It is nil for a lone row too.
	Recomputed   int      `json:"-"` // How many figures an audit recomputed.
	Valid        bool     `json:"-"` // It would meet RequireValid.
	BadSignature bool     `json:"-"` // Its signature is broken, or the policy's signers did not sign it.
}

// Path checks one path.
func Path(ctx context.Context, path string, p Policy) Result { return p.check(ctx, path) }

// Paths checks a few paths at a time, and yields what [Path] gives for each, in
// order. None is left out: once ctx has ended, each has its error.
func Paths(ctx context.Context, paths []string, p Policy) iter.Seq[Result] {
	return func(yield func(Result) bool) {
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		var ahead []chan Result
		atOnce := min(runtime.GOMAXPROCS(0)+1, 8) // each holds a journal
		for i := range paths {
			for _, path := range paths[i+len(ahead) : min(i+atOnce, len(paths))] {
				done := make(chan Result, 1)
				ahead = append(ahead, done)
				go func() { done <- p.check(ctx, path) }()
			}
			var r Result
			select {
			case r = <-ahead[0]:
			case <-ctx.Done():
				r = failed(paths[i], ctx.Err())
			}
			if ahead = ahead[1:]; !yield(r) {
				return
			}
		}
	}
}

func failed(path string, err error) Result {
	return Result{Path: path, Err: err, Error: err.Error(), Findings: []row.Finding{}}
}

func (p Policy) check(ctx context.Context, path string) Result {
	if err := ctx.Err(); err != nil {
		return failed(path, err)
	}
	signers := []string{p.Signers}
	if d := p.Demands; d != nil {
		if err := d.check(); err != nil {
			return failed(path, err)
		}
		signers = slices.Compact([]string{cmp.Or(p.Signers, d.Signers), cmp.Or(d.Signers, p.Signers)})
	}
	r, err := p.verify(ctx, path)
	if err != nil {
		return failed(path, err)
	}
	var signer string
	var findings []row.Finding
	for _, file := range signers {
		if signer, findings, err = publish.CheckSignature(ctx, path, file); err != nil {
			return failed(path, fmt.Errorf("%s: %w", path, err))
		} else if row.HasError(findings) {
			break
		}
	}
	r.Path, r.Findings, r.BadSignature = path, append(append([]row.Finding{}, r.Findings...), findings...), row.HasError(findings)
	if r.Consistent && !r.BadSignature { // what was signed is the checksums, not files that differ from them
		r.Signer, r.OK = signer, r.Valid || !p.RequireValid
	}
	if r.Consistent && p.Demands != nil {
		intact := signer != "" || slices.ContainsFunc(findings, func(f row.Finding) bool { return f.Code == row.CodeSignatureIntact })
		r.Unmet = p.Demands.judge(r, intact)
		r.OK = r.OK && len(r.Unmet) == 0
	}
	return r
}

func (p Policy) verify(ctx context.Context, path string) (Result, error) {
	found, err := row.Verify(ctx, path, row.VerifyOptions{Model: p.Model})
	switch info, absent := os.Stat(path); {
	case errors.Is(absent, fs.ErrNotExist):
		return Result{}, fmt.Errorf("there is no file or folder %q; name a bundle, its zip or a row.json", path)
	case errors.Is(err, row.ErrNotRow) && absent == nil && info.IsDir():
		return Result{}, fmt.Errorf("%w; if it holds bundles, name those: %s", err, filepath.Join(path, "*"))
	case errors.Is(err, row.ErrNotRow) && absent == nil && !strings.HasSuffix(path, ".zip"):
		return p.audit(path, err)
	case err != nil:
		return Result{}, err
	}
	r := Result{Consistent: found.OK, TooNew: found.TooNew, Findings: found.Findings, Simulated: found.Row != nil && found.Row.Simulated}
	if !found.OK {
		return r, nil
	}
	r.Row, r.Current, r.Valid, r.Unchecked = found.Row, found.Current, found.Valid(), found.Unchecked
	r.Verdict, r.RowFindings = r.Row.Verdict, r.Row.Findings
	if r.Current != nil {
		r.About = about(r.Current)
	}
	if now := cmp.Or(r.Current, r.Row); now.Verdict != r.Verdict {
		r.VerdictToday = now.Verdict
		r.FindingsToday = slices.DeleteFunc(slices.Clone(now.Findings), func(f row.Finding) bool {
			return f.Severity != row.Error || slices.Contains(r.RowFindings, f)
		})
	}
	return r, nil
}

// audit tries the reference formats on a file that is no row of ours, for the reason notRow.
func (p Policy) audit(path string, notRow error) (Result, error) {
	audited, err := legacy.Audit(path)
	switch unknown := errors.Is(err, legacy.ErrUnknownFormat); {
	case unknown && present.PathHint(path) != "":
		return Result{}, fmt.Errorf("%s is not a row%s", path, present.PathHint(path))
	case unknown:
		return Result{}, fmt.Errorf("%w\nnor is it a bundle, or a row.json with the schema %s", err, row.Schema)
	case err != nil:
		return Result{}, fmt.Errorf("%w\n%w%s", notRow, err, present.PathHint(path))
	case p.Model != "":
		return Result{}, fmt.Errorf("%s is in a reference format, which keeps no texts to recount; leave out --model", path)
	}
	return Result{Consistent: !row.HasError(audited.Findings), Format: audited.Format, Findings: audited.Findings, Recomputed: audited.Recomputed}, nil
}
