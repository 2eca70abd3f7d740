package python

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/csv"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/benchrow/benchrow/internal/files"
)

const maxFileBytes = 64 << 20

// Package is one installed distribution.
type Package struct {
	Name, Version string
	// Record is the installer's list of its files and their digests; "" if there is none.
	Record string
	// Changed lists its source files that no longer have the digests in Record.
	Changed []string
	// Holds is true if Record covers the environment's Module.
	Holds bool
}

// Packages lists what is installed, and checks each package's source files against its record.
func (e Environment) Packages(ctx context.Context) ([]Package, error) {
	var all []Package
	for _, folder := range e.Path {
		entries, _ := os.ReadDir(folder) // nothing is imported from what cannot be read
		for _, entry := range entries {
			if stem, ok := strings.CutSuffix(entry.Name(), ".dist-info"); ok {
				name, version, _ := strings.Cut(stem, "-")
				all = append(all, Package{Name: strings.ToLower(name), Version: version, Record: filepath.Join(folder, entry.Name(), "RECORD")})
			}
		}
	}
	var checks errgroup.Group
	checks.SetLimit(runtime.GOMAXPROCS(0))
	for i := range all {
		checks.Go(func() error { return all[i].check(ctx, e.Module) })
	}
	return all, checks.Wait()
}

func (p *Package) check(ctx context.Context, module string) error {
	root := filepath.Dir(filepath.Dir(p.Record))
	data, readErr := files.Read(p.Record, maxFileBytes)
	lines, parseErr := csv.NewReader(bytes.NewReader(data)).ReadAll()
	if readErr != nil || parseErr != nil {
		p.Record, lines = "", nil
	}
	for _, line := range lines {
		if len(line) < 2 || filepath.Ext(line[0]) != ".py" || !filepath.IsLocal(line[0]) || ctx.Err() != nil {
			continue
		}
		path := filepath.Join(root, line[0])
		p.Holds = p.Holds || filepath.Dir(path) == module
		text, err := files.Read(path, maxFileBytes) // a file that is gone does not run
		if sum := sha256.Sum256(text); err == nil && line[1] != "sha256="+base64.RawURLEncoding.EncodeToString(sum[:]) {
			p.Changed = append(p.Changed, path)
		}
	}
	return context.Cause(ctx)
}
