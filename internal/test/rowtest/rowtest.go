// Package rowtest makes up journals and bundles for tests. Nothing in them was measured.
package rowtest

import (
	"bytes"
	"cmp"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/benchrow/benchrow/energy"
	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/demo/tinymodel"
	"github.com/benchrow/benchrow/internal/test/testenv"
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/residency/residencytest"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/workload"
	"github.com/benchrow/benchrow/sandbox"
	"github.com/benchrow/benchrow/tokenize"
)

// What the made-up machine does.
const (
	PID            = 4242
	WeightsBytes   = 4 << 30
	IdleWatts      = 30.0  // of each card
	BusyWatts      = 300.0 // of each card
	PrefillRate    = 4000.0
	TemplateTokens = 19
)

// Options shape a journal. The zero value gives a valid, simulated row without cards.
type Options struct {
	ID, Label, Salt string
	Depths          []int   // default: 64 and 128
	Repeats         int     // default: 6
	OutputTokens    int     // default: 64
	DecodeRate      float64 // default: 100
	// Jitter is the share by which each run's speed varies, drawn from Seed.
	Jitter float64
	Seed   uint64
	// Cards hold the model, and have energy windows.
	Cards int
	// Streams adds batches of so many requests at once.
	Streams int
	// Answers adds a task of four options in which A is always right: it holds
	// the model's letter for each item, or ? for none.
	Answers string
	// Confidence is the probability of the model's letter; default: 1.
	Confidence float64
	// Traffic adds sustained load.
	Traffic *Queue
	// NotSimulated leaves out the mark, for tests of what treats it specially.
	NotSimulated bool
}

var tinyModel = sync.OnceValues(func() ([]byte, error) {
	var model bytes.Buffer
	err := tinymodel.Write(&model, tinymodel.Options{})
	return model.Bytes(), err
})

// Tokenizer returns the tiny model's tokenizer, and the path of its file.
func Tokenizer(t testing.TB) (*tokenize.Tokenizer, string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "tiny.gguf")
	model, err := tinyModel()
	testenv.Check(t, cmp.Or(err, os.WriteFile(path, model, 0o644)))
	tokenizer, err := tokenize.Open(path)
	testenv.Check(t, err)
	return tokenizer, path
}

// Journal makes up the journal of a row that ended.
func Journal(t testing.TB, o Options) row.Journal {
	t.Helper()
	if o.Depths == nil {
		o.Depths = []int{64, 128}
	}
	o.Repeats, o.OutputTokens = cmp.Or(o.Repeats, 6), cmp.Or(o.OutputTokens, 64)
	o.DecodeRate, o.Confidence = cmp.Or(o.DecodeRate, 100), cmp.Or(o.Confidence, 1)
	b := &builder{Options: o, random: rand.New(rand.NewPCG(o.Seed, 1)), words: tinymodel.Words()}
	b.tokenizer, _ = Tokenizer(t)
	b.build(t)
	recount, err := row.CountTokens(t.Context(), b.journal, b.tokenizer)
	testenv.Check(t, err)
	b.add(row.Event{Recount: recount})
	return b.journal
}

// Bundle seals a journal into a new folder, with an engine log, and returns the folder.
func Bundle(t testing.TB, journal row.Journal, views ...row.View) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "bundle")
	w, err := row.Create(dir)
	testenv.Check(t, err)
	defer w.Close()
	testenv.Check(t, cmp.Or(w.Append(journal...), w.Attach("engine.log", []byte("a made-up engine\n"))))
	if _, err := w.Seal(t.Context(), views...); err != nil {
		t.Fatal(err)
	}
	return dir
}

// Derive derives a row, and fails the test if it cannot.
func Derive(t testing.TB, journal row.Journal) *row.Row {
	t.Helper()
	r, err := row.Derive(journal)
	testenv.Check(t, err)
	return r
}

// Requests returns a journal's requests of one workload, for a test to change.
func Requests(journal row.Journal, kind row.Workload) []*row.Request {
	var found []*row.Request
	for _, e := range journal {
		if e.Request != nil && e.Request.Workload == kind {
			found = append(found, e.Request)
		}
	}
	return found
}

