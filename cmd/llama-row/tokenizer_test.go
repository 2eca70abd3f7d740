//go:build linux

package main

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"path/filepath"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/internal/demo/tinymodel"
	"github.com/benchrow/benchrow/internal/test/rowtest"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/tokenize"
)

// The file names a rule that nobody knows, and the server is told the true one.
func TestAVocabularyOfAnUnknownRule(t *testing.T) {
	address := serve(t, tiny(t, "new.gguf", tinymodel.Options{PreTokenizer: "unheard-of"}), "--override-kv", "tokenizer.ggml.pre=str:qwen2")
	url, own, other := address.String(), rowtest.HubTokenizer(t), write(t, "other.json", `{"model":{"vocab":{"e":0,"t":1},"merges":[]}}`)
	// try returns the row, if there is one, and all that was printed.
	try := func(args ...string) (*row.Row, string) {
		dir := filepath.Join(t.TempDir(), "row")
		_, stdout, stderr := run(t, append(args, "--out", dir, "--depths", "128", "--repeats", "1", "--max-tokens", "16", "--no-energy", "--spares", "0")...)
		r, _, _ := row.Load(t.Context(), dir, row.VerifyOptions{})
		return r, stderr + stdout
	}
	counted := func(r *row.Row) bool {
		return r != nil && len(r.Runs) == 1 && r.Runs[0].Recount != nil && r.Runs[0].Recount.Output.Outcome == tokenize.Exact &&
			!found(r, row.CodeCountUnverified) && !found(r, row.CodeCountMismatch) && !found(r, row.CodeVocabularyUnread)
	}

	if _, said := try("--url", url, "--dry-run"); !strings.Contains(said, "vocabulary-unread") || !strings.Contains(said, "--tokenizer") {
		t.Errorf("the dry run:\n%s", said)
	}
	r, said := try("--url", url)
	if early, _, _ := strings.Cut(said, "warming up"); !counted(r) || !found(r, row.CodeCountByIDs) || !strings.Contains(early, "unheard-of") {
		t.Errorf("by ids:\n%s", said)
	}
	if r, said := try("--url", url, "--tokenizer", own, "--chat-only"); !counted(r) || found(r, row.CodeCountByIDs) {
		t.Errorf("with --tokenizer:\n%s", said)
	}
	if r, said := try("--url", url, "--tokenizer", other); r != nil || !strings.Contains(said, "other.json is not the tokenizer") {
		t.Errorf("a wrong tokenizer:\n%s", said)
	}

	// Behind a proxy the model's file is not found, and only the server's counts can tell.
	forward := httputil.NewSingleHostReverseProxy(address)
	forward.Transport = &http.Transport{DisableKeepAlives: true} // llama-server closes a connection after a stream
	proxy := httptest.NewServer(forward)
	defer proxy.Close()
	if r, said := try("--url", proxy.URL, "--tokenizer", own); !counted(r) {
		t.Errorf("behind a proxy:\n%s", said)
	}
	if r, said := try("--url", proxy.URL, "--tokenizer", other); r == nil || len(r.Runs) > 0 || strings.Count(said, "is not the tokenizer") != 1 {
		t.Errorf("a wrong tokenizer behind a proxy:\n%s", said)
	}
}
