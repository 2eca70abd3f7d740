package main

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/internal/command"
	"github.com/benchrow/benchrow/internal/demo/tinymodel"
	"github.com/benchrow/benchrow/internal/test/testenv"
)

func expect(t *testing.T, code int, words string, args ...string) {
	t.Helper()
	var out strings.Builder
	if got := newArm().Run(t.Context(), append([]string{"openai-row"}, args...), nil, &out, &out); got != code || !strings.Contains(out.String(), words) {
		t.Errorf("%q: exit %d, want %d and %q in:\n%s", args, got, code, words, &out)
	}
}

func TestHeadersComeFromFlagsOrTheSpec(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Teams") == "red, blue" {
			http.Error(w, "the header came", http.StatusForbidden)
		} else {
			http.Error(w, "no header", http.StatusUnauthorized)
		}
	}))
	defer server.Close()
	spec := filepath.Join(t.TempDir(), "row.toml")
	testenv.Check(t, os.WriteFile(spec, []byte("kind = 'openai'\nopenai.headers = ['X-Teams: red, blue']"), 0o600))
	expect(t, command.BadInput, "the header came", "--url", server.URL, "--header", "X-Teams: red, blue")
	expect(t, command.BadInput, "the header came", "--url", server.URL, "--spec", spec)
	expect(t, command.BadInput, "--api-key", "--url", server.URL)
}

func TestTheWordsAfterTheMarkAreTheCommand(t *testing.T) {
	model := filepath.Join(t.TempDir(), "tiny.gguf")
	testenv.Check(t, tinymodel.WriteFile(model, tinymodel.Options{}))
	self, err := os.Executable()
	testenv.Check(t, err)
	flags := []string{"--model", model, "--ctx", "700", "--depths", "64", "--no-energy", "--no-sandbox", "--dry-run"}
	expect(t, 0, "--help --weights="+model+" -c 700", append(flags, "--", self, "--port", "{port}", "--help", "--weights={model}", "-c", "{ctx}")...)
	expect(t, command.BadInput, "has no {port}", append(flags, "--", self)...)
	expect(t, command.BadInput, "no server is named", flags...)
	expect(t, command.BadInput, "is a GGUF file", append(flags, "--server", "vllm")...)
}
