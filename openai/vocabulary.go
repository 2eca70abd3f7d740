package openai

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/benchrow/benchrow/internal/files"
	"github.com/benchrow/benchrow/internal/gguf"
	"github.com/benchrow/benchrow/row/modelfile"
	"github.com/benchrow/benchrow/row/runner"
	"github.com/benchrow/benchrow/tokenize"
)

// useTokenizer opens the tokenizer at source, and returns the model's trained context if the files there give it.
func (e *engine) useTokenizer(plan *runner.Plan, source string) (trained int, _ error) {
	if source == "" {
		plan.TokenizerError = errors.New("the model's tokenizer was not found on this machine; give it with --tokenizer")
		return 0, nil
	}
	if dir, err := modelfile.HubFolder(source); err == nil && !files.IsRegular(source) {
		source = dir
	}
	plan.Tokenizer, plan.TokenizerError = tokenize.Open(source)
	if plan.TokenizerError != nil && e.spec.Tokenizer != "" {
		return 0, fmt.Errorf("--tokenizer: %w", plan.TokenizerError)
	}
	e.tokenizer, e.source = plan.Tokenizer, source
	trained, e.dialect.ends = readBeside(source)
	return trained, nil
}

// readBeside gives a model's context and end tokens, from its GGUF file or its folder. What is not there is zero.
func readBeside(source string) (trained int, ends []int) {
	if f, err := gguf.Open(source); err == nil {
		if id, ok := f.Uint("tokenizer.ggml.eos_token_id"); ok {
			ends = []int{int(id)}
		}
		return f.Shape().ContextLength, ends
	}
	if !files.IsDir(source) {
		source = filepath.Dir(source)
	}
	type settings struct {
		Context int             `json:"max_position_embeddings"`
		Ends    json.RawMessage `json:"eos_token_id"`
	}
	for _, name := range []string{"generation_config.json", "config.json"} {
		var file struct {
			settings
			Text settings `json:"text_config"`
		}
		data, _ := files.Read(filepath.Join(source, name), maxPageBytes)
		_ = json.Unmarshal(data, &file)
		for _, s := range []settings{file.Text, file.settings} {
			var ids []int
			if json.Unmarshal(s.Ends, &ids) != nil {
				_ = json.Unmarshal(fmt.Appendf(nil, "[%s]", s.Ends), &ids) // a lone id
			}
			trained, ends = cmp.Or(trained, s.Context), append(ends, ids...)
		}
	}
	slices.Sort(ends)
	return trained, slices.Compact(ends)
}

// readTemplate gives the chat template in a model's folder, or "".
func readTemplate(dir string) string {
	var config struct {
		Template string `json:"chat_template"`
	}
	data, _ := files.Read(filepath.Join(dir, "tokenizer_config.json"), maxPageBytes)
	_ = json.Unmarshal(data, &config)
	own, _ := files.Read(filepath.Join(dir, "chat_template.jinja"), maxPageBytes)
	return cmp.Or(string(own), config.Template)
}
