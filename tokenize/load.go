package tokenize

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"github.com/benchrow/benchrow/internal/gguf"
	"github.com/benchrow/benchrow/internal/hubmodel"
)

const keyPrefix = "tokenizer.ggml."

// Open loads the tokenizer of a GGUF file (of a split model, the first shard),
// of a tokenizer.json or the model folder that holds one, or of a Strata
// tokenizer folder. A GGUF file that is cut off is refused, even if its
// vocabulary is whole.
func Open(path string) (*Tokenizer, error) {
	if file, isHub := hubFile(path); isHub {
		return openHub(file)
	}
	t, err := open(path)
	if err != nil {
		return nil, hubmodel.Explain(path, err)
	}
	return t, nil
}

func open(path string) (*Tokenizer, error) {
	var v Vocabulary
	var err error
	if info, statErr := os.Stat(path); statErr == nil && info.IsDir() {
		v, err = readFolder(path)
	} else {
		var f *gguf.File
		if f, err = gguf.Open(path); err != nil {
			return nil, err
		}
		v, err = readKeys(f)
	}
	var t *Tokenizer
	if err == nil {
		t, err = build(v)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return t, nil
}

// FromMetadata builds a tokenizer from GGUF keys in JSON: the model_info that
// Ollama's /api/show returns when the request sets "verbose".
func FromMetadata(modelInfo map[string]json.RawMessage) (*Tokenizer, error) {
	info := gguf.Info(modelInfo)
	if tokens := string(info[keyPrefix+"tokens"]); tokens == "null" || tokens == "[]" {
		return nil, errors.New(`the metadata leaves out the tokens; ask /api/show with "verbose": true`)
	}
	v, err := readKeys(info)
	if err != nil {
		return nil, err
	}
	// Ollama withholds general.name. Phi-3 is the only SentencePiece model of its architecture.
	if arch, _ := info.String("general.architecture"); v.Name == "" && arch == "phi3" && v.Model == "llama" {
		v.Name = arch
	}
	return build(v)
}

// keyReader reads tokenizer keys and remembers one that holds the wrong kind of value.
type keyReader struct {
	gguf.Metadata
	err error
}

// get returns a key's value, or fallback if the key is absent.
func get[T any](r *keyReader, getter func(string) (T, bool), key string, fallback T) T {
	if !r.Has(keyPrefix + key) {
		return fallback
	}
	v, ok := getter(keyPrefix + key)
	if !ok {
		r.err = fmt.Errorf("%s%s is empty, too large or of the wrong type", keyPrefix, key)
	}
	return v
}

// id returns a token id. One that is absent or out of range gives fallback.
func (r *keyReader) id(key string, tokens int, fallback int32) int32 {
	if id, ok := r.Uint(keyPrefix + key); ok && id < uint64(tokens) {
		return int32(id)
	}
	return fallback
}

// readKeys gathers a vocabulary, with llama.cpp's defaults for absent keys.
func readKeys(m gguf.Metadata) (Vocabulary, error) {
	if !m.Has(keyPrefix + "model") {
		if shard, _ := m.Uint("split.no"); shard > 0 {
			return Vocabulary{}, fmt.Errorf("this is shard %d of a split model, and only the first has the vocabulary; give the file with -00001-of- in its name", shard+1)
		}
		return Vocabulary{}, fmt.Errorf("%w: there is no vocabulary (no %smodel key); give a language model", ErrUnsupported, keyPrefix)
	}
	r := &keyReader{Metadata: m}
	v := Vocabulary{
		Model:  get(r, r.String, "model", ""),
		Pre:    get(r, r.String, "pre", ""),
		Tokens: get(r, r.Strings, "tokens", nil),
	}
	v.Name, _ = m.String("general.name")
	architecture, _ := m.String("general.architecture")
	v.mendLibraryKeys(architecture)
	if types := get(r, r.Uints, "token_type", nil); types != nil {
		v.Types = make([]TokenType, len(types))
		for id, kind := range types {
			v.Types[id] = TokenType(min(kind, uint64(Byte)+1))
		}
	}

	bos, eos := int32(-1), int32(-1)
	pre, known := findPreTokenizer(v.Pre)
	switch v.Model {
	case "llama":
		bos, eos, v.AddBOS = 1, 2, true
		v.Scores = get(r, r.Floats, "scores", nil)
		v.AddSpacePrefix = get(r, r.Bool, "add_space_prefix", true)
	case "gpt2", "gemma4":
		if v.Model == "gpt2" {
			bos, eos, v.AddBOS = 11, 11, pre.has(addsBOS)
		}
		if !m.Has(keyPrefix+"merges") && (known || v.Pre == "") && !pre.has(noMerges) {
			r.err = fmt.Errorf("a BPE vocabulary needs %smerges", keyPrefix)
		}
		v.Merges = get(r, r.Strings, "merges", nil)
	}
	v.BOS, v.EOS = r.id("bos_token_id", len(v.Tokens), bos), r.id("eos_token_id", len(v.Tokens), eos)
	v.AddBOS = get(r, r.Bool, "add_bos_token", v.AddBOS) || v.Model == "gemma4" || v.Model == "gpt2" && pre.has(alwaysBOS)
	v.AddEOS = get(r, r.Bool, "add_eos_token", false)
	for i, role := range fillRoles() {
		for _, key := range role.keys {
			v.fillNamed[i] = v.fillNamed[i] || r.id(key, len(v.Tokens), -1) >= 0
		}
	}
	if r.err != nil {
		return Vocabulary{}, damaged(r.err)
	}
	return v, nil
}
