//go:build linux

package bench

import (
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/gguf"
	"github.com/benchrow/benchrow/internal/test/rowtest"
	"github.com/benchrow/benchrow/internal/test/testenv"
	"github.com/benchrow/benchrow/tokenize"
)

// goComments returns so many tokens of the comments in Go's own source: varied
// English with code in it, which every machine that runs this has.
func goComments(b *testing.B, t *tokenize.Tokenizer, tokens int) string {
	root := strings.TrimSpace(string(must(exec.Command("go", "env", "GOROOT").Output())(b)))
	var text strings.Builder
	for _, path := range must(identity.Walk(filepath.Join(root, "src")))(b) {
		if !strings.HasSuffix(path, ".go") {
			continue
		}
		for line := range strings.Lines(string(must(os.ReadFile(path))(b))) {
			if comment, ok := strings.CutPrefix(strings.TrimLeft(line, "\t"), "// "); ok {
				text.WriteString(comment)
				if tokens -= t.Count(comment); tokens <= 0 {
					return text.String()
				}
			}
		}
	}
	b.Fatal("Go's source has too few comments")
	return ""
}

// vocabulary unpacks a sample's GGUF file.
func vocabulary(b *testing.B, name string) string {
	packed := must(os.Open(testenv.Sample(b, "vocab/"+name+".gguf.gz")))(b)
	defer packed.Close()
	model := filepath.Join(b.TempDir(), name+".gguf")
	must(0, os.WriteFile(model, must(io.ReadAll(must(gzip.NewReader(packed))(b)))(b), 0o644))(b)
	return model
}

// raceTokenizers gives a text of about so many tokens to benchrow and then to a peer, as its last argument. Their ids must be equal.
func raceTokenizers(b *testing.B, rounds int, model string, tokens int, peer ...string) (ours, theirs cost, counted int) {
	text := filepath.Join(b.TempDir(), "text")
	must(0, os.WriteFile(text, []byte(goComments(b, must(tokenize.Open(model))(b), tokens)), 0o644))(b)
	c := race(b, rounds, []string{testenv.Tool(b, "benchrow"), "tokenize", "--model", model, "--ids", "--no-bos", text}, append(peer, text))
	var ids [2][]int32
	for i := range ids {
		must(0, json.Unmarshal([]byte(c[i].output), &ids[i]))(b)
	}
	if !slices.Equal(ids[0], ids[1]) {
		b.Fatalf("%s: the ids differ", model)
	}
	return c[0], c[1], len(ids[0])
}

func BenchmarkTokenize(b *testing.B) {
	for _, name := range []string{"qwen3", "llama-spm"} {
		model := vocabulary(b, name)
		for _, size := range []struct{ tokens, target int }{{128 << 10, 5}, {1280 << 10, 10}} {
			ours, theirs, n := raceTokenizers(b, 5, model, size.tokens, testenv.Tool(b, "llama-tokenize"), "-m", model, "--ids", "--log-disable", "--no-bos", "--no-escape", "-f")
			ratio := theirs.seconds / ours.seconds
			result(fmt.Sprintf("`benchrow tokenize`, %s, %dK tokens", name, n>>10),
				fmt.Sprintf("%.3f s, %.0f MiB: %.1fx", ours.seconds, ours.mib, ratio), fmt.Sprintf("llama-tokenize: %.2f s, %.0f MiB", theirs.seconds, theirs.mib),
				fmt.Sprintf("%dx, less memory", size.target), ratio >= float64(size.target) && ours.mib < theirs.mib)
		}
	}
}

// BenchmarkTokenizerJSON takes the trained model's own file, and one that it writes from Qwen3's vocabulary.
func BenchmarkTokenizerJSON(b *testing.B) {
	const script = `import sys, tokenizers
print(tokenizers.Tokenizer.from_file(sys.argv[1]).compile().encode(open(sys.argv[2], "rb").read().decode(), add_special_tokens=False).ids)`
	qwen := must(gguf.Open(vocabulary(b, "qwen3")))(b)
	tokens, _ := qwen.Strings("tokenizer.ggml.tokens")
	merges, _ := qwen.Strings("tokenizer.ggml.merges")
	for _, m := range []struct{ name, dir string }{{"SmolLM2", testenv.Model(b, "smollm2")}, {"Qwen3", rowtest.WriteHubTokenizer(b, tokens, merges)}} {
		file := filepath.Join(m.dir, "tokenizer.json")
		ours, theirs, n := raceTokenizers(b, 15, file, 128<<10, testenv.Tokenizers(b), "-I", "-c", script, file)
		ratio, cpu := theirs.seconds/ours.seconds, theirs.cpu/ours.cpu
		result(fmt.Sprintf("`benchrow tokenize`, %s's tokenizer.json, %dK tokens", m.name, n>>10),
			fmt.Sprintf("%.3f s, %.3f s of CPU: %.1fx, %.1fx", ours.seconds, ours.cpu, ratio, cpu),
			fmt.Sprintf("tokenizers: %.2f s, %.2f s of CPU", theirs.seconds, theirs.cpu), "1.5x in both", min(ratio, cpu) >= 1.5)
	}
}