// Count counts the findings with a code.
func Count(findings []row.Finding, code row.Code) int {
	n := 0
	for _, f := range findings {
		if f.Code == code {
			n++
		}
	}
	return n
}

type builder struct {
	Options
	tokenizer *tokenize.Tokenizer
	random    *rand.Rand
	words     []string
	journal   row.Journal
	now       time.Duration
	busy      []energy.Span
}

func (b *builder) add(e row.Event) {
	e.At, e.Time = b.now, time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC).Add(b.now)
	b.journal = append(b.journal, e)
}

func (b *builder) build(t testing.TB) {
	ladder := workload.Ladder(b.Depths, b.Repeats, b.Salt)
	b.open(ladder)
	b.idle(row.IdleBeforeLoad)
	b.add(row.Event{Fences: proofs(row.AtStart)})
	b.add(row.Event{Launch: &row.Launch{SandboxCommand: []string{"/usr/bin/bwrap"}, PID: PID}})
	b.now += time.Second
	b.add(row.Event{Ready: &energy.Span{From: b.now - time.Second, To: b.now}})
	b.ask(row.WorkloadWarmUp, workload.Probe(workload.WarmUp, 0, b.Salt), 32, "")
	b.claim(row.AtReady)
	b.idle(row.IdleResident)
	for _, p := range ladder {
		b.ask(row.WorkloadLadder, p, b.OutputTokens, "")
	}
	if b.Cards > 0 {
		b.windows(workload.Decode, 320)
		b.windows(workload.Prefill, 1)
	}
	b.streams()
	b.task()
	b.traffic(t)
	b.claim(row.AtClose)
	b.add(row.Event{Exit: &sandbox.Exit{Code: new(0)}})
	b.add(row.Event{Fences: proofs(row.AtClose)})
	b.add(row.Event{Posture: b.posture(row.AfterUnload, false)})
	b.add(row.Event{Pins: pins(row.AtClose)})
	b.samples()
	b.add(row.Event{End: &row.End{State: row.Ended, LastPhase: row.PhaseDone}})
}

func (b *builder) open(ladder []workload.Prompt) {
	b.add(row.Event{Start: &row.Start{
		Schema: row.JournalSchema, Rules: row.RulesVersion, ID: cmp.Or(b.ID, "made-up"), Kind: "made-up", Label: b.Label, Simulated: !b.NotSimulated,
		Require: []row.Requirement{row.RequireNetNS}, Thresholds: row.DefaultThresholds(),
		Harness: row.Harness{Program: identity.Program{GoVersion: "go1.26"}, Command: []string{"made-up-row"}},
		Host:    identity.Host{OS: "linux", Arch: "amd64", CPUModel: "Made-up CPU", LogicalCPUs: 8},
	}})
	plan := &row.Plan{
		Model:   row.Model{Name: "made-up.gguf", Quantization: "Q4_0", WeightsBytes: WeightsBytes},
		Command: []string{"/opt/engine/serve"}, Options: row.Options{ContextTokens: 8192, MaxTokens: b.OutputTokens, Slots: 1},
		ExpectedGPUBytes: WeightsBytes, Generator: workload.Generator, Salt: b.Salt,
	}
	for _, p := range ladder {
		plan.Prompts = append(plan.Prompts, p.Digest())
	}
	if b.Answers != "" {
		digest := b.items().ItemsDigest()
		plan.Tasks = []row.TaskPlan{{Name: "letters", SHA256: digest, ItemsSHA256: digest}}
		for range b.Answers {
			plan.Tasks[0].Items = append(plan.Tasks[0].Items, row.Item{Options: 4, Answer: "A"})
		}
	}
	b.add(row.Event{Plan: plan})
	b.add(row.Event{Pins: pins(row.AtStart)})
	cards := &row.Cards{}
	for i := range b.Cards {
		cards.Chosen = append(cards.Chosen, residencytest.UUID(i))
		cards.Sources = append(cards.Sources, energy.Source{ID: residencytest.UUID(i), Kind: energy.Card, Interval: 100 * time.Millisecond})
	}
	b.add(row.Event{Cards: cards})
	b.add(row.Event{Posture: b.posture(row.AtStart, false)})
	b.add(row.Event{Demand: &residency.Demand{WeightsBytes: WeightsBytes, HeadroomBytes: 1 << 30}})
}

