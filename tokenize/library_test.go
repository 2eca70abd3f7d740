package tokenize

import (
	"encoding/json"
	"fmt"
	"testing"
)

func TestKeysOfOllamasLibrary(t *testing.T) {
	for _, c := range []struct{ architecture, model, pre, want string }{
		{"gptoss", "gpt2", "default", "gpt2/gpt-4o"},
		{"mistral3", "gpt2", "", "gpt2/tekken"},
		{"gemma4", "llama", "gemma4", "gemma4"},
		{"gemma3", "llama", "default", "llama"},
		{"mistral3", "gpt2", "pixtral", "gpt2/pixtral"},
		{"llama", "gpt2", "default", "gpt2/default"},
	} {
		tok, err := FromMetadata(map[string]json.RawMessage{
			"general.architecture": must(json.Marshal(c.architecture)),
			keyPrefix + "model":    must(json.Marshal(c.model)), keyPrefix + "pre": must(json.Marshal(c.pre)),
			keyPrefix + "tokens": []byte(`["a","b","ab"]`), keyPrefix + "merges": []byte(`["a b"]`), keyPrefix + "bos_token_id": []byte("0"),
		})
		if err != nil {
			t.Errorf("%+v: %v", c, err)
		} else if tok.Family() != c.want {
			t.Errorf("%+v: the family is %s", c, tok.Family())
		}
	}
}

func TestLlama3ThatNamesNoRule(t *testing.T) {
	tokens := make([]string, 128010)
	for id := range tokens {
		tokens[id] = fmt.Sprint(id)
	}
	tokens[128009] = "<|eot_id|>"
	for pre, want := range map[string]string{"": "gpt2/llama-bpe", "default": "gpt2/llama-bpe", "smaug-bpe": "gpt2/smaug-bpe"} {
		keys := pairKeys(pre, "ab")
		keys[keyPrefix+"tokens"] = tokens
		if got := must(FromMetadata(metadata(keys))).Family(); got != want {
			t.Errorf("%q is read as %s", pre, got)
		}
	}
}
