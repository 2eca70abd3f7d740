package openai

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/files"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/modelfile"
	"github.com/benchrow/benchrow/row/runner"
)

// splitFlags parts a flag from a value that was typed into the same argument.
func splitFlags(args []string) (words []string) {
	for _, arg := range args {
		if flag, value, ok := strings.Cut(arg, " "); ok && strings.HasPrefix(flag, "-") && !strings.Contains(flag, "=") {
			words = append(words, flag, strings.TrimSpace(value))
		} else {
			words = append(words, arg)
		}
	}
	return words
}

// hasFlag reports whether words hold a flag, in any of the spellings that Python's parsers take.
func hasFlag(words []string, flag string) bool {
	return slices.ContainsFunc(words, func(word string) bool {
		name, _, _ := strings.Cut(word, "=")
		return strings.HasPrefix(name, "--") && strings.ReplaceAll(name, "_", "-") == flag
	})
}

func isGGUF(path string) bool { return strings.EqualFold(filepath.Ext(path), ".gguf") }

// namedPath gives the file or folder that a word names, and what stands before it in the word.
func namedPath(word string) (before, path string) {
	if flag, value, joined := strings.Cut(word, "="); joined && strings.HasPrefix(word, "-") {
		before, word = flag+"=", value
	}
	if path, err := filepath.Abs(word); err == nil && (files.IsRegular(path) || files.IsDir(path) && strings.Contains(word, "/")) {
		return before, path
	}
	return "", ""
}

// pinNamed pins the files and models that words name, such as a script, a template or a draft model, and makes their paths whole.
func pinNamed(plan *runner.Plan, words []string) {
	for i, word := range words {
		before, path := namedPath(word)
		if path == "" {
			continue
		}
		words[i], plan.Inputs = before+path, append(plan.Inputs, path)
		if files.IsRegular(path) {
			plan.Files = append(plan.Files, identity.File{Role: row.RoleInput, Path: path, Cacheable: true})
		} else if m, err := modelfile.OpenHub(path); err == nil {
			plan.Files = append(plan.Files, m.Pins(row.RoleInput)...)
		}
	}
}
