package compare

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/internal/plain"
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/row"
)

// A fact is one thing about what ran. Rows that agree in all of them, and in
// their prompts, are repeats of each other.
type fact struct {
	name string
	of   func(*row.Row) string
}

func facts() []fact {
	return []fact{
		{"kind", func(r *row.Row) string { return r.Kind }},
		{"model", func(r *row.Row) string { return r.Model.Name }},
		{"model digest", modelDigest},
		{"build", build},
		{"flags", flags},
		{"command", commandLine},
		{"settings", settings},
		{"variables", variables},
		{"card", cardNames},
		{"power limit", powerLimits},
		{"driver", driver},
		{"processor", func(r *row.Row) string { return cmp.Or(r.Host.CPUModel, "unknown") }},
		{"residency", func(r *row.Row) string { return string(r.Residency.Verdict) }},
		{"simulated", func(r *row.Row) string { return yesNo(r.Simulated) }},
	}
}

// configuration joins a row's facts.
func configuration(r *row.Row) string {
	return fmt.Sprintf("%q", each.Map(facts(), func(f fact) string { return f.of(r) }))
}

func yesNo(b bool) string {
	if b {
		return "yes"
	}
	return "no"
}

const notPinned = "not pinned"

// pinned gives one digest for all files of some roles, wherever they lay.
func pinned(r *row.Row, roles ...string) string {
	var digests []string
	for _, p := range r.Identity.Pins {
		if slices.Contains(roles, p.Role) && !p.SHA256.IsZero() {
			digests = append(digests, p.SHA256.String())
		}
	}
	slices.Sort(digests)
	switch digests = slices.Compact(digests); len(digests) {
	case 0:
		return notPinned
	case 1:
		return digests[0][:12]
	}
	return fmt.Sprintf("%s (%d files)", identity.Sum([]byte(strings.Join(digests, "\n"))).Short(), len(digests))
}

func modelDigest(r *row.Row) string { return pinned(r, row.RoleModel) }

func build(r *row.Row) string {
	text := strings.TrimSpace(r.Engine.Version + " " + pinned(r, row.RoleEngine, row.RoleLibrary))
	if s := r.Identity.Source; s != nil && s.Tree.Head != "" {
		text += fmt.Sprintf(" commit %.12s", s.Tree.Head)
	}
	return text
}

func flags(r *row.Row) string {
	o := r.Engine.Options
	var words []string
	for _, n := range []struct {
		name  string
		value int
	}{{"ctx", o.ContextTokens}, {"max_tokens", o.MaxTokens}, {"slots", o.Slots}, {"threads", o.Threads}, {string(row.KnobBatch), o.Batch}} {
		if n.value != 0 {
			words = append(words, fmt.Sprintf("%s=%d", n.name, n.value))
		}
	}
	if o.Think {
		words = append(words, "think")
	}
	for _, s := range [][2]string{
		{string(row.KnobThinkLevel), string(o.ThinkLevel)}, {string(row.KnobFlashAttention), string(o.FlashAttention)}, {string(row.KnobKVType), string(o.KVType)},
	} {
		if s[1] != "" {
			words = append(words, s[0]+"="+s[1])
		}
	}
	return cmp.Or(plain.Command(slices.Concat(words, slices.Sorted(slices.Values(o.Env)), o.EngineArgs)), "none")
}

// What every launch draws afresh, and so tells nothing of what ran.
var (
	workFolder = regexp.MustCompile(`[^=]*/benchrow-work-[^/]*`)
	port       = regexp.MustCompile(`(127\.0\.0\.1:|localhost:|--port=)(port-)?[0-9]+`)
	// A published row has an alias for it.
	loopback = regexp.MustCompile(`\bloopback-[0-9]+(~[0-9]+)?`)
)

func steady(r *row.Row, text string) string {
	if text != "" && slices.ContainsFunc(r.Identity.Pins, func(p identity.Pin) bool { return p.Path == text }) {
		return path.Base(text)
	}
	text = loopback.ReplaceAllString(text, "127.0.0.1")
	return port.ReplaceAllString(workFolder.ReplaceAllString(text, "WORK"), "${1}PORT")
}

// commandLine shows what an arm's own options made of the engine's arguments.
func commandLine(r *row.Row) string {
	var words []string
	for i, arg := range r.Engine.Command {
		switch {
		case i == 0:
		case r.Engine.Command[i-1] == "--port":
			words = append(words, "PORT")
		default:
			words = append(words, steady(r, arg))
		}
	}
	return cmp.Or(plain.Command(words), "none")
}

func settings(r *row.Row) string {
	var words []string
	for _, s := range r.Engine.Settings {
		where := strings.HasSuffix(s.Name, "_VISIBLE_DEVICES") || strings.EqualFold(s.Name, "port")
		// A file that is made for one row, such as an imported model's manifest, may name its own folder.
		passing := slices.ContainsFunc(r.Identity.Pins, func(p identity.Pin) bool {
			return p.SHA256.String() == s.Want && workFolder.MatchString(p.Path)
		})
		if !where && !passing {
			// An arm may name a setting in a phrase, which a shell's quotes would garble.
			name := strings.NewReplacer("'s ", "_", " ", "_").Replace(s.Name)
			words = append(words, name+"="+steady(r, s.Want))
		}
	}
	slices.Sort(words)
	config := r.Engine.Config
	for _, word := range slices.Concat(config.EngineArgs, config.Env, config.Options) {
		if !slices.Contains(r.Engine.Options.Env, word) { // those are among the flags
			words = append(words, steady(r, word))
		}
	}
	return cmp.Or(plain.Command(words), "none")
}

// variables gives those that tuned the engine unasked. Which card they select is no difference.
func variables(r *row.Row) string {
	var words []string
	for _, pair := range r.Engine.Variables.Env {
		if name, _, _ := strings.Cut(pair, "="); !strings.HasSuffix(name, "_VISIBLE_DEVICES") {
			words = append(words, steady(r, pair))
		}
	}
	return cmp.Or(plain.Command(words), "none")
}

// eachCard describes the chosen cards by all that the readings before unloading say of each.
func eachCard(r *row.Row, describe func(residency.Card) string) string {
	var cards []string
	for _, uuid := range r.Residency.Cards {
		var seen []string
		for _, p := range r.Posture {
			if card, ok := p.Snapshot.Card(uuid); ok && p.When != row.AfterUnload && describe(card) != "" {
				seen = append(seen, describe(card))
			}
		}
		cards = append(cards, cmp.Or(strings.Join(slices.Compact(seen), " then "), "unknown"))
	}
	slices.Sort(cards)
	return cmp.Or(strings.Join(cards, " + "), "none")
}

func cardNames(r *row.Row) string {
	return eachCard(r, func(c residency.Card) string { return c.Name })
}

func powerLimits(r *row.Row) string {
	return eachCard(r, func(c residency.Card) string {
		if limit := cmp.Or(c.EnforcedPowerLimitWatts, c.PowerLimitWatts); limit != nil {
			return fmt.Sprintf("%g W", *limit)
		}
		return ""
	})
}

func driver(r *row.Row) string {
	for _, p := range r.Posture {
		if p.Snapshot.DriverVersion != "" {
			return p.Snapshot.DriverVersion
		}
	}
	return "none"
}
