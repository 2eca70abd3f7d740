package row

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/energy"
	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/sandbox"
)

// Derive turns a journal into a row, under today's rules. It is pure: it never
// tokenizes and never touches the machine, and the same journal always gives the
// same row. A journal without an end gives an aborted row. The only errors are
// a journal that does not open with its one start event, and [ErrTooNew].
func Derive(journal Journal) (*Row, error) {
	d, err := derive(journal, RulesVersion)
	if err != nil {
		return nil, err
	}
	return d.row, nil
}

// DeriveSoFar derives a row that is still running. void is true if no figure could stand even if it ran to its end.
func DeriveSoFar(journal Journal) (r *Row, void bool, err error) {
	d, err := derive(journal, RulesVersion)
	if err != nil {
		return nil, false, err
	}
	if d.unended {
		d.row.Findings = slices.DeleteFunc(d.row.Findings, func(f Finding) bool { return f.Code == CodeInterrupted })
	}
	return d.row, !d.unended, nil
}

// derive applies one version of the rules.
func derive(journal Journal, rules int) (*deriver, error) {
	o, err := gather(journal)
	if err != nil {
		return nil, err
	}
	if o.start.Rules > RulesVersion {
		return nil, tooNew(o.start.Rules)
	}
	limits := o.start.Thresholds.under(rules)
	d := &deriver{observed: o, rules: rules, limits: limits, row: &Row{
		Schema: Schema, Rules: rules,
		ID: o.start.ID, Kind: o.start.Kind, Label: o.start.Label,
		Simulated: o.simulated, Started: journal[0].Time,
		Require: append([]Requirement{}, o.start.Require...), Thresholds: limits,
		Harness: o.start.Harness, Host: o.start.Host, Model: o.plan.Model, Redacted: o.redacted,
		FencesHeld: []sandbox.Fence{}, Runs: []Run{}, Groups: []Group{}, Findings: []Finding{},
	}}

	// What can void the whole row comes first, so that no figure is made before it is known.
	d.life(journal)
	d.describe()
	if o.imported != nil {
		d.importedRow()
	} else {
		d.pins()
		d.source()
		d.reference()
		d.settings()
		d.fences()
		d.admission()
		d.residency()
		d.ran()
		d.posture()
		d.hostUse()
	}
	if d.unended = !d.imports() && d.row.State != Ended && !d.rowBar.stands(); d.unended {
		d.void(CodeInterrupted, "/state", "the row did not end")
	}

	d.runs()
	d.doubtFirstAnswers()
	d.bodies()
	d.usage()
	d.groups()
	d.needRates()
	d.tellLosses()
	d.sessions()
	d.energy()
	d.tasks()
	d.traffic()
	d.fidelity()
	d.suite()
	d.verdict()
	d.bandwidthUsed()
	d.thinFindings()
	return d, nil
}

// observed is a journal sorted by kind of observation.
type observed struct {
	start     *Start
	plan      Plan
	phase     Phase
	pinSets   []Pins
	sources   []Source
	cards     Cards
	demand    *residency.Demand
	postures  []Posture
	launch    *Launch
	proofs    []Fences
	ready     *energy.Span
	claims    []Claim
	requests  []*Request
	texts     map[identity.Digest]string
	led       []Led
	windows   []Window
	offers    []Offer
	samples   []energy.Sample
	pauses    []energy.Span
	foreign   []Foreign
	hostUses  []HostUse
	caches    []CompileCache
	ram       *RAMUse
	seen      []Finding
	exit      *sandbox.Exit
	end       *Event
	recount   *Recount
	imported  *Imported
	redacted  *Redaction
	simulated bool

	textDigests []identity.Digest // of the texts that were journalled while the engine ran
}

func gather(journal Journal) (*observed, error) {
	if len(journal) == 0 || journal[0].Start == nil {
		return nil, errors.New("the journal does not open with a start event")
	}
	o := &observed{start: journal[0].Start, texts: journal.Texts(), phase: PhasePreflight, simulated: journal[0].Start.Simulated}
	if o.start.Schema != JournalSchema {
		return nil, fmt.Errorf("the journal's format is %q, and this release reads %s; update benchrow", o.start.Schema, JournalSchema)
	}
	for i := range journal[1:] {
		e := &journal[i+1]
		if e.Start != nil {
			return nil, fmt.Errorf("event %d of the journal is a second start", i+2)
		}
		o.take(e)
	}
	for _, c := range o.claims {
		o.simulated = o.simulated || c.Simulated
	}
	for _, s := range o.cards.Sources {
		o.simulated = o.simulated || s.Simulated
	}
	for _, p := range o.postures {
		o.simulated = o.simulated || p.Snapshot.Simulated
	}
	return o, nil
}

