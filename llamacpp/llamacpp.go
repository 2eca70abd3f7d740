package llamacpp

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/llamalog"
	"github.com/benchrow/benchrow/internal/llamaserver"
	"github.com/benchrow/benchrow/row/modelfile"
	"github.com/benchrow/benchrow/row/runner"
)

// Kind names this arm in rows and specs.
const Kind = "llamacpp"

// Options holds what only this arm has. The server's own flags go into the spec's engine_args.
type Options struct {
	// ChatOnly sends every request to the chat endpoint, so that every figure includes its cost. Counts then rest on the text, not on token ids.
	ChatOnly bool `json:"chat_only,omitempty"`
}

// Detail is what llama-server says of itself, beyond what every engine does.
type Detail struct {
	// ModelPath is the model's file, as the server names it.
	ModelPath string `json:"model_path,omitempty"`
	// ContextTokens is the context of each slot.
	ContextTokens int `json:"context_tokens,omitempty"`
	// Slots is the number of requests that it serves at once.
	Slots int `json:"slots,omitempty"`
	// ChatTemplateSHA256 is the digest of the chat template in use.
	ChatTemplateSHA256 identity.Digest `json:"chat_template_sha256,omitzero"`
	// Native is true if requests of a fixed length without reasoning went to /completion, which sends token ids.
	Native bool `json:"native"`
	// Log is what its log says of the load; absent if there was none to read.
	Log *Log `json:"log,omitempty"`
}

type engine struct {
	options Options

	// Set by Plan.
	model *modelfile.Model // nil if its file is not at hand
	want  settings         // what was asked of the server
	args  arguments        // the user's own, for a launched server
	store promptStore
	local *process // the identified process behind a URL

	// These do not change, so they are read once.
	log      *llamalog.Log
	template *llamaserver.Template

	// The first reply shows whether the model reasons unasked; see Generate.
	answered, native atomic.Bool
}

// New returns the engine for one row.
func New(options Options) runner.Engine { return &engine{options: options} }

// props is the reply of /props.
type props struct {
	ModelPath    string `json:"model_path"`
	BuildInfo    string `json:"build_info"`
	Slots        int    `json:"total_slots"`
	ChatTemplate string `json:"chat_template"`
	Role         string `json:"role"`
	Defaults     struct {
		Context int `json:"n_ctx"`
	} `json:"default_generation_settings"`
}

func hasStatus(err error, status int) bool {
	refused, ok := errors.AsType[*runner.StatusError](err)
	return ok && refused.Status == status
}

// awaitProps waits while the server is loading, and for a launched one also until it listens.
func awaitProps(ctx context.Context, server *runner.Server) (p props, err error) {
	if waited := server.Await(ctx, func() error {
		err = server.Get(ctx, "/props", &p)
		_, answered := errors.AsType[*runner.StatusError](err)
		if hasStatus(err, http.StatusServiceUnavailable) || server.Launched() && !answered {
			return err
		}
		return nil
	}); waited != nil {
		return p, waited
	}
	if hasStatus(err, http.StatusUnauthorized) {
		err = fmt.Errorf("%w; give the server's key with --api-key", err)
	}
	return p, err
}

// Ready implements [runner.Engine].
func (e *engine) Ready(ctx context.Context, server *runner.Server) error {
	_, err := awaitProps(ctx, server)
	return err
}

// Unload implements [runner.Engine]. The server holds its model until it ends.
func (e *engine) Unload(context.Context, *runner.Server) error { return nil }
