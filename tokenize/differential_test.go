package tokenize

import (
	"encoding/json"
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
	if got := tok.Encode(text, o); !slices.Equal(got, want) {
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
	for i, pre := range strings.Fields(`llama3 llama-v3 llama-bpe falcon3 falcon-h1 lfm2 pixtral dbrx smaug-bpe glm4 qwen2
		deepseek-r1-qwen stablelm2 hunyuan qwen35 gpt-4o llama4 minimax-m2 tekken deepseek-v3 hunyuan-dense
		gpt-2 phi-2 mpt olmo exaone4 smollm starcoder refact command-r exaone default`) {
		t.Run(pre, func(t *testing.T) {
			t.Parallel()
			text := randomText(nil, uint64(i), 5000)
			path := writeFile(t, "pairs.gguf", ggufwrite.Header(pairKeys(pre, repairUTF8(text))))
			compareWithLlama(t, path, must(Open(path)), text, Options{BOS: true, NoParseSpecial: i%2 == 0})
		})
	}
}
