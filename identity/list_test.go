package identity

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("error %v, want one with %q", err, text)
	}
}

func TestWalk(t *testing.T) {
	needUnix(t)
	t.Chdir(t.TempDir())
	for _, name := range []string{"m/b", "m/a/x", "m/a.txt", "z"} {
		write(t, ".", name, "")
	}
	must(t, errors.Join(os.Symlink("../z", "m/file"), os.Symlink("..", "m/a/loop"), os.Symlink("gone", "m/dangling"), os.Symlink("m", "link")))
	got, err := Walk("z", "missing", "link")
	same(t, got, []string{"z", "link/a.txt", "link/a/x", "link/b", "link/file"})
	same(t, errors.Is(err, fs.ErrNotExist), true)
}

func TestShards(t *testing.T) {
	dir := t.TempDir()
	one, two := write(t, dir, "m-00001-of-00003.gguf", ""), write(t, dir, "m-00002-of-00003.gguf", "")
	_, err := Shards(one)
	wantError(t, err, "m-00003-of-00003.gguf")
	_, err = Shards(two)
	wantError(t, err, "give the first, "+one)
	_, err = Shards(filepath.Join(dir, "none.gguf"))
	same(t, errors.Is(err, fs.ErrNotExist), true)
	for _, want := range [][]string{{one, two, write(t, dir, "m-00003-of-00003.gguf", "")}, {write(t, dir, "whole.gguf", "")}} {
		got, err := Shards(want[0])
		must(t, err)
		same(t, got, want)
	}
}

func TestSumsAgreeWithSha256sum(t *testing.T) {
	needUnix(t)
	if _, err := exec.LookPath("sha256sum"); err != nil {
		t.Skip(err)
	}
	t.Chdir(t.TempDir())
	names := []string{"plain", " two  spaces ", "*star", `back\slash`, "new\nline", "a) = b"}
	var want []Checksum
	for _, name := range names {
		write(t, ".", name, name)
		want = append(want, Checksum{name, Sum([]byte(name))})
	}
	for _, mode := range []string{"--text", "--binary", "--tag"} {
		out, err := exec.Command("sha256sum", append([]string{mode}, names...)...).Output()
		must(t, err)
		got, err := ReadSums(strings.NewReader("\ufeff# a comment\n\n" + strings.ReplaceAll(string(out), "\n", "\r\n")))
		must(t, err)
		same(t, got, want)
		if mode == "--text" {
			var ours bytes.Buffer
			must(t, WriteSums(&ours, want))
			same(t, ours.String(), string(out))
		}
	}
}

func TestReadSumsRefuses(t *testing.T) {
	d := Sum(nil).String()
	for _, tc := range [][2]string{
		{d + "  a\nabc  b\n", "line 2"},
		{d + "\n", "file name"},
		{`\` + d + `  a\q`, "escape"},
		{Digest{}.String() + "  a", "placeholder"},
		{strings.Repeat("x", 1<<20), "32 KiB"},
		{strings.Repeat("#"+strings.Repeat("x", 9999)+"\n", 3400), "32 MiB"},
	} {
		_, err := ReadSums(strings.NewReader(tc[0]))
		wantError(t, err, tc[1])
	}
}

func FuzzReadSums(f *testing.F) {
	d := Sum(nil).String()
	for _, seed := range []string{d + "  a\n", "\ufeff" + d + " *b\r\n", `\` + d + `  a\nb\\`, "SHA256 (a) = " + d} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		sums, err := ReadSums(strings.NewReader(text))
		if err != nil || len(text) > maxSumsLine/4 {
			return
		}
		var out bytes.Buffer
		must(t, WriteSums(&out, sums))
		again, err := ReadSums(&out)
		must(t, err)
		same(t, again, sums)
	})
}

func TestExpect(t *testing.T) {
	needUnix(t)
	dir := t.TempDir()
	a, link := write(t, dir, "a", ""), filepath.Join(dir, "link")
	must(t, os.Symlink("a", link))
	x, y := Sum([]byte("x")), Sum([]byte("y"))
	files := []File{{Role: "model", Path: link}}
	same(t, Expect(files, []Checksum{{"./a", x}, {a, x}, {"a", y}, {"gone", y}}, dir), []File{
		{Role: "model", Path: link, Want: x},
		{Role: "pinned", Path: a, Want: y},
		{Role: "pinned", Path: filepath.Join(dir, "gone"), Want: y},
	})
	same(t, files[0].Want, Digest{})
}

func TestReadBuild(t *testing.T) {
	needUnix(t)
	dir := t.TempDir()
	at := func(name string) string { return filepath.Join(dir, name) }
	write(t, dir, "src/CMakeLists.txt", "")
	must(t, errors.Join(os.Symlink("src", at("alias")), os.Symlink(write(t, dir, "build/bin/engine", ""), at("engine"))))
	write(t, dir, "build/CMakeCache.txt", "// comment\r\nCMAKE_HOME_DIRECTORY:INTERNAL="+at("alias")+"\r\n")
	for _, tc := range []struct {
		exe, source string
		want        BuildMatch
	}{
		{at("engine"), at("src"), BuildMatches},
		{at("engine"), dir, BuildOtherTree},
		{write(t, dir, "release/v1/engine", ""), at("src"), BuildNoTree},
	} {
		b, err := ReadBuild(tc.exe, tc.source)
		must(t, err)
		same(t, b.Match(), tc.want)
	}
	write(t, dir, "build/CMakeCache.txt", "")
	_, err := ReadBuild(at("engine"), at("src"))
	wantError(t, err, "run cmake again")
}

func FuzzCMakeHome(f *testing.F) {
	f.Add("A:BOOL=ON\r\nCMAKE_HOME_DIRECTORY:INTERNAL=/src\r\n")
	f.Fuzz(func(t *testing.T, text string) {
		if home, err := cmakeHome(strings.NewReader(text)); err == nil && (home == "" || !strings.Contains(text, "="+home)) {
			t.Errorf("made up %q", home)
		}
	})
}
