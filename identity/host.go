package identity

import (
	"cmp"
	"os"
	"os/user"
	"runtime"
	"runtime/debug"
)

// Host describes the machine and the user. A fact that could not be read is absent.
type Host struct {
	// Hostname is the machine's name.
	Hostname string `json:"hostname,omitempty"`
	// User is the user's login name.
	User string `json:"user,omitempty"`
	// Home is the user's home folder.
	Home string `json:"home,omitempty"`
	// UID is the user's numeric id, on systems that have one.
	UID *int `json:"uid,omitempty"`
	// OS is the operating system, by Go's name for it.
	OS string `json:"os"`
	// Arch is the processor architecture, by Go's name for it.
	Arch string `json:"arch"`
	// Kernel is the kernel's release.
	Kernel string `json:"kernel,omitempty"`
	// CPUModel is the processor's name.
	CPUModel string `json:"cpu_model,omitempty"`
	// LogicalCPUs is how many logical processors the process may run on.
	LogicalCPUs int `json:"logical_cpus,omitempty"`
	// PhysicalCores counts the machine's cores, however many threads each runs.
	PhysicalCores int `json:"physical_cores,omitempty"`
	// CPUFeatures are the processor's instruction sets that engines use, as ggml names them, with spaces between.
	CPUFeatures string `json:"cpu_features,omitempty"`
	// Governor is Linux's rule for the processor's clock, such as performance; several have spaces between.
	Governor string `json:"governor,omitempty"`
	// RAMBytes is the machine's usable memory.
	RAMBytes *int64 `json:"ram_bytes,omitempty"`
	// THPEnabled is Linux's mode for transparent huge pages: always, madvise or never.
	THPEnabled string `json:"thp_enabled,omitempty"`
	// THPDefrag is Linux's mode for compacting memory to make huge pages.
	THPDefrag string `json:"thp_defrag,omitempty"`
}

// ReadHost describes this machine, as far as the system tells.
func ReadHost() Host {
	h := Host{OS: runtime.GOOS, Arch: runtime.GOARCH, LogicalCPUs: runtime.NumCPU(), CPUFeatures: cpuFeatures(), User: os.Getenv("USER")}
	h.Hostname, _ = os.Hostname()
	h.Home, _ = os.UserHomeDir()
	if u, err := user.Current(); err == nil {
		h.User, h.Home = u.Username, cmp.Or(h.Home, u.HomeDir)
	}
	if uid := os.Getuid(); uid >= 0 {
		h.UID = &uid
	}
	h.addSystem()
	return h
}

// Program describes the program that did the measuring.
type Program struct {
	// Path is the program's absolute path with symbolic links resolved.
	Path string `json:"path,omitempty"`
	// Version is the version of the benchrow module in it, or "(devel)".
	Version string `json:"version,omitempty"`
	// Commit is the commit of the checkout that the program was built in.
	Commit string `json:"commit,omitempty"`
	// Modified says that this checkout had uncommitted changes.
	Modified bool `json:"modified,omitempty"`
	// GoVersion is the version of Go that built it.
	GoVersion string `json:"go_version"`
}

// Self describes the running program from its build information.
func Self() Program {
	p := Program{GoVersion: runtime.Version()}
	if exe, err := os.Executable(); err == nil {
		resolved, _ := realPath(exe)
		p.Path = cmp.Or(resolved, exe)
	}
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return p
	}
	for _, m := range append([]*debug.Module{&info.Main}, info.Deps...) {
		if m.Path == "github.com/benchrow/benchrow" {
			p.Version = cmp.Or(cmp.Or(m.Replace, m).Version, "(devel)")
		}
	}
	for _, s := range info.Settings {
		switch s.Key {
		case "vcs.revision":
			p.Commit = s.Value
		case "vcs.modified":
			p.Modified = s.Value == "true"
		}
	}
	return p
}
