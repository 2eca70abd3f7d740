package llamacpp

import (
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/files"
	"github.com/benchrow/benchrow/internal/llamalog"
	"github.com/benchrow/benchrow/internal/llamaserver"
)

// process is a llama-server that somebody else started on this machine.
type process struct {
	pid     int
	program string
	args    arguments
	env     map[string]string
}

// identify returns nil unless the process is llama.cpp itself, and not a proxy or a tunnel.
func identify(pid int) *process {
	program, err := identity.Executable(pid)
	words, _ := identity.CommandLine(pid)
	if err != nil || len(words) == 0 {
		return nil
	}
	mapped, _ := identity.Mapped([]int{pid}) // a static build is known by its name
	if !slices.ContainsFunc(append(mapped, program), func(path string) bool {
		name := filepath.Base(path)
		return strings.HasPrefix(name, "llama-server") || strings.HasPrefix(name, "libllama.")
	}) {
		return nil
	}
	pairs, _ := identity.Environ(pid) // readable wherever the program is
	env := llamaserver.Variables(pairs)
	return &process{pid: pid, program: program, args: newArguments(words[1:], env), env: env}
}

// log returns the process's log, if that is in a file and covers the load.
func (p *process) log() []byte {
	verbosity, _ := p.args.number("--verbosity", 0)
	if p.args.Has("--log-disable") || verbosity < loadVerbosity && !p.args.Has("--verbose") {
		return nil // what the file holds would be from an earlier start
	}
	path := fmt.Sprintf("/proc/%d/fd/2", p.pid)
	if name := p.args.Value("--log-file"); name != "" {
		path = identity.PathIn(p.pid, name)
	}
	f, size, err := files.Open(path)
	if err != nil {
		return nil
	}
	defer f.Close()
	text, _ := io.ReadAll(io.NewSectionReader(f, max(size-llamalog.MaxBytes, 0), llamalog.MaxBytes)) // what was read still counts
	return text
}
