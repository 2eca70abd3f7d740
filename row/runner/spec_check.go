package runner

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/machine"
	"github.com/benchrow/benchrow/row/workload"
)

// The limits of a spec. Whether all of it together fits a bundle is checked once its prompts are known.
const (
	maxRuns        = 4096
	maxOutput      = 1 << 16
	maxConcurrency = 256
	maxItems       = 20_000
	maxPromptBytes = 512 * mib
	// leastBytesPerToken is a little below what generated prompts take.
	leastBytesPerToken = 4.8
)

// withDefaults returns a copy with every default filled in.
func (s Spec) withDefaults() Spec {
	s, _ = s.withSuite() // check reports it
	switch {
	case len(s.Depths) > 0:
	case s.Demo:
		s.Depths = []int{1024, 2048}
	default:
		s.Depths = []int{512, 4096}
	}
	s.Repeats = cmp.Or(s.Repeats, 6)
	s.MaxTokens = cmp.Or(s.MaxTokens, 256)
	s.ThinkBudget = cmp.Or(s.ThinkBudget, 1024)
	s.Slots = cmp.Or(s.Slots, slices.Max(append(s.Streams(), 1)))
	s.Thresholds = cmp.Or(s.Thresholds, row.DefaultThresholds())
	s.Require = slices.Clone(s.Require)
	s.spellKnobs()
	s.fillSessions()

	g := &s.Guard
	g.HostFloorMiB = cmp.Or(g.HostFloorMiB, 256)
	g.DiskFloorMiB = cmp.Or(g.DiskFloorMiB, 64)
	g.TemperatureC = cmp.Or(g.TemperatureC, 95)
	g.ReadySeconds = cmp.Or(g.ReadySeconds, 900)
	g.SilenceSeconds = cmp.Or(g.SilenceSeconds, 300)
	g.RuntimeSeconds = cmp.Or(g.RuntimeSeconds, 12*3600)
	return s
}

func (s *Spec) requires(r row.Requirement) bool { return slices.Contains(s.Require, r) }

func (s *Spec) wantsFence() bool {
	return s.requires(row.RequireNetNS) || s.requires(row.RequireIPFilter)
}