// take files every observation of an event, so that none can hide behind another.
func (o *observed) take(e *Event) {
	if e.Plan != nil {
		o.plan = *e.Plan
	}
	if e.Cards != nil {
		o.cards = *e.Cards
	}
	if e.Phase != "" && o.end == nil {
		o.phase = e.Phase
	}
	if e.Request != nil {
		o.requests = append(o.requests, e.Request)
	}
	if e.Text != nil && o.exit == nil && o.end == nil {
		o.textDigests = append(o.textDigests, e.Text.SHA256)
	}
	if e.End != nil && o.end == nil {
		o.end = e
	}
	o.samples = append(o.samples, e.Samples...)
	collect(&o.pinSets, e.Pins)
	collect(&o.sources, e.Source)
	collect(&o.postures, e.Posture)
	collect(&o.proofs, e.Fences)
	collect(&o.claims, e.Claim)
	collect(&o.led, e.Led)
	collect(&o.windows, e.Window)
	collect(&o.offers, e.Offer)
	o.pauses = append(o.pauses, e.Pauses...)
	collect(&o.foreign, e.Foreign)
	collect(&o.hostUses, e.HostUse)
	collect(&o.caches, e.CompileCache)
	latest(&o.ram, e.RAMUse)
	collect(&o.seen, e.Finding)
	latest(&o.demand, e.Demand)
	latest(&o.launch, e.Launch)
	latest(&o.ready, e.Ready)
	latest(&o.exit, e.Exit)
	latest(&o.recount, e.Recount)
	latest(&o.imported, e.Imported)
	latest(&o.redacted, e.Redacted)
}

func collect[T any](list *[]T, v *T) {
	if v != nil {
		*list = append(*list, *v)
	}
}

func latest[T any](into **T, v *T) {
	if v != nil {
		*into = v
	}
}

func (o *observed) requires(r Requirement) bool { return slices.Contains(o.start.Require, r) }
func (o *observed) imports() bool               { return o.imported != nil }
func (o *observed) attached() bool              { return o.plan.URL != "" }

type deriver struct {
	*observed
	rules  int // the version that is applied
	limits Thresholds
	row    *Row

	rowBar     bar        // what keeps every figure from being verified
	unended    bool       // nothing else voids it than that it has no end
	incomplete bool       // a needed figure is not verified
	weighed    []weighed  // one for each request
	counted    []*weighed // for each of Row.Counted, the request that gave its decode
	meters     *metering
	peers      *peerTimes
}

func (d *deriver) note(code Code, severity Severity, path, format string, args ...any) {
	d.row.Findings = append(d.row.Findings, NewFinding(code, severity, path, fmt.Sprintf(format, args...)))
}

// void records an error that leaves no figure standing.
func (d *deriver) void(code Code, path, format string, args ...any) {
	d.add(NewFinding(code, Error, path, fmt.Sprintf(format, args...)))
}

// add records a finding about the row as a whole; an error voids the row.
func (d *deriver) add(f Finding) {
	if f.Cure == "" {
		f.Cure = f.Code.Cure()
	}
	d.row.Findings = append(d.row.Findings, f)
	if f.Severity == Error && !d.rowBar.stands() {
		d.rowBar = voided(f.Code)
	}
}

// figure makes a figure that also answers to the row as a whole.
func (d *deriver) figure(value float64, unit Unit, bars ...bar) Figure {
	if d.imports() {
		return figure(0, unit, d.rowBar)
	}
	return figure(value, unit, append([]bar{d.rowBar}, bars...)...)
}

