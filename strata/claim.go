package strata

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/runner"
)

func (e *engine) Claim(ctx context.Context, server *runner.Server) (runner.Claim, error) {
	var h health
	if err := server.Get(ctx, "/health", &h); err != nil {
		return runner.Claim{}, err
	}
	var settings struct {
		Shared bool `json:"shared"`
	}
	_ = server.Get(ctx, "/settings", &settings) // a server that does not answer shows none
	m := readMetrics(ctx, server)
	if e.python != nil {
		e.detail.PythonVersion, e.python = quote(e.python.Version(ctx)), nil
	}
	e.awaitSummaries(ctx, server)
	time.Sleep(logPause) // the hit rate follows the summary

	e.mu.Lock()
	defer e.mu.Unlock()
	e.poll(server)
	var about info
	if m != nil {
		about = m.Engine
		e.noteMetrics(m)
	}
	d := &e.detail
	// The mock is the one engine that gives no times, has no slots and writes no log.
	logged := server.Launched() && len(e.starts()) > 0
	if d.Mock = d.Mock || (e.untimed > 0 && e.timed == 0 && about.count("expert_slots") == nil && !logged); d.Mock {
		e.logs = nil // whatever they hold is an earlier server's
	}
	d.Starts, d.Info, d.Residency = e.starts(), about.pairs(), e.residency(about)
	if h.StandIn && d.Residency.Resident != nil && *d.Residency.Resident == 0 {
		d.Residency.Verdict, d.Residency.Reason = residency.CPU, "the stand-in uses no GPU"
	}
	var last Start
	if len(d.Starts) > 0 {
		last = d.Starts[len(d.Starts)-1]
	}
	if e.output.parser != nil {
		d.Deaths = e.output.Deaths
	}

	c := runner.Claim{Claim: row.Claim{
		Version: cmp.Or(last.Version, about.text("version")), Simulated: e.standIn || h.StandIn || d.Mock,
		Residency:    residency.Claim{Verdict: d.Residency.Verdict, Detail: d.Residency.Reason},
		WindowTokens: widestWindow,
	}}
	if spec := about.count("spec"); last.windowTokens() > 0 || spec != nil {
		c.WindowTokens = cmp.Or(last.windowTokens(), min(orZero(spec), widestWindow-2)+2)
	}
	c.CachesExperts = !d.Mock && d.Residency.Verdict != residency.Whole && (d.Residency.Resident == nil || *d.Residency.Resident > 0)
	for _, s := range e.running() {
		if s.CacheBytes > 0 {
			c.ExpectedGPUBytes += s.CacheBytes + s.DenseBytes
		}
	}
	// Where the processor computes some of the experts, no card has to read them.
	if d.Residency.Verdict == residency.Whole {
		c.BytesPerRound = last.bytesPerRound()
	}
	e.readBack(&c, h, about, last)
	c.Config, c.Lines = d.config(), e.newLines()
	if !d.Mock {
		c.Ran = e.ran(about, last)
	}
	c.Findings = append(c.Findings, e.news(settings.Shared, last)...)

	var err error
	c.Detail, err = json.Marshal(d)
	return c, err
}

// residency joins the evidence of every start and request. One miss anywhere makes it partial.
func (w *watch) residency(about info) Residency {
	slots := about.count("expert_slots")
	r := Residency{Verdict: residency.Unknown, Resident: slots, Reason: "the engine's log was not read, and no request shows a miss"}
	order := []residency.Verdict{residency.Partial, residency.Unknown, residency.Whole}
	judged := false
	for _, log := range w.logs {
		for i, s := range log.starts() {
			if !s.Up && i < len(log.starts())-1 {
				continue // a start that failed served nothing
			}
			if j := log.judge(log.firstStart + i); !judged || slices.Index(order, j.Verdict) <= slices.Index(order, r.Verdict) {
				r, judged = j, true
			}
		}
	}
	if r.Verdict == residency.Whole && len(w.running()) < w.engines(about) {
		r.Verdict, r.Reason = residency.Unknown, "not every replica's log was read"
	}
	miss := w.miss
	if w.output.parser != nil && miss == "" {
		if i := slices.IndexFunc(w.output.Requests, Request.missed); i >= 0 {
			miss = "a request in the server's output " + w.output.Requests[i].describeMiss()
		}
	}
	switch {
	case r.Verdict == residency.Partial:
	case miss != "":
		r.Verdict, r.Reason = residency.Partial, miss
	case slots != nil && r.Total != nil && *slots < *r.Total:
		r.Verdict, r.Resident, r.Reason = residency.Partial, slots, fmt.Sprintf("/metrics gives %d slots for %d experts", *slots, *r.Total)
	}
	return r
}

