//go:build linux

package main

import (
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/benchrow/benchrow/internal/command"
	"github.com/benchrow/benchrow/internal/demo/tinymodel"
	"github.com/benchrow/benchrow/internal/test/testenv"
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/row"
)

// serve starts a server as a user would: from the model's folder, with its own defaults.
func serve(t *testing.T, model string, args ...string) *url.URL {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	address := listener.Addr().String()
	listener.Close()
	log, err := os.Create(filepath.Join(t.TempDir(), "server.log"))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	_, port, _ := net.SplitHostPort(address)
	server := exec.CommandContext(t.Context(), testenv.Tool(t, "llama-server"),
		append([]string{"-m", filepath.Base(model), "--host", "127.0.0.1", "--port", port, "-c", "1024", "-t", "1", "-dev", "none", "--offline"}, args...)...)
	server.Dir, server.Stderr = filepath.Dir(model), log
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Wait() })
	for range 3000 {
		if conn, err := net.Dial("tcp", address); err == nil {
			conn.Close()
			return &url.URL{Scheme: "http", Host: address}
		}
		time.Sleep(20 * time.Millisecond)
	}
	t.Fatal("the server does not listen")
	return nil
}

func TestURL(t *testing.T) {
	model := tiny(t, "model.gguf", tinymodel.Options{})
	address := serve(t, model)

	r, detail := measure(t, row.VerdictValid, "--url", address.String()+"/v1")
	if !pinned(r, row.RoleModel, "model.gguf") || !pinned(r, row.RoleEngine, "llama-server") || len(r.FencesHeld) > 0 || detail.Log != nil {
		t.Errorf("pins %+v, fences %v, log %+v", r.Identity.Pins, r.FencesHeld, detail.Log)
	}
	if r.Residency.Verdict == residency.Whole || r.Counted()[1].Prefill.Value == nil {
		t.Errorf("residency %+v, prefill %+v", r.Residency, r.Counted()[1].Prefill)
	}

	// Behind a proxy, no process is the engine's, and its relative path leads nowhere.
	forward := httputil.NewSingleHostReverseProxy(address)
	forward.Transport = &http.Transport{DisableKeepAlives: true} // llama-server closes a connection after a stream
	proxy := httptest.NewServer(forward)
	defer proxy.Close()
	r, _ = measure(t, row.VerdictIncomplete, "--url", proxy.URL)
	if !found(r, row.CodeCountUnverified) || r.Runs[0].Decode.Value != nil || r.Residency.Verdict != residency.Unknown {
		t.Errorf("decode %+v, residency %s", r.Runs[0].Decode, r.Residency.Verdict)
	}
	r, _ = measure(t, row.VerdictValid, "--url", proxy.URL, "--model", model)
	if pinned(r, row.RoleModel, "") || !pinned(r, row.RoleTokenizer, "model.gguf") || !found(r, row.CodeUnpinned) {
		t.Errorf("pins: %+v", r.Identity.Pins)
	}

	other := httptest.NewServer(http.NotFoundHandler())
	defer other.Close()
	for want, args := range map[string][]string{
		"is not the model":    {"--url", proxy.URL, "--model", tiny(t, "other.gguf", tinymodel.Options{SPM: true})},
		"larger --ctx-size":   {"--url", address.String(), "--depths", "2048"},
		"leave out --ctx":     {"--url", address.String(), "--ctx", "512"},
		"is not llama-server": {"--url", other.URL},
		"/upstream/MODEL":     {"--url", other.URL},
		"give f16":            {"--url", address.String(), "--kv-type", "q8_0"},
		"no certain value":    {"--url", proxy.URL, "--batch", "64"},
	} {
		if code, _, stderr := run(t, append(args, "--dry-run")...); code != command.BadInput || !strings.Contains(stderr, want) {
			t.Errorf("%q: exit %d, want %q: %s", args, code, want, stderr)
		}
	}
}

func TestURLWithALogAndAReplacedModel(t *testing.T) {
	model := tiny(t, "model.gguf", tinymodel.Options{})
	address := serve(t, model, "-lv", "4").String()
	if r, detail := measure(t, row.VerdictValid, "--url", address); detail.Log == nil || r.Residency.Verdict != residency.CPU {
		t.Errorf("log %+v, residency %+v", detail.Log, r.Residency)
	}
	if err := os.Rename(tiny(t, "new.gguf", tinymodel.Options{Context: 4096}), model); err != nil {
		t.Fatal(err)
	}
	if r, _ := measure(t, row.VerdictIncomplete, "--url", address); pinned(r, row.RoleModel, "") {
		t.Error("a file that the server never loaded was pinned as its model")
	}
}
