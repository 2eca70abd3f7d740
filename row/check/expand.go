package check

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/internal/files"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/publish"
)

// Expand puts the bundles of a site or of a sweep's folder in its place. If its entries are named one by one,
// as by site/*, those that are pages and tables are passed over. Nothing checks those: unchecked lists them.
// Any other path stays as it is, and so does a folder without bundles.
func Expand(paths []string) (expanded, unchecked []string) {
	for _, path := range paths {
		parent, name := filepath.Dir(filepath.Clean(path)), filepath.Base(path)
		var bundles, others []string
		switch {
		case isSite(path):
			bundles, others = entries(path)
		case isSweep(path):
			_, others = entries(path)
			inRows, beside := entries(filepath.Join(path, "rows"))
			bundles, others = inRows, append(others, beside...)
		case isSweep(parent) && name == "rows":
			bundles, others = entries(path)
		case isSweep(parent) && (name == "specs" || name == "logs" || strings.HasSuffix(name, "-result.json")),
			(isSite(parent) || isSweep(parent)) && files.IsRegular(path) && slices.Contains([]string{".html", ".md", ".csv"}, filepath.Ext(name)):
			unchecked = append(unchecked, path)
			continue
		}
		if len(bundles) == 0 {
			bundles, others = []string{path}, nil
		}
		expanded, unchecked = append(expanded, bundles...), append(unchecked, others...)
	}
	if len(expanded) == 0 { // to check nothing is no success
		return paths, nil
	}
	return expanded, unchecked
}

func isBundle(dir string) bool {
	return slices.ContainsFunc([]string{row.RowFile, row.JournalFile, row.SumsFile}, func(name string) bool {
		_, err := os.Lstat(filepath.Join(dir, name))
		return err == nil
	})
}

func isSite(dir string) bool {
	return files.IsRegular(filepath.Join(dir, publish.IndexFile)) && files.IsRegular(filepath.Join(dir, publish.TableFile)) && !isBundle(dir)
}

func isSweep(dir string) bool {
	return files.IsDir(filepath.Join(dir, "rows")) && files.IsDir(filepath.Join(dir, "logs")) && !isBundle(dir)
}

// entries tells folders and zips, which must be bundles, from other files. Hidden ones, such as .git, are neither.
func entries(dir string) (bundles, others []string) {
	all, err := os.ReadDir(dir)
	if err != nil {
		return nil, nil // the folder is then checked itself, which says why
	}
	for _, entry := range all {
		switch path := filepath.Join(dir, entry.Name()); {
		case strings.HasPrefix(entry.Name(), ".") && !isBundle(path):
		case files.IsDir(path) || strings.EqualFold(filepath.Ext(path), ".zip"):
			bundles = append(bundles, path)
		default:
			others = append(others, path)
		}
	}
	return bundles, others
}
