package present

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/sandbox"
)

// SpeedsNote ties the names of the two speeds to those of llama-bench.
const SpeedsNote = "Decode is generation (tg), prefill is prompt processing (pp)."

// Name gives the plain words for a name that is fixed in JSON.
func Name[T ~string](key T) string {
	return cmp.Or(map[string]string{
		"card": "GPU", "cards": "GPUs", "box": "whole machine", "box meter": "whole-machine meter", "residency": "runs on",
		string(sandbox.NetNS): "network namespace", string(sandbox.IPFilter): "IP filter",
	}[string(key)], string(key))
}

// RunsOn says where the model was.
func RunsOn(v residency.Verdict) string {
	return cmp.Or(map[residency.Verdict]string{residency.Whole: "GPU", residency.Partial: "GPU and CPU", residency.CPU: "CPU"}[v], "unknown")
}

// Prompts says where a row's prompts came from, with the digest that rows which asked the same share.
func Prompts(p row.PromptSet) string {
	if p.SHA256.IsZero() {
		return "none"
	}
	return PromptsNamed(p.Generator + " " + p.SHA256.Short())
}

var promptsName = regexp.MustCompile(`^(.*) ([0-9a-f]{12})$`)

// PromptsNamed is [Prompts] for the name that a comparison gives a set, such as "ladder/v1 056c446f6f61".
func PromptsNamed(name string) string {
	m := promptsName.FindStringSubmatch(name)
	switch {
	case m == nil:
		return name
	case strings.HasPrefix(m[1], "ladder/"):
		m[1] = "generated"
	case m[1] == "file":
		m[1] = "from a file"
	}
	return strings.TrimPrefix(m[1]+", digest "+m[2], ", ")
}

// NotLaunched opens the line that [Unproved] fills.
const NotLaunched = "Not proved, as benchrow did not launch the server (--url)"

// Unproved parts the findings of a row that measured a running server. Those that only say what could not be
// proved of it are folded into one list in words. An error is never folded.
func Unproved(findings []row.Finding) (list string, folded, rest []row.Finding) {
	attached := slices.ContainsFunc(findings, func(f row.Finding) bool { return f.Code == row.CodeFenceOpen && f.Severity == row.Info })
	if !attached || slices.ContainsFunc(findings, func(f row.Finding) bool { return f.Code == row.CodeImported || f.Code == row.CodeOwnTimings }) {
		return "", nil, findings
	}
	var things []string
	for _, f := range findings {
		if thing := unproved(f); thing != "" {
			things, folded = each.Once(things, thing), append(folded, f)
		} else {
			rest = append(rest, f)
		}
	}
	return strings.Join(things, ", "), folded, rest
}

func unproved(f row.Finding) string {
	switch {
	case f.Severity == row.Error:
	case f.Code == row.CodeFenceOpen:
		return "network isolation"
	case f.Code == row.CodeUnpinned:
		return "which files ran"
	case f.Code == row.CodeVocabularyUnpinned:
		return "that the tokenizer is the model's"
	case f.Code == row.CodeResidencyUnknown && f.Path == "/residency":
		return "whether it ran on a GPU"
	// With a cure of its own, the finding is about a setting that the user can mend.
	case f.Code == row.CodeSettingUnread && (f.Cure == f.Code.Cure() || f.Path == "/engine/variables"):
		return "some settings"
	}
	return ""
}
