package tokenize

import "cmp"

// mendLibraryKeys corrects what the files of Ollama's library get wrong. Its
// converter writes "default" for a split rule that it does not know, and its
// runners then go by the architecture.
func (v *Vocabulary) mendLibraryKeys(architecture string) {
	if v.Model == "llama" && v.Pre == "gemma4" {
		v.Model = "gemma4"
	}
	if v.Model != "gpt2" || cmp.Or(v.Pre, "default") != "default" {
		return
	}
	switch architecture {
	case "gptoss":
		v.Pre = "gpt-4o"
	case "mistral3":
		v.Pre = "tekken"
	case "llama4", "lfm2":
		v.Pre = architecture
	case "glm4moelite":
		v.Pre = "glm4"
	}
}
