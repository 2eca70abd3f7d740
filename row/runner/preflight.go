package runner

import (
	"cmp"
	"context"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/sandbox"
)

const (
	mib = 1 << 20
	gib = 1 << 30
)

// preflight makes every observation that needs no engine, and only then asks
// whether the row may go on, so that all failures are listed at once.
func (s *supervisor) preflight(ctx context.Context) error {
	s.epoch = time.Now()
	s.note(row.Event{Start: &row.Start{
		Schema: row.JournalSchema, Rules: row.RulesVersion, ID: s.spec.ID, Kind: s.plan.Kind, Label: s.spec.Label, Simulated: s.plan.Simulated,
		Require: s.spec.Require, Thresholds: s.spec.Thresholds, Host: identity.ReadHost(), WorkDir: s.folder.path,
		LeastPauseSeconds: leastPause.Seconds(),
		Harness:           row.Harness{Program: identity.Self(), Command: s.secrets.hideAll(s.options.Command)},
	}}, row.Event{Plan: new(s.planned())})
	s.enter(row.PhasePreflight)
	s.finding(slices.Concat(s.plan.Findings, s.work.findings, s.early)...)
	s.noteUnlocked()

	if err := s.pin(ctx, row.AtStart, s.files); err != nil {
		return err
	}
	s.readSource(ctx, row.AtStart)
	s.note(row.Event{Cards: s.machine.describe()})
	cards := s.posture(ctx, row.AtStart, "")
	s.note(row.Event{Demand: s.demand(cards)})
	if why := s.lowMemory(); why != nil {
		s.finding(why.finding)
	}
	for _, card := range cards.Cards {
		if why := s.tooHot(card); why != nil && s.machine.locks.held[card.UUID] {
			s.finding(why.finding)
		}
	}

	// The sandbox that the engine gets makes its own proofs; the trial's count only if there will be none.
	unheld := func(p sandbox.Proof) bool { return s.spec.requires(row.Requirement(p.Fence)) && !p.Holds() }
	if len(s.probed) > 0 && (s.writer == nil || slices.ContainsFunc(s.probed, unheld)) {
		s.note(row.Event{Fences: &row.Fences{When: row.AtStart, Proofs: s.probed}})
	}
	_, err := s.soFar()
	return cmp.Or(context.Cause(ctx), err)
}

func (s *supervisor) planned() row.Plan {
	spec, plan := &s.spec, s.plan
	p := row.Plan{
		Model: plan.Model, ExpectedGPUBytes: plan.ExpectedGPUBytes, WantsGPU: plan.WantsGPU,
		Options: row.Options{
			ContextTokens: plan.ContextTokens, MaxTokens: spec.MaxTokens, Threads: spec.Threads, Think: spec.Think,
			EngineArgs: s.secrets.hideAll(spec.EngineArgs), Env: s.secrets.hideAll(pairs(spec.Env)),
		},
		Generator: s.work.generator, Salt: s.work.salt, FreshSalt: s.work.freshSalt,
		Groups: s.work.groups(), Spares: s.work.spares(), Reference: s.work.reference, Tasks: s.work.tasks, Ceiling: spec.Ceiling, Guard: spec.Guard,
	}
	if spec.URL != "" {
		p.URL = s.server.base.String()
	} else {
		p.Command, p.Env, p.Options.Slots = s.secrets.hideAll(plan.Command), s.secrets.hideAll(s.environment()), spec.Slots
	}
	for _, j := range s.work.main {
		p.Prompts = append(p.Prompts, j.ask.PromptSHA256)
	}
	return p
}

// environment is all that a launched engine gets.
func (s *supervisor) environment() []string {
	env := map[string]string{
		"PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
		"HOME": s.folder.scratch(), "TMPDIR": s.folder.scratch(), "LANG": "C.UTF-8", "TZ": "UTC",
		"CUDA_DEVICE_ORDER": "PCI_BUS_ID",
	}
	if cards := s.machine.cards; len(cards) > 0 {
		env["CUDA_VISIBLE_DEVICES"] = strings.Join(cards, ",")
	} else if granted, set := os.LookupEnv("CUDA_VISIBLE_DEVICES"); set {
		env["CUDA_VISIBLE_DEVICES"] = granted // a scheduler's grant holds even where the cards cannot be read
	}
	maps.Copy(env, s.plan.Env)
	maps.Copy(env, s.spec.Env)
	return pairs(env)
}

