package machine

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/benchrow/benchrow/internal/each"
)

// LibraryPath gives the folders of this process's LD_LIBRARY_PATH that hold the vendor's Libraries.
// Containers, clusters' modules and NixOS have them only there, and an engine without them falls back to the CPU.
func (v Vendor) LibraryPath() []string {
	return keep(each.Once(nil, filepath.SplitList(os.Getenv("LD_LIBRARY_PATH"))...), func(dir string) bool {
		return filepath.IsAbs(dir) && slices.ContainsFunc(v.Libraries, func(pattern string) bool {
			found, _ := fs.Glob(os.DirFS(dir), pattern)
			return len(found) > 0
		})
	})
}

// LibraryPath joins those of the chosen cards' vendors.
func (m *Machine) LibraryPath(chosen []Device) (folders []string) {
	for _, g := range m.gpus {
		if len(g.Among(chosen)) > 0 {
			folders = each.Once(folders, g.LibraryPath()...)
		}
	}
	return folders
}
