package tokenize

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/benchrow/benchrow/internal/demo/tinymodel"
	"github.com/benchrow/benchrow/internal/gguf/ggufwrite"
)

func small(name string) *Tokenizer {
	return must(New(Vocabulary{
		Model: "llama", Name: name, BOS: 1, AddBOS: true, AddSpacePrefix: true,
		Tokens: []string{"<unk>", "<s>", "▁", "a", "b", "aa", "ab", "▁a", "<0xFF>", "xy", "yzz", "x", "bbb"},
		Types:  []TokenType{Unknown, Control, Normal, Normal, Normal, Normal, Normal, Normal, Byte, UserDefined, UserDefined, Normal, Normal},
		Scores: []float32{0, 0, 0, 0, 0, -2, -1, -3, 0, 0, 0, 0, 0},
	}))
}

func tiny(t testing.TB, o tinymodel.Options) *Tokenizer {
	path := filepath.Join(t.TempDir(), "tiny.gguf")
	if err := tinymodel.WriteFile(path, o); err != nil {
		t.Fatal(err)
	}
	return must(Open(path))
}

func TestEncode(t *testing.T) {
	for _, c := range []struct {
		why, name, text string
		o               Options
		want            []int32
	}{
		{"BOS on request", "", "", Options{BOS: true}, []int32{1}},
		{"highest score first", "", "aab", Options{}, []int32{7, 6}},
		{"leftmost on a tie", "", "aaa", Options{}, []int32{2, 5, 3}},
		{"byte fallback", "", "\xff", Options{}, []int32{2, 8}},
		{"the longer special claims first", "", "xyzz", Options{}, []int32{2, 11, 10}},
		{"a prefix after a special", "", "<s>a", Options{}, []int32{1, 7}},
		{"only user-defined specials", "", "xy<s>", Options{NoParseSpecial: true}, []int32{9, 2, 0, 0, 0}},
		{"Phi-3 strips", "Phi3", "xy \na", Options{}, []int32{9, 7}},
	} {
		if got := small(c.name).Encode(c.text, c.o); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", c.why, got, c.want)
		}
	}
}

func TestDecode(t *testing.T) {
	if got := must(small("").Decode([]int32{1, 7, 9, 8, 0})); got != " axy\xff" {
		t.Errorf("got %q", got)
	}
	if _, err := small("").Decode([]int32{13}); err == nil {
		t.Error("an id beyond the vocabulary was accepted")
	}
}

func TestRecount(t *testing.T) {
	for text, want := range map[string]Recount{
		"": {}, " a": {1, 1, 2}, "bbb": {3, 1, 3}, "aaab": {2, 2, 4}, "b\uFFFD": {4, 1, 4},
	} {
		if got := small("").Recount(text); got != want {
			t.Errorf("%q: got %+v, want %+v", text, got, want)
		}
	}
}

func TestLongRunsConcurrently(t *testing.T) {
	tok := must(Open(writeFile(t, "pairs.gguf", ggufwrite.Header(pairKeys("gpt-4o", "aa  77AA")))))
	var wg sync.WaitGroup
	for unit, want := range map[string]int{"a": 30_000, "A": 30_000, " ": 30_000, "7": 40_000} {
		wg.Go(func() {
			if got := tok.Recount(strings.Repeat(unit, 60_000)); got.Tokens != want || got.Fewest != 30_000 {
				t.Errorf("a run of %q: got %+v, want %d tokens", unit, got, want)
			}
		})
	}
	wg.Wait()
}

func metadata(keys map[string]any) (info map[string]json.RawMessage) {
	if err := json.Unmarshal(must(json.Marshal(keys)), &info); err != nil {
		panic(err)
	}
	return info
}

func TestDigestFollowsTheVocabularyAlone(t *testing.T) {
	keys := pairKeys("qwen35", "a <b> é")
	file := must(Open(writeFile(t, "pairs.gguf", ggufwrite.Header(keys))))
	if file.Digest() != must(FromMetadata(metadata(keys))).Digest() {
		t.Error("a file and its metadata have different digests")
	}
	slices.Reverse(keys[keyPrefix+"merges"].([]string))
	if file.Digest() == must(FromMetadata(metadata(keys))).Digest() || small("").Digest() == small("phi-3").Digest() {
		t.Error("vocabularies that give different ids share a digest")
	}
}