func pairs(env map[string]string) []string {
	var list []string
	for _, name := range slices.Sorted(maps.Keys(env)) {
		list = append(list, name+"="+env[name])
	}
	return list
}

func (s *supervisor) hashing(step string) identity.Options {
	o := identity.Options{Progress: func(done, total int64) {
		s.options.Progress(Progress{Phase: s.phase, Step: step, Done: done, Total: total, Bytes: true})
	}}
	if s.spec.DigestCache {
		o.Cache = identity.OpenCache(identity.DefaultCachePath())
	}
	return o
}

func (s *supervisor) pin(ctx context.Context, when row.Moment, files []identity.File) error {
	pins, err := identity.PinFiles(ctx, files, s.hashing("hashing"))
	if err != nil || len(pins) == 0 {
		return err
	}
	s.pins = append(s.pins, pins...)
	s.note(row.Event{Pins: &row.Pins{When: when, Files: pins}})
	return nil
}

func (s *supervisor) readSource(ctx context.Context, when row.Moment) {
	if s.spec.Source == "" {
		return
	}
	dir := absolute(s.spec.Source)
	tree, err := identity.ReadTree(ctx, dir)
	if err != nil && when == row.AtClose {
		tree, err = identity.ReadTree(ctx, dir) // a Ctrl-C reaches git too
	}
	if err != nil {
		if ctx.Err() == nil {
			s.finding(row.NewFinding(row.CodeTreeDirty, row.Error, "/identity/source", "the source tree could not be read: "+err.Error()))
		}
		return
	}
	source := &row.Source{When: when, Commit: s.spec.Commit, Tree: tree}
	if s.plan.Executable != "" {
		build, err := identity.ReadBuild(s.plan.Executable, dir)
		if err != nil {
			s.finding(row.NewFinding(row.CodeBuildMismatch, row.Error, "/identity/source", "the build tree could not be read: "+err.Error()))
		} else {
			source.Build = &build
		}
	}
	s.note(row.Event{Source: source})
}

func (s *supervisor) posture(ctx context.Context, when row.Moment, workload row.Workload) residency.Snapshot {
	p := s.machine.posture(ctx)
	p.When, p.Workload, p.EnginePIDs = when, workload, s.server.PIDs()
	if len(p.Snapshot.Cards) > 0 || p.UPS != nil || workload == "" {
		s.note(row.Event{Posture: p})
	}
	return p.Snapshot
}

func (s *supervisor) demand(cards residency.Snapshot) *residency.Demand {
	limits := s.spec.Admission
	d := &residency.Demand{
		WeightsBytes: s.plan.Model.WeightsBytes, KV: s.plan.KV, HeadroomBytes: residency.DefaultHeadroomBytes,
		DiskFreeBytes: s.diskFree(), DiskFloorBytes: int64(s.spec.Guard.DiskFloorMiB * mib),
	}
	if limits.HeadroomGiB != nil {
		d.HeadroomBytes = int64(*limits.HeadroomGiB * gib)
	}
	if limits.LineGiB > 0 {
		d.LineBytes = new(int64(limits.LineGiB * gib))
	}
	// A server that already runs may hold the model, and so the memory, by now.
	if s.spec.requires(row.RequireWhole) && s.spec.URL == "" {
		d.FreeBytes = cards.FreeBytes(s.machine.cards)
	}
	return d
}

// diskFree is the lesser of the free space under the bundle and under the scratch folder.
func (s *supervisor) diskFree() *int64 {
	var least *int64
	for _, dir := range []string{s.spec.Out, s.folder.path} {
		if free, ok := freeDisk(dir); ok && (least == nil || free < *least) {
			least = &free
		}
	}
	return least
}
