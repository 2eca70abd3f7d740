package main

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"time"

	"github.com/benchrow/benchrow/energy"
	"github.com/benchrow/benchrow/residency"
)

// trace is everything that was read, in a form that can be judged again.
type trace struct {
	Started        time.Time `json:"started"`
	Simulated      bool      `json:"simulated"`
	Card           string    `json:"card"`
	Checks         []check   `json:"checks"`
	NvidiaSMI      string    `json:"nvidia_smi,omitempty"`
	PIDs           []int     `json:"pids,omitempty"`
	AllocatedBytes int64     `json:"allocated_bytes"`

	Before    residency.Snapshot `json:"before"`
	Context   residency.Snapshot `json:"context"`
	Allocated residency.Snapshot `json:"allocated"`
	Working   residency.Snapshot `json:"working"`
	After     residency.Snapshot `json:"after"`

	Sources []energy.Source `json:"sources,omitempty"`
	Samples []energy.Sample `json:"samples,omitempty"`
	// Began is when the load was told to begin, on the samples' clock.
	Began        time.Duration `json:"began_ns,omitempty"`
	Load         energy.Window `json:"load"`
	Rates        []rate        `json:"rates,omitempty"`
	UsageSeconds float64       `json:"usage_s,omitempty"`
}

type check struct {
	Name   string `json:"name"`
	Passed bool   `json:"passed"`
	Detail string `json:"detail"`
}

var (
	uuids = regexp.MustCompile(`[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}`)
	// private matches what a message may quote of the machine: a program's name, or a path other than a device's.
	private = regexp.MustCompile(`"[^"]*" \(pid \d+\)|(^|[\s"'(=])/(?:[^d\s]|d[^e]|de[^v])\S*`)
)

// write leaves out the names of processes and the paths in messages, and numbers the cards anew.
func (t *trace) write(path string) error {
	for _, s := range []residency.Snapshot{t.Before, t.Context, t.Allocated, t.Working, t.After} {
		for _, card := range s.Cards {
			for i := range card.Processes {
				card.Processes[i].Name = ""
			}
		}
	}
	for i, c := range t.Checks {
		t.Checks[i].Detail = private.ReplaceAllString(c.Detail, "$1[redacted]")
	}
	data, err := json.Marshal(t)
	if err != nil {
		return err
	}
	var seen []string
	data = uuids.ReplaceAllFunc(data, func(uuid []byte) []byte {
		if !slices.Contains(seen, string(uuid)) {
			seen = append(seen, string(uuid))
		}
		return fmt.Appendf(nil, "00000000-0000-0000-0000-%012d", slices.Index(seen, string(uuid)))
	})
	return os.WriteFile(path, append(data, '\n'), 0o644)
}

func readTrace(path string) (*trace, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	t := &trace{}
	if err := json.Unmarshal(data, t); err != nil || len(t.Checks) == 0 {
		return nil, fmt.Errorf("%s is no trace that gpucheck wrote", path)
	}
	return t, nil
}

// replay judges the readings again, under today's rules. The checks that rest on none are kept as they were.
func (t *trace) replay() []check {
	t.Load = energy.NewTrace(t.Sources, t.Samples).Window(t.Load.Span, energy.DefaultRules())
	again := map[string]func(*trace) check{
		"context": checkContext, "attribution": checkAttribution, "energy": checkEnergy, "activity": checkActivity, "rates": checkRates, "release": checkRelease,
	}
	checks := slices.Clone(t.Checks)
	for i, c := range checks {
		if judge := again[c.Name]; judge != nil {
			checks[i] = judge(t)
		}
	}
	return checks
}
