package llamaserver

import (
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/machine"
)

// Backends lists the ways to a GPU among a build's files. known is false if none of them is ggml's, or links to a GPU's runtime.
func Backends(files []identity.File) (backends []row.Backend, known bool) {
	for _, f := range files {
		name, _, _ := strings.Cut(strings.TrimPrefix(filepath.Base(f.Path), "lib"), ".")
		known = known || strings.HasPrefix(name, "ggml-cpu")
		if backend, ok := map[string]row.Backend{
			"ggml-cuda": row.BackendCUDA, "ggml-hip": row.BackendROCm, "ggml-vulkan": row.BackendVulkan, "ggml-sycl": row.BackendSYCL,
		}[name]; ok {
			backends, known = append(backends, backend), true
		}
	}
	for _, f := range files {
		if !known && f.Role == row.RoleEngine {
			backends = append(backends, linked(f.Path)...)
		}
	}
	return backends, known || len(backends) > 0
}

// linked gives the back ends of a static build, which still loads their runtimes.
func linked(program string) (backends []row.Backend) {
	file, err := elf.Open(program)
	if err != nil {
		return nil
	}
	defer file.Close()
	libraries, _ := file.ImportedLibraries() // a damaged program fails when it is run
	for _, library := range libraries {
		name, _, _ := strings.Cut(library, ".")
		if backend, ok := map[string]row.Backend{
			"libcuda": row.BackendCUDA, "libcudart": row.BackendCUDA, "libamdhip64": row.BackendROCm, "libvulkan": row.BackendVulkan, "libsycl": row.BackendSYCL,
		}[name]; ok {
			backends = append(backends, backend)
		}
	}
	return backends
}

// Usable keeps the cards that a build can drive; if its files do not tell, the discrete ones.
func Usable(files []identity.File, cards []machine.Device) []machine.Device {
	backends, known := Backends(files)
	return slices.DeleteFunc(slices.Clone(cards), func(d machine.Device) bool { return known && !d.Reaches(backends...) || !known && d.Integrated })
}

// Configs pins the files that newer builds apply before their flags, given the server's environment, and says so.
func Configs(env map[string]string) (files []identity.File, findings []row.Finding) {
	folders := []string{"/etc", env["XDG_CONFIG_HOME"]}
	if folders[1] == "" {
		folders[1] = filepath.Join(env["HOME"], ".config")
	}
	for _, folder := range folders {
		path := filepath.Join(folder, "llama.cpp", "config.ini")
		if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || !filepath.IsAbs(path) {
			continue
		}
		f := row.NewFinding(row.CodeSettingUnread, row.Warning, "/engine/settings",
			fmt.Sprintf("newer builds of llama-server apply %s before their flags; the file is hashed, but the row does not list its settings", path))
		f.Cure = "Move the file away, and give its settings as flags or variables."
		files, findings = append(files, identity.File{Role: row.RoleInput, Path: path}), append(findings, f)
	}
	return files, findings
}
