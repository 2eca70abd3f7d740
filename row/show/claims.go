package show

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/benchrow/benchrow/row"
)

// Source says on whose word a claim rests.
type Source string

// The sources of claims.
const (
	Engine      Source = "the engine"         // Its count of tokens, on its own clock.
	EngineCount Source = "the engine's count" // Its count of tokens, over the time in which benchrow saw them arrive.
	Publisher   Source = "the publisher"      // Of an imported row.
)

// Claim is a number that somebody stated, and that the row does not verify. It is never a figure.
type Claim struct {
	// Of names it: a run, a session or a load, and its figure, or a JSON Pointer into an imported row's source.
	Of string `json:"of"`
	// Claimed is the number with its unit, or whatever the publisher wrote in its place.
	Claimed string `json:"claimed"`
	// By says whose word it is.
	By Source `json:"by"`
	// Figure is what the row has in its place, and so why it is not verified.
	Figure row.Figure `json:"figure"`
}

// Claims lists what follows from the engine's word where the row withholds or voids it: the rates of a run, of a
// session's turn and of a load of traffic, and a session's cached tokens. Of an imported row it lists what the publisher stated in the place of a figure.
func Claims(r *row.Row, journal row.Journal) []Claim {
	type key struct {
		row.Ask
		start float64
	}
	runs := map[key]row.Run{}
	add := func(run row.Run) { runs[key{run.Ask, run.StartSeconds}] = run }
	for _, run := range slices.Concat(r.Runs, r.ProbeRuns) {
		add(run)
	}
	for _, spare := range r.SpareRuns {
		add(spare.Run)
	}
	var claims []Claim
	var turns []*row.Request
	loads := map[int][]*row.Request{}
	for _, e := range journal {
		switch q := e.Request; {
		case e.Imported != nil:
			return published(r, e.Imported)
		case q == nil:
		case q.Workload == row.WorkloadSession:
			turns = append(turns, q)
		case q.Arrival != nil:
			loads[q.Arrival.Point] = append(loads[q.Arrival.Point], q)
		default:
			if run, ok := runs[key{q.Ask, q.Span.From.Seconds()}]; ok {
				decode, prefill := rates(q)
				claims = append(claims, append(claim(q.Subject()+", decode", decode, run.Decode), claim(q.Subject()+", prefill", prefill, run.Prefill)...)...)
			}
		}
	}
	claims = append(claims, ofSessions(r.Sessions, turns)...)
	for i, p := range cmp.Or(r.Traffic, &row.Traffic{}).Points {
		claims = append(claims, ofLoad(p, loads[i])...)
	}
	return claims
}

// A rate is what follows from the engine's word on one request; 0 if it gave none.
type rate struct {
	perSecond float64
	by        Source
}

func claim(of string, claimed rate, f row.Figure) []Claim {
	if f.Status != row.Withheld && f.Status != row.Void || claimed.perSecond <= 0 {
		return nil
	}
	return []Claim{{of, withUnit(claimed.perSecond, f.Unit), claimed.by, f}}
}

// rates prefers the engine's clock, and takes benchrow's where the engine has none.
func rates(q *row.Request) (decode, prefill rate) {
	over := func(tokens int, own *float64, seen float64) rate {
		switch {
		case own != nil && *own > 0:
			return rate{float64(tokens) / *own, Engine}
		case seen > 0:
			return rate{float64(tokens) / seen, EngineCount}
		}
		return rate{}
	}
	var first, rest float64
	for i, gap := range q.ChunkGapsUS {
		if i == 0 {
			first = float64(gap) / 1e6
		} else {
			rest += float64(gap) / 1e6
		}
	}
	said := q.Report
	if n := said.OutputTokens; n != nil {
		tokens := *n - 1
		if said.DecodeIncludesFirst && said.DecodeSeconds != nil && *said.DecodeSeconds > 0 {
			tokens++
		}
		decode = over(tokens, said.DecodeSeconds, rest)
	}
	if n := said.PromptTokens; n != nil {
		prefill = over(*n-*cmp.Or(said.CachedTokens, new(0)), said.PromptSeconds, first)
	}
	return decode, prefill
}

// ofSessions takes the turns' requests in the order in which they were sent.
func ofSessions(sessions []row.Session, turns []*row.Request) (claims []Claim) {
	for i, s := range sessions {
		cached, prompts := 0, 0
		for n, t := range s.Turns {
			if at := n*len(sessions) + i; at < len(turns) {
				decode, _ := rates(turns[at])
				claims = append(claims, claim(fmt.Sprintf("session %d, turn %d, decode", i+1, n+1), decode, t.Decode)...)
			}
			if t.CachedTokens != nil && t.PromptTokens != nil {
				cached, prompts = cached+*t.CachedTokens, prompts+*t.PromptTokens
			}
		}
		if prompts > 0 && (s.Reuse.Status == row.Withheld || s.Reuse.Status == row.Void) {
			claims = append(claims, Claim{fmt.Sprintf("session %d, reuse", i+1), fmt.Sprintf("%d of %d prompt tokens cached", cached, prompts), Engine, s.Reuse})
		}
	}
	return claims
}

func ofLoad(p row.TrafficPoint, asked []*row.Request) (claims []Claim) {
	var streams []rate
	tokens := 0
	for _, q := range asked {
		if decode, _ := rates(q); decode.perSecond > 0 {
			streams, tokens = append(streams, decode), tokens+*q.Report.OutputTokens
		}
	}
	if len(streams) == 0 || p.Seconds <= 0 {
		return nil
	}
	slices.SortFunc(streams, func(a, b rate) int { return cmp.Compare(a.perSecond, b.perSecond) })
	return append(claim("traffic of "+p.Name()+", median decode", streams[len(streams)/2], p.DecodeMedian),
		claim("traffic of "+p.Name()+", throughput", rate{float64(tokens) / p.Seconds, EngineCount}, p.Throughput)...)
}

func withUnit(v float64, unit row.Unit) string {
	if unit == row.Ratio {
		unit = ""
	}
	return strings.TrimSpace(row.FormatValue(v) + " " + string(unit))
}

func published(r *row.Row, imported *row.Imported) (claims []Claim) {
	var tree any
	if data, err := json.Marshal(r); err == nil {
		_ = json.Unmarshal(data, &tree) // it was just encoded
	}
	for _, c := range imported.Claims {
		f, ok := figureAt(tree, c.Place)
		var value any
		if !ok || json.Unmarshal(c.Value, &value) != nil {
			continue
		}
		switch v := value.(type) {
		case float64:
			claims = append(claims, Claim{c.Source, withUnit(v, f.Unit), Publisher, f})
		case string:
			claims = append(claims, Claim{c.Source, v, Publisher, f})
		}
	}
	return claims
}

// figureAt follows a JSON Pointer into a row, and reports whether a figure is there.
func figureAt(node any, pointer string) (row.Figure, bool) {
	for _, step := range strings.Split(pointer, "/")[1:] {
		list, _ := node.([]any)
		object, _ := node.(map[string]any)
		node = object[step]
		if i, err := strconv.Atoi(step); err == nil && i >= 0 && i < len(list) {
			node = list[i]
		}
	}
	object, _ := node.(map[string]any)
	text := func(key string) string { s, _ := object[key].(string); return s }
	f := row.Figure{Status: row.Status(text("status")), Unit: row.Unit(text("unit")), Reason: row.Code(text("reason"))}
	return f, f.Unit != "" && f.Status != "" && f.Status != row.Verified
}
