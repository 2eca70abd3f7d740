package workload

import (
	"slices"
	"strings"
	"unicode"

	"github.com/benchrow/benchrow/internal/jsontree"
)

// What the last word of a column's name says of it, if the column has no purpose.
var (
	noteWords = strings.Fields(`explanation rationale reason reasoning justification analysis solution cot cotcontent trace hint feedback comment note remark
		canary license meta metadata other output response reply completion pred prediction`)
	// A column with such a name is a note as long as it is short.
	tagWords = strings.Fields(`id uid uuid idx ind index no nr unnamed name title type kind class category subcategory subject topic domain subdomain field
		tag level difficulty grade year date time split source src url link author language lang locale version task dataset set info reference
		point score weight length token`)
	askedWords = strings.Fields(`passage context premise hypothesis article story paragraph document sentence text body scenario background instruction input
		code choice option ending`)
)

// nameIn reports whether a key, or its last word, is one of words or its plural.
func nameIn(words []string, key string) bool {
	key = key[:min(len(key), 64)]
	all := strings.FieldsFunc(key, func(r rune) bool { return !unicode.IsLetter(r) })
	if len(all) == 0 {
		return false
	}
	last := all[len(all)-1]
	hump := last[max(strings.LastIndexFunc(last, unicode.IsUpper), 0):]
	return slices.ContainsFunc([]string{key, last, hump}, func(word string) bool {
		word = foldKey(word)
		return slices.Contains(words, word) || slices.Contains(words, strings.TrimSuffix(word, "s"))
	})
}

// A remark is what a column's name says of it.
type remark int

const (
	unknownName remark = iota
	tagName
	noteName
)

func remarkOf(key string, c column) remark {
	switch {
	case c.displaced:
	case c.purpose != forNothing, nameIn(noteWords, key):
		return noteName
	case nameIn(tagWords, key):
		return tagName
	}
	return unknownName
}

// excuses reports whether a value can be left out on the strength of its column's name.
func (r remark) excuses(v *jsontree.Value) bool {
	const longestTag = 15 // words
	return r == noteName || r == tagName && words(v.Text) <= longestTag
}

// mayBeAsked reports whether a value without a purpose may be part of what is asked, which must not be dropped unseen.
func mayBeAsked(v *jsontree.Value, c column) bool {
	return c.displaced || nameIn(askedWords, v.Key) && (len(v.Items) > 0 || words(v.Text) > 1) || isProse(v)
}

func isProse(v *jsontree.Value) bool {
	n, text := words(v.Text), strings.TrimSpace(v.Text)
	return n >= 6 || n >= 3 && strings.TrimRight(text, ".?!。") != text || slices.ContainsFunc(v.Items, isProse)
}

// words counts the words at the start of a text. In scripts without spaces, two characters count as one.
func words(text string) int {
	text = text[:min(len(text), 400)]
	unspaced := 0
	for _, r := range text {
		if r > unicode.MaxLatin1 && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai) {
			unspaced++
		}
	}
	return max(len(strings.Fields(text)), unspaced/2)
}

// isEmpty reports whether a value says nothing.
func isEmpty(v *jsontree.Value) bool {
	return v == nil || v.Kind == jsontree.Null || strings.TrimSpace(v.Text) == "" && !slices.ContainsFunc(v.Items, func(m *jsontree.Value) bool { return !isEmpty(m) })
}
