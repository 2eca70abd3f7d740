package tokenize

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/internal/gguf/ggufwrite"
	"github.com/benchrow/benchrow/internal/test/testenv"
)

// randomText joins n pieces chosen to meet at the edges of the split rules. It
// avoids the bytes on which llama.cpp aborts. The tokenizer may be nil.
func randomText(tok *Tokenizer, seed uint64, n int) string {
	atoms := []string{
		" ", " ", " ", "  ", "\n", "\r\n", "\n\n", "\t", "\v", "\u00a0", "\u0085", "\u2028", "\u3000", "\x1c", "\u200b", "\ufeff", "\x00",
		"the", "Hello", "HTTP", "camelCase", "É", "é", "ß", "ǅ", "ſ", "Привет", "你好", "龦", "かな", "・", "한글", "हिन्दी", "ไทย", "\u0301",
		"'s", "'S", "'ll", "'Re", "'vE", "'", "1", "42", "12345", "½", "٣", "/", "~", "...", "😀", "▁",
		"\U0002EBF0", "\U0002EE5D", "\U0002EE5E", "\u2ffc", "\u31ef", "\u1c89", "\U0001FAE9",
		"\xff", "\x80!", "\xc3!", "\xe2\x82 ", "\xf0\x9f.", "\xc1\x81", "\xe0\x80\xaf", "\xed\xa0\x80", "</s>", "<|end|>", "<|im_", "<PRE>", "[PAD]",
		" <mask>", "\n\n\n", "     ", "1234567", "'ſ", "。", "！", "(", "|", "`", "ㄅ", "ꩠ", "\U00020000", "IMGIMGABZ", "<sentinel:1>", "two words",
	}
	var specials []string
	for id := 0; tok != nil && id < len(tok.vocab.Tokens); id++ {
		if tok.vocab.Types[id].special() {
			specials = append(specials, tok.vocab.Tokens[id])
		}
	}
	r := rand.New(rand.NewPCG(seed, 0))
	var b strings.Builder
	for range n {
		switch roll := r.IntN(20); {
		case roll == 0 && specials != nil:
			b.WriteString(specials[r.IntN(1+r.IntN(len(specials)))])
		case roll < 4:
			b.WriteByte(byte(r.IntN(128)))
		case roll < 7:
			b.WriteRune(r.Int32N([]int32{0x3200, 0x10000, 0x20000, 0x110000}[r.IntN(4)]))
		default:
			b.WriteString(atoms[r.IntN(len(atoms))])
		}
	}
	return b.String()
}

func compareWithLlama(t *testing.T, model string, tok *Tokenizer, text string, o Options) {
	t.Helper()
	args := []string{"-m", model, "--ids", "--log-disable", "--no-escape", "-f", writeFile(t, "text", []byte(text))}
	if !o.BOS {
		args = append(args, "--no-bos")
	}
	if o.NoParseSpecial {
		args = append(args, "--no-parse-special")
	}
	out, err := exec.CommandContext(t.Context(), testenv.Tool(t, "llama-tokenize"), args...).Output()
	var want []int32
	if err != nil || json.Unmarshal(out, &want) != nil {
		t.Fatalf("llama-tokenize: %v: %.200s", err, out)
	}
	sameIDs(t, tok, tok.Encode(text, o), want)
}

func sameIDs(t *testing.T, tok *Tokenizer, got, want []int32) {
	t.Helper()
	if !slices.Equal(got, want) {
		i := 0
		for i < min(len(got), len(want)) && got[i] == want[i] {
			i++
		}
		around := func(ids []int32) (pieces []string) {
			for _, id := range ids[max(i-4, 0):min(i+5, len(ids))] {
				pieces = append(pieces, string(tok.appendPiece(nil, id)))
			}
			return pieces
		}
		t.Errorf("ids differ at %d:\n got %+q\nwant %+q", i, around(got), around(want))
	}
}

// pairKeys is a vocabulary that merges every pair of bytes in text, so a word
// boundary in the wrong place changes the ids. No merge leads to "the".
func pairKeys(pre, text string) map[string]any {
	tokens := []string{"the", "</s>", "<|end|>", "<|return|>", "<|call|>", "<PRE>", "[PAD]"}
	for b := range 256 {
		tokens = append(tokens, string(appendMapped(nil, string([]byte{byte(b)}))))
	}
	var merges []string
	var seen pairSet
	for i := 1; i < len(text); i++ {
		if !seen.has(text[i-1], text[i]) {
			seen.add(text[i-1], text[i])
			left, right := string(appendMapped(nil, text[i-1:i])), string(appendMapped(nil, text[i:i+1]))
			tokens, merges = append(tokens, left+right), append(merges, left+" "+right)
		}
	}
	return map[string]any{
		"general.architecture": "llama", keyPrefix + "model": "gpt2", keyPrefix + "pre": pre,
		keyPrefix + "tokens": tokens, keyPrefix + "merges": merges,
	}
}

