package strata

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/demo/stratasim"
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/runner"
)

// serve starts the stand-in as a user starts Strata, and returns its address.
func (in install) serve(t *testing.T, engine string, env ...string) string {
	t.Helper()
	self, err := os.Executable()
	must(t, err)
	cmd := exec.Command(self, stratasim.Arg, "--config", filepath.Base(in.config), "--port", "0")
	if cmd.Dir, cmd.Env = in.root, env; engine != "" {
		cmd.Args = append(cmd.Args, "--engine", engine)
	}
	out, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if rest, ok := strings.CutPrefix(lines.Text(), "ready: "); ok {
			return strings.Fields(rest)[0]
		}
	}
	t.Fatal("the stand-in did not start")
	return ""
}

// proxy hides a server's process. intercept answers a request itself if it returns true.
func proxy(t *testing.T, address string, intercept func(http.ResponseWriter, *http.Request) bool) string {
	target, err := url.Parse(strings.TrimSuffix(address, "/v1"))
	must(t, err)
	forward := httputil.NewSingleHostReverseProxy(target)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if intercept == nil || !intercept(w, r) {
			forward.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestALocalServerIsPinnedThroughItsConfig(t *testing.T) {
	t.Parallel()
	in := newInstall(t).edit(t, `{"api_key": "`+apiKey+`, another-key"}`)
	write(t, filepath.Join(in.root, "strata-iq3_s.log"), strings.Replace(wholeStart, "24576 resident", "9 resident", 1))
	address := in.serve(t, "strata", "STRATASIM_RESIDENCY=whole", "STRATA_PF_FUSED=1", "HSA_OVERRIDE_GFX_VERSION=10.3.0")
	for key, want := range map[string]string{"": "needs an API key", "wrong": "refused the API key"} {
		if _, err := attempt(t, Options{}, runner.Spec{URL: address, APIKey: key}, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("with the key %q: %v", key, err)
		}
	}
	m := measure(t, Options{Config: in.config}, runner.Spec{URL: address}, nil)
	m.want(t, row.VerdictValid, row.CodeSimulated)
	m.lacks(t, apiKey)
	if !slices.ContainsFunc(m.Identity.Pins, func(p identity.Pin) bool { return p.Path == in.shard }) || len(m.FencesHeld) > 0 {
		t.Errorf("the pins are %+v, and the fences %v", m.Identity.Pins, m.FencesHeld)
	}
	if !slices.Equal(m.detail.ServerKeys, []string{`sampling={"top_k":20}`}) {
		t.Errorf("of its config the row shows %v", m.detail.ServerKeys)
	}
	if got := m.Engine.Variables.Env; !slices.Equal(got, []string{"HSA_OVERRIDE_GFX_VERSION=10.3.0", "STRATA_PF_FUSED=1"}) {
		t.Errorf("of its environment the row shows %v", got)
	}
	if len(m.detail.Starts) != 1 || m.detail.Residency.Verdict != residency.Whole {
		t.Errorf("an earlier server's start was counted: %s", m.Engine.Detail)
	}
}

func TestARemoteServer(t *testing.T) {
	t.Parallel()
	in := newInstall(t)
	address := proxy(t, in.serve(t, "strata", "STRATASIM_RESIDENCY=whole", "STRATASIM_FAULT=die@4,miss@6"), nil)
	spec := runner.Spec{URL: address, APIKey: apiKey, Repeats: 1}
	m := measure(t, Options{}, spec, nil)
	m.want(t, row.VerdictIncomplete, row.CodeCountUnverified, row.CodeUnpinned, row.CodeSimulated)
	if m.detail.Residency.Verdict != residency.Unknown || m.Engine.Version == "" {
		t.Errorf("with no log and no miss: %s", m.Engine.Detail)
	}

	spec.Model, spec.Repeats = filepath.Join(in.root, "packs/iq3_s/tokenizer"), 4
	m = measure(t, Options{}, spec, nil)
	if got := m.decodes(); got != "stream-incomplete engine-restarted verified verified" || m.detail.Residency.Verdict != residency.Partial {
		t.Errorf("the runs are %s, and the engine's account %+v", got, m.detail.Residency)
	}

	spec.ContextTokens = 4096
	if _, err := attempt(t, Options{}, spec, nil); err == nil || !strings.Contains(err.Error(), "32768") {
		t.Errorf("with another context: %v", err)
	}
}

func TestOtherClientsAndSharedSettingsAreWarnings(t *testing.T) {
	t.Parallel()
	in := newInstall(t)
	direct := in.serve(t, "strata")
	var chats atomic.Int32
	address := proxy(t, direct, func(w http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodPost && chats.Add(1) == 2 {
			other, _ := http.NewRequest(http.MethodPost, direct+"/chat/completions", strings.NewReader(`{"messages": [{"content": "hello"}], "max_tokens": 2}`))
			other.Header.Set("X-Api-Key", apiKey)
			if response, err := http.DefaultClient.Do(other); err == nil {
				_, _ = io.Copy(io.Discard, response.Body)
				response.Body.Close()
			}
		}
		if r.URL.Path == "/settings" {
			fmt.Fprint(w, `{"shared": true}`)
		}
		return r.URL.Path == "/settings"
	})
	m := measure(t, Options{Config: in.config}, runner.Spec{URL: address, Repeats: 1}, nil)
	m.want(t, row.VerdictValid, row.CodeRequestsQueued, CodeSharedSettings)
}

func TestTheMockEngineIsNoMeasurement(t *testing.T) {
	t.Parallel()
	in := newInstall(t)
	write(t, filepath.Join(in.root, "strata-iq3_s.log"), wholeStart)
	// Strata's default engine is the mock, and its /health gives no hint of that.
	direct := in.serve(t, "")
	hidden := proxy(t, direct, func(w http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path == "/health" {
			fmt.Fprint(w, `{"status": "ok", "service": "strata", "loaded": true, "max_context": 32768}`)
		}
		return r.URL.Path == "/health"
	})
	for _, address := range []string{direct, hidden} {
		m := measure(t, Options{Config: in.config}, runner.Spec{URL: address, Repeats: 1}, nil)
		if !m.Simulated || !m.detail.Mock || m.detail.Residency.Verdict != residency.Unknown {
			t.Errorf("simulated: %t; %s", m.Simulated, m.Engine.Detail)
		}
	}
}

func TestAnotherEngineIsRefused(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"status": "ok"}`) }))
	defer server.Close()
	if _, err := attempt(t, Options{}, runner.Spec{URL: server.URL}, nil); err == nil || !strings.Contains(err.Error(), "as Strata does") {
		t.Error(err)
	}
}
