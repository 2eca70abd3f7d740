package llamaserver

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/benchrow/benchrow/row"
)

// Settings are what was asked for, beside what was read back.
type Settings []row.Setting

// Add notes a setting, unless want is empty. An empty got was not read back.
func (s *Settings) Add(name, want, got string) {
	switch {
	case want == "":
	case got == "":
		*s = append(*s, row.Setting{Name: name, Want: want})
	default:
		*s = append(*s, row.Setting{Name: name, Want: want, Got: &got})
	}
}

// AddCount is [Settings.Add] for a number above 0.
func (s *Settings) AddCount(name string, want, got int) {
	spell := func(n int) string {
		if n <= 0 {
			return ""
		}
		return strconv.Itoa(n)
	}
	s.Add(name, spell(want), spell(got))
}

// AddBatch notes the tokens of one pass. The server lowers them to its context, which changes nothing.
func (s *Settings) AddBatch(name string, want, got, context int) {
	if context > 0 && got >= context {
		want = min(want, got)
	}
	s.AddCount(name, want, got)
}

// Quantized reports whether values in a cache of this type need flash attention.
func Quantized(t row.KVType) bool { return !slices.Contains([]row.KVType{"", "f16", "bf16", "f32"}, t) }

// CheckCache refuses a type of cached values with which the server would not start.
func CheckCache(values row.KVType, flashAttention row.Switch) error {
	if Quantized(values) && flashAttention == row.Off {
		return fmt.Errorf("a KV cache of %s needs flash attention; turn that on, or keep the cache at f16", values)
	}
	return nil
}

// Levels are the usual levels of reasoning, and all that Ollama knows.
var Levels = []row.ThinkLevel{"low", "medium", "high", "max"}

// Template is what a server makes of [row.TemplateProbe].
type Template struct {
	text  string
	asked row.ThinkLevel
	level row.ThinkLevel // that the text shows
	deaf  bool           // every level gives the same text
}

// ReadTemplate has the probe rendered as the row's requests are. A level acts through the
// prompt alone, so it is read back by rendering the others. render gives "" if it cannot.
func ReadTemplate(think bool, asked row.ThinkLevel, render func(row.ThinkLevel) string) *Template {
	t := &Template{text: render(asked), asked: asked}
	if !think || t.text == "" {
		return t
	}
	var same, other []row.ThinkLevel
	for _, level := range Levels {
		switch text := render(level); text {
		case "":
		case t.text:
			same = append(same, level)
		default:
			other = append(other, level)
		}
	}
	switch {
	case len(other) == 0:
		t.deaf = len(same) > 1
	case asked != "":
		t.level = asked
	case len(same) > 0:
		t.level = same[0]
	}
	return t
}

// Describe adds the template and the level to what ran, and gives the finding for a level without effect.
func (t *Template) Describe(ran *row.Ran) []row.Finding {
	ran.RenderedTemplate, ran.ThinkLevel = t.text, t.level
	if t.asked == "" || !t.deaf {
		return nil
	}
	f := row.NewFinding(row.CodeEnvMismatch, row.Error, "/engine/settings",
		fmt.Sprintf("--think-level %s has no effect: this model's template gives the same prompt at every level", t.asked))
	f.Cure = "Give --think in its place."
	return []row.Finding{f}
}