func pins(when row.Moment) *row.Pins {
	return &row.Pins{When: when, Files: []identity.Pin{
		{Role: row.RoleEngine, Path: "/opt/engine/serve", SizeBytes: 1 << 20, SHA256: identity.Sum([]byte("engine"))},
		{Role: row.RoleModel, Path: "/opt/models/made-up.gguf", SizeBytes: WeightsBytes, SHA256: identity.Sum([]byte("model"))},
	}}
}

func proofs(when row.Moment) *row.Fences {
	proof := sandbox.Proof{Fence: sandbox.NetNS, State: sandbox.Held}
	for _, name := range sandbox.NetNS.Checks() {
		proof.Checks = append(proof.Checks, sandbox.Check{Name: name, Passed: true})
	}
	return &row.Fences{When: when, Proofs: []sandbox.Proof{proof}}
}

func (b *builder) posture(when row.Moment, loaded bool) *row.Posture {
	p := &row.Posture{When: when, Snapshot: residency.Snapshot{Unavailable: "no driver"}}
	if loaded {
		p.EnginePIDs = []int{PID}
	}
	for i := range b.Cards {
		card := residencytest.Card(i, 24<<30)
		if loaded {
			held := int64(WeightsBytes+1<<30) / int64(b.Cards)
			card.Processes = []residency.Process{{PID: PID, Name: "/opt/engine/serve", Kind: residency.Compute, Bytes: &held}}
			card.MemoryUsedBytes, card.MemoryFreeBytes = new(*card.MemoryUsedBytes+held), new(*card.MemoryFreeBytes-held)
		}
		p.Snapshot = residency.Snapshot{DriverVersion: "595.84", Cards: append(p.Snapshot.Cards, card)}
	}
	return p
}

func (b *builder) claim(when row.Moment) {
	verdict := residency.CPU
	if b.Cards > 0 {
		verdict = residency.Whole
	}
	b.add(row.Event{Claim: &row.Claim{When: when, Version: "1.0", Residency: residency.Claim{Verdict: verdict},
		Settings: []row.Setting{{Name: "context", Want: "8192", Got: new("8192")}}}})
	b.add(row.Event{Posture: b.posture(when, true)})
}

// ask adds a request whose output is opening, or a word, followed by a word for each further token.
func (b *builder) ask(kind row.Workload, p workload.Prompt, tokens int, opening string) *row.Request {
	speed := 1 + b.Jitter*(2*b.random.Float64()-1)
	promptTokens := b.tokenizer.Count(p.Text()) + TemplateTokens
	prefill, step := float64(promptTokens)/PrefillRate/speed, 1/b.DecodeRate/speed
	q := &row.Request{
		Ask:      row.Ask{Workload: kind, Depth: p.Depth, Repeat: p.Repeat, PromptSHA256: p.Digest()},
		Messages: 1, MaxTokens: tokens, FirstAnswerChunk: new(0), Span: energy.Span{From: b.now},
		Report: row.Report{Finish: row.FinishLength, PromptTokens: &promptTokens, CachedTokens: new(0), OutputTokens: &tokens,
			PromptSeconds: new(prefill * 0.98), DecodeSeconds: new(step * float64(tokens-1))},
	}
	var output strings.Builder
	for i := range tokens {
		piece, gap := " "+b.words[b.random.IntN(len(b.words))], step
		if i == 0 {
			piece, gap = cmp.Or(opening, piece), prefill
			q.FirstChunkBytes = len(piece)
		}
		output.WriteString(piece)
		q.ChunkGapsUS = append(q.ChunkGapsUS, int64(math.Round(gap*1e6)))
		b.now += time.Duration(q.ChunkGapsUS[i]) * time.Microsecond
	}
	q.Span.To, q.OutputSHA256 = b.now, identity.Sum([]byte(output.String()))
	b.busy = append(b.busy, q.Span)
	b.add(row.Event{Text: &row.Text{SHA256: q.PromptSHA256, Body: p.Text()}})
	b.add(row.Event{Text: &row.Text{SHA256: q.OutputSHA256, Body: output.String()}})
	b.add(row.Event{Request: q})
	return q
}

