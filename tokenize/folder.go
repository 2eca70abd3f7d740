package tokenize

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/benchrow/benchrow/internal/files"
)

// maxFolderFileBytes bounds each file of a tokenizer folder. Qwen3.5's are a few MiB.
const maxFolderFileBytes = 32 << 20

// readFolder reads the folder that Strata extracts from a model's GGUF file.
// Strata's server reads these three files and always splits by the qwen35 rule.
func readFolder(dir string) (Vocabulary, error) {
	var files [3][]byte
	for i, name := range []string{"vocab.json", "merges.txt", "token_type.json"} {
		var err error
		if files[i], err = readBounded(filepath.Join(dir, name)); errors.Is(err, fs.ErrNotExist) {
			return Vocabulary{}, fmt.Errorf(`the folder has no %s; give a GGUF file, a tokenizer.json, or the folder that "tokenizer" names in Strata's config`, name)
		} else if err != nil {
			return Vocabulary{}, err
		}
	}
	v, err := parseFolder(files[0], files[1], files[2])
	if err != nil {
		return Vocabulary{}, fmt.Errorf("%w; extract the tokenizer folder from the model again", err)
	}
	return v, nil
}

func readBounded(path string) ([]byte, error) {
	f, size, err := files.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if size > maxFolderFileBytes {
		return nil, fmt.Errorf("%s has %d bytes, and the limit is %d MiB; check that the folder is Strata's tokenizer",
			filepath.Base(path), size, maxFolderFileBytes>>20)
	}
	data := make([]byte, size)
	if _, err := io.ReadFull(f, data); err != nil {
		return nil, fmt.Errorf("reading %s: %w", filepath.Base(path), err)
	}
	return data, nil
}

func parseFolder(vocab, merges, types []byte) (Vocabulary, error) {
	v := Vocabulary{Model: "gpt2", Pre: "qwen35"}
	// Entries are counted before any is allocated.
	comma := []byte(",")
	if bytes.Count(vocab, comma) >= maxTokens || bytes.Count(types, comma) >= maxTokens || bytes.Count(merges, []byte("\n")) >= maxMerges {
		return v, fmt.Errorf("the folder has more than the limit of %d tokens or %d merges", maxTokens, maxMerges)
	}

	var ids map[string]int
	if err := json.Unmarshal(vocab, &ids); err != nil {
		return v, fmt.Errorf("vocab.json is not a JSON object of tokens and ids: %w", err)
	}
	v.Tokens = make([]string, len(ids))
	seen := make([]bool, len(ids))
	for token, id := range ids {
		if id < 0 || id >= len(ids) || seen[id] {
			return v, fmt.Errorf("vocab.json does not use each id from 0 to %d once", len(ids)-1)
		}
		v.Tokens[id], seen[id] = token, true
	}

	// Strata writes null here for a model that has no token types.
	if err := json.Unmarshal(types, &v.Types); err != nil {
		return v, fmt.Errorf("token_type.json is not a JSON array of numbers: %w", err)
	}

	for line := range strings.Lines(string(merges)) {
		// A folder that was written on Windows has CRLF.
		line = strings.TrimRight(line, "\r\n")
		if left, right, _ := strings.Cut(line, " "); left == "" || right == "" || strings.Contains(right, " ") {
			return v, fmt.Errorf("line %d of merges.txt is not two tokens with a space between", len(v.Merges)+1)
		}
		v.Merges = append(v.Merges, line)
	}
	if len(v.Merges) == 0 {
		return v, errors.New("merges.txt is empty")
	}
	return v, nil
}
