package openai

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/files"
	"github.com/benchrow/benchrow/internal/secret"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/modelfile"
	"github.com/benchrow/benchrow/row/runner"
)

// planAttached plans the measuring of a server that already runs. Its trial is
// part of that, so that a wrong name or tokenizer leaves no bundle.
func (e *engine) planAttached(ctx context.Context, setup *runner.Setup, plan *runner.Plan) error {
	spec, server := &setup.Spec, setup.Server
	if len(e.options.Command) > 0 {
		return errors.New("a command launches a server, and --url names one that already runs; drop one of them")
	}
	header, err := parseHeaders(e.options.Headers)
	if err != nil {
		return err
	}
	server.SetHeader(header)
	// A short value, such as 1, is hidden only with its name.
	plan.Secrets = slices.Clone(e.options.Headers)
	for _, values := range header {
		plan.Secrets = append(plan.Secrets, slices.DeleteFunc(slices.Clone(values), func(value string) bool { return len(value) < secret.Least })...)
	}
	e.dialect.model = spec.Model
	if err := e.meet(ctx, server); err != nil {
		return err
	}
	plan.Model.Name = cmp.Or(e.dialect.model, "unnamed")
	var pids []int
	words, _ := identity.CommandLine(setup.PID)
	known := spec.PID != 0 || find(e.dialect.process, strings.Join(words, " ")) != ""
	// A proxy may name a model of the hub's too, but no GGUF file.
	if m := e.localModel(setup.PID, words); known || m != nil && m.Dir == "" {
		e.model, plan.Identified = m, true
		pids = append(identity.Descendants(setup.PID), setup.PID)
		e.pinLocal(plan, setup.PID)
	}
	said := e.listen(ctx, server, pids)
	if err := refuseFakes(said.text + said.started); err != nil {
		return err
	}

	// The name of a model is often that of its folder, or of its place in the hub's cache.
	source := spec.Tokenizer
	if e.model != nil {
		source = cmp.Or(source, e.model.Dir, e.model.Files[0])
	} else if source == "" && e.dialect.model != "" {
		source, _ = modelfile.HubFolder(e.dialect.model)
	}
	trained, err := e.useTokenizer(plan, source)
	if err != nil {
		return err
	}
	if said.context > 0 && spec.ContextTokens > 0 && spec.ContextTokens != said.context {
		return fmt.Errorf("--ctx is %d, but the server takes %d tokens; leave out --ctx, or start the server again", spec.ContextTokens, said.context)
	}
	e.context = cmp.Or(said.context, spec.ContextTokens, trained)
	plan.ContextTokens = cmp.Or(said.context, spec.ContextTokens)
	if _, err := setup.FitContext(e.tokenizer, e.context); err != nil {
		return err
	}
	if said.ran.Batch > 0 {
		plan.Takes = append(plan.Takes, row.KnobBatch)
	}
	if said.ran.KVType != "" {
		plan.Takes = append(plan.Takes, row.KnobKVType)
	}
	e.spec = *spec
	return e.try(ctx, server)
}

func parseHeaders(list []string) (http.Header, error) {
	header := http.Header{}
	for i, line := range list {
		name, value, ok := strings.Cut(line, ":")
		if name, value = strings.TrimSpace(name), strings.TrimSpace(value); !ok || find(`^[\w.-]+$`, name) == "" || strings.ContainsAny(value, "\r\n\x00") {
			return nil, fmt.Errorf("header %d is not of the form 'Name: value', on one line", i+1) // it may hold a key
		}
		header.Add(name, value)
	}
	return header, nil
}

// pinLocal adds the program of the server's own process to the plan, and its model if that was found.
func (e *engine) pinLocal(plan *runner.Plan, pid int) {
	if program, err := identity.Executable(pid); err == nil && identity.Reachable(program) {
		plan.Files = append(plan.Files, identity.File{Role: row.RoleEngine, Path: program})
	}
	if m := e.model; m != nil {
		plan.Model, plan.ExpectedGPUBytes = m.Model, m.GPUBytes
		plan.Model.BytesPerToken = 0 // the server may have quantized the weights
		plan.Files = append(plan.Files, m.Pins(row.RoleModel)...)
	}
}

// localModel opens the model that a process's command line names. It gives nil if that may not be the one that answers.
func (e *engine) localModel(pid int, words []string) *modelfile.Model {
	line := strings.Join(words, "\x00")
	named := cmp.Or(find(`(?:--model(?:[-_]path)?[=\x00]|\x00serve\x00)([^\x00-][^\x00]*)`, line), find(`\x00-m\x00([^\x00]+\.gguf)(?:\x00|$)`, line))
	if named == "" || e.dialect.listsCache && e.dialect.model != "" && e.dialect.model != named {
		return nil // such a server loads whichever model it is asked for
	}
	open := modelfile.OpenHub
	if isGGUF(named) {
		open = modelfile.Open
	}
	m, err := open(identity.PathIn(pid, named))
	if err != nil && !files.IsDir(named) { // a name in the hub's cache, and no folder of that name here
		m, err = modelfile.OpenHub(named)
	}
	if err != nil || identity.CheckUnchanged(pid, m.Pins(row.RoleModel)) != nil {
		return nil
	}
	return m
}