func (b *builder) idle(purpose row.Purpose) {
	if b.Cards > 0 {
		b.now += 8 * time.Second
		b.add(row.Event{Window: &row.Window{Purpose: purpose, Span: energy.Span{From: b.now - 7*time.Second, To: b.now - time.Second}}})
	}
}

func (b *builder) windows(kind workload.ProbeKind, tokens int) {
	n := 0
	for range b.Repeats {
		from := b.now
		for ; b.now-from < 5500*time.Millisecond; n++ {
			b.ask(row.Workload(kind), workload.Probe(kind, n, b.Salt), tokens, "").Fill = true
		}
		b.add(row.Event{Window: &row.Window{Purpose: row.Purpose(kind), Span: energy.Span{From: from, To: b.now}}})
	}
}

func (b *builder) streams() {
	for batch := 0; b.Streams > 0 && batch < b.Repeats; batch++ {
		from, to := b.now, b.now
		for i := range b.Streams {
			b.now = from
			q := b.ask(row.WorkloadConcurrency, workload.Probe(workload.Concurrent, batch*b.Streams+i, b.Salt), b.OutputTokens, "")
			q.Repeat, q.Streams, to = batch, b.Streams, max(to, b.now)
		}
		b.now = to
	}
}

func (b *builder) items() (task workload.Task) {
	for i := range b.Answers {
		question := workload.Probe(workload.TTFT, i, "").Text()
		task.Items = append(task.Items, workload.Item{Question: question, Options: []string{"this", "that", "both", "none"}, Answer: new(0)})
	}
	return task
}

func (b *builder) task() {
	from, items := b.now, b.items().Items
	for i, letter := range strings.Split(b.Answers, "") {
		p := items[i].Prompt()
		p.Name, p.Repeat = "", i
		choice := &row.Choice{}
		if letter == "?" {
			letter = ""
		} else {
			choice.Letter = letter
			for _, other := range []string{"A", "B", "C", "D"} {
				if other == letter {
					choice.Letters = append(choice.Letters, row.Logprob{Token: other, Logprob: math.Log(b.Confidence)})
				} else if b.Confidence < 1 {
					choice.Letters = append(choice.Letters, row.Logprob{Token: other, Logprob: math.Log((1 - b.Confidence) / 3)})
				}
			}
		}
		b.ask(row.WorkloadTask, p, 8, letter).Choice = choice
	}
	if b.Cards > 0 && b.Answers != "" {
		b.add(row.Event{Window: &row.Window{Purpose: row.TaskWork, Span: energy.Span{From: from, To: b.now}}})
	}
}

func (b *builder) samples() {
	b.now += time.Second
	joules := 1000.0
	var samples []energy.Sample
	const interval, steps = 100 * time.Millisecond, 100
	next := 0
	for at := time.Duration(0); b.Cards > 0 && at <= b.now; at += interval / steps {
		for next < len(b.busy) && b.busy[next].To <= at {
			next++
		}
		watts := IdleWatts
		if next < len(b.busy) && b.busy[next].From <= at {
			watts = BusyWatts
		}
		for i := 0; at%interval == 0 && i < b.Cards; i++ {
			ripple := float64(at/interval%3-1) / 10
			samples = append(samples, energy.Sample{At: at, Reading: energy.Reading{
				Source: residencytest.UUID(i), Watts: new(watts + ripple), CounterJoules: new(math.Round(joules*1000) / 1000)}})
		}
		joules += watts * (interval / steps).Seconds()
	}
	if len(samples) > 0 {
		b.add(row.Event{Samples: samples})
	}
}
