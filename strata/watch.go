package strata

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"path/filepath"
	"strings"
	"time"

	"github.com/benchrow/benchrow/internal/files"
	"github.com/benchrow/benchrow/internal/plain"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/runner"
)

// follower reads a log as it grows.
type follower struct {
	*parser
	path   string
	offset int64
	tail   string // the last lines read

	// Where it stood at ready.
	firstStart, firstRequest, firstReload int
}

func (f *follower) name() string { return filepath.Base(f.path) }

// starts gives those that concern the row.
func (f *follower) starts() []Start { return f.Starts[f.firstStart:] }

func (f *follower) poll() {
	file, size, err := files.Open(f.path)
	if err != nil {
		return // it may come later; until then there is no evidence
	}
	defer file.Close()
	if size < f.offset {
		f.offset = 0
	}
	f.offset = max(f.offset, size-maxLogBytes/2) // of somebody's long log, only the end concerns the row
	data, _ := io.ReadAll(io.NewSectionReader(file, f.offset, size-f.offset))
	f.take(data[:bytes.LastIndexByte(data, '\n')+1])
}

func (f *follower) take(lines []byte) {
	if len(lines) > 0 {
		f.offset, f.tail = f.offset+int64(len(lines)), string(lines[max(len(lines)-1024, 0):])
		f.feed(string(lines))
	}
}

// watch gathers what the server and its engine say while a row runs. The engine's mutex guards it.
type watch struct {
	logs   []*follower // the engine's, or one for each replica
	output follower    // a launched server's own; without a parser there is none

	sent, completed int
	inFlight        int
	concurrent      bool   // the requests in flight have overlapped, so the log's order is not theirs
	firstTotal      *int   // the requests that /metrics had counted at ready
	total           *int   // and at its latest reply
	miss            string // the first miss that /metrics showed
	timed, untimed  int    // the replies with and without the engine's times
	answeredAt      row.ThinkLevel
	logLags         bool // a summary was awaited in vain
}

func (w *watch) follow(paths ...string) {
	for _, path := range paths {
		w.logs = append(w.logs, &follower{path: path, parser: newParser()})
	}
}

func (w *watch) poll(server *runner.Server) {
	for _, log := range w.logs {
		log.poll()
	}
	if w.output.parser != nil {
		w.output.take(server.Log(w.output.offset))
	}
}

// begin sets the row's own part of the logs apart from what came before.
func (w *watch) begin(server *runner.Server, m *metrics) {
	if server.Launched() {
		w.output.parser = newParser()
	}
	w.poll(server)
	for _, log := range w.logs {
		log.firstStart, log.firstRequest, log.firstReload = max(len(log.Starts)-1, 0), len(log.Requests), log.reloads
		if server.Launched() {
			log.firstReload = max(log.firstReload, 1)
		}
	}
	if server.Launched() {
		w.output.firstReload = w.output.reloads
	}
	if m != nil {
		w.firstTotal, w.total = m.Totals.Requests, m.Totals.Requests
	}
}

// restarts counts the times that the engine came up again. Both logs may show the same one.
func (w *watch) restarts() (n int) {
	for _, log := range w.logs {
		n += max(log.reloads-log.firstReload, 0)
	}
	if w.output.parser != nil {
		n = max(n, w.output.reloads-w.output.firstReload)
	}
	return n
}

// starts gives those of the engines' logs that concern the row.
func (w *watch) starts() (all []Start) {
	for _, log := range w.logs {
		all = append(all, log.starts()...)
	}
	return all
}

// running gives each engine's latest start.
func (w *watch) running() (all []Start) {
	for _, log := range w.logs {
		all = append(all, log.Starts[max(len(log.Starts)-1, 0):]...)
	}
	return all
}

// engines counts the replicas, by the server's account or else by their logs.
func (w *watch) engines(about info) int {
	return max(cmp.Or(orZero(about.count("replicas")), len(w.running())), 1)
}

func (w *watch) noteMetrics(m *metrics) {
	w.total = m.Totals.Requests
	for _, r := range m.Requests {
		if q := r.request(); q.missed() && w.miss == "" {
			w.miss = "a request in /metrics " + q.describeMiss()
		}
	}
}

// readMetrics returns nil if there are none to be had, as behind a proxy that passes only /v1.
func readMetrics(ctx context.Context, server *runner.Server) *metrics {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	var m metrics
	if server.Get(ctx, "/metrics", &m) != nil {
		return nil
	}
	return &m
}

// logged counts the row's requests that the engines' logs show as finished. It gives the latest, unless several engines may have served it.
func (w *watch) logged() (n int, latest Request) {
	for _, log := range w.logs {
		for _, q := range log.Requests[log.firstRequest:] {
			if q.Finish != "cancel" {
				n, latest = n+1, q
			}
		}
	}
	if len(w.running()) > 1 {
		latest = Request{}
	}
	return n, latest
}

const logPause = 20 * time.Millisecond

// awaitSummaries waits until the engine's log has caught up with the replies,
// since a request's lines are written after its reply has ended. It reports false if it gave up.
func (e *engine) awaitSummaries(ctx context.Context, server *runner.Server) bool {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	for {
		e.mu.Lock()
		e.poll(server)
		logged, _ := e.logged()
		behind := len(e.starts()) > 0 && logged < e.completed
		e.mu.Unlock()
		if !behind {
			return true
		}
		select {
		case <-ctx.Done():
			return false
		case <-time.After(logPause):
		}
	}
}

// lastWords gives the end of the engine's own log, to follow a message.
func (e *engine) lastWords() (words string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, log := range e.logs {
		log.poll()
		if tail := strings.TrimSpace(log.tail); tail != "" {
			words += "; " + log.name() + " ends: " + plain.Clip(tail[strings.LastIndexByte(tail, '\n')+1:], 240)
		}
	}
	return words
}
