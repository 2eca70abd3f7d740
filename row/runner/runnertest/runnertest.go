// Package runnertest gives an arm's unit tests what the runner would: a
// [runner.Setup], a [runner.Server] and a [runner.Exchange]. It needs no engine,
// sandbox or card, and all that it makes ends with the test.
package runnertest

import (
	"context"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/benchrow/benchrow/row/runner"
	"github.com/benchrow/benchrow/row/runner/internal/kit"
)

// T is what the package needs of a *[testing.T].
type T interface {
	Helper()
	Fatal(args ...any)
	TempDir() string
	Cleanup(func())
	Context() context.Context
}

func must(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Setup gives the setup of a spec, with its defaults filled in, empty folders
// and no cards. Spec.Demo gives an arm that calls [runner.Setup.UseDemo] a model.
// With a URL, such as that of an [httptest.Server], it has the Server there.
func Setup(t T, spec runner.Spec) *runner.Setup {
	t.Helper()
	trial := runner.ForRunnertest(t.Context(), kit.Key{})
	setup, err := trial.Setup(spec)
	must(t, err)
	setup.Scratch, setup.Inputs = t.TempDir(), t.TempDir()
	if spec.URL == "" {
		setup.Port = 8080 // nothing is launched
		return setup
	}
	base, err := url.Parse(spec.URL)
	must(t, err)
	setup.Server, setup.PID = trial.Server(base, spec.APIKey, ""), spec.PID
	return setup
}

// Server serves a handler on loopback, as an engine that was launched and has written log.
func Server(t T, handler http.Handler, log string) *runner.Server {
	t.Helper()
	server, path := httptest.NewServer(handler), filepath.Join(t.TempDir(), "engine.log")
	t.Cleanup(server.Close)
	must(t, os.WriteFile(path, []byte(log), 0o600))
	return runner.ForRunnertest(t.Context(), kit.Key{}).Server(&url.URL{Scheme: "http", Host: server.Listener.Addr().String()}, "", path)
}

// Exchange gives an exchange for one call of Generate, which waits for at most
// a minute. Afterwards, emitted closes it and returns the reply, joined into
// one chunk, with the number of chunks that the runner would have timed.
func Exchange(t T, server *runner.Server) (x *runner.Exchange, emitted func() (runner.Chunk, int)) {
	x, emitted = runner.ForRunnertest(t.Context(), kit.Key{}).Exchange(server, time.Minute)
	t.Cleanup(func() { emitted() })
	return x, emitted
}
