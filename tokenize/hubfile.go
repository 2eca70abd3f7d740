package tokenize

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/benchrow/benchrow/internal/files"
)

// hubName is the file in which a Hugging Face model keeps its tokenizer.
const hubName = "tokenizer.json"

// Limits on a tokenizer.json. Gemma 3's has 32 MiB and 6,415 added tokens.
const (
	maxHubBytes  = 128 << 20
	maxPartBytes = 1 << 20
	maxAdded     = 1 << 18
)

const byteOrderMark = "\uFEFF"

// hubFile returns the tokenizer.json that path is, or that belongs to it.
func hubFile(path string) (file string, isHub bool) {
	has := func(name string) bool { return files.IsRegular(filepath.Join(path, name)) }
	switch ext := filepath.Ext(path); {
	case files.IsDir(path):
		strata := has("token_type.json")
		return filepath.Join(path, hubName), !strata && (has(hubName) || has("tokenizer_config.json"))
	case ext == ".json":
		return path, true
	case ext == ".safetensors":
		return filepath.Join(filepath.Dir(path), hubName), files.IsRegular(path)
	}
	// In Hugging Face's cache, a file is named by its digest.
	f, _, err := files.Open(path)
	if err != nil {
		return "", false
	}
	defer f.Close()
	var first [1]byte
	_, err = f.Read(first[:])
	return path, err == nil && first[0] == '{'
}

func openHub(path string) (*Tokenizer, error) {
	data, err := files.Read(path, maxHubBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w; give the model's %s, which transformers' save_pretrained writes for a model that comes without one", err, hubName)
	} else if err != nil {
		return nil, err
	}
	t, err := parseHub(data, patience)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return t, nil
}

// hubDocument is a tokenizer.json in version 1.0 or 2.0 of the format.
// Truncation and padding are left out, as a server turns them off.
type hubDocument struct {
	Version string    `json:"version"`
	Added   addedList `json:"added_tokens"`
	Model   *hubModel `json:"model"`
	// The parts are decoded once their size is known.
	Normalizer      jsontext.Value `json:"normalizer"`
	PieceNormalizer jsontext.Value `json:"piece_normalizer"`
	PreTokenizer    jsontext.Value `json:"pre_tokenizer"`
	PostProcessor   jsontext.Value `json:"post_processor"`
}

type hubModel struct {
	Type         string    `json:"type"`
	Vocab        tokenList `json:"vocab"`
	Merges       mergeList `json:"merges"`
	Dropout      float64   `json:"dropout"`
	Unknown      *string   `json:"unk_token"`
	Prefix       string    `json:"continuing_subword_prefix"`
	Suffix       string    `json:"end_of_word_suffix"`
	FuseUnknown  bool      `json:"fuse_unk"`
	ByteFallback bool      `json:"byte_fallback"`
	IgnoreMerges bool      `json:"ignore_merges"`
	ByteLevel    bool      `json:"byte_level"`
}

func decodeHub(data []byte) (*hubDocument, error) {
	data = bytes.TrimPrefix(data, []byte(byteOrderMark))
	if bytes.HasPrefix(data, []byte("version https://git-lfs")) {
		return nil, errors.New("this is a Git LFS pointer, not the tokenizer; run `git lfs pull` in its folder")
	}
	var d hubDocument
	// Looking for names that repeat would double the time; the index finds a token that does.
	if err := json.Unmarshal(data, &d, jsontext.AllowDuplicateNames(true)); errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, damaged(errors.New("the file is cut off"))
	} else if err != nil {
		return nil, fmt.Errorf("this is not a whole %s: %.300s; download it again", hubName, err.Error())
	}
	if d.Model == nil {
		return nil, fmt.Errorf(`this is not a %s, as it has no "model"; give the file of that name, or the model's folder`, hubName)
	}
	return &d, nil
}