// life settles the state, and passes on what the supervisor saw directly.
func (d *deriver) life(journal Journal) {
	r := d.row
	r.State, r.LastPhase = Aborted, d.phase
	if d.end != nil {
		r.State, r.LastPhase, r.Ended = d.end.End.State, d.end.End.LastPhase, d.end.Time
	}
	for _, f := range d.seen {
		d.add(f)
	}
	if d.simulated {
		d.note(CodeSimulated, Warning, "/simulated", "the engine, a GPU or a meter is a stand-in: these figures describe no real machine or model")
	}
	for _, loose := range d.limits.looser(d.rules) {
		d.note(CodeThresholdLoosened, Warning, "/thresholds", "%s", loose)
	}
	for i := 1; i < len(journal) && !d.imports(); i++ {
		before, after := &journal[i-1], &journal[i]
		if before == d.end {
			break
		}
		step := after.Time.Sub(before.Time).Seconds() - (after.At - before.At).Seconds()
		if step > d.limits.ClockJumpSeconds || -step > d.limits.ClockJumpSeconds {
			d.note(CodeClockJumped, Warning, "/started", "the wall clock jumped by %.0f s, %.0f s into the row", step, after.At.Seconds())
		}
	}
}

// describe copies what needs no judgement.
func (d *deriver) describe() {
	r := d.row
	if len(d.start.Tags) > 0 && d.rules >= 2 {
		r.Tags = map[string]string{}
		for _, tag := range d.start.Tags {
			key, value, _ := strings.Cut(tag, "=")
			r.Tags[key] = value
		}
	}
	r.Engine = Engine{URL: d.plan.URL, Command: d.plan.Command, Env: d.plan.Env, Options: d.plan.Options, Exit: d.exit}
	if d.launch != nil {
		r.Engine.SandboxCommand = d.launch.SandboxCommand
	}
	r.Engine.Lines = append([]Line(nil), d.plan.Lines...)
	for _, c := range d.claims {
		r.Engine.Lines = append(r.Engine.Lines, c.Lines...)
		if c.Version != "" {
			r.Engine.Version = c.Version
		}
		if c.Settings != nil {
			r.Engine.Settings = c.Settings
		}
		r.Engine.Config = c.Config
		r.Engine.Ran = c.Ran
		if c.Detail != nil {
			r.Engine.Detail = c.Detail
		}
	}
	r.Identity.Pins = []identity.Pin{}
	for _, set := range d.pinSets {
		switch {
		case set.Mapped:
			r.Identity.Mapped = append(r.Identity.Mapped, set.Files...)
		case set.When != AtClose:
			r.Identity.Pins = append(r.Identity.Pins, set.Files...)
		}
	}
	if n := len(d.sources); n > 0 {
		r.Identity.Source = &d.sources[n-1]
	}
	r.Prompts = PromptSet{Generator: d.plan.Generator, Salt: d.plan.Salt, Count: len(d.plan.Prompts)}
	if len(d.plan.Prompts) > 0 {
		var all []byte
		for _, p := range d.plan.Prompts {
			all = append(all, p[:]...)
		}
		r.Prompts.SHA256 = identity.Sum(all)
	}
	r.Fences, r.Posture = d.proofs, d.postures
	r.Residency = Residency{Verdict: residency.Unknown, Cards: d.cards.Chosen}
	if n := len(d.claims); n > 0 {
		r.Residency.Claim = &d.claims[n-1].Residency
	}
	if d.ready != nil && !d.attached() {
		r.Load.ColdSeconds = new(d.ready.Seconds())
	}
}

// importedRow stands in for the checks of a row that another program ran.
func (d *deriver) importedRow() {
	d.rowBar = withheld(CodeImported)
	d.incomplete = true
	d.row.Imported = &d.imported.Origin
	d.row.Residency.Reason = "the publisher's claim is in the journal; nothing was observed here"
	d.note(CodeImported, Warning, "/imported", "the row was converted from %s; its publisher's claims are in the journal, and none is verified", d.imported.Format)
	d.row.Findings = append(d.row.Findings, d.imported.Findings...)
}

func (d *deriver) verdict() {
	r := d.row
	if r.State == Ended && !d.imports() {
		d.checkPlanWasRun()
	}
	switch {
	case d.rowBar.status == Void || r.State != Ended:
		r.Verdict = VerdictVoid
	case d.incomplete:
		r.Verdict = VerdictIncomplete
	default:
		r.Verdict = VerdictValid
	}
}
