package runner

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/textfile"
	"github.com/benchrow/benchrow/row"
)

// pinner reads what ran, before the launch and again at the close: files, the source tree and the build.
type pinner struct {
	spec       *Spec
	log        *rowLog
	executable string          // that should have been built from the source tree
	files      []identity.File // to pin before the launch
	pins       []identity.Pin
}

func (p *pinner) open(ctx context.Context) error {
	err := p.add(ctx, row.AtStart, p.files)
	if err == nil {
		p.readSource(ctx, row.AtStart)
	}
	return err
}

// mapped pins the libraries that the engine's processes have mapped.
func (p *pinner) mapped(ctx context.Context, pids []int) {
	paths, err := identity.Mapped(pids)
	if err != nil {
		return
	}
	files := make([]identity.File, len(paths))
	for i, path := range paths {
		files[i] = identity.File{Role: row.RoleLibrary, Path: path, Cacheable: true}
	}
	if pins, err := identity.PinFiles(ctx, files, p.hashing("hashing loaded libraries")); err == nil {
		p.log.note(row.Event{Pins: &row.Pins{When: row.AtClose, Mapped: true, Files: pins}})
	}
}

func (p *pinner) close(ctx context.Context) {
	p.readSource(ctx, row.AtClose)
	if pins, err := identity.Recheck(ctx, p.pins, p.hashing("hashing again")); err == nil {
		p.log.note(row.Event{Pins: &row.Pins{When: row.AtClose, Files: pins}})
	}
}

// expected adds the harness to files, and the digests that the spec demands.
func (p *pinner) expected(files []identity.File) ([]identity.File, error) {
	if self := identity.Self().Path; self != "" {
		files = append(files, identity.File{Role: row.RoleHarness, Path: self})
	}
	for i := range files {
		files[i].Path = absolute(files[i].Path)
	}
	var inline []identity.Checksum
	for _, pin := range p.spec.Pins {
		digest, err := identity.ParseDigest(pin.SHA256)
		if err != nil {
			return nil, fmt.Errorf("the digest of %s: %w", pin.Path, err)
		}
		inline = append(inline, identity.Checksum{Path: absolute(pin.Path), SHA256: digest})
	}
	files = identity.Expect(files, inline, "")
	if p.spec.Sums == "" {
		return files, nil
	}
	text, guess, err := textfile.Read(p.spec.Sums, 32<<20)
	p.log.finding(guessed(guess)...)
	if err != nil {
		return nil, err
	}
	sums, err := identity.ReadSums(strings.NewReader(text))
	if err == nil && len(sums) == 0 {
		err = errors.New("it lists no file")
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", p.spec.Sums, err)
	}
	folder := filepath.Dir(absolute(p.spec.Sums))
	// A name may end in a space, but far more often only its line does.
	for i, sum := range sums {
		path := sum.Path
		if !filepath.IsAbs(path) {
			path = filepath.Join(folder, path)
		}
		if !isRegular(path) {
			sums[i].Path = strings.TrimRight(sum.Path, " \t")
		}
	}
	return identity.Expect(files, sums, folder), nil
}

func (p *pinner) hashing(step string) identity.Options {
	o := identity.Options{Progress: func(done, total int64) {
		p.log.tell(Progress{Phase: p.log.phase, Step: step, Done: done, Total: total, Bytes: true})
	}}
	if p.spec.DigestCache {
		o.Cache = identity.OpenCache(identity.DefaultCachePath())
	}
	return o
}

func (p *pinner) add(ctx context.Context, when row.Moment, files []identity.File) error {
	pins, err := identity.PinFiles(ctx, files, p.hashing("hashing"))
	if err != nil || len(pins) == 0 {
		return err
	}
	p.pins = append(p.pins, pins...)
	p.log.note(row.Event{Pins: &row.Pins{When: when, Files: pins}})
	return nil
}

func (p *pinner) readSource(ctx context.Context, when row.Moment) {
	if p.spec.Source == "" {
		return
	}
	dir := absolute(p.spec.Source)
	tree, err := identity.ReadTree(ctx, dir)
	if err != nil && when == row.AtClose {
		tree, err = identity.ReadTree(ctx, dir) // a Ctrl-C reaches git too
	}
	if err != nil {
		if ctx.Err() == nil {
			p.log.finding(row.NewFinding(row.CodeTreeDirty, row.Error, "/identity/source", "the source tree could not be read: "+err.Error()))
		}
		return
	}
	source := &row.Source{When: when, Commit: p.spec.Commit, Tree: tree}
	if p.executable != "" {
		build, err := identity.ReadBuild(p.executable, dir)
		if err != nil {
			p.log.finding(row.NewFinding(row.CodeBuildMismatch, row.Error, "/identity/source", "the build tree could not be read: "+err.Error()))
		} else {
			source.Build = &build
		}
	}
	p.log.note(row.Event{Source: source})
}

func absolute(path string) string {
	if abs, err := filepath.Abs(path); err == nil {
		return abs
	}
	return path
}
