//go:build linux

package bench

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/test/rowtest"
	"github.com/benchrow/benchrow/internal/test/testenv"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/publish"
	"github.com/benchrow/benchrow/row/report"
)

const anyLabel = "label-to-replace"

var publicKey = regexp.MustCompile(`ssh-ed25519 \S+`)

// manyRows copies the originals in turn. Each copy has its own id and, as each launch of Ollama does, its own key in the log.
func manyRows(b *testing.B, n, labels int, originals ...string) (paths []string) {
	dir := b.TempDir()
	for first, original := range originals {
		id := must(row.Verify(b.Context(), original, row.VerifyOptions{}))(b).Row.ID
		entries := must(os.ReadDir(original))(b)
		for i := first; i < n; i += len(originals) {
			folder, seed := filepath.Join(dir, fmt.Sprint(i)), identity.Sum(fmt.Append(nil, i))
			must(0, os.Mkdir(folder, 0o777))(b)
			var sums []identity.Checksum
			for _, e := range entries {
				data := must(os.ReadFile(filepath.Join(original, e.Name())))(b)
				data = bytes.ReplaceAll(data, []byte(id), fmt.Appendf(nil, "launch_%d_", i))
				data = bytes.ReplaceAll(data, []byte(anyLabel), fmt.Append(nil, "setting ", i%labels))
				data = publicKey.ReplaceAll(data, []byte("ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAI"+base64.RawStdEncoding.EncodeToString(seed[:])))
				if e.Name() != row.SumsFile {
					must(0, os.WriteFile(filepath.Join(folder, e.Name()), data, 0o666))(b)
					sums = append(sums, identity.Checksum{Path: e.Name(), SHA256: identity.Sum(data)})
				}
			}
			var list bytes.Buffer
			must(0, identity.WriteSums(&list, sums))(b)
			must(0, os.WriteFile(filepath.Join(folder, row.SumsFile), list.Bytes(), 0o666))(b)
		}
	}
	for i := range n {
		paths = append(paths, filepath.Join(dir, fmt.Sprint(i)))
	}
	return paths
}

// BenchmarkManyRows takes the demos of two engines and a made-up row with energy on one GPU, in 60 configurations.
// It compares CPU time, which other work on the machine changes less than the clock's.
func BenchmarkManyRows(b *testing.B) {
	const few, many, most = 200, 2000, 1.25
	metered := rowtest.Bundle(b, rowtest.Journal(b, rowtest.Options{ID: "id-to-replace", Label: anyLabel, Salt: "s", Cards: 1, Depths: []int{512}, Jitter: 0.05}), report.View())
	paths := manyRows(b, many+1, 60, demo(b, "ollama-row", "--label", anyLabel), demo(b, "llama-row", "--label", anyLabel), metered)
	dir := b.TempDir()
	// run gives a command n rows, all of which must be named in its output or in the files.
	run := func(n int, given []string, args []string, files ...string) cost {
		c := race(b, 1, append(append([]string{testenv.Tool(b, "benchrow")}, args...), given...))[0]
		texts := []string{c.output}
		if len(files) > 0 {
			texts = nil
		}
		for _, file := range files {
			texts = append(texts, string(must(os.ReadFile(file))(b)))
		}
		for _, text := range texts {
			named := map[string]bool{}
			for _, id := range regexp.MustCompile(`launch_\d+_`).FindAllString(text, -1) {
				named[id] = true
			}
			if len(named) != n {
				b.Fatalf("%s names %d of %d rows", strings.Join(args, " "), len(named), n)
			}
		}
		return c
	}
	line := func(name string, of func(n int) cost) {
		small, large := of(few), of(many)
		ratio := large.cpu / many / (small.cpu / few)
		result(name, fmt.Sprintf("%.0f s, %.0f MiB; %.0f ms of CPU a row: %.2fx", large.seconds, large.mib, large.cpu/many*1000, ratio),
			fmt.Sprintf("%d rows: %.1f s, %.0f MiB", few, small.seconds, small.mib), fmt.Sprintf("at most %gx, under 512 MiB", most), ratio <= most && large.mib < 512)
	}
	site := func(n int) string { return filepath.Join(dir, fmt.Sprint("site", n)) }
	line("`benchrow report`, 2,000 rows", func(n int) cost {
		page := filepath.Join(dir, "report.html")
		return run(n, paths[:n], []string{"report", "--out", page}, page)
	})
	line("`benchrow compare`, 2,000 rows", func(n int) cost { return run(n, paths[:n], []string{"compare", "--allow-different-prompts"}) })
	line("`benchrow publish`, 2,000 rows", func(n int) cost {
		return run(n, paths[:n], []string{"publish", "--allow-simulated", "--out", site(n)}, filepath.Join(site(n), publish.IndexFile))
	})
	line("`benchrow publish --add`, one row onto 2,000", func(n int) cost {
		return run(n+1, paths[many:], []string{"publish", "--allow-simulated", "--add", "--out", site(n)}, filepath.Join(site(n), publish.IndexFile))
	})
}
