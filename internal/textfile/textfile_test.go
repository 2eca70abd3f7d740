package textfile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"unicode/utf16"
	"unicode/utf8"
)

func asUTF16(order binary.AppendByteOrder, text string) string {
	var out []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		out = order.AppendUint16(out, unit)
	}
	return string(out)
}

func TestDecodeGivesOneTextForEveryWayOfSaving(t *testing.T) {
	const want = "a,café\nb,5 €\n"
	for name, saved := range map[string]string{
		"plain":            want,
		"BOM twice":        "\ufeff\ufeff" + want,
		"CRLF and Ctrl-Z":  "a,café\r\nb,5 €\r\n\x1a",
		"CR":               "a,café\rb,5 €\r",
		"CR CR LF":         "a,café\r\r\nb,5 €\r\r\n",
		"Windows-1252":     "a,caf\xe9\nb,5 \x80\n",
		"UTF-16LE":         asUTF16(binary.LittleEndian, "\ufeff"+want),
		"UTF-16BE":         asUTF16(binary.BigEndian, "\ufeff"+want),
		"UTF-16LE, no BOM": asUTF16(binary.LittleEndian, want),
		"UTF-16BE, no BOM": asUTF16(binary.BigEndian, want),
	} {
		if got, err := Decode([]byte(saved)); got != want || err != nil {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
		if guess := Guess("a.csv", []byte(saved)); (guess != "") != (name == "Windows-1252") {
			t.Errorf("%s: the warning is %q", name, guess)
		}
	}
	if got, err := Decode([]byte("```csv\n" + want + "```\n")); got != "\n"+want || err != nil {
		t.Errorf("fenced: got %q, %v", got, err)
	}
}

func TestGuessShowsWhatMayBeGarbled(t *testing.T) {
	for saved, want := range map[string]string{
		"q\r\nGdzie le\xbfy \xa3\xf3d\x9f? \xbf": `from line 2 on, check the characters "¿£óŸ"`, // Windows-1250
		"I\xfe\xfdk":                             `from line 1 on, check the characters "þý"`,   // Windows-1254
	} {
		if got := Guess("/private/a.csv", []byte(saved)); !strings.HasPrefix(got, "a.csv is not UTF-8") || !strings.HasSuffix(got, want) {
			t.Errorf("%q: got %s", saved, got)
		}
	}
}

func TestDecodeRefusesWhatItWouldGarble(t *testing.T) {
	for saved, want := range map[string]string{
		"café\ncaf\xe9":               "line 2: byte 0xE9",
		"q\n\xcf\xf0\xe8\xe2\xe5\xf2": "line 2: byte 0xCF",
		"\xff\xfea\x00b":              "ends inside a character",
		"PK\x03\x04":                  "save the sheet as CSV",
		"\x1f\x8b\x08":                "gzip",
		"GGUF\x03\x00\x00\x00":        "not a text file",
	} {
		if _, err := Decode([]byte(saved)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", saved, err, want)
		}
	}
}

func TestReadIsBounded(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.txt")
	if _, _, err := Read(path, 4); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file: %v", err)
	}
	if err := os.WriteFile(path, []byte("ab\r\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	if got, _, err := Read(path, 4); got != "ab\n" || err != nil {
		t.Errorf("at the limit: %q, %v", got, err)
	}
	for path, want := range map[string]string{path: "limit of 3 bytes", filepath.Dir(path): "a folder", os.DevNull: "a device"} {
		if _, _, err := Read(path, 3); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), path) {
			t.Errorf("%s: got %v, want %s", path, err, want)
		}
	}
}

func TestReadTakesAPipe(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("needs /dev/fd")
	}
	for limit, fits := range map[int64]bool{5: true, 4: false} {
		r, w, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		if _, err := w.WriteString("piped"); err != nil {
			t.Fatal(err)
		}
		w.Close()
		got, _, err := Read(fmt.Sprintf("/dev/fd/%d", r.Fd()), limit)
		r.Close()
		if (got == "piped") != fits || (err == nil) != fits {
			t.Errorf("limit %d: %q, %v", limit, got, err)
		}
	}
}

func TestNearest(t *testing.T) {
	known := []string{"repeats", "max_tokens", "ctx"}
	for typed, want := range map[string]string{"repeat": "repeats", "MaxTokens": "max_tokens", "cxt": "ctx", "remarks": ""} {
		if got, likely := Nearest(typed, known); likely != (want != "") || likely && got != want {
			t.Errorf("%s: got %s, %t", typed, got, likely)
		}
	}
}

func FuzzDecode(f *testing.F) {
	for _, seed := range []string{"a\r\nb", "\xff\xfea\x00", "\x00\x00\xfe\xff\x00\x00\x00a", "caf\xe9", "```\na\n```"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if text, err := Decode(data); err == nil && (!utf8.ValidString(text) || strings.ContainsAny(text, "\r\x00")) {
			t.Fatalf("not clean text: %q", text)
		}
	})
}
