package tokenize

import (
	"slices"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/internal/demo/tinymodel"
)

func TestPartsChangeNoID(t *testing.T) {
	text := repairUTF8(strings.ReplaceAll(randomText(nil, 7, 4000), "the", "the end"))
	for _, rule := range namedRules() {
		if rule.traits&startsAtSpace == 0 {
			continue
		}
		var whole, parts []string
		w, name := walk{alphabet: llamaAlphabet()}, rule.names
		w.chain(rule.stages, func(word string) { whole = append(whole, word) })(text)
		cuts := 0
		for rest := text; rest != ""; cuts++ {
			cut := nextWord(rest, 0)
			w.chain(rule.stages, func(word string) { parts = append(parts, word) })(rest[:cut])
			rest = rest[cut:]
		}
		if cuts < 20 || !slices.Equal(whole, parts) {
			t.Errorf("%s: %d cuts give %d words, and none give %d", name, cuts, len(parts), len(whole))
		}
	}

	tokenizer := tiny(t, tinymodel.Options{})
	one, four := newEncoder(tokenizer, 0), newEncoder(tokenizer, 0)
	one.inParts(text, 1)
	four.inParts(text, 4)
	if !slices.Equal(one.ids, four.ids) {
		t.Error("four parts give other ids than one")
	}
}
