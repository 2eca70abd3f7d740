//go:build linux

package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/demo/tinymodel"
	"github.com/benchrow/benchrow/internal/test/rowtest"
	"github.com/benchrow/benchrow/internal/test/testenv"
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/modelfile"
)

// usersOllama starts a real server as a user would have it, with the models
// tiny:1, thinker:1 and wordy:1. It returns its URL and its store.
func usersOllama(t *testing.T) (url, store string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	listener.Close()
	home, url := t.TempDir(), "http://"+listener.Addr().String()
	server := exec.Command(testenv.Tool(t, "ollama"), "serve")
	server.Env = []string{"HOME=" + home, "OLLAMA_HOST=" + listener.Addr().String(), "OLLAMA_NO_CLOUD=1", "CUDA_VISIBLE_DEVICES=-1"}
	server.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = syscall.Kill(-server.Process.Pid, syscall.SIGKILL)
		_ = server.Wait()
	})

	post := func(path, body string) {
		for tries := 0; ; tries++ {
			reply, err := http.Post(url+path, "application/json", strings.NewReader(body))
			if err != nil && tries < 600 {
				time.Sleep(50 * time.Millisecond)
				continue
			}
			if err != nil {
				t.Fatal(err)
			}
			text, _ := io.ReadAll(reply.Body)
			reply.Body.Close()
			if reply.StatusCode/100 != 2 {
				t.Fatalf("%s: %s", path, text)
			}
			return
		}
	}
	model, _ := os.ReadFile(tinyModel(t, tinymodel.Options{}))
	digest := "sha256:" + identity.Sum(model).String()
	post("/api/blobs/"+digest, string(model))
	post("/api/create", fmt.Sprintf(`{"model":"tiny:1","stream":false,"files":{"tiny.gguf":%q}}`, digest))
	template := "{{- range .Messages }}<|im_start|>{{ .Role }}\n{{ if .Thinking }}<think>{{ .Thinking }}</think>{{ end }}{{ .Content }}<|im_end|>\n{{ end }}<|im_start|>assistant\n{{ if .Think }}<think>{{ end }}"
	post("/api/create", fmt.Sprintf(`{"model":"thinker:1","stream":false,"from":"tiny:1","template":%q}`, template))
	post("/api/create", fmt.Sprintf(`{"model":"wordy:1","stream":false,"from":"thinker:1","system":%q}`, strings.Repeat("Mind rule 7. ", 160)))
	return url, filepath.Join(home, ".ollama", "models")
}

// A fault changes a chat's request, or a line of its reply; a line for which it returns false ends the stream.
type fault struct {
	request func(messages []any)
	line    func(n int, line map[string]any) bool
}

