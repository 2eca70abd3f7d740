package ollama

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/files"
	"github.com/benchrow/benchrow/internal/plain"
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/row"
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
	e.logRead = int64(len(server.Log(0)))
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
		Capabilities: model.Capabilities, Stop: model.stops(),
		TemplateSHA256: identity.Sum([]byte(model.Template)), SystemSHA256: identity.Sum([]byte(model.System)),
	}
	return e.checkAbilities(model)
}

func (e *engine) Claim(ctx context.Context, server *runner.Server) (runner.Claim, error) {
	loaded, _, err := list(ctx, server, "/api/ps", e.tag)
	if err != nil {
		return runner.Claim{}, err
	}
	claim := runner.Claim{Claim: row.Claim{Version: e.version}}
	digest := row.Setting{Name: "manifest", Want: e.manifest.String()}
	context := row.Setting{Name: "num_ctx", Want: strconv.Itoa(e.load.Context)}
	if loaded != nil {
		digest.Got = new(loaded.Digest.String())
		if loaded.ContextLength != nil {
			context.Got = new(strconv.Itoa(*loaded.ContextLength))
		}
		claim.ExpectedGPUBytes = e.expectedGPUBytes(loaded.Size)
	}
	claim.Settings = []row.Setting{digest, context}

	detail := e.detail
	if server.Launched() {
		log := readLog(server.Log(0))
		detail.Runner = log.runner
		claim.Settings = append(claim.Settings, e.readBack(log)...)
	}
	claim.Residency = claimedResidency(loaded, detail.Runner)
	if claim.Detail, err = json.Marshal(detail); err != nil {
		return claim, err
	}
	if e.importing != "" {
		// Newer versions rewrite the file as they import it, so what runs needs pins of its own.
		imported, err := findModel([]store{e.store}, e.tag)
		if err != nil {
			return claim, err
		}
		for _, f := range imported.files {
			claim.Files = append(claim.Files, identity.File{Role: "imported-" + f.Role, Path: f.Path, Want: f.Want})
		}
	}
	return claim, nil
}

// claimedResidency is weak evidence: Ollama also reports size_vram == size
// when it could not read its runner's log. The driver has the last word.
func claimedResidency(loaded *listed, r *Runner) residency.Claim {
	if loaded == nil || loaded.SizeVRAM == nil || loaded.Size <= 0 {
		return residency.Claim{Verdict: residency.Unknown, Detail: "/api/ps does not give the model's memory"}
	}
	claim := residency.Claim{
		Verdict: residency.Whole, GPUBytes: loaded.SizeVRAM, TotalBytes: &loaded.Size,
		Detail: fmt.Sprintf("/api/ps has %s of %s in GPU memory", plain.Bytes(*loaded.SizeVRAM), plain.Bytes(loaded.Size)),
	}
	someLayers := false
	if r != nil && r.OffloadedLayers != nil {
		someLayers = *r.OffloadedLayers < r.Layers
		claim.Detail += fmt.Sprintf(", and the log %d of %d layers", *r.OffloadedLayers, r.Layers)
	}
	switch {
	case *loaded.SizeVRAM <= 0:
		claim.Verdict = residency.CPU
	case *loaded.SizeVRAM < loaded.Size || someLayers:
		claim.Verdict = residency.Partial
	}
	return claim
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
