package ollama

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/hubmodel"
	"github.com/benchrow/benchrow/internal/llamaserver"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/modelfile"
	"github.com/benchrow/benchrow/row/runner"
)

func (e *engine) planAttach(ctx context.Context, setup *runner.Setup, plan *runner.Plan) error {
	e.tag = e.spec.Model
	entry, known, err := list(ctx, setup.Server, "/api/tags", e.tag)
	if _, answered := errors.AsType[*runner.StatusError](err); answered {
		return fmt.Errorf("%s does not seem to be Ollama: %w; for any other server with OpenAI's chat API, use openai-row", e.spec.URL, err)
	}
	switch {
	case err != nil:
		return err
	case entry == nil && isFile(e.tag):
		return hubmodel.Explain(e.tag, errors.New("a GGUF file is never imported into a server that already runs; name one of its tags, or drop --url"))
	case entry == nil:
		return unknownModel(e.tag, "the server at "+e.spec.URL, known)
	case entry.RemoteHost != "":
		return remoteModel(e.tag)
	}
	e.tag, e.manifest = entry.Name, entry.Digest
	model, err := show(ctx, setup.Server, e.tag, true)
	if err == nil {
		err = e.checkAbilities(model)
	}
	if err != nil {
		return err
	}
	setup.Template = model.Template + model.System
	e.model = modelfile.FromMetadata(model.ModelInfo, model.Tensors...)
	e.model.Name, e.model.WeightsBytes, e.model.Vision = e.tag, cmp.Or(e.model.WeightsBytes, entry.Size), slices.Contains(model.Capabilities, "vision")

	args, _ := identity.CommandLine(setup.PID) // none, if no process was found
	if plan.Identified = e.spec.PID != 0 || e.Recognizes(args); plan.Identified {
		pinProgram(setup.PID, plan)
		plan.Files = append(plan.Files, e.modelFiles(model)...)
	}
	return nil
}

// pinProgram adds a running server's program and libraries to the plan, or says why it cannot.
func pinProgram(pid int, plan *runner.Plan) {
	exe, err := identity.Executable(pid)
	if errors.Is(err, fs.ErrPermission) {
		f := row.NewFinding(row.CodeUnpinned, row.Info, "/identity/pins", "the server is another user's, so its program is known only by the path on its command line")
		f.Cure = "For a path that the kernel vouches for, run the row as that user, or leave out --url."
		if exe, err = identity.NamedProgram(pid); err != nil {
			f.Severity, f.Message = row.Warning, fmt.Sprint("the server is another user's, and ", err)
		}
		plan.Findings = append(plan.Findings, f)
	}
	if err == nil && identity.Reachable(exe) {
		plan.Files = programFiles(exe)
	}
	pairs, _ := identity.Environ(pid) // none, if it is another user's
	configs, applied := llamaserver.Configs(llamaserver.Variables(pairs))
	plan.Files, plan.Findings = append(plan.Files, configs...), append(plan.Findings, applied...)
}

// modelFiles lists what can be read of a running server's model.
func (e *engine) modelFiles(model *shown) []identity.File {
	for _, blob := range values(model.Modelfile, "FROM") {
		e.blob = cmp.Or(e.blob, blob) // a projector comes after it
		m, err := findModel([]store{store(filepath.Dir(filepath.Dir(blob)))}, e.tag)
		if err == nil && identity.Sum(m.manifest) == e.manifest {
			if read, err := modelfile.OpenShards(m.weights); err == nil { // without it, the server's own sizes serve
				e.model.WeightsBytes, e.model.GPUBytes, e.model.BytesPerToken = read.WeightsBytes, read.GPUBytes, read.BytesPerToken
			}
			return m.files
		}
	}
	return nil
}

// Recognizes implements [runner.Recognizer].
func (e *engine) Recognizes(args []string) bool {
	return slices.Contains(args, "serve") && strings.HasPrefix(filepath.Base(args[0]), "ollama")
}

// findRunner finds the process that holds the model, and gives what its command line says, which every user may read.
func (e *engine) findRunner(pids []int) (flags llamaserver.Flags, ran row.Ran) {
	for _, pid := range pids {
		words, _ := identity.CommandLine(pid) // none, if it has ended
		switch {
		case e.blob == "" || !slices.Contains(words, e.blob):
		case slices.Contains(words, "runner"):
			return flags, row.Ran{Speculation: row.SpeculationNone} // the older kind, which cannot speculate
		case strings.HasPrefix(filepath.Base(words[0]), "llama-server"):
			pairs, _ := identity.Environ(pid) // none, if it is another user's
			flags = llamaserver.NewFlags(words[1:], llamaserver.Variables(pairs))
			return flags, flags.Ran()
		}
	}
	return flags, ran
}
