package rowtest

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/benchrow/benchrow/internal/demo/tinymodel"
	"github.com/benchrow/benchrow/internal/test/testenv"
)

// HubTokenizer writes the tiny model's vocabulary as a tokenizer.json, and returns its folder.
func HubTokenizer(t testing.TB) string {
	v := tinymodel.Vocabulary()
	return WriteHubTokenizer(t, v.Tokens, v.Merges)
}

// WriteHubTokenizer writes a byte-level vocabulary as a tokenizer.json with Qwen's normalizer and rule, and returns its folder.
func WriteHubTokenizer(t testing.TB, tokens, merges []string) string {
	t.Helper()
	const rule = `(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+`
	ids := map[string]int{}
	for id, token := range tokens {
		ids[token] = id
	}
	vocab, _ := json.Marshal(ids) // strings and numbers always marshal
	pairs, _ := json.Marshal(merges)
	dir := t.TempDir()
	testenv.Check(t, os.WriteFile(filepath.Join(dir, "tokenizer.json"), fmt.Appendf(nil, `{"version":"1.0","added_tokens":[],"normalizer":{"type":"NFC"},
		"pre_tokenizer":{"type":"Sequence","pretokenizers":[{"type":"Split","pattern":{"Regex":%q},"behavior":"Isolated","invert":false},
			{"type":"ByteLevel","add_prefix_space":false,"trim_offsets":false,"use_regex":false}]},
		"model":{"type":"BPE","vocab":%s,"merges":%s}}`, rule, vocab, pairs), 0o644))
	return dir
}
