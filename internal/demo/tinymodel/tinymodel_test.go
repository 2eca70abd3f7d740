package tinymodel

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/benchrow/benchrow/internal/gguf/ggufwrite"
	"github.com/benchrow/benchrow/internal/prose"
	"github.com/benchrow/benchrow/internal/test/testenv"
)

func TestBytesArePinned(t *testing.T) {
	for o, want := range map[Options]string{
		{}:          "f7337ef96285869d308ffb661660b1780906de5b7212099e7fa13dd624e066d4",
		{SPM: true}: "8ca82a05c2c428025943b3f77ebed321015258f2206c11a9764c2fc9b21445c6",
	} {
		sum := sha256.New()
		if err := Write(sum, o); err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprintf("%x", sum.Sum(nil)); got != want {
			t.Errorf("%+v has the digest %s, want %s", o, got, want)
		}
	}
}

func TestOptionsReachTheFile(t *testing.T) {
	var model bytes.Buffer
	if err := Write(&model, Options{Context: 512, PreTokenizer: "falcon"}); err != nil {
		t.Fatal(err)
	}
	context := ggufwrite.Bytes("llama.context_length", uint32(4), uint32(512))
	pre := ggufwrite.Bytes("tokenizer.ggml.pre", uint32(8), "falcon")
	if !bytes.Contains(model.Bytes(), context) || !bytes.Contains(model.Bytes(), pre) {
		t.Error("the file lacks the context or the pre-tokenizer that was asked for")
	}
	if Write(&model, Options{Context: -1}) == nil {
		t.Error("a negative context was written")
	}
}

func TestStrataFolderHoldsTheVocabulary(t *testing.T) {
	v, dir := Vocabulary(), filepath.Join(t.TempDir(), "tokenizer")
	if err := v.WriteStrata(dir); err != nil {
		t.Fatal(err)
	}
	read := func(name string) []byte {
		data, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil {
			t.Fatal(err)
		}
		return data
	}
	var ids map[string]int
	if err := json.Unmarshal(read("vocab.json"), &ids); err != nil || len(ids) != len(v.Tokens) || v.Tokens[ids["Ġriver"]] != "Ġriver" {
		t.Errorf("vocab.json has %d of %d tokens (%v)", len(ids), len(v.Tokens), err)
	}
	var types []int32
	if err := json.Unmarshal(read("token_type.json"), &types); err != nil || !slices.Equal(types, v.Types) {
		t.Errorf("token_type.json differs (%v)", err)
	}
	if !slices.Equal(strings.Split(string(read("merges.txt")), "\n"), v.Merges) {
		t.Error("merges.txt differs")
	}
}

func TestLlamaServerSpeaksInWholeWords(t *testing.T) {
	for _, o := range []Options{{}, {SPM: true}} {
		t.Run(o.Vocabulary().Model, func(t *testing.T) {
			post := serve(t, o)
			var tokenized struct{ Tokens []int }
			story := prose.Story("tiny", 0, 500)
			if post("/tokenize", fmt.Sprintf(`{"content": %q}`, story), &tokenized); len(tokenized.Tokens) != 500 {
				t.Errorf("a story of 500 tokens has %d", len(tokenized.Tokens))
			}
			var chat struct{ Prompt string }
			post("/apply-template", fmt.Sprintf(`{"messages": [{"role": "user", "content": %q}]}`, story), &chat)
			if want := "<|im_start|>user\n" + story + "<|im_end|>\n<|im_start|>assistant\n"; chat.Prompt != want {
				t.Errorf("the template gives %q", chat.Prompt)
			}
			for _, temperature := range []int{0, 1} {
				var reply struct {
					Content string
					Tokens  []int
				}
				post("/completion", fmt.Sprintf(`{"prompt": %q, "n_predict": 256, "temperature": %d, "seed": 1, "return_tokens": true}`, chat.Prompt, temperature), &reply)
				words, listed := strings.Split(reply.Content, " "), Words()
				if len(words) != 256 || !slices.Contains([]string{"A", "B", "C", "D"}, words[0]) {
					t.Fatalf("%d words: %q", len(words), reply.Content)
				}
				for i, word := range words[1:] {
					if word == words[i] || !slices.Contains(listed, word) {
						t.Errorf("%q follows %q", word, words[i])
					}
				}
				if post("/tokenize", fmt.Sprintf(`{"content": %q}`, reply.Content), &tokenized); !slices.Equal(tokenized.Tokens, reply.Tokens) {
					t.Errorf("generated %v, recounted %v", reply.Tokens, tokenized.Tokens)
				}
			}
		})
	}
}

// serve starts llama-server on the model and returns a way to call it.
func serve(t *testing.T, o Options) func(path, body string, reply any) {
	server := testenv.Tool(t, "llama-server")
	dir, err := os.MkdirTemp("", "tiny") // t.TempDir may be too long for a socket
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	model, socket := filepath.Join(dir, "m.gguf"), filepath.Join(dir, "s.sock")
	if err := WriteFile(model, o); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	cmd := exec.CommandContext(ctx, server, "-m", model, "--host", socket, "-t", "1", "-c", "1024", "-np", "1")
	var log bytes.Buffer
	cmd.Stderr = &log
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	exited := make(chan struct{})
	go func() { _ = cmd.Wait(); cancel(); close(exited) }()
	t.Cleanup(func() { <-exited })
	client := http.Client{Transport: &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", socket)
	}}}
	return func(path, body string, reply any) {
		t.Helper()
		for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
			response, err := client.Post("http://localhost"+path, "application/json", strings.NewReader(body))
			if err != nil {
				continue
			}
			err = json.NewDecoder(response.Body).Decode(reply)
			response.Body.Close()
			if response.StatusCode == http.StatusServiceUnavailable {
				continue
			}
			if err != nil || response.StatusCode != http.StatusOK {
				t.Fatalf("%s: %s, %v", path, response.Status, err)
			}
			return
		}
		<-exited
		t.Fatalf("llama-server did not answer %s:\n%s", path, &log)
	}
}