// each calls item until the array or object that d is at has ended. A null has no items.
func each(d *jsontext.Decoder, limit int, what string, item func() error) error {
	open, err := d.ReadToken()
	if kind := open.Kind(); err != nil || kind == 'n' {
		return err
	} else if kind != '[' && kind != '{' {
		return fmt.Errorf("the %s are no list", what)
	}
	for n := 0; d.PeekKind() != ']' && d.PeekKind() != '}'; n++ {
		if n == limit {
			return fmt.Errorf("it has more than the limit of %d %s", limit, what)
		}
		if err := item(); err != nil {
			return err
		}
	}
	_, err = d.ReadToken()
	return err
}

// packed holds many short strings in one allocation.
type packed struct {
	text []byte
	ends []int32
}

func (p *packed) read(d *jsontext.Decoder) error {
	quoted, err := d.ReadValue()
	start := len(p.text)
	switch {
	case err != nil:
		return err
	case quoted[0] != '"':
		return errors.New("a token is no string")
	case bytes.IndexByte(quoted, '\\') < 0:
		p.text = append(p.text, quoted[1:len(quoted)-1]...)
	default:
		p.text, err = jsontext.AppendUnquote(p.text, quoted)
	}
	if len(p.text)-start > maxTokenBytes {
		return fmt.Errorf("a token has %d bytes, and the limit is %d", len(p.text)-start, maxTokenBytes)
	}
	p.ends = append(p.ends, int32(len(p.text)))
	return err
}

func (p *packed) start(i int) int32 {
	if i == 0 {
		return 0
	}
	return p.ends[i-1]
}

// tokenList is a model's vocab.
type tokenList struct {
	packed
	ids    []int32
	scored bool // it is a Unigram model's
}

func (l *tokenList) UnmarshalJSONFrom(d *jsontext.Decoder) error {
	if *l = (tokenList{scored: d.PeekKind() == '['}); l.scored {
		return d.SkipValue()
	}
	return each(d, maxTokens, "tokens", func() error {
		if err := l.read(d); err != nil {
			return err
		}
		number, err := d.ReadValue()
		if err != nil {
			return err
		}
		id, err := strconv.Atoi(string(number))
		if err != nil || id < 0 || id >= maxTokens {
			return fmt.Errorf("the id %.20s is no whole number below the limit of %d", number, maxTokens)
		}
		l.ids = append(l.ids, int32(id))
		return nil
	})
}

// byID returns the tokens, with "" for an id that none has.
func (l *tokenList) byID() ([]string, error) {
	all, size := string(l.text), int32(0)
	for _, id := range l.ids {
		size = max(size, id+1)
	}
	tokens := make([]string, size)
	for i, id := range l.ids {
		if tokens[id] != "" {
			return nil, fmt.Errorf("two tokens have the id %d", id)
		}
		tokens[id] = all[l.start(i):l.ends[i]]
	}
	return tokens, nil
}

// mergeList holds the left and then the right token of each merge. A file has
// them as a pair, or as one string with a space between.
type mergeList struct{ packed }

func (l *mergeList) UnmarshalJSONFrom(d *jsontext.Decoder) error {
	*l = mergeList{}
	half := func() error { return l.read(d) }
	return each(d, maxMerges, "merges", func() (err error) {
		n := len(l.ends)
		if d.PeekKind() == '[' {
			err = each(d, 2, "tokens in a merge", half)
		} else if err = half(); err == nil {
			start := int(l.start(n))
			if i := bytes.IndexByte(l.text[start:], ' '); i >= 0 {
				l.text = append(l.text[:start+i], l.text[start+i+1:]...)
				l.ends = append(l.ends[:n], int32(start+i), int32(len(l.text)))
			}
		}
		if err == nil && len(l.ends) != n+2 {
			return fmt.Errorf("merge %d is not two tokens", n/2)
		}
		return err
	})
}

type addedList []addedToken

func (l *addedList) UnmarshalJSONFrom(d *jsontext.Decoder) error {
	*l = nil
	return each(d, maxAdded, "added tokens", func() error {
		*l = append(*l, addedToken{})
		return json.UnmarshalDecode(d, &(*l)[len(*l)-1])
	})
}
