// Package community writes rows of Strata as a report for that project's bench/results
// folder: a README with the sections that its guide asks for, the data of every run, and
// a redacted copy of each bundle, which still verifies. It uploads nothing.
//
// The rows must be of one machine. Prompt and decode rates are on the engine's clock, as the guide asks.
// Each row has its own lines, runs that reused a prefix stand apart, and failures are listed below the table.
// Redaction is that of publishing, but variables that tune Strata or a GPU keep their values. A row of a server
// that was known only by its address needs at least a note that names the GPU.
package community

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/internal/secret"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/publish"
	"github.com/benchrow/benchrow/strata"
)

// The files of a report, beside each row's folder.
const (
	ReadmeFile = "README.md"
	RunsFile   = "runs.csv"
)

// Options adjust [Write]. None is required.
type Options struct {
	// Out is the report's folder, which must be absent or empty; default: DATE-community-HARDWARE in the working folder.
	Out string
	// Author is the name or handle under which the report is submitted.
	Author string
	// Notes say what a row cannot know. One that opens with an item's name, as "Storage: NVMe SSD" does, goes into that item.
	Notes []string
	// NoTexts, AllowSimulated, Hide and KeepEnv are as in [publish.Options]. Variables that tune Strata or a GPU are kept anyway.
	NoTexts, AllowSimulated bool
	Hide, KeepEnv           []string
}

// Result says what was written. It holds the private values, and so is not for publishing.
type Result struct {
	publish.Result
	// Gaps name the README's items that neither a row nor a note has filled.
	Gaps []string
}

// An entry is one row of the report, from its redacted copy.
type entry struct {
	*row.Row
	name, folder  string
	detail        strata.Detail
	sent, counted []run    // all that were sent, and what stands in each planned place
	outside       *float64 // the most of the CPU that other programs took
	swapped       *int64
}

// unseen reports whether the server was known only by its address, so that the row's host may be another machine.
func unseen(r *row.Row) bool {
	return r.Engine.URL != "" && !slices.ContainsFunc(r.Posture, func(p row.Posture) bool { return len(p.EnginePIDs) > 0 })
}

// Write writes the report of some bundles, which must verify, and be Strata's and of one machine.
// Each row keeps its own lines, so different settings are never merged. On any error there is no report.
func Write(ctx context.Context, paths []string, o Options) (*Result, error) {
	var rows []*row.Row
	if err := row.LoadEach(ctx, paths, func(r *row.Row, _ row.Journal) { rows = append(rows, r) }); err != nil {
		return nil, err
	}
	if err := check(paths, rows, o.Notes); err != nil {
		return nil, err
	}
	out := cmp.Or(o.Out, folderName(rows, o.Notes))
	site, err := publish.Site(ctx, paths, publish.Options{
		Out: out, NoTexts: o.NoTexts, AllowSimulated: o.AllowSimulated, Hide: o.Hide, KeepEnv: slices.Concat(o.KeepEnv, tuning(rows)),
	})
	if errors.Is(err, row.ErrOccupied) {
		return nil, fmt.Errorf("%w with --out", err)
	} else if err != nil {
		return nil, err
	}
	gaps, err := rework(context.WithoutCancel(ctx), site, o)
	if err != nil {
		_ = remove(out, func(os.DirEntry) bool { return true }) // it was empty
		return nil, err
	}
	return &Result{*site, gaps}, nil
}

