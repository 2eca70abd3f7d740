package runner

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/row"
)

// secrets are the values that must not reach a bundle.
type secrets []string

const (
	hidden = "[secret]"
	// leastSecret is the length from which a secret is sought in free text.
	leastSecret = 6
)

var (
	// secretName matches the flags and variables that carry a credential.
	secretName = regexp.MustCompile(`(?i)(?:(?:^|[-_])(?:(?:api)?key|token)|secret|password|passwd)$`)
	// urlPassword matches the password in an address, such as a proxy's.
	urlPassword = regexp.MustCompile(`://[^/:@\s]*:([^/@\s]+)@`)
)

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
		if m := urlPassword.FindStringSubmatch(arg); m != nil {
			found = append(found, m[1])
		}
	}
	found = slices.DeleteFunc(found, func(s string) bool { return s == "" })
	slices.SortFunc(found, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	return slices.Compact(found)
}

// hide replaces secrets in free text. One of a few letters would match
// everywhere, and is hidden only where it stands as a whole value.
func (s secrets) hide(text string) string {
	for _, secret := range s {
		switch {
		case len(secret) >= leastSecret:
			text = strings.ReplaceAll(text, secret, hidden)
		case text == secret:
			return hidden
		case strings.Contains(text, ":"+secret+"@"):
			text = strings.ReplaceAll(text, ":"+secret+"@", ":"+hidden+"@")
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

// hideIn covers what an engine read back, which may be its whole environment.
func (s secrets) hideIn(c *row.Claim) {
	c.Version, c.Residency.Detail = s.hide(c.Version), s.hide(c.Residency.Detail)
	c.Settings = slices.Clone(c.Settings)
	for i, setting := range c.Settings {
		hide := func(value string) string { return strings.TrimPrefix(s.hide(setting.Name+"="+value), setting.Name+"=") }
		c.Settings[i].Want = hide(setting.Want)
		if setting.Got != nil {
			c.Settings[i].Got = new(hide(*setting.Got))
		}
	}
	for _, secret := range s {
		if quoted, err := json.Marshal(secret); err == nil && len(secret) >= leastSecret && c.Detail != nil {
			c.Detail = json.RawMessage(secrets{string(quoted[1 : len(quoted)-1]), secret}.hide(string(c.Detail)))
		}
	}
}

// A fingerprint lets a recovery find a secret in a log, though the secret was never stored.
type fingerprint struct {
	First  byte            `json:"first"`
	Length int             `json:"length"`
	Salt   string          `json:"salt"`
	Sum    identity.Digest `json:"sum"`
}

func (s secrets) fingerprints() []fingerprint {
	var prints []fingerprint
	for _, secret := range s {
		if salt := rand.Text(); len(secret) >= leastSecret {
			prints = append(prints, fingerprint{secret[0], len(secret), salt, identity.Sum([]byte(salt + secret))})
		}
	}
	return prints
}

// recognise returns the secrets that occur in text.
func recognise(text string, prints []fingerprint) secrets {
	var found secrets
	for _, p := range prints {
		for i := 0; p.Length > 0 && p.Length <= len(text)-i; i++ {
			if part := text[i : i+p.Length]; part[0] == p.First && identity.Sum([]byte(p.Salt+part)) == p.Sum {
				found = append(found, part)
				break
			}
		}
	}
	return found
}
