//go:build linux

package bench

import (
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/internal/test/rowtest"
	"github.com/benchrow/benchrow/internal/test/testenv"
	"github.com/benchrow/benchrow/row"
)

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
	c := race(b, 3, append([]string{testenv.Tool(b, "benchrow"), "verify"}, manyRows(b, 1000, 1, demo(b, "ollama-row"))...))[0]
	if !strings.HasSuffix(c.output, "1000 of 1000 passed\n") {
		b.Fatalf("%.2000s", c.output)
	}
	result("`benchrow verify`, 1,000 bundles of `ollama-row --demo`", fmt.Sprintf("%.1f s, %.1f s of CPU, %.0f MiB", c.seconds, c.cpu, c.mib), "", "under 10 s", c.seconds < 10)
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