func TestEveryPreTokenizerAgainstLlama(t *testing.T) {
	// The pinned build does not know these.
	newer := strings.Fields(`glm5 domyn-edge hy_v4 mellum2 cohere2moe domyn-small talkie inkling2 granite-embed-multi-97m granite-embed-multi-311m
		tekken-num3 nemotron-3.5-embed laguna minicpm5 k2-horizon ufakzeka flint spark2_5 raon zonos3 whitespace soprano mmbert`)
	for i, rule := range namedRules() {
		for j, pre := range strings.Fields(rule.names) {
			t.Run(pre, func(t *testing.T) {
				t.Parallel()
				// The first name of a rule tries the rule, and the others that they have it.
				text := randomText(nil, uint64(100*i+j), map[bool]int{true: 5000, false: 600}[j == 0])
				keys := pairKeys(pre, repairUTF8(text))
				if rule.traits&characters != 0 {
					keys = characterKeys(pre, repairUTF8(markSpaces(text, false)))
				}
				tokens := append(keys[keyPrefix+"tokens"].([]string), "<mask>")
				keys[keyPrefix+"tokens"], keys[keyPrefix+"token_type"] = tokens, append(slices.Repeat([]int32{int32(Normal)}, len(tokens)-1), int32(UserDefined))
				keys[keyPrefix+"bos_token_id"] = uint32(1)
				path := writeFile(t, "pairs.gguf", ggufwrite.Header(keys))
				tok := must(Open(path))
				if slices.Contains(newer, pre) {
					if tok.Count(text) == 0 || tok.Err() != nil {
						t.Error("no tokens:", tok.Err())
					}
					return
				}
				compareWithLlama(t, path, tok, text, Options{BOS: true, NoParseSpecial: (i+j)%2 == 1})
			})
		}
	}
}

// characterKeys is pairKeys for a vocabulary that spells its tokens as text.
func characterKeys(pre, text string) map[string]any {
	keys := pairKeys(pre, "")
	tokens, merges := []string{"</s>", "\n\n\n"}, []string{}
	for b := range 256 {
		tokens = append(tokens, fmt.Sprintf("<0x%02X>", b))
	}
	seen, last := map[string]bool{}, ""
	for _, r := range strings.ReplaceAll(text, "\x00", "") {
		if next := string(r); last != "" && !seen[last+next] {
			seen[last+next], tokens, merges = true, append(tokens, last+next), append(merges, last+" "+next)
		}
		last = string(r)
	}
	keys[keyPrefix+"tokens"], keys[keyPrefix+"merges"] = tokens, merges
	return keys
}

// The pinned llama.cpp does not know these rules, so their words are spelt out.
func TestNewerPreTokenizers(t *testing.T) {
	for pre, want := range map[string]string{
		"talkie":             "HTTP| camel|Case's| हिन्दी| |123|4",
		"tekken-num3":        "It|'s| |1|234|567|/\n",
		"nemotron-3.5-embed": "a|[b| |1|2",
		"laguna":             "a|.|\n\n|b| |1|2",
		"minicpm5":           "a|  |123|4",
		"k2-horizon":         "می\u200cروم| |123|4",
		"ufakzeka":           "Ankara|'da| |1|2",
		"flint":              "camelCase's|你好|123|4| ~!\n",
		"spark2_5":           "a| ...|\n|\n|1|2|.b",
		"raon":               "two words| 你好| |1|234",
		"zonos3":             "two words|...\n|123|4",
		"whitespace":         "a.b|  |c",
		"soprano":            "it|'|s| |1|2",
		"mmbert":             "▁a|▁b|\n\n|▁c",
	} {
		text := cmp.Or(map[string]string{"nemotron-3.5-embed": "a[\u200cb 12", "soprano": "It's \t12", "mmbert": "a▁b\n\nc"}[pre], strings.ReplaceAll(want, "|", ""))
		rule, _ := findPreTokenizer(pre)
		w := newEncoder(small(""), len(text)).walk
		w.alphabet = llamaAlphabet()
		var words []string
		w.chain(rule.stages, func(word string) { words = append(words, word) })(text)
		if got := strings.Join(words, "|"); got != want {
			t.Errorf("%s: got %q, want %q", pre, got, want)
		}
	}
}
