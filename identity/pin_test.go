package identity

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t testing.TB, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(content), 0o755))
	return path
}

func pin(t testing.TB, o Options, files ...File) []Pin {
	t.Helper()
	pins, err := PinFiles(t.Context(), files, o)
	must(t, err)
	return pins
}

func same[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func needUnix(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs symbolic links and ctime")
	}
}

// tamper changes a file's first byte and sets its mtime back.
func tamper(t testing.TB, path string) {
	info, err := os.Stat(path)
	must(t, err)
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	must(t, err)
	_, err = f.WriteAt([]byte("!"), 0)
	must(t, errors.Join(err, f.Close(), os.Chtimes(path, time.Time{}, info.ModTime())))
}

func TestDigestText(t *testing.T) {
	const abc = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
	for _, text := range []string{abc, "sha256:" + abc, strings.ToUpper(abc)} {
		var d Digest
		must(t, json.Unmarshal([]byte(`"`+text+`"`), &d))
		out, _ := json.Marshal(d)
		same(t, d, Sum([]byte("abc")))
		same(t, string(out), `"`+abc+`"`)
	}
	for _, text := range []string{"", abc[1:], abc + "0", "md5:" + abc, "g" + abc[1:], " " + abc} {
		if _, err := ParseDigest(text); err == nil || json.Unmarshal([]byte(`"`+text+`"`), new(Digest)) == nil {
			t.Errorf("%q was accepted", text)
		}
	}
	if _, err := ParseDigest(Digest{}.String()); err == nil {
		t.Error("all zeros was accepted, and would turn a check off")
	}
}

func TestPinFilesListsEveryFailure(t *testing.T) {
	needUnix(t)
	dir := t.TempDir()
	a, link, pipe := write(t, dir, "a", "abc"), filepath.Join(dir, "link"), filepath.Join(dir, "pipe")
	must(t, os.Symlink("a", link))
	must(t, exec.Command("mkfifo", pipe).Run())
	var done, total int64
	pins := pin(t, Options{Progress: func(d, n int64) { done, total = d, n }},
		File{Path: a, Want: Sum([]byte("abc"))}, File{Path: write(t, dir, "empty", "")},
		File{Path: link, Want: Sum(nil)}, File{Path: a + "x"}, File{Path: pipe}, File{Path: dir})
	for i, want := range []string{"", "", "expected " + Sum(nil).String(), "no such file", "pipe, socket", "folder"} {
		if got := pins[i].Problem(); pins[i].OK() != (want == "") || !strings.Contains(got, want) {
			t.Errorf("pin %d: %q, want %q", i, got, want)
		}
	}
	same(t, pins[1].SHA256, Sum(nil))
	same(t, pins[2].RealPath, pins[0].RealPath)
	same(t, []int64{done, total}, []int64{3, 3}) // a and its link are read once
}

func TestLargeFile(t *testing.T) {
	needUnix(t)
	path := write(t, t.TempDir(), "model", "abc")
	must(t, os.Truncate(path, rereadBytes+1))
	files := []File{{Path: path}, {Path: write(t, t.TempDir(), "small", "abc")}}
	before := pin(t, Options{}, files...)
	same(t, before[0].SHA256, Sum(append([]byte("abc"), make([]byte, rereadBytes-2)...)))

	after, err := Recheck(t.Context(), before, Options{})
	must(t, err)
	same(t, []bool{after[0].OK(), after[0].Cached, after[1].OK(), after[1].Cached}, []bool{true, true, true, false})
	same(t, after[0].ReadAt, before[0].ReadAt)

	var once sync.Once
	torn := pin(t, Options{Progress: func(done, _ int64) {
		if done > 0 {
			once.Do(func() { tamper(t, path) })
		}
	}}, files[0])[0]
	same(t, torn.Error, errChanged.Error())
	same(t, torn.SHA256, Digest{})

	after, err = Recheck(t.Context(), before, Options{})
	must(t, err)
	if p := after[0]; p.OK() || p.Cached || p.Want != before[0].SHA256 {
		t.Errorf("a changed file passed: %+v", p)
	}

	ctx, cancel := context.WithCancel(t.Context())
	if _, err := PinFiles(ctx, files, Options{Progress: func(int64, int64) { cancel() }}); !errors.Is(err, context.Canceled) {
		t.Errorf("after cancelling: %v", err)
	}
}

