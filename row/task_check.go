package row

import (
	"fmt"
	"strings"

	"github.com/benchrow/benchrow/identity"
)

// Part is the items of a generated check that ask alike, such as the plain needles of one depth.
type Part struct {
	// Name names it.
	Name string `json:"name"`
	// N counts its items.
	N int `json:"n"`
	// Correct counts those answered rightly.
	Correct int `json:"correct"`
	// Missed names the others: a needle by its position, and a tool call by its number and the step that failed.
	Missed []string `json:"missed,omitempty"`
}

// parts divides a check by its items' ids, which are a part, a slash and a place.
func (t *Task) parts() (parts []Part) {
	if t.Generator == "" {
		return nil
	}
	for _, decision := range t.Decisions {
		name, place, _ := strings.Cut(decision.ID, "/")
		if len(parts) == 0 || parts[len(parts)-1].Name != name {
			parts = append(parts, Part{Name: name})
		}
		p := &parts[len(parts)-1]
		switch p.N++; {
		case decision.Right():
			p.Correct++
		case decision.Failed != "":
			p.Missed = append(p.Missed, fmt.Sprintf("%s (%s)", place, decision.Failed))
		default:
			p.Missed = append(p.Missed, place)
		}
	}
	return parts
}

// GeneratedDigest gives the ItemsSHA256 of a generated check, from the digests of its items' prompts, in order.
func (p TaskPlan) GeneratedDigest(prompts []identity.Digest) identity.Digest {
	text := []byte(p.Generator)
	for i, item := range p.Items[:min(len(p.Items), len(prompts))] {
		text = fmt.Appendf(text, "\n%s %q %q %q", prompts[i], item.Kind, item.Answer, item.Aliases)
	}
	return identity.Sum(text)
}
