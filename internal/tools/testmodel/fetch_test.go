package main

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestFetch(t *testing.T) {
	const content = "0123456789"
	s := snapshot{"org/model", "abc", []pinned{{"weights", int64(len(content)), fmt.Sprintf("%x", sha256.Sum256([]byte(content)))}}}
	say := func(text string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, text) }
	}
	honest := func(wantRange string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/org/model/resolve/abc/weights" || r.Header.Get("Range") != wantRange {
				t.Errorf("asked for %s, range %q; want range %q", r.URL, r.Header.Get("Range"), wantRange)
			}
			http.ServeContent(w, r, "", time.Time{}, strings.NewReader(content))
		}
	}
	breaksOff := func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "10")
		fmt.Fprint(w, content[:4])
	}
	type attempt struct {
		serve   http.HandlerFunc // nil if nothing listens
		wantErr string
	}
	for name, attempts := range map[string][]attempt{
		"once is enough":    {{honest(""), ""}, {nil, ""}},
		"unreachable":       {{nil, "cannot be had from the model hub"}},
		"not served":        {{http.NotFound, "404 Not Found"}},
		"silent":            {{func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }, "silent for"}},
		"resumed":           {{breaksOff, "unexpected EOF"}, {honest("bytes=4-"), ""}},
		"range not honored": {{breaksOff, "unexpected EOF"}, {say(content), ""}},
		"other content":     {{say("<html>log in</html>"), "not the pinned"}, {honest(""), ""}},
		"too long":          {{say(content + "x"), "not the pinned"}},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			for _, a := range attempts {
				server := httptest.NewServer(a.serve)
				if a.serve == nil {
					server.Close()
				}
				h := hub{server.URL + "/", time.Minute, io.Discard}
				if name == "silent" {
					h.patience = 50 * time.Millisecond
				}
				err := h.fetch(t.Context(), s, dir)
				server.Close()
				got, readErr := os.ReadFile(filepath.Join(dir, "weights"))
				switch {
				case a.wantErr == "" && (err != nil || string(got) != content):
					t.Fatalf("got %q, %v", got, err)
				case a.wantErr != "" && (err == nil || !strings.Contains(err.Error(), a.wantErr) || readErr == nil):
					t.Fatalf("got %q, %v; want no file and %q", got, err, a.wantErr)
				}
			}
		})
	}
}
