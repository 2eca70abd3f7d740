package show

import (
	"encoding/json"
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
	// Of names it: a run and a rate, or a JSON Pointer into an imported row's source.
	Of string `json:"of"`
	// Claimed is the number with its unit, or whatever the publisher wrote in its place.
	Claimed string `json:"claimed"`
	// By says whose word it is.
	By Source `json:"by"`
	// Figure is what the row has in its place, and so why it is not verified.
	Figure row.Figure `json:"figure"`
}

// Claims lists the decode and prefill rates that follow from the engine's word in the runs where the row
// withholds or voids them. Of an imported row it lists what the publisher stated in the place of a figure.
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
	for _, e := range journal {
		switch q := e.Request; {
		case e.Imported != nil:
			return published(r, e.Imported)
		case q != nil:
			if run, ok := runs[key{q.Ask, q.Span.From.Seconds()}]; ok {
				claims = append(claims, rates(q, run)...)
			}
		}
	}
	return claims
}

// rates prefers the engine's clock, and takes benchrow's where the engine has none.
func rates(q *row.Request, run row.Run) (claims []Claim) {
	add := func(name string, f row.Figure, tokens int, own *float64, seen float64) {
		by, seconds := EngineCount, seen
		if own != nil && *own > 0 {
			by, seconds = Engine, *own
		}
		if (f.Status == row.Withheld || f.Status == row.Void) && tokens > 0 && seconds > 0 {
			claims = append(claims, Claim{q.Subject() + ", " + name, withUnit(float64(tokens)/seconds, f.Unit), by, f})
		}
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
		add("decode", run.Decode, tokens, said.DecodeSeconds, rest)
	}
	if n := said.PromptTokens; n != nil {
		tokens := *n
		if said.CachedTokens != nil {
			tokens -= *said.CachedTokens
		}
		add("prefill", run.Prefill, tokens, said.PromptSeconds, first)
	}
	return claims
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
