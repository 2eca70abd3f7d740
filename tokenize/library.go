package tokenize

import "cmp"

// mendLibraryKeys corrects what the files of Ollama's library get wrong. Its
// converter writes "default" for a split rule that it does not know, and its
// runners then go by the architecture.
func (v *Vocabulary) mendLibraryKeys(architecture string) {
	if v.Model == "llama" && v.Pre == "gemma4" {
		v.Model = "gemma4"
	}
	if v.Model == "gpt2" && cmp.Or(v.Pre, "default") == "default" {
		meant := map[string]string{"gptoss": "gpt-4o", "mistral3": "tekken", "llama4": "llama4", "lfm2": "lfm2", "glm4moelite": "glm4"}
		if len(v.Tokens) > 128009 && v.Tokens[128009] == "<|eot_id|>" {
			meant["llama"] = "llama-bpe" // it has the vocabulary of Llama 3
		}
		v.Pre = cmp.Or(meant[architecture], v.Pre)
	}
}
