package command

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/benchrow/benchrow/internal/files"
	"github.com/benchrow/benchrow/row"
)

// Bundles puts in the place of a sweep's folder, a site or a folder of rows the bundles that it holds. Of SITE/* it drops
// the site's pages, and the zips of folders that are named too. Any other path stays, for its reader to judge.
func Bundles(cmd *cli.Command, paths []string) []string {
	var list []string
	for _, path := range paths {
		inside, unsealed := bundlesIn(path)
		if len(inside) == 0 {
			list = append(list, path)
			continue
		}
		list = append(list, inside...)
		for _, dir := range unsealed {
			Printf(Stderr(cmd), "warning: %s is left out: it has no %s, as when a row is still running or was killed", dir, row.SumsFile)
		}
	}
	named, beside := map[string]bool{}, map[string]bool{}
	for _, path := range list {
		if isBundle(path) {
			named[filepath.Clean(path)], beside[filepath.Dir(filepath.Clean(path))] = true, true
		}
	}
	return slices.DeleteFunc(list, func(path string) bool {
		folder, zipped := strings.CutSuffix(filepath.Clean(path), ".zip")
		name := filepath.Base(path)
		page := name == "index.html" || name == "rows.md" || strings.HasSuffix(name, ".report.html")
		return (zipped && named[folder]) || (page && beside[filepath.Dir(path)])
	})
}

func isBundle(dir string) bool {
	return files.IsRegular(filepath.Join(dir, row.JournalFile)) || files.IsRegular(filepath.Join(dir, row.SumsFile))
}

func bundlesIn(dir string) (sealed, unsealed []string) {
	if isBundle(dir) {
		return nil, nil
	}
	if rows := filepath.Join(dir, "rows"); files.IsDir(rows) && !isBundle(rows) && !files.IsRegular(filepath.Join(dir, "rows.md")) {
		dir = rows
	}
	entries, _ := os.ReadDir(dir) // a file holds none, and the reader names any fault
	for _, e := range entries {
		switch path := filepath.Join(dir, e.Name()); {
		case filepath.Ext(path) == ".zip" || files.IsRegular(filepath.Join(path, row.SumsFile)):
			sealed = append(sealed, path)
		case isBundle(path):
			unsealed = append(unsealed, path)
		}
	}
	return sealed, unsealed
}
