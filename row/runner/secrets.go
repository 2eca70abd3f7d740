package runner

import (
	"regexp"
	"slices"
	"strings"
)

// secrets are the values that must not reach a bundle.
type secrets []string

const hidden = "[secret]"

// secretName matches the flags and variables that carry a credential.
var secretName = regexp.MustCompile(`(?i)(?:[-_]key|[-_]token|secret|password)$`)

// findSecrets looks through arguments and NAME=value pairs.
func findSecrets(args []string, known ...string) secrets {
	found := slices.Clone(known)
	for i, arg := range args {
		arg = strings.TrimPrefix(strings.TrimPrefix(arg, "--engine-arg="), "--env=")
		name, value, joined := strings.Cut(arg, "=")
		if !joined && strings.HasPrefix(name, "-") && i+1 < len(args) && !strings.HasPrefix(args[i+1], "-") {
			value = args[i+1]
		}
		if secretName.MatchString(name) {
			found = append(found, value)
		}
	}
	found = slices.DeleteFunc(found, func(s string) bool { return s == "" })
	slices.SortFunc(found, func(a, b string) int { return len(b) - len(a) })
	return found
}

// hide replaces secrets in free text. One of a few letters would match
// everywhere, and is hidden only where it stands as a whole value.
func (s secrets) hide(text string) string {
	for _, secret := range s {
		switch {
		case len(secret) >= 6:
			text = strings.ReplaceAll(text, secret, hidden)
		case text == secret:
			return hidden
		case strings.HasSuffix(text, "="+secret) && secretName.MatchString(strings.TrimSuffix(text, "="+secret)):
			return strings.TrimSuffix(text, secret) + hidden
		}
	}
	return text
}

func (s secrets) hideAll(list []string) []string {
	out := slices.Clone(list)
	for i := range out {
		out[i] = s.hide(out[i])
	}
	return out
}
