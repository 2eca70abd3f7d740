// Package hubmodel finds a Hugging Face model on this machine. Where one was
// given and a GGUF file is needed, it says how to get from one to the other.
package hubmodel

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/internal/files"
	"github.com/benchrow/benchrow/internal/plain"
)

const importing = "run `ollama create NAME` in that folder. Then `ollama-row --model NAME` measures it, " +
	"and the FROM line of `ollama show --modelfile NAME` names a GGUF file for the other commands"

// serving names the command that measures a model as it is.
func serving(model string) string {
	return "`" + plain.Command([]string{"openai-row", "--model", model, "--server", "transformers"}) + "` (or vllm, sglang, mlx) measures it as it is"
}

// Explain puts an account of what model is in the place of err's message, if
// there is one to give. err is the failure to open model, and stays wrapped.
func Explain(model string, err error) error {
	if text := Folder(model); text != "" {
		return explained{text, err}
	}
	if text := Name(model); text != "" {
		return explained{fmt.Sprintf("there is no file %s. %s", model, text), err}
	}
	return err
}

type explained struct {
	text string
	err  error
}

func (e explained) Error() string { return e.text }
func (e explained) Unwrap() error { return e.err }

// Folder says what to do with a downloaded repository, given as its folder, as
// its folder in the hub's cache, or as a safetensors file. For any other path it gives "".
func Folder(path string) string {
	dir, kind := path, "a Hugging Face model folder"
	if _, err := os.Stat(path); err == nil && filepath.Ext(path) == ".safetensors" {
		dir, kind = filepath.Dir(path), "a file of a Hugging Face model folder"
	}
	find := func(pattern string) []string {
		here, _ := fs.Glob(os.DirFS(dir), pattern) // the patterns are well-formed
		cached, _ := fs.Glob(os.DirFS(dir), "snapshots/*/"+pattern)
		found := append(here, cached...)
		for i, name := range found {
			found[i] = filepath.Join(dir, name)
		}
		return found
	}
	if path == "" {
		return ""
	}
	if files := find("*.gguf"); len(files) > 0 && dir == path {
		return fmt.Sprintf("%s is a folder; name a GGUF file in it, such as %s", path, files[0])
	}
	weights := find("*.safetensors")
	switch {
	case len(weights) == 0 && len(find("config.json"))+len(find("tokenizer_config.json")) == 0:
		return ""
	case len(weights) == 0:
		return fmt.Sprintf("%s is %s, with neither a GGUF file nor safetensors weights in it; get a GGUF file of the model", path, kind)
	case slices.ContainsFunc(weights, files.IsLink):
		return fmt.Sprintf("%s is %s, not a GGUF file. %s. Ollama can convert it, but refuses its links: copy it with `%s`, and %s",
			path, kind, serving(path), plain.Command([]string{"cp", "-rL", filepath.Dir(weights[0]), "FOLDER"}), importing)
	}
	return fmt.Sprintf("%s is %s, not a GGUF file. %s. To have Ollama convert it, %s", path, kind, serving(path), importing)
}

var (
	repository = regexp.MustCompile(`^(\w[\w.-]*/\w[\w.-]*)$`)
	address    = regexp.MustCompile(`^(?:hf://|(?:https?://)?(?:www\.)?(?:huggingface|hf)\.co/)(\w[\w.-]*/\w[\w.-]*)`)
	tagged     = regexp.MustCompile(`(?i)^(\w[\w.-]*/\w[\w.-]*gguf):\w+$`)
)

// Name says what to do with what reads like a repository's name or address.
// For anything else, and for what is more likely a mistyped path, it gives "".
func Name(text string) string {
	first, _, _ := strings.Cut(text, "/")
	if _, err := os.Stat(first); err == nil {
		return ""
	}
	for _, form := range []*regexp.Regexp{repository, address, tagged} {
		switch m := form.FindStringSubmatch(text); {
		case m == nil || strings.EqualFold(filepath.Ext(m[1]), ".gguf"):
		case strings.Contains(strings.ToLower(text), "gguf"):
			return "It reads like the name of a Hugging Face repository, and benchrow never downloads: get one of its GGUF files, and give that file's path"
		default:
			return fmt.Sprintf("It reads like the name of a Hugging Face model, and benchrow never downloads: get it with `hf download %s --local-dir FOLDER`. %s. To have Ollama convert it, %s", m[1], serving("FOLDER"), importing)
		}
	}
	return ""
}
