package community

import (
	"cmp"
	"encoding/csv"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/internal/plain"
	"github.com/benchrow/benchrow/row"
)

// A run is one request, planned or spare, with what the journal has of it.
type run struct {
	row.Run
	request row.Request
	spare   bool
	// failure says why it stays out of the summary; it is empty if it is in it.
	failure string
	reused  bool // a cache served more than the template
}

// read takes from the journal what the row leaves out.
func (e *entry) read(journal row.Journal) {
	// A spare that stands for a run has that run's ask, and its own start.
	requests := map[float64][]row.Request{}
	for _, event := range journal {
		if q := event.Request; q != nil {
			requests[q.Span.From.Seconds()] = append(requests[q.Span.From.Seconds()], *q)
		}
		if use := event.HostUse; use != nil && use.OutsideCPUShare != nil && (e.outside == nil || *use.OutsideCPUShare > *e.outside) {
			e.outside = use.OutsideCPUShare
		}
		if use := event.HostUse; use != nil && use.SwappedBytes != nil && !unseen(e.Row) {
			e.swapped = new(*cmp.Or(e.swapped, new(int64)) + *use.SwappedBytes)
		}
	}
	complete := func(r row.Run) run {
		q := run{Run: r, reused: r.Prefill.Reason == row.CodePromptCached && r.CachedTokens != nil && *r.CachedTokens > 0}
		if started := requests[r.StartSeconds]; len(started) > 0 {
			q.request = started[max(slices.IndexFunc(started, func(s row.Request) bool { return s.Ask == r.Ask }), 0)]
		}
		if why := failure(r); why != "" {
			q.failure = string(why) + with(": %s", q.request.Error)
		}
		return q
	}
	e.counted, e.sent = each.Map(e.Counted(), complete), each.Map(slices.Concat(e.Runs, e.ProbeRuns), complete)
	for _, s := range e.SpareRuns {
		e.sent = append(e.sent, complete(s.Run))
		e.sent[len(e.sent)-1].spare = true
	}
	slices.SortStableFunc(e.sent, func(a, b run) int { return cmp.Compare(a.StartSeconds, b.StartSeconds) })
}

// failure gives the reason why a run stays out of the summary, if any. A reply that is too short for a decode rate has not failed.
func failure(r row.Run) row.Code {
	needed := r.Decode
	if r.Workload.Traits().NoDecode || needed.Reason == row.CodeTooFewTokens {
		needed = r.TTFT
	}
	if needed.Status == row.Verified {
		return ""
	}
	return cmp.Or(needed.Reason, row.CodeNotMeasured)
}

func (q run) fresh() *int {
	if q.PromptTokens == nil || q.CachedTokens == nil {
		return nil
	}
	return new(*q.PromptTokens - *q.CachedTokens)
}

// total is the time from the request to the end of its reply, on the client's clock.
func (q run) total() row.Figure {
	f := row.Figure{Status: row.Unavailable, Unit: row.Seconds}
	if q.failure == "" && q.request.Span.Seconds() > 0 {
		f.Status, f.Value = row.Verified, new(q.request.Span.Seconds())
	}
	return f
}

// A column is one field of the file of runs, with the words that explain it in the README.
type column struct {
	name, meaning string
	of            func(e *entry, q run) string
}

func columns() []column {
	count := func(of func(run) *int) func(*entry, run) string {
		return func(_ *entry, q run) string { return text(of(q), strconv.Itoa) }
	}
	decimal := func(v float64) string { return strconv.FormatFloat(math.Round(v*1e4)/1e4, 'f', -1, 64) }
	figure := func(of func(run) row.Figure) func(*entry, run) string {
		return func(_ *entry, q run) string { return text(of(q).Value, decimal) }
	}
	ms := func(seconds float64) string { return decimal(1000 * seconds) }
	return []column{
		{"configuration", "", func(e *entry, _ run) string { return plain.Cell(e.name) }},
		{"test", "", func(_ *entry, q run) string { return plain.Cell(strings.TrimSpace(q.GroupName() + " " + q.Name)) }},
		{"repeat", "counted from 1", func(_ *entry, q run) string { return strconv.Itoa(q.Repeat + 1) }},
		{"spare", "true if sent in place of a disturbed run", func(_ *entry, q run) string { return strconv.FormatBool(q.spare) }},
		{"failure", "empty unless the run failed", func(_ *entry, q run) string { return plain.Cell(q.failure) }},
		{"start_s", "the time since the row began", func(_ *entry, q run) string { return decimal(q.StartSeconds) }},
		{"finish", "", func(_ *entry, q run) string { return plain.Cell(string(q.Finish)) }},
		{"prompt_tokens", "the whole prompt, with its template", count(func(q run) *int { return q.PromptTokens })},
		{"reused_tokens", "", count(func(q run) *int { return q.CachedTokens })},
		{"fresh_tokens", "", count(run.fresh)},
		{"generated_tokens", "", count(func(q run) *int { return q.OutputTokens })},
		{"engine_prompt_ms", "", func(_ *entry, q run) string { return text(q.request.Report.PromptSeconds, ms) }},
		{"engine_decode_ms", "", func(_ *entry, q run) string { return text(q.request.Report.DecodeSeconds, ms) }},
		{"drafts_offered", "", count(func(q run) *int { return q.request.Report.DraftsOffered })},
		{"drafts_accepted", "", count(func(q run) *int { return q.request.Report.DraftsAccepted })},
		{"engine_prompt_tok_s", "", figure(func(q run) row.Figure { return q.PrefillEngine })},
		{"engine_decode_tok_s", "", figure(func(q run) row.Figure { return q.DecodeEngine })},
		{"client_prompt_tok_s", "", figure(func(q run) row.Figure { return q.Prefill })},
		{"client_decode_tok_s", "", figure(func(q run) row.Figure { return q.Decode })},
		{"ttft_s", "", figure(func(q run) row.Figure { return q.TTFT })},
		{"total_s", "", figure(run.total)},
		{"prompt_sha256", "", func(_ *entry, q run) string { return q.PromptSHA256.String() }},
	}
}

func text[T any](v *T, format func(T) string) string {
	if v == nil {
		return ""
	}
	return format(*v)
}

func writeRuns(w io.Writer, entries []*entry) error {
	all := columns()
	records := [][]string{each.Map(all, func(c column) string { return c.name })}
	for _, e := range entries {
		for _, q := range e.sent {
			records = append(records, each.Map(all, func(c column) string { return c.of(e, q) }))
		}
	}
	return csv.NewWriter(w).WriteAll(records)
}
