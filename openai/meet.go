package openai

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/internal/plain"
	"github.com/benchrow/benchrow/row/runner"
)

const maxPageBytes = 4 << 20

func status(err error) int {
	if refused, ok := errors.AsType[*runner.StatusError](err); ok {
		return refused.Status
	}
	return 0
}

// unanswered reports whether a request failed without even a refusal.
func unanswered(err error) bool { return err != nil && status(err) == 0 && !errors.Is(err, errBroken) }

// get gives the start of what a route answers.
func get(ctx context.Context, server *runner.Server, route string) (text string, err error) {
	err = server.Read(ctx, http.MethodGet, route, nil, 0, func(r io.Reader) error {
		data, err := io.ReadAll(io.LimitReader(r, maxPageBytes))
		text = string(data)
		return err
	})
	return text, err
}

// pages holds what routes answered, so that each is asked once. One that fails is empty.
type pages map[string]string

func (p pages) find(ctx context.Context, server *runner.Server, s sign) string {
	if _, asked := p[s.route]; !asked && strings.HasPrefix(s.route, "/") {
		p[s.route], _ = get(ctx, server, s.route)
	}
	return find(s.pattern, p[s.route])
}

// served is an entry in a server's list of models.
type served struct {
	ID      string `json:"id"`
	Context int    `json:"max_model_len"`
}

func (e *engine) listModels(ctx context.Context, server *runner.Server) []served {
	var list struct {
		Data []served `json:"data"`
	}
	if !e.dialect.listsCache {
		text, _ := get(ctx, server, e.dialect.root+modelsRoute)
		_ = json.Unmarshal([]byte(text), &list) // a server need not have one
	}
	return list.Data
}

// meet waits for the server's first reply, and settles its profile, its route and the model's name on the way.
func (e *engine) meet(ctx context.Context, server *runner.Server) (err error) {
	if waited := server.Await(ctx, func() error {
		err = e.greet(ctx, server)
		if status(err) == http.StatusServiceUnavailable || server.Launched() && unanswered(err) {
			return err
		}
		return nil
	}); waited != nil {
		return waited
	}
	switch status(err) {
	case http.StatusUnauthorized, http.StatusForbidden:
		return fmt.Errorf("%w; give the server's key with --api-key, or with --header", err)
	case 0:
		return err
	}
	names := each.Map(e.listModels(ctx, server), func(m served) string { return m.ID })
	switch {
	case len(names) > 0 && !slices.Contains(names, e.dialect.model):
		return fmt.Errorf("%w; name one of its models with --model: %s", err, plain.Clip(strings.Join(names, ", "), 400))
	case status(err) == http.StatusNotFound:
		return fmt.Errorf("%w; check that the address is the one that an OpenAI client is given, and that --model is the server's name for the model", err)
	}
	return fmt.Errorf("%w; check that --model is the server's name for the model, and that the model has a chat template", err)
}

func (e *engine) greet(ctx context.Context, server *runner.Server) error {
	d, known := &e.dialect, pages{}
	route := d.passiveRoute()
	page, err := get(ctx, server, route)
	if e.answersGet = !unanswered(err); !e.answersGet && server.Launched() {
		return err
	}
	known[route] = page
	e.recognise(ctx, server, known)
	if d.ready != "" {
		if _, err := get(ctx, server, d.ready); status(err) == http.StatusServiceUnavailable {
			return err
		}
	}

	// The only model in its list is named just where the server asks for a name: mlx_lm
	// lists its cache, would load that model, and shows itself only by its first reply.
	hello := func(root string) (reply, error) {
		d.root = root
		r, err := e.negotiate(ctx, server, question("Hello.", 1, true))
		if (objects(err) || status(err) == http.StatusNotFound) && e.nameOnlyModel(ctx, server) {
			return e.negotiate(ctx, server, question("Hello.", 1, true))
		}
		return r, err
	}
	first, err := hello("/v1")
	if status(err) == http.StatusNotFound {
		// Behind a prefix of its own, the API may have no /v1.
		if other, otherErr := hello(""); status(otherErr) != http.StatusNotFound {
			first, err = other, otherErr
		} else {
			d.root = "/v1"
		}
	}
	if err != nil {
		return err
	}
	known[firstReply] = first.raw
	e.recognise(ctx, server, known)
	e.nameOnlyModel(ctx, server)
	e.version = plain.Text(cmp.Or(known.find(ctx, server, d.version), e.install.version))
	return nil
}

// nameOnlyModel settles on the server's one model if none is named yet, and reports whether it did.
func (e *engine) nameOnlyModel(ctx context.Context, server *runner.Server) bool {
	if e.dialect.model != "" {
		return false
	}
	if models := e.listModels(ctx, server); len(models) == 1 {
		e.dialect.model = models[0].ID
	}
	return e.dialect.model != ""
}

func (e *engine) recognise(ctx context.Context, server *runner.Server, known pages) {
	for _, p := range profiles() {
		if e.options.Server == "" && e.dialect.name == Generic && known.find(ctx, server, p.sign) != "" {
			e.dialect.profile, e.dialect.refused = p, nil
		}
	}
}