func TestCache(t *testing.T) {
	needUnix(t)
	for _, tc := range []struct {
		name   string
		cached bool
		then   func(c *Cache, f *File, entry string)
	}{
		{"unchanged", true, func(*Cache, *File, string) {}},
		{"not cacheable", false, func(_ *Cache, f *File, _ string) { f.Cacheable = false }},
		{"changed with its mtime set back", false, func(_ *Cache, f *File, _ string) { tamper(t, f.Path) }},
		{"another machine", false, func(c *Cache, _ *File, _ string) { c.machine += "2" }},
		{"another digest expected", false, func(_ *Cache, f *File, _ string) { f.Want = Sum(nil) }},
		{"damaged digest", false, func(_ *Cache, _ *File, entry string) { write(t, entry, "", "0"+readSmall(entry)[1:]) }},
		{"cut entry", false, func(_ *Cache, _ *File, entry string) { must(t, os.Truncate(entry, 70)) }},
		{"unusable folder", false, func(c *Cache, f *File, _ string) { c.dir = filepath.Join(f.Path, "cache") }},
	} {
		t.Run(tc.name, func(t *testing.T) {
			dir := t.TempDir()
			c, f := OpenCache(filepath.Join(dir, "cache")), File{Path: write(t, dir, "model", "abc"), Cacheable: true}
			first := pin(t, Options{Cache: c}, f)[0]
			tc.then(c, &f, c.entry(first.StatKey))
			second := pin(t, Options{Cache: c}, f)[0]
			content, _ := os.ReadFile(f.Path)
			same(t, second.SHA256, Sum(content))
			same(t, []bool{first.Cached, second.Cached, second.ReadAt.Equal(first.ReadAt)}, []bool{false, tc.cached, tc.cached})
		})
	}
}

func TestCacheHasConcurrentUsers(t *testing.T) {
	needUnix(t)
	dir := t.TempDir()
	f := File{Path: write(t, dir, "model", "abc"), Want: Sum([]byte("abc")), Cacheable: true}
	var users sync.WaitGroup
	for range 4 {
		users.Go(func() { same(t, pin(t, Options{Cache: OpenCache(dir)}, f)[0].OK(), true) })
	}
	users.Wait()
	same(t, pin(t, Options{Cache: OpenCache(dir)}, f)[0].Cached, true)
}

func TestRecentWriteGetsNoStatKey(t *testing.T) {
	path := write(t, t.TempDir(), "model", "abc")
	second := time.Now().Truncate(time.Second)
	for ctime, want := range map[time.Time]bool{second.Add(time.Hour): false, second.Add(-time.Minute): true} {
		j := &job{path: path, stat: stat{inode: 1, ctimeNS: ctime.UnixNano()}}
		must(t, j.begin())
		j.file.Close()
		same(t, j.key != "", want)
	}
	if got := (stat{ctimeNS: second.UnixNano()}).settledAt().Sub(second); got <= 2*time.Second {
		t.Errorf("a timestamp in whole seconds is trusted after %v", got)
	}
}

// BenchmarkPinFiles hashes 2 GiB of files in the page cache, in turn with openssl.
func BenchmarkPinFiles(b *testing.B) {
	openssl, err := exec.LookPath("openssl")
	if err != nil {
		b.Skip(err)
	}
	dir, args := b.TempDir(), []string{"dgst", "-sha256"}
	var files []File
	for i, mib := range []int{640, 640, 640, 128} {
		f, err := os.Create(filepath.Join(dir, fmt.Sprint(i)))
		must(b, err)
		block := bytes.Repeat([]byte{byte(i)}, 1<<20)
		for range mib {
			_, err := f.Write(block)
			must(b, err)
		}
		must(b, errors.Join(f.Sync(), f.Close()))
		files, args = append(files, File{Path: f.Name()}), append(args, f.Name())
	}
	b.SetBytes(2 << 30)
	b.ReportAllocs()
	var peer time.Duration
	for b.Loop() {
		pins := pin(b, Options{}, files...)
		b.StopTimer()
		start := time.Now()
		out, err := exec.Command(openssl, args...).Output()
		peer += time.Since(start)
		must(b, err)
		for _, p := range pins {
			same(b, strings.Contains(string(out), p.Path+")= "+p.SHA256.String()), true)
		}
		b.StartTimer()
	}
	b.ReportMetric(peer.Seconds()/b.Elapsed().Seconds(), "x-openssl")
}
