package ollama

import (
	"regexp"
	"slices"
	"strings"
)

// name is a model's name in full: host, namespace, model and tag.
type name [4]string

// defaultName holds the parts that a short name leaves out.
func defaultName() name { return name{"registry.ollama.ai", "library", "", "latest"} }

var namePart = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.:-]*$`)

func parseName(text string) (name, bool) {
	n := defaultName()
	parts := strings.Split(text, "/")
	if len(parts) > 3 {
		return name{}, false
	}
	copy(n[3-len(parts):], parts)
	if model, tag, tagged := strings.Cut(n[2], ":"); tagged {
		n[2], n[3] = model, tag
	}
	if slices.ContainsFunc(n[:], func(part string) bool { return !namePart.MatchString(part) }) {
		return name{}, false
	}
	return n.canonical(), true
}

// canonical undoes the ways in which newer stores spell a host.
func (n name) canonical() name {
	n[0] = strings.NewReplacer("%3A", ":", "%3a", ":").Replace(n[0])
	if strings.EqualFold(n[0], "ollama.com") {
		n[0] = defaultName()[0]
	}
	return n
}

func (n name) equal(other name) bool { return slices.EqualFunc(n[:], other[:], strings.EqualFold) }

// String gives the short form that Ollama shows.
func (n name) String() string {
	parts := n[:3]
	for i := 0; i < 2 && n[i] == defaultName()[i]; i++ {
		parts = parts[1:]
	}
	return strings.Join(parts, "/") + ":" + n[3]
}
