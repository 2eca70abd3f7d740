package tinymodel

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/internal/prose"
)

// ChatTemplate is the model's template: ChatML, in Jinja.
const ChatTemplate = "{% for message in messages %}{{ '<|im_start|>' + message['role'] + '\\n' + message['content'] + '<|im_end|>\\n' }}{% endfor %}" +
	"{% if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}{% endif %}"

// Token types, as GGUF numbers them.
const (
	typeNormal  = 1
	typeUnknown = 2
	typeControl = 3
	typeByte    = 6
)

// Vocab is a vocabulary as a GGUF file stores it.
type Vocab struct {
	// Model is "gpt2" for byte-level BPE, or "llama" for SentencePiece.
	Model string
	// Pre names the pre-tokenizer; SentencePiece has none.
	Pre string
	// Tokens is indexed by id.
	Tokens []string
	// Types holds each token's GGUF type.
	Types []int32
	// Merges is "left right" in order of rank; SentencePiece has none.
	Merges []string
	// BOS and EOS are ids. Neither is added to a prompt.
	BOS, EOS int

	ids map[string]int
}

// Words returns the words that the model can emit. Each is one token when it
// follows a space, so text made of " "+word recounts to the number of words.
// Besides these the model emits only the bare letter, A to D, that opens a reply.
func Words() []string {
	return slices.DeleteFunc(prose.Words(), isCapitalized)
}

func isCapitalized(word string) bool { return word[0] <= 'Z' }

// Vocabulary returns the vocabulary of the default model.
func Vocabulary() Vocab { return Options{}.Vocabulary() }

// Vocabulary returns the vocabulary of the model that o describes.
//
// A word is reached from the left, one letter a merge, and by no other route.
// That is what makes a recount of the model's output exact.
func (o Options) Vocabulary() Vocab {
	v := Vocab{Model: "gpt2", Pre: cmp.Or(o.PreTokenizer, "qwen2"), BOS: 1, EOS: 2, ids: map[string]int{}}
	v.add("<unk>", typeUnknown)
	for _, control := range []string{"<s>", "</s>", "<|im_start|>", "<|im_end|>"} {
		v.add(control, typeControl)
	}
	if o.SPM {
		v.Model, v.Pre = "llama", ""
		for b := range 256 {
			v.add(fmt.Sprintf("<0x%02X>", b), typeByte)
		}
		for b := byte(' '); b <= '~'; b++ {
			v.add(v.spell(string(rune(b))), typeNormal)
		}
	} else {
		for b := range 256 {
			v.add(string(printable(byte(b))), typeNormal)
		}
	}
	words := prose.Words()
	for _, word := range words {
		v.addPrefixes(" " + word)
	}
	// A paragraph opens with no space. These merges rank last, so they never
	// cut into a word that has one.
	for _, word := range words {
		if isCapitalized(word) {
			v.addPrefixes(word)
		}
	}
	v.addPrefixes(".\n\n")
	return v
}

func (v *Vocab) add(token string, kind int32) {
	v.ids[token] = len(v.Tokens)
	v.Tokens = append(v.Tokens, token)
	v.Types = append(v.Types, kind)
}

func (v *Vocab) addPrefixes(text string) {
	for end := 2; end <= len(text); end++ {
		token := v.spell(text[:end])
		if _, ok := v.ids[token]; ok {
			continue
		}
		v.add(token, typeNormal)
		if !v.isSPM() {
			v.Merges = append(v.Merges, v.spell(text[:end-1])+" "+v.spell(text[end-1:end]))
		}
	}
}

func (v *Vocab) isSPM() bool { return v.Model == "llama" }

// spell returns ASCII text as the vocabulary writes it.
func (v *Vocab) spell(text string) string {
	if v.isSPM() {
		return strings.ReplaceAll(text, " ", "▁")
	}
	return strings.Map(func(r rune) rune { return printable(byte(r)) }, text)
}

func (v *Vocab) newline() int {
	if v.isSPM() {
		return v.ids["<0x0A>"]
	}
	return v.ids[v.spell("\n")]
}

// printable is byte-level BPE's mapping: the 68 bytes that do not print move,
// in order, to U+0100 onward.
func printable(b byte) rune {
	switch {
	case b <= ' ':
		return 0x100 + rune(b)
	case b >= 127 && b <= 160:
		return 0x100 + 33 + rune(b-127)
	case b == 173:
		return 0x100 + 67
	}
	return rune(b)
}

// WriteStrata writes a BPE vocabulary into dir, which it makes if need be, as
// a Strata tokenizer folder: vocab.json (token to id), merges.txt (a merge a
// line) and token_type.json (an array indexed by id).
func (v Vocab) WriteStrata(dir string) error {
	if v.isSPM() {
		return errors.New("a Strata tokenizer folder holds only a BPE vocabulary")
	}
	vocab, _ := json.Marshal(v.ids) // strings and numbers always marshal
	types, _ := json.Marshal(v.Types)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	return errors.Join(
		os.WriteFile(filepath.Join(dir, "vocab.json"), vocab, 0o644),
		os.WriteFile(filepath.Join(dir, "merges.txt"), []byte(strings.Join(v.Merges, "\n")), 0o644),
		os.WriteFile(filepath.Join(dir, "token_type.json"), types, 0o644),
	)
}
