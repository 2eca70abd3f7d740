package publish_test

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/test/rowtest"
	"github.com/benchrow/benchrow/residency/residencytest"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/publish"
)

// unlike makes rows that share an id and no private value, and lists some of those values.
func unlike(t testing.TB, n int) (paths, private []string) {
	data, err := json.Marshal(rowtest.Journal(t, rowtest.Options{ID: "r", Cards: 1, Depths: []int{64}, Repeats: 1, OutputTokens: 16, NotSimulated: true}))
	must(t, err)
	for i := range n {
		d := identity.Sum(fmt.Append(nil, i)).String()
		card := fmt.Sprintf("GPU-%s-%s-%s-%s-%s", d[:8], d[8:12], d[12:16], d[16:20], d[20:32])
		key := "AAAAC3NzaC1lZDI1NTE5AAAAI" + base64.RawStdEncoding.EncodeToString([]byte(d[32:]))
		host, user, token, address := "rack-"+d[32:40], "u"+d[40:48], "t-"+d[48:], fmt.Sprintf("10.9.%d.%d", i/250, i%250+1)
		var journal row.Journal
		must(t, json.Unmarshal([]byte(strings.NewReplacer(residencytest.UUID(0), card, "made-up.gguf", fmt.Sprint("m", i, ".gguf")).Replace(string(data))), &journal))
		start := journal[0].Start
		start.Host.Hostname, start.Host.User, start.Host.Home, start.WorkDir = host, user, "/srv/"+user, fmt.Sprint("/var/tmp/benchrow-work-", i)
		journal[1].Plan.Env = []string{"HF_TOKEN=" + token, fmt.Sprint("NOTE=note ", i), fmt.Sprintf("OLLAMA_HOST=%s:%d", address, 20000+i)}
		log := "ssh-ed25519 " + key + "\n" + strings.Repeat("time=2026-12-25T06:56:07.431Z level=INFO source=server.go:434 msg=\"loaded a layer\"\n", 200)
		paths, private = append(paths, bundle(t, journal, "engine.log", log)), append(private, card, key, host, user, token, address+":")
	}
	return paths, private
}

func TestEachRowsOwnValuesAreGone(t *testing.T) {
	t.Parallel()
	paths, private := unlike(t, 12)
	result := site(t, publish.Options{}, paths...)
	wantGone(t, result.Dir, private...)
	if last := result.Rows[11]; last.Folder != "r-12" || last.Row.Host.Hostname != "host-11" || last.Row.Residency.Cards[0] != "gpu-11" {
		t.Errorf("the last row is %s, of %s and %s", last.Folder, last.Row.Host.Hostname, last.Row.Residency.Cards)
	}
}

// impatient is a context that ends once it has been asked so many times.
type impatient struct {
	context.Context
	cancel func()
	left   atomic.Int64
}

func (c *impatient) Err() error {
	if c.left.Add(-1) == 0 {
		c.cancel()
	}
	return c.Context.Err()
}

func TestAStopAtAnyStepLeavesNoSite(t *testing.T) {
	t.Parallel()
	paths, _ := unlike(t, 2)
	for asked := int64(1); ; asked += 1 + asked/4 {
		ctx, out := &impatient{}, t.TempDir()
		ctx.Context, ctx.cancel = context.WithCancel(t.Context())
		ctx.left.Store(asked)
		_, err := publish.Site(ctx, paths, publish.Options{Out: out})
		if err == nil && ctx.left.Load() > 0 && asked > 10 {
			return
		}
		if left, _ := os.ReadDir(out); !errors.Is(err, context.Canceled) || len(left) > 0 {
			t.Fatalf("stopped at step %d: %v, and %v is left", asked, err, left)
		}
	}
}

func TestABundleThatChangesAfterItWasVerifiedIsRefused(t *testing.T) {
	t.Parallel()
	journal := small(t, "r")
	for asked := int64(1); ; asked++ {
		dir, out := bundle(t, journal, "engine.log", "as sealed\n"), t.TempDir()
		ctx := &impatient{Context: t.Context(), cancel: func() { _ = os.WriteFile(filepath.Join(dir, "engine.log"), []byte("no longer\n"), 0o666) }}
		ctx.left.Store(asked)
		_, err := publish.Site(ctx, []string{dir}, publish.Options{Out: out})
		if ctx.left.Load() > 0 {
			t.Fatal("the change was never noticed")
		}
		if err != nil && strings.Contains(err.Error(), "changed after it was verified") {
			if left, _ := os.ReadDir(out); len(left) > 0 {
				t.Errorf("%v is left", left)
			}
			return
		}
	}
}

// The time for a row should be the same at both sizes.
func BenchmarkSite(b *testing.B) {
	for _, n := range []int{50, 400} {
		b.Run(fmt.Sprint("rows=", n), func(b *testing.B) {
			paths, _ := unlike(b, n)
			for b.Loop() {
				_, err := publish.Site(b.Context(), paths, publish.Options{Out: filepath.Join(b.TempDir(), "site")})
				must(b, err)
			}
			b.ReportMetric(b.Elapsed().Seconds()*1000/float64(b.N*n), "ms/row")
		})
	}
}