func check(paths []string, rows []*row.Row, notes notes) error {
	if len(rows) == 0 {
		return errors.New("a report needs at least one bundle")
	}
	machine := func(r *row.Row) string {
		if unseen(r) {
			return r.Engine.URL
		}
		return r.Host.CPUModel + " " + r.Host.Hostname
	}
	for i, r := range rows {
		switch {
		case r.Kind != strata.Kind:
			return fmt.Errorf("%s is a row of %s, and this report is of Strata; leave it out, or use --format markdown", paths[i], r.Kind)
		case r.Imported != nil:
			return fmt.Errorf("%s was imported, so none of its figures was observed; leave it out", paths[i])
		case machine(r) != machine(rows[0]):
			return fmt.Errorf("%s and %s are not known to be from the same machine, and a report is of one; export them apart", paths[0], paths[i])
		}
	}
	measured := func(r *row.Row) bool {
		return served(r) || slices.ContainsFunc(r.Counted(), func(q row.Run) bool { return failure(q) == "" })
	}
	switch {
	case !slices.ContainsFunc(rows, measured):
		return fmt.Errorf("no run of these rows is verified, so there is no speed to report; `benchrow verify %s` gives the causes and their cures", paths[0])
	case hardware(rows, notes) == "":
		return errors.New(`the rows do not show which GPU ran the engine; name it, as in --note "GPU: RTX 5090, 32 GB"`)
	}
	return nil
}

var tuningName = regexp.MustCompile(`^(?:STRATA|HSA|HIP|HIPBLASLT|ROCR|ROCBLAS|GPU|CUDA|CUBLAS|NCCL|GGML|OMP|GOMP|KMP|MALLOC|ONEAPI|SYCL|ZE)_`)

// tuning lists the variables whose values someone needs to repeat the rows.
func tuning(rows []*row.Row) (names []string) {
	for _, r := range rows {
		for _, pair := range slices.Concat(r.Engine.Env, r.Engine.Config.Env, r.Engine.Options.Env, r.Engine.Variables.Env) {
			if name, _, _ := strings.Cut(pair, "="); tuningName.MatchString(name) && !secret.Suggests(name) {
				names = each.Once(names, name)
			}
		}
	}
	return names
}

var notInName = regexp.MustCompile(`[^a-z0-9]+|\b(?:nvidia|geforce|amd|radeon|intel|r|tm)\b`)

// folderName follows the custom of Strata's reports, as in 2026-09-30-community-rtx-5090.
func folderName(rows []*row.Row, notes notes) string {
	first := slices.MinFunc(rows, func(a, b *row.Row) int { return a.Started.Compare(b.Started) })
	words := strings.Fields(notInName.ReplaceAllString(strings.ToLower(hardware(rows, notes)), " "))
	return strings.Join(append([]string{first.Started.UTC().Format("2006-01-02"), "community"}, words[:min(len(words), 8)]...), "-")
}

func remove(dir string, unwanted func(os.DirEntry) bool) error {
	entries, err := os.ReadDir(dir)
	for _, e := range entries {
		if unwanted(e) {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, e.Name())))
		}
	}
	return err
}

// rework keeps the bundles of a site, and puts the report's own files beside them.
func rework(ctx context.Context, site *publish.Result, o Options) (gaps []string, err error) {
	p := &page{dir: site.Dir, notes: o.Notes}
	for i, copied := range site.Rows {
		r, journal, err := row.Load(ctx, filepath.Join(site.Dir, copied.Folder), row.VerifyOptions{})
		if err != nil {
			return nil, err
		}
		e := &entry{Row: r, folder: copied.Folder, name: cmp.Or(r.Label, r.Model.Quantization, "Strata"), detail: detailOf(r)}
		e.read(journal)
		if len(site.Rows) > 1 {
			e.name = fmt.Sprintf("%d: %s", i+1, e.name)
		}
		p.entries = append(p.entries, e)
	}
	p.write(o.Author)
	var runs bytes.Buffer
	err = errors.Join(writeRuns(&runs, p.entries), remove(site.Dir, func(e os.DirEntry) bool { return !e.IsDir() }))
	for name, text := range map[string]string{
		ReadmeFile: p.String(), RunsFile: runs.String(),
		// Strata's repository ignores *.log, and git may change line ends. After either a bundle would not verify.
		".gitignore": "!*\n", ".gitattributes": "* -text\n",
	} {
		err = errors.Join(err, os.WriteFile(filepath.Join(site.Dir, name), []byte(text), 0o666))
	}
	return p.gaps, err
}
