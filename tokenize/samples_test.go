package tokenize

import (
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/internal/prose"
	"github.com/benchrow/benchrow/internal/test/testenv"
)

// unpack returns the path of a sample vocabulary as a GGUF file.
func unpack(t testing.TB, name string) string {
	t.Helper()
	packed := must(os.Open(testenv.Sample(t, "vocab/"+name+".gguf.gz")))
	defer packed.Close()
	return writeFile(t, name+".gguf", must(io.ReadAll(must(gzip.NewReader(packed)))))
}

func writeFile(t testing.TB, name string, data []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// must is for set-up that only a broken test can make fail.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestSampleVocabularies(t *testing.T) {
	for _, name := range []string{
		"qwen3", "qwen3-as-qwen35", "llama-bpe", "gpt-oss", "deepseek-v3", "tekken",
		"llama-spm", "phi-3-style", "gemma3", "gemma3-as-gemma4",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			path := unpack(t, name)
			tok := must(Open(path))
			read := func(ext string) string { return string(must(os.ReadFile(testenv.Sample(t, "vocab/"+name+ext)))) }
			texts := strings.Split(read(".gguf.inp"), "\n__ggml_vocab_test__\n")
			lines := strings.Split(read(".gguf.out"), "\n")
			if len(texts) != 47 || len(lines) != 47 {
				t.Fatalf("got %d texts and %d lines of ids, want 46 of each", len(texts)-1, len(lines)-1)
			}
			for i, text := range texts[:46] {
				got := fmt.Sprint(tok.Encode(text, Options{NoParseSpecial: true}))
				if want := "[" + strings.TrimSpace(lines[i]) + "]"; got != want {
					t.Errorf("%q:\n got %s\nwant %s", text, got, want)
				}
			}
			t.Run("random text", func(t *testing.T) { compareWithLlama(t, path, tok, randomText(tok, 1, 6000), Options{BOS: true}) })
		})
	}
}

func BenchmarkSamples(b *testing.B) {
	text := prose.Story("benchmark", 0, 128<<10)
	for _, name := range []string{"qwen3", "llama-spm"} {
		path := unpack(b, name)
		b.Run("open/"+name, func(b *testing.B) {
			for b.Loop() {
				must(Open(path))
			}
		})
		tok := must(Open(path))
		for kind, text := range map[string]string{
			"prose": text, "random": randomText(tok, 1, 100_000),
			"letter": strings.Repeat("a", 1<<20), "spaces": strings.Repeat(" ", 1<<20), "digits": strings.Repeat("7", 1<<20),
		} {
			b.Run(kind+"/"+name, func(b *testing.B) {
				b.SetBytes(int64(len(text)))
				for b.Loop() {
					tok.Count(text)
				}
			})
		}
	}
}
