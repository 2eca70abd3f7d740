package tokenize

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/internal/test/testenv"
)

func TestAnUnknownRuleStillSpells(t *testing.T) {
	text := strings.NewReplacer("\uFFFD", "", "</s>", "", "<|end|>", "", "<PRE>", "", "[PAD]", "").Replace(strings.ToValidUTF8(randomText(nil, 1, 500), ""))
	_, err := FromMetadata(metadata(pairKeys("unheard-of", text)))
	speller := Speller(err)
	if !errors.Is(err, ErrUnsupported) || speller == nil || !speller.SpellsOnly() || speller.Resplit("gpt-2") != nil {
		t.Fatalf("%v left %v", err, speller)
	}
	fewest := speller.Recount(text)
	for _, pre := range CommonSplits() {
		ids := must(FromMetadata(metadata(pairKeys(pre, text)))).Encode(text, Options{})
		if must(speller.Decode(ids)) != text || fewest.Tokens > len(ids) {
			t.Errorf("%s: %d ids do not spell the text, or are fewer than %+v", pre, len(ids), fewest)
		}
	}
	if ids := speller.Encode(text, Options{}); must(speller.Decode(ids)) != text || len(ids) > len(text)*2/3 {
		t.Errorf("%d ids do not spell the %d bytes in pairs", len(ids), len(text))
	}

	_, err = New(Vocabulary{Model: "rwkv", Tokens: []string{`a\n`, `\xe4\xbd`, `\xa0`, `\\\'"`}})
	if got := must(Speller(err).Decode([]int32{0, 1, 2, 3})); got != "a\n你\\'\"" {
		t.Errorf("RWKV's tokens spell %q", got)
	}
	if _, err = New(Vocabulary{Model: "none"}); !errors.Is(err, ErrUnsupported) || Speller(err) != nil || Speller(nil) != nil {
		t.Errorf("no tokens: %v", err)
	}
}

func TestResplitIsTheVocabularyUnderThatName(t *testing.T) {
	text := randomText(nil, 2, 500)
	own := must(FromMetadata(metadata(pairKeys("tekken", repairUTF8(text)))))
	for _, name := range CommonSplits() {
		want := must(FromMetadata(metadata(pairKeys(name, repairUTF8(text))))).Encode(text, Options{})
		if other := own.Resplit(name); !slices.Equal(other.Encode(text, Options{}), want) || other.Digest() == own.Digest() {
			t.Errorf("%s gives other ids, or the same digest", name)
		}
	}
}

// transformers 5 leaves out the stage that sets digits apart.
func TestTrainedTokenizerWithoutItsDigits(t *testing.T) {
	const text = "a  1\n\n2.  3"
	own := must(Open(testenv.Model(t, "smollm2")))
	if more := own.Resplit("gpt-2").Count(text) - own.Count(text); more != 3 {
		t.Errorf("%d more tokens, want 3", more)
	}
}

func TestHintsChangeNoSpelling(t *testing.T) {
	own := must(FromMetadata(metadata(pairKeys("tekken", repairUTF8(randomText(nil, 2, 500))))))
	unhinted := own.newSpeller()
	unhinted.hints = []hint{opening | wholePiece}
	for seed := range uint64(5) {
		text := randomText(nil, seed, 500)
		if got, want := own.spelling().fewest(text), unhinted.fewest(text); got != want || got >= len(text) {
			t.Errorf("text %d of %d bytes takes %d pieces, and %d without hints", seed, len(text), got, want)
		}
	}
}