// readBack sets what was asked of the engine beside what it says.
func (e *engine) readBack(c *runner.Claim, h health, about info, last Start) {
	number := func(name string, want int, got *int) {
		s := row.Setting{Name: name, Want: strconv.Itoa(want)}
		if got != nil {
			s.Got = new(strconv.Itoa(*got))
		}
		c.Settings = append(c.Settings, s)
	}
	switch want := e.asked.context; {
	case want == 0:
	case h.MaxContext == 0:
		number("--max-context", want, nil)
	case h.MaxContext <= want:
		number("--max-context", want, &h.MaxContext)
	case e.first("context"):
		c.Findings = append(c.Findings, row.NewFinding(row.CodeEnvMismatch, row.Warning, "/engine/settings",
			fmt.Sprintf("--max-context was set to %d, and the engine took %d", want, h.MaxContext)))
	}
	if e.asked.threads > 0 {
		number("--pool-workers", e.asked.threads, cmp.Or(last.PoolWorkers, about.count("pool_workers")))
	}
	if e.asked.replicas > 0 {
		number("replicas", e.asked.replicas, new(e.engines(about)))
	}
	if e.asked.noLargePages == nil {
		return
	}

	// Any value of the variable, even 0, counts.
	state := map[bool]string{true: "set", false: "unset"}
	pages := row.Setting{Name: noLargePages, Want: state[*e.asked.noLargePages]}
	for _, s := range e.starts() {
		if s.ArenaPages != "" && (pages.Got == nil || *pages.Got == pages.Want) {
			pages.Got = new(state[s.ArenaPages == PagesSkipped])
		}
	}
	switch {
	case pages.Got == nil:
		e.detail.EngineEnvReadback = "the log has no arena line that names its pages"
		if last.Mmap || !*e.asked.noLargePages {
			return
		}
	case *pages.Got == pages.Want:
		e.detail.EngineEnvReadback = "the arena line agrees with the environment"
	default:
		e.detail.EngineEnvReadback = "the arena line contradicts the environment"
	}
	c.Settings = append(c.Settings, pages)
}

// first reports whether something is being told for the first time.
func (e *engine) first(what string) bool {
	if slices.Contains(e.told, what) {
		return false
	}
	e.told = append(e.told, what)
	return true
}

// news gives the findings that an earlier claim has not made.
func (e *engine) news(shared bool, last Start) (list []row.Finding) {
	warn := func(code row.Code, cure, format string, args ...any) {
		if message := fmt.Sprintf(format, args...); e.first(message) {
			list = append(list, row.Finding{Code: code, Severity: row.Warning, Path: "/engine", Message: message, Cure: cmp.Or(cure, code.Cure())})
		}
	}
	if e.detail.Mock {
		warn(row.CodeSimulated, "Start the server with --engine strata; its default is the mock.", "the server runs Strata's mock engine, which has no model")
	}
	if shared {
		warn(CodeSharedSettings, "Turn off the sharing of Chat settings in Strata, or let benchrow launch the server.",
			"the server lays its shared settings under each request, so what a request leaves open may not be Strata's default")
	}
	if last.LowVRAM && e.first("low") {
		list = append(list, lowVRAM(last, "/engine"))
	}
	for _, d := range e.detail.Deaths[:min(len(e.detail.Deaths), 16)] {
		warn(row.CodeEngineRestarted, "", "line %d of the server's output: %s", d.Line, d.Text)
	}
	if others := orZero(e.total) - orZero(e.firstTotal) - e.sent; e.firstTotal != nil && others > 0 {
		warn(row.CodeRequestsQueued, "Keep other clients away from the server, or let benchrow launch it.",
			"the server answered %d requests of other clients during the row, and the row's may have waited for them", others)
	}
	return list
}
