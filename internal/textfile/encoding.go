package textfile

import (
	"bytes"
	"fmt"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

// The encodings in this file are kept because files in them are promised to
// open. Add none: each is one more way to guess wrong.

// Guess returns a warning if the data, which [Decode] accepts, is read by a
// guess at its code page. It shows single characters, since text may be private.
func Guess(path string, data []byte) string {
	if wide, _ := wideEncoding(data); wide != nil || utf8.Valid(data) {
		return ""
	}
	var letters string
	for _, b := range data {
		if r := charmap.Windows1252.DecodeByte(b); b >= utf8.RuneSelf && len(letters) < 20 && !strings.ContainsRune(letters, r) {
			letters += string(r)
		}
	}
	first := bytes.IndexFunc(data, func(r rune) bool { return r >= utf8.RuneSelf })
	return fmt.Sprintf("%s is not UTF-8, and was read as Windows-1252, which is a guess: from line %d on, check the characters %q",
		filepath.Base(path), LineAt(string(data), first), letters)
}

func transcode(data []byte) (string, error) {
	if wide, unit := wideEncoding(data); wide != nil {
		if len(data)%unit != 0 {
			return "", Errorf(0, "UTF-%d text that ends inside a character; it was cut off or added to in another encoding: save it again as UTF-8", unit*8)
		}
		text, err := wide.NewDecoder().Bytes(data)
		return string(text), err
	}
	if utf8.Valid(data) {
		return string(data), nil
	}
	// Beside characters that are plainly UTF-8, a bad byte is damage, and
	// reading the whole as Windows-1252 would garble the good ones.
	if valid := bytes.ToValidUTF8(data, nil); utf8.RuneCount(valid) == len(valid) && !hasForeignWord(data) {
		if text, err := charmap.Windows1252.NewDecoder().String(string(data)); err == nil && !strings.ContainsRune(text, utf8.RuneError) {
			return text, nil
		}
	}
	_, bad, _ := encoding.UTF8Validator.Transform(make([]byte, len(data)), data, true)
	return "", Errorf(LineAt(string(data), bad), "byte 0x%02X is not UTF-8, and the file does not read as Windows-1252 either; save it again as UTF-8", data[bad])
}

// hasForeignWord tells other code pages from Windows-1252: Western text has
// accents here and there, never five in a row.
func hasForeignWord(data []byte) bool {
	run := 0
	for _, b := range data {
		if b < 0xc0 {
			run = 0
		} else if run++; run == 5 {
			return true
		}
	}
	return false
}

// wideEncoding recognises UTF-16 and UTF-32 and gives their unit in bytes.
// Without a byte-order mark it goes by the zero half of ASCII characters, of
// which any structured file has plenty.
func wideEncoding(data []byte) (encoding.Encoding, int) {
	var zeros [2]int
	head := data[:min(len(data), 4096)]
	for i, b := range head {
		if b == 0 {
			zeros[i%2]++
		}
	}
	mostly := func(side int) bool { return zeros[side] > len(head)/16 && zeros[side] > 4*zeros[1-side] }
	little, big := unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	switch {
	case bytes.HasPrefix(data, []byte("\xff\xfe\x00\x00")):
		return utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM), 4
	case bytes.HasPrefix(data, []byte("\x00\x00\xfe\xff")):
		return utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM), 4
	case bytes.HasPrefix(data, []byte("\xff\xfe")):
		return little, 2
	case bytes.HasPrefix(data, []byte("\xfe\xff")):
		return big, 2
	case mostly(1):
		return little, 2
	case mostly(0):
		return big, 2
	}
	return nil, 0
}
