package runner

import (
	"crypto/rand"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/secret"
)

// secrets are the values that must not reach a bundle.
type secrets struct{ set secret.Set }

// findSecrets looks through arguments and NAME=value pairs.
func findSecrets(args []string, known ...string) secrets {
	var unwrapped []string
	for _, arg := range args {
		if arg != "--engine-arg" {
			unwrapped = append(unwrapped, strings.TrimPrefix(strings.TrimPrefix(arg, "--engine-arg="), "--env="))
		}
	}
	return secrets{secret.Set{}.With(known...).WithSettings(unwrapped...)}
}

// hide replaces the known secrets in a text.
func (s secrets) hide(text string) string { return s.set.Hide(text) }

// hideSaid covers what an engine wrote, which may give away secrets that nobody passed on.
func (s secrets) hideSaid(text string) string { return s.set.WithFound(text).Hide(text) }

func (s secrets) hideAll(list []string) []string {
	out := slices.Clone(list)
	for i := range out {
		out[i] = s.hide(out[i])
	}
	return out
}

// hideIn covers what an engine read back, which may be its whole environment.
func (s secrets) hideIn(c *Claim) {
	stated := slices.Concat(c.Config.EngineArgs, c.Config.Env, c.Config.Options)
	for _, setting := range c.Settings {
		if stated = append(stated, setting.Name+"="+setting.Want); setting.Got != nil {
			stated = append(stated, setting.Name+"="+*setting.Got)
		}
	}
	s.set = s.set.WithSettings(stated...).WithFound(string(c.Detail))

	c.Version, c.Residency.Detail, c.Detail = s.hide(c.Version), s.hide(c.Residency.Detail), s.set.HideJSON(c.Detail)
	c.Config.EngineArgs, c.Config.Env, c.Config.Options = s.hideAll(c.Config.EngineArgs), s.hideAll(c.Config.Env), s.hideAll(c.Config.Options)
	// Prompts are made from it, so it is kept whole or not at all.
	if c.Ran.RenderedTemplate = s.hide(c.Ran.RenderedTemplate); len(c.Ran.RenderedTemplate) > 64<<10 {
		c.Ran.RenderedTemplate = ""
	}
	c.Settings, c.Lines = slices.Clone(c.Settings), slices.Clone(c.Lines)
	for i, l := range c.Lines {
		c.Lines[i].Text = s.hide(l.Text)
	}
	for i, setting := range c.Settings {
		hide := func(value string) string { return strings.TrimPrefix(s.hide(setting.Name+"="+value), setting.Name+"=") }
		c.Settings[i].Want = hide(setting.Want)
		if setting.Got != nil {
			got := hide(*setting.Got)
			if got == c.Settings[i].Want && *setting.Got != setting.Want {
				got += "~2" // hiding must not turn a mismatch into a match
			}
			c.Settings[i].Got = &got
		}
	}
	c.Findings = slices.Clone(c.Findings)
	for i, f := range c.Findings {
		c.Findings[i].Message = s.hide(f.Message)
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
	for _, value := range s.set.Sought() {
		salt := rand.Text()
		prints = append(prints, fingerprint{value[0], len(value), salt, identity.Sum([]byte(salt + value))})
	}
	return prints
}

// recognise returns the secrets that occur in text.
func recognise(text string, prints []fingerprint) secrets {
	var found []string
	for _, p := range prints {
		for i := 0; p.Length > 0 && p.Length <= len(text)-i; i++ {
			if part := text[i : i+p.Length]; part[0] == p.First && identity.Sum([]byte(p.Salt+part)) == p.Sum {
				found = append(found, part)
				break
			}
		}
	}
	return secrets{secret.Set{}.With(found...)}
}