func TestStrataFolder(t *testing.T) {
	o, dir := tinymodel.Options{PreTokenizer: "qwen35"}, t.TempDir()
	if err := o.Vocabulary().WriteStrata(dir); err != nil {
		t.Fatal(err)
	}
	if must(Open(dir)).Digest() != tiny(t, o).Digest() {
		t.Error("a folder and its model have different digests")
	}
	if err := os.Remove(filepath.Join(dir, "merges.txt")); err != nil {
		t.Fatal(err)
	}
	if _, err := Open(dir); err == nil || !strings.Contains(err.Error(), "no merges.txt") {
		t.Errorf("got %v", err)
	}
}

func TestRefusals(t *testing.T) {
	for _, c := range []struct {
		key         string
		value       any
		want        string
		unsupported bool
	}{
		{"pre", "made-up", `"made-up"`, true},
		{"model", "bert", `"bert"`, true},
		{"tokens", nil, "verbose", false},
		{"tokens", []string{"a", "a"}, "twice", false},
		{"tokens", []string{strings.Repeat("a", maxTokenBytes+1)}, "limit", false},
		{"token_type", []int{1}, "1 token types", false},
		{"merges", 7, "wrong type", false},
	} {
		keys := pairKeys("qwen2", "ab")
		keys[keyPrefix+c.key] = c.value
		_, err := FromMetadata(metadata(keys))
		if err == nil || !strings.Contains(err.Error(), c.want) || errors.Is(err, ErrUnsupported) != c.unsupported {
			t.Errorf("%s: got %v, want %s", c.key, err, c.want)
		}
	}
}

func TestLaterUnicodeIsLeftOut(t *testing.T) {
	table := *llamaAlphabet().classes
	table.keepOnly(unicode.Latin)
	if got := table.skip("aéя", 0, letter); got != len("aé") {
		t.Errorf("the letters end at %d", got)
	}
}

func FuzzEncode(f *testing.F) {
	var all []*Tokenizer
	for _, pre := range []string{"llama3", "qwen35", "gpt-4o", "deepseek-v3", "default"} {
		all = append(all, must(FromMetadata(metadata(pairKeys(pre, randomText(nil, 1, 200))))))
	}
	all = append(all, tiny(f, tinymodel.Options{SPM: true}))
	f.Add("It's 12345  ÉCOLE\r\n你好")
	f.Add("\xf4\x90\x80\x80\xc0\xa0</s>\xe2")
	f.Fuzz(func(t *testing.T, text string) {
		for _, tok := range all {
			back := must(tok.Decode(tok.Encode(text, Options{NoParseSpecial: true})))
			if !utf8.ValidString(text) || strings.Contains(text, spaceMark) {
				continue
			}
			if r := tok.Recount(text); back != text || r.Fewest > r.Tokens {
				t.Fatalf("%s: %q came back as %q, with %+v", tok.Family(), text, back, r)
			}
		}
	})
}

func FuzzLoad(f *testing.F) {
	f.Add(`{"a":0,"b":1,"ab":2}`, "a b\r\n", "[1,1,4]")
	f.Add(`["a","b","ab","<0x20>"]`, `["a b"]`, "[1,1,3,6]")
	f.Fuzz(func(t *testing.T, tokens, merges, types string) {
		use := func(tok *Tokenizer, err error) {
			if err == nil {
				tok.Digest()
				tok.Recount(tokens)
				must(tok.Decode(tok.Encode(merges, Options{BOS: true})))
			}
		}
		if v, err := parseFolder([]byte(tokens), []byte(merges), []byte(types)); err == nil {
			use(New(v))
		}
		for _, model := range []string{`"llama"`, `"gpt2"`, `"gemma4"`} {
			use(FromMetadata(map[string]json.RawMessage{
				keyPrefix + "model": []byte(model), keyPrefix + "tokens": []byte(tokens), keyPrefix + "merges": []byte(merges),
				keyPrefix + "token_type": []byte(types), keyPrefix + "bos_token_id": []byte("0"),
			}))
		}
	})
}
