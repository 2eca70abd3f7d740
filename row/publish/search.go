package publish

import (
	"bytes"
	"cmp"
	"index/suffixarray"
	"maps"
	"path"
	"slices"
	"strings"
)

// Every row may bring values of its own, and each is sought in every row. So no
// search here may take longer for there being more values, or more rows.

// needles is a tree of needles by their bytes. It finds them all in one pass over a text.
type needles struct {
	first [256]*branch
	count int
}

type branch struct {
	labels []byte
	next   []*branch // by label
	ends   []match   // the needles that end here, with no place yet
}

// A match is a needle at a place in a text.
type match struct {
	*needle
	rank int // the needle that was added first wins a tie
	at   int
}

func (m match) span() span { return span{m.at + m.keep, m.at + len(m.text), m.value} }

func (b *branch) child(label byte) *branch {
	if i := bytes.IndexByte(b.labels, label); i >= 0 {
		return b.next[i]
	}
	return nil
}

func (t *needles) add(n needle) {
	if n.text == "" {
		return
	}
	b := cmp.Or(t.first[n.text[0]], &branch{})
	t.first[n.text[0]] = b
	for _, label := range []byte(n.text[1:]) {
		if b.child(label) == nil {
			b.labels, b.next = append(b.labels, label), append(b.next, &branch{})
		}
		b = b.child(label)
	}
	// Of the values of one kind that share a spelling, only the first could ever win.
	if !slices.ContainsFunc(b.ends, func(m match) bool {
		return m.kind == n.kind && m.keep == n.keep && m.edges == n.edges && m.mustGo == n.mustGo
	}) {
		b.ends = append(b.ends, match{needle: &n, rank: t.count})
		t.count++
	}
}

// in lists the matches in a text that is in lower case, by rank and then by place.
func (t *needles) in(text string) []match {
	var found []match
	for at := range len(text) {
		for b, to := t.first[text[at]], at+1; b != nil; b, to = b.child(text[to]), to+1 {
			for _, m := range b.ends {
				if m.at = at; m.edges.fits(text, at, to) {
					found = append(found, m)
				}
			}
			if to == len(text) {
				break
			}
		}
	}
	slices.SortStableFunc(found, func(a, b match) int { return a.rank - b.rank })
	return found
}

// A vocabulary is the text that a row has whoever ran it. A name that occurs
// in it is also an ordinary word, and cannot be replaced wherever it stands.
type vocabulary struct {
	fixed      corpus // keys, enums, codes and cures
	hardware   corpus // the names of processors, cards and model families
	models     corpus
	modelFiles corpus // the models without their folders
}

// A corpus gathers texts, and once it is indexed has one on each line.
type corpus struct {
	texts map[string]bool
	lines string
	index *suffixarray.Index
}

func addWord(c *corpus, text string) {
	if c.texts == nil {
		c.texts = map[string]bool{}
	}
	c.texts[lower(text)] = true
}

func (w *vocabulary) index() {
	for model := range w.models.texts {
		addWord(&w.modelFiles, path.Base(model))
	}
	for _, c := range []*corpus{&w.fixed, &w.hardware, &w.models, &w.modelFiles} {
		c.lines = "\n" + strings.Join(slices.Collect(maps.Keys(c.texts)), "\n")
		c.index = suffixarray.New([]byte(c.lines))
	}
}

// has reports whether the needle stands in the corpus, right after a context.
func (c *corpus) has(context string, n needle) bool {
	return slices.ContainsFunc(c.index.Lookup([]byte(context+n.text), -1), func(at int) bool {
		return n.edges.fits(c.lines, at+len(context), at+len(context)+len(n.text))
	})
}

func (w *vocabulary) has(n needle) bool {
	oneWord := only(n.text, letters+digits)
	return w.fixed.has("", n) || (oneWord && w.hardware.has("", n)) ||
		(oneWord && n.kind == kindHost && w.modelFiles.has("\n", n)) || (n.kind == kindEnv && w.models.has("", n))
}
