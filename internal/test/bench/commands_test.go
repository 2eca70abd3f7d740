//go:build linux

package bench

import (
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/test/rowtest"
	"github.com/benchrow/benchrow/internal/test/testenv"
	"github.com/benchrow/benchrow/row"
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

func BenchmarkTokenize(b *testing.B) {
	for _, name := range []string{"qwen3", "llama-spm"} {
		packed := must(os.Open(testenv.Sample(b, "vocab/"+name+".gguf.gz")))(b)
		defer packed.Close()
		model, text := filepath.Join(b.TempDir(), name+".gguf"), filepath.Join(b.TempDir(), "text")
		must(0, os.WriteFile(model, must(io.ReadAll(must(gzip.NewReader(packed))(b)))(b), 0o644))(b)
		tokenizer := must(tokenize.Open(model))(b)
		for _, size := range []struct{ tokens, target int }{{128 << 10, 5}, {1280 << 10, 10}} {
			must(0, os.WriteFile(text, []byte(goComments(b, tokenizer, size.tokens)), 0o644))(b)
			c := race(b, 5,
				[]string{testenv.Tool(b, "benchrow"), "tokenize", "--model", model, "--ids", "--no-bos", text},
				[]string{testenv.Tool(b, "llama-tokenize"), "-m", model, "--ids", "--log-disable", "--no-bos", "--no-escape", "-f", text})
			var ours, theirs []int32
			must(0, json.Unmarshal([]byte(c[0].output), &ours))(b)
			must(0, json.Unmarshal([]byte(c[1].output), &theirs))(b)
			if !slices.Equal(ours, theirs) {
				b.Fatalf("%s: the ids differ", name)
			}
			ratio := c[1].seconds / c[0].seconds
			result(fmt.Sprintf("`benchrow tokenize`, %s, %dK tokens", name, len(ours)>>10),
				fmt.Sprintf("%.3f s, %.0f MiB: %.1fx", c[0].seconds, c[0].mib, ratio), fmt.Sprintf("llama-tokenize: %.2f s, %.0f MiB", c[1].seconds, c[1].mib),
				fmt.Sprintf("%dx, less memory", size.target), ratio >= float64(size.target) && c[0].mib < c[1].mib)
		}
	}
}

func BenchmarkPin(b *testing.B) {
	dir, random := b.TempDir(), rand.NewChaCha8([32]byte{})
	var files []string
	for i, mib := range []int64{640, 512, 384, 256, 128, 128} {
		f := must(os.Create(filepath.Join(dir, fmt.Sprint("shard", i))))(b)
		must(io.CopyN(f, random, mib<<20))(b)
		must(0, f.Sync())(b) // or writing back would run beside the hashing
		f.Close()
		files = append(files, f.Name())
	}
	c := race(b, 5, append([]string{testenv.Tool(b, "benchrow"), "pin"}, files...), append([]string{testenv.Tool(b, "openssl"), "dgst", "-sha256", "-r"}, files...))
	if c[0].output != strings.ReplaceAll(c[1].output, " *", "  ") {
		b.Fatalf("the digests differ:\n%s%s", c[0].output, c[1].output)
	}
	ratio := c[1].seconds / c[0].seconds
	result("`benchrow pin`, 2 GiB in six cached files", fmt.Sprintf("%.2f s, %.0f MiB: %.2fx", c[0].seconds, c[0].mib, ratio),
		fmt.Sprintf("`openssl dgst`: %.2f s", c[1].seconds), "1.7x, under 64 MiB", ratio >= 1.7 && c[0].mib < 64)
}

func BenchmarkVerify(b *testing.B) {
	bundle, dir := demo(b, "ollama-row"), b.TempDir()
	args := []string{testenv.Tool(b, "benchrow"), "verify", "--require-valid"}
	for i := range 1000 {
		args = append(args, filepath.Join(dir, fmt.Sprint(i)))
		must(0, os.CopyFS(args[len(args)-1], os.DirFS(bundle)))(b)
	}
	c := race(b, 3, args)[0]
	result("`benchrow verify`, 1,000 bundles of `ollama-row --demo`", fmt.Sprintf("%.1f s, %.0f MiB", c.seconds, c.mib), "", "under 10 s", c.seconds < 10)
}

func BenchmarkLongJournal(b *testing.B) {
	var commands [][]string
	var sizes []float64
	for _, repeats := range []int{6, 60} {
		dir := rowtest.Bundle(b, rowtest.Journal(b, rowtest.Options{Cards: 2, Repeats: repeats, Jitter: 0.05}))
		sizes = append(sizes, float64(must(os.Stat(filepath.Join(dir, row.JournalFile)))(b).Size())/(1<<20))
		commands = append(commands, []string{testenv.Tool(b, "benchrow"), "verify", dir})
	}
	c := race(b, 7, commands...)
	ratio := c[1].seconds / c[0].seconds
	result(fmt.Sprintf("`benchrow verify`, a made-up journal of %.1f MiB", sizes[1]), fmt.Sprintf("%.3f s: %.1fx", c[1].seconds, ratio),
		fmt.Sprintf("one of %.1f MiB: %.3f s", sizes[0], c[0].seconds), "at most 12x", ratio <= 12)
}

// BenchmarkLlamaBench sets the two tools side by side: the same model, one
// thread, flash attention, a 1,024-token prompt and 256 tokens after it.
func BenchmarkLlamaBench(b *testing.B) {
	v := must(row.Verify(b.Context(), demo(b, "llama-row", "--depths", "1024", "--repeats", "20", "--engine-arg=-fa", "--engine-arg=on"), row.VerifyOptions{}))(b)
	g := v.Row.Groups[0]
	_, model := rowtest.Tokenizer(b)
	peer := func(args ...string) float64 {
		args = append(args, "-m", model, "-t", "1", "-fa", "1", "-r", "20", "-o", "json")
		var rows []struct {
			Rates []float64 `json:"samples_ts"`
		}
		must(0, json.Unmarshal(must(exec.Command(testenv.Tool(b, "llama-bench"), args...).Output())(b), &rows))(b)
		return median(rows[0].Rates)
	}
	tokens := fmt.Sprintf("%.0f", *g.PromptTokens)
	result("`llama-row` decode, tiny model", fmt.Sprintf("%v; %v on the engine's clock", g.Decode, g.DecodeEngine),
		fmt.Sprintf("llama-bench: %.0f tok/s", peer("-p", "0", "-n", "256", "-d", tokens)), "", true)
	result("`llama-row` prefill, tiny model", fmt.Sprintf("%v; %v on the engine's clock", g.Prefill, g.PrefillEngine),
		fmt.Sprintf("llama-bench: %.0f tok/s", peer("-p", tokens, "-n", "0")), "", true)
}
