package openai

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/benchrow/benchrow/identity"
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
	for _, values := range header {
		plan.Secrets = append(plan.Secrets, values...)
	}
	e.dialect.model = spec.Model
	if err := e.meet(ctx, server); err != nil {
		return err
	}
	plan.Model.Name = cmp.Or(e.dialect.model, "unnamed")
	var pids []int
	if words, _ := identity.CommandLine(setup.PID); find(e.dialect.process, strings.Join(words, " ")) != "" {
		pids = append(identity.Descendants(setup.PID), setup.PID)
		e.pinLocal(plan, setup.PID, words)
	}
	said := e.listen(ctx, server, pids)
	if err := refuseFakes(said.text + said.started); err != nil {
		return err
	}

	// The name of a model is often that of its folder, or of its place in the hub's cache.
	source := spec.Tokenizer
	if e.model != nil {
		source = cmp.Or(source, e.model.Dir)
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

// pinLocal adds the program of the server's own process to the plan, and the model that its command line names.
func (e *engine) pinLocal(plan *runner.Plan, pid int, words []string) {
	plan.Identified = true
	if program, err := identity.Executable(pid); err == nil && identity.Reachable(program) {
		plan.Files = append(plan.Files, identity.File{Role: row.RoleEngine, Path: program})
	}
	named := find(`(?:--model(?:[-_]path)?[=\x00]|\x00serve\x00)([^\x00-][^\x00]*)`, strings.Join(words, "\x00"))
	if named == "" || e.dialect.listsCache && e.dialect.model != "" && e.dialect.model != named {
		return // such a server loads whichever model it is asked for
	}
	m, err := modelfile.OpenHub(identity.Resolve(pid, named))
	if err != nil {
		m, err = modelfile.OpenHub(named)
	}
	if err == nil && identity.Unchanged(pid, m.Pins(row.RoleModel)) == nil {
		e.model, plan.Model, plan.ExpectedGPUBytes = m, m.Model, m.GPUBytes
		plan.Model.BytesPerToken = 0 // the server may have quantized the weights
		plan.Files = append(plan.Files, m.Pins(row.RoleModel)...)
	}
}