var validID = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._+-]{0,127}$`)

// Check reports everything that is wrong with a spec in itself, without
// looking at any file. [Run] calls it too.
func (s Spec) Check() error { return s.check(machine.Options{}) }

func (s Spec) check(instruments machine.Options) error {
	_, badSuite := s.withSuite()
	s = s.withDefaults()
	problems := []error{badSuite}
	reject := func(wrong bool, format string, args ...any) {
		if wrong {
			problems = append(problems, fmt.Errorf(format, args...))
		}
	}
	within := func(name string, n, least, most int) {
		reject(n < least || n > most, "%s is %d; it must be from %d to %d", name, n, least, most)
	}
	each := func(name string, list []int, least, most int) {
		for i, n := range list {
			within("one of "+name, n, least, most)
			reject(slices.Contains(list[:i], n), "%s has %d twice; name each once, and use repeats for more runs", name, n)
		}
	}

	reject(s.ID != "" && !validID.MatchString(s.ID), "the id %q cannot name a folder; use letters, digits, dots and hyphens", s.ID)
	each("depths", s.Depths, workload.MinDepth, workload.MaxDepth)
	each("concurrency", s.Concurrency, 1, maxConcurrency)
	within("repeats", s.Repeats, 1, maxRuns)
	within("spares", *cmp.Or(s.Spares, new(0)), 0, maxRuns)
	within("max_tokens", s.MaxTokens, 1, maxOutput)
	within("think_budget", s.ThinkBudget, 1, maxOutput)
	within("slots", s.Slots, 1, maxConcurrency)
	within("ctx", s.ContextTokens, 0, 1<<24)
	within("threads", s.Threads, 0, 4096)
	within("batch", s.Batch, 0, 1<<20)
	s.checkKnobs(reject)
	s.checkTags(reject)
	s.checkSessions(reject)
	s.checkChecks(reject)
	s.checkTraffic(reject)
	s.checkFidelity(reject)
	within("limit", s.Limit, 0, maxItems)
	within("pid", s.PID, 0, 1<<22)
	perRepeat := len(s.Depths)
	for _, n := range s.Concurrency {
		perRepeat += n
	}
	reject(s.Repeats <= maxRuns && perRepeat*s.Repeats > maxRuns, "that is %d runs, and a row holds at most %d; lower repeats, or use a sweep", perRepeat*s.Repeats, maxRuns)
	if !s.NoLadder && s.Prompts == "" {
		var tokens float64
		for _, depth := range s.Depths {
			tokens += float64(depth) * float64(s.Repeats)
		}
		reject(tokens*leastBytesPerToken > maxPromptBytes, "the generated prompts have %.0f tokens, and a row holds at most %d MiB of prompts; lower depths or repeats, or use a sweep", tokens, maxPromptBytes/mib)
	}
	reject(!(s.LeastAccuracy >= 0 && s.LeastAccuracy <= 1), "least_accuracy is %g; give it as a share from 0 to 1", s.LeastAccuracy)
	unscored := len(s.Tasks)+len(s.Checks) == 0
	reject(unscored && s.LeastAccuracy > 0, "least_accuracy applies to tasks and checks, and there are none; add --tasks FILE")
	reject(unscored && s.Limit > 0 && s.Prompts == "" && !s.Fidelity,
		"limit applies to tasks, checks, a prompt file or the recording of a fidelity reference, and there are none; leave out --limit, or add --tasks FILE")
	reject(len(s.Tasks) == 0 && s.Prompts == "" && s.Fields != "", "fields names the columns of a task or prompt file, and there is none; add --tasks FILE or --prompts FILE")
	_, badFields := workload.ParseFields(s.Fields)
	reject(badFields != nil, "%v", badFields)
	reject(s.NoLadder && s.Prompts == "" && !s.Probes && !s.Domains && !s.hasTraffic() && !s.Fidelity && s.FidelityTo == "" && len(s.Checks)+len(s.Tasks)+len(s.Concurrency)+s.Sessions == 0, "without the generated prompts there is nothing to measure; add a workload, such as --probes, --tasks or --sessions")
	reject(s.NoEnergy && len(s.Meter) > 0, "no_energy contradicts meter; drop one of them")
	for _, url := range s.Meter {
		err := machine.CheckURL(url)
		reject(err != nil, "%v", err)
	}
	reject(s.NoEnergy && (s.NUT != "" || s.requires(row.RequireEnergy)), "no_energy contradicts nut and require energy; drop one of them")

	g, c := s.Guard, s.Ceiling
	reject(slices.ContainsFunc([]float64{
		g.GPUCeilingMiB, g.HostFloorMiB, g.DiskFloorMiB, g.TemperatureC, g.ReadySeconds, g.SilenceSeconds, g.RuntimeSeconds,
		c.RoundsPerSecond, c.BandwidthGBPerSecond, float64(c.WindowTokens), s.Admission.LineGiB, *cmp.Or(s.Admission.HeadroomGiB, new(1.0)),
	}, func(v float64) bool { return !(v >= 0 && v <= 1e9) }), "the limits under guard, ceiling and admission must be from 0 to 1e9")

	known := []row.Requirement{row.RequireNetNS, row.RequireIPFilter, row.RequirePristine, row.RequireWhole, row.RequireEnergy}
	for _, r := range s.Require {
		reject(!slices.Contains(known, r), "%q cannot be required; choose among netns, ip_filter, pristine, whole and energy", r)
	}
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		reject(name == "" || strings.ContainsAny(name, "=\x00") || strings.Contains(s.Env[name], "\x00"), "%q is not a variable that can be set", name)
		reject(instruments.Reserves(name), "%s cannot be set for the engine alone, or the sensors would watch other GPUs; use --cards", name)
	}

	reject(s.PID != 0 && s.URL == "", "pid names the process behind a url, and there is none; add --url")
	if s.URL != "" {
		u, err := url.Parse(s.URL)
		reject(err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "" || u.User != nil || u.RawQuery != "",
			"the url must be of the form http://HOST:PORT, or the same with https or a path, and have no user, password or query")
		reject(s.Demo, "a demo launches its own engine; drop --demo or --url")
		reject(len(s.Env)+len(s.EngineArgs) > 0, "env and engine_args cannot reach a server that already runs; drop them, or drop --url")
	}
	return errors.Join(problems...)
}