// proxy stands in front of a real server, and misbehaves in chats.
func proxy(t *testing.T, target string, f fault) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		var request map[string]any
		_ = json.Unmarshal(body, &request)
		messages, isChat := request["messages"].([]any)
		if isChat && f.request != nil {
			f.request(messages)
			body, _ = json.Marshal(request)
		}
		onward, _ := http.NewRequestWithContext(r.Context(), r.Method, target+r.URL.Path, bytes.NewReader(body))
		reply, err := http.DefaultClient.Do(onward)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		defer reply.Body.Close()
		w.WriteHeader(reply.StatusCode)
		if !isChat {
			_, _ = io.Copy(w, reply.Body)
			return
		}
		for n, lines := 0, bufio.NewScanner(reply.Body); lines.Scan(); n++ {
			var line map[string]any
			_ = json.Unmarshal(lines.Bytes(), &line)
			if f.line != nil && !f.line(n, line) {
				_, _ = io.Copy(io.Discard, reply.Body) // Ollama can hang for good if its client leaves in mid-reply
				return
			}
			_ = json.NewEncoder(w).Encode(line)
			w.(http.Flusher).Flush()
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func scale(key string, by float64) fault {
	return fault{line: func(_ int, line map[string]any) bool {
		if v, ok := line[key].(float64); ok {
			line[key] = int64(v * by)
		}
		return true
	}}
}

func roles(r *row.Row) []string {
	var found []string
	for _, pin := range r.Identity.Pins {
		found = append(found, pin.Role)
	}
	return found
}

func TestAgainstAUsersOllama(t *testing.T) {
	useTools(t)
	url, store := usersOllama(t)

	t.Run("a tag of the store", func(t *testing.T) {
		t.Setenv("OLLAMA_MODELS", store)
		before := digests(t, store)
		r, _ := runRow(t, small("--model", "tiny:1")...)
		wantValid(t, r)
		for _, role := range []string{row.RoleEngine, row.RoleLibrary, "manifest", row.RoleModel, "template", row.RoleHarness} {
			if !slices.Contains(roles(r), role) {
				t.Errorf("no %s is pinned", role)
			}
		}
		if !slices.Equal(before, digests(t, store)) {
			t.Error("the store was changed")
		}
		if code, _, stderr := run(t, "--model", "tiny:2"); code != 2 || !strings.Contains(stderr, "did you mean tiny:1") {
			t.Errorf("exit %d: %s", code, stderr)
		}
	})

	t.Run("a list of manifests in the newer layout", func(t *testing.T) {
		newer := t.TempDir()
		older, _ := filepath.Glob(filepath.Join(store, "manifests", "*", "library", "tiny", "1"))
		manifest, err := os.ReadFile(older[0])
		digest := identity.Sum(manifest).String()
		folder := filepath.Join(newer, "manifests-v2", "ollama.com", "library", "listed")
		if err := errors.Join(err,
			os.CopyFS(filepath.Join(newer, "blobs"), os.DirFS(filepath.Join(store, "blobs"))), os.MkdirAll(folder, 0o755),
			os.WriteFile(filepath.Join(newer, "blobs", "sha256-"+digest), manifest, 0o644),
			os.WriteFile(filepath.Join(folder, "1"), []byte(`{"manifests":[{"runner":"ggml","digest":"sha256:`+digest+`"}]}`), 0o644),
		); err != nil {
			t.Fatal(err)
		}
		r, _ := runRow(t, small("--model", "listed:1", "--store", newer)...)
		wantValid(t, r)
		if s := r.Engine.Settings[0]; *s.Got != digest || !slices.Contains(roles(r), "manifest-list") {
			t.Errorf("the server loaded the manifest %s, not %s; pins %v", *s.Got, digest, roles(r))
		}
	})

	t.Run("thinking", func(t *testing.T) {
		r, _ := runRow(t, small("--model", "thinker:1", "--store", store, "--think")...)
		wantValid(t, r)
		if run := r.Runs[0]; run.FirstAnswer.Status != row.Withheld {
			t.Errorf("a reply that is all reasoning has its first answer token at %v", run.FirstAnswer)
		}
		r, _ = runRow(t, small("--model", "thinker:1", "--url", url)...)
		if run := r.Runs[0]; run.FirstAnswer.String() != run.TTFT.String() {
			t.Errorf("unasked, the model thought: first token %v, first answer token %v", run.TTFT, run.FirstAnswer)
		}
		if code, _, stderr := run(t, "--model", "tiny:1", "--url", url, "--think"); code != 2 || !strings.Contains(stderr, "drop --think") {
			t.Errorf("exit %d: %s", code, stderr)
		}
	})

	t.Run("a long default system prompt", func(t *testing.T) {
		for _, where := range [][]string{{"--store", store}, {"--url", url}} {
			r, _ := runRow(t, small(append(where, "--model", "wordy:1", "--repeats", "1")...)...)
			if tokens := r.Runs[0].PromptTokens; tokens == nil || *tokens < 1200 {
				t.Errorf("%v: in a context of %d, %+v; findings %v", where, r.Engine.Options.ContextTokens, r.Runs[0], r.Findings)
			}
		}
	})

	t.Run("url", func(t *testing.T) {
		r, _ := runRow(t, small("--model", "tiny:1", "--url", url)...)
		wantValid(t, r)
		if r.Prompts.Salt == "" || len(r.FencesHeld) > 0 || r.Residency.Verdict != residency.CPU || !slices.Contains(roles(r), row.RoleModel) {
			t.Errorf("salt %q, fences %v, residency %s, pins %v", r.Prompts.Salt, r.FencesHeld, r.Residency.Verdict, roles(r))
		}
	})

	t.Run("an honest proxy", func(t *testing.T) {
		r, _ := runRow(t, small("--model", "tiny:1", "--url", proxy(t, url, fault{}))...)
		wantValid(t, r)
		if r.Residency.Verdict != residency.Unknown || slices.Contains(roles(r), row.RoleEngine) {
			t.Errorf("the proxy was taken for the engine: residency %s, pins %v", r.Residency.Verdict, roles(r))
		}
		file, err := modelfile.Open(tinyModel(t, tinymodel.Options{}))
		testenv.Check(t, err)
		if r.Model.WeightsBytes != file.WeightsBytes || r.Model.BytesPerToken != file.BytesPerToken {
			t.Errorf("without its files the model is %+v, and not %+v", r.Model, file.Model)
		}
	})

	for name, c := range map[string]struct {
		code row.Code
		fault
	}{
		"output count inflated": {row.CodeCountMismatch, scale("eval_count", 1.1)},
		"prompt cut to half": {row.CodePromptTruncated, fault{request: func(messages []any) {
			m := messages[0].(map[string]any)
			m["content"] = m["content"].(string)[:len(m["content"].(string))/2]
		}}},
		"stream ended early": {row.CodeStreamIncomplete, fault{line: func(n int, _ map[string]any) bool { return n < 20 }}},
		"counts missing": {row.CodeCountUnverified, fault{line: func(_ int, line map[string]any) bool {
			delete(line, "eval_count")
			delete(line, "prompt_eval_count")
			return true
		}}},
	} {
		t.Run(name, func(t *testing.T) {
			r, dir := runRow(t, small("--model", "tiny:1", "--url", proxy(t, url, c.fault))...)
			text, _ := os.ReadFile(filepath.Join(dir, row.RowFile))
			if rowtest.Count(r.Findings, c.code) != 2 || r.Verdict == row.VerdictValid || bytes.Contains(text, []byte(`"status": "verified"`)) {
				t.Errorf("verdict %s, findings %v", r.Verdict, r.Findings)
			}
		})
	}

	t.Run("eval_duration halved", func(t *testing.T) {
		// Paced, so that the true rate is known to be below 500 tok/s.
		halve := scale("eval_duration", 0.5)
		r, _ := runRow(t, small("--model", "tiny:1", "--url", proxy(t, url, fault{line: func(n int, line map[string]any) bool {
			time.Sleep(2 * time.Millisecond)
			return halve.line(n, line)
		}}))...)
		for _, run := range r.Counted() {
			if rate, ok := run.Decode.Get(); !ok || rate > 600 || run.DecodeEngine.Reason != row.CodeClockDisagrees {
				t.Errorf("decode %v, on the engine's clock %v", run.Decode, run.DecodeEngine)
			}
		}
	})
}
