package workload

import (
	"math"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/benchrow/benchrow/internal/jsontree"
	"github.com/benchrow/benchrow/internal/textfile"
)

// foldKey makes "Option A", "option_a" and "optionA" one name.
func foldKey(key string) string {
	const longest = 64
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, key[:min(len(key), longest)])
}

// member finds a key in any spelling. A null counts as absent.
func member(object *jsontree.Value, key string) *jsontree.Value {
	if object.Kind != jsontree.Object {
		return nil
	}
	key = foldKey(key)
	for _, v := range object.Items {
		if v.Kind != jsontree.Null && foldKey(v.Key) == key {
			return v
		}
	}
	return nil
}

// plain returns a scalar's text without what editors and spreadsheets vary:
// line endings, outer spaces, no-break spaces and the composition of accents.
func plain(v *jsontree.Value) (string, error) {
	switch {
	case v == nil || v.Kind == jsontree.Null:
		return "", nil
	case v.Kind == jsontree.Array || v.Kind == jsontree.Object:
		return "", textfile.Errorf(v.Line, "found %s where one piece of text should be", v.Describe())
	}
	blank := func(r rune) bool { return unicode.IsSpace(r) || r == '\u200b' || r == '\ufeff' }
	text := strings.ReplaceAll(textfile.Newlines(v.Text), "\u00a0", " ")
	return norm.NFC.String(strings.TrimFunc(text, blank)), nil
}

// label reads a name or an id, which will be shown on a terminal.
func label(v *jsontree.Value) (string, error) {
	const longest = 200
	text, err := plain(v)
	if len(text) > longest || strings.ContainsFunc(text, unicode.IsControl) {
		return "", mustBe(v, "one line of at most 200 bytes")
	}
	return text, err
}

func tooMany(line int) error {
	return textfile.Errorf(line, "more than the limit of %d entries; use --limit, or split the file", maxEntries)
}

func misspelt(v *jsontree.Value, name string) error {
	return textfile.Errorf(v.Line, "%s is not a known name; did you mean %q?", textfile.Quote(v.Key), name)
}

func mustBe(v *jsontree.Value, what string) error {
	return textfile.Errorf(v.Line, "%s must be %s, not %s", textfile.Quote(v.Key), what, v.Describe())
}

// wholeNumber also reads 4.0, as data frames write a column with gaps.
func wholeNumber(text string) (int, bool) {
	f, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if err != nil || f != math.Trunc(f) || math.Abs(f) > math.MaxInt32 {
		return 0, false
	}
	return int(f), true
}

func tooManyKeys(line int) error {
	return textfile.Errorf(line, "more than the limit of %d different keys", maxColumns)
}

// note adds the key of an unused value to those of its file.
func note(keys map[string]bool, v *jsontree.Value) error {
	if len(keys) == maxColumns {
		return tooManyKeys(v.Line)
	}
	keys[v.Key] = true
	return nil
}
