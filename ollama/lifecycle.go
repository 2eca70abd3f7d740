package ollama

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/files"
	"github.com/benchrow/benchrow/internal/plain"
	"github.com/benchrow/benchrow/row/runner"
)

func (e *engine) Ready(ctx context.Context, server *runner.Server) error {
	var about struct {
		Version string `json:"version"`
	}
	if err := server.Await(ctx, func() error { return server.Get(ctx, "/api/version", &about) }); err != nil {
		return err
	}
	e.version = about.Version
	if e.importing != "" {
		if err := e.importFile(ctx, server); err != nil {
			return fmt.Errorf("importing %s: %w", e.importing, err)
		}
	}
	if err := e.describe(ctx, server); err != nil {
		return err
	}
	loaded, _, err := list(ctx, server, "/api/ps", e.tag)
	if err != nil {
		return err
	}
	e.wasLoaded = loaded != nil

	// A chat without messages only loads the model.
	if err := server.Post(ctx, "/api/chat", chat{call: e.call(), Options: sampling{loadOptions: e.load}}, nil); err != nil {
		return fmt.Errorf("loading the model: %w", err)
	}
	text := server.Log(0)
	e.logRead, e.drafting = int64(len(text)), speculates(readLog(text).ran)
	return nil
}

// importFile hands a GGUF file to the server, as `ollama create` does.
func (e *engine) importFile(ctx context.Context, server *runner.Server) error {
	f, size, err := files.Open(e.importing)
	if err != nil {
		return err
	}
	defer f.Close()
	defer context.AfterFunc(ctx, func() { f.Close() })()
	hash := sha256.New()
	if _, err := io.Copy(hash, f); err != nil {
		return err
	}
	digest := fmt.Sprintf("sha256:%x", hash.Sum(nil))
	if err := server.Send(ctx, http.MethodPost, "/api/blobs/"+digest, io.NewSectionReader(f, 0, size), size, nil); err != nil {
		return fmt.Errorf("%w (the copy needs %s under TMPDIR)", err, plain.Bytes(size))
	}
	return server.Post(ctx, "/api/create", struct {
		Model  string            `json:"model"`
		Files  map[string]string `json:"files"`
		Stream bool              `json:"stream"`
	}{Model: e.tag, Files: map[string]string{"model.gguf": digest}}, nil)
}

// describe records what the server says of the model.
func (e *engine) describe(ctx context.Context, server *runner.Server) error {
	entry, _, err := list(ctx, server, "/api/tags", e.tag)
	if err != nil {
		return err
	}
	if entry == nil {
		return fmt.Errorf("the server does not list %s", e.tag)
	}
	model, err := show(ctx, server, e.tag, false)
	if err != nil {
		return err
	}
	if e.manifest.IsZero() {
		e.manifest = entry.Digest
	}
	e.detail = Detail{
		Tag: e.tag, ManifestSHA256: entry.Digest, StoreBytes: entry.Size,
		Family: model.Details.Family, ParameterSize: model.Details.ParameterSize, Quantization: model.Details.Quantization,
		Capabilities: model.Capabilities, Stop: values(model.Parameters, "stop"),
		TemplateSHA256: identity.Sum([]byte(model.Template)), SystemSHA256: identity.Sum([]byte(model.System)),
	}
	e.renderer, e.drafts = strings.Join(values(model.Modelfile, "RENDERER"), " "), model.drafts(e.load.Drafts)
	e.draftFile = len(values(model.Modelfile, "DRAFT")) > 0
	return e.checkAbilities(model)
}

// Unload leaves a server that already ran with the model loaded, if it was so before.
func (e *engine) Unload(ctx context.Context, server *runner.Server) error {
	if e.wasLoaded {
		return nil
	}
	unload := e.call()
	unload.KeepAlive = new(0)
	if err := server.Post(ctx, "/api/generate", unload, nil); err != nil {
		return err
	}
	// The reply can come before the runner is gone.
	return server.Await(ctx, func() error {
		loaded, _, err := list(ctx, server, "/api/ps", e.tag)
		if err == nil && loaded != nil {
			err = errors.New("the model is still loaded")
		}
		return err
	})
}

// reloaded reports whether the server has a process that it did not have after
// the last request: a model's runner lives exactly as long as it is loaded.
func (e *engine) reloaded(pids []int) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	before := e.pids
	e.pids = pids
	return before != nil && slices.ContainsFunc(pids, func(pid int) bool { return !slices.Contains(before, pid) })
}
