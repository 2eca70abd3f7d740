package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/benchrow/benchrow/internal/plain"
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/row"
)

// cardBars is a card's memory at the moments that matter.
type cardBars struct {
	Name, About string
	Bars        []memoryBar
}

// A memoryBar shows all that is used of a card, and within it the engine's own.
type memoryBar struct{ When, Used, Own, Text string }

func cardMemory(r *row.Row) (cards []cardBars) {
	if len(r.Posture) == 0 {
		return nil
	}
	for _, first := range r.Posture[0].Snapshot.Cards {
		bars := cardBars{Name: join(": ", fmt.Sprintf("GPU %d", first.Index), first.Name), About: "not chosen"}
		if slices.Contains(r.Residency.Cards, first.UUID) {
			bars.About = "chosen"
		}
		if total := first.MemoryTotalBytes; total != nil {
			bars.About += ", " + plain.Bytes(*total)
		}
		if limit := first.EnforcedPowerLimitWatts; limit != nil {
			bars.About += fmt.Sprintf(", limit %.0f W", *limit)
		}
		for _, moment := range []struct {
			when   row.Moment
			name   string
			judged *residency.Judgement
		}{{row.AtStart, "before", nil}, {row.AtReady, "ready", r.Residency.AtReady}, {row.AtClose, "close", r.Residency.AtClose}, {row.AfterUnload, "unloaded", nil}} {
			if i := slices.IndexFunc(r.Posture, func(p row.Posture) bool { return p.When == moment.when }); i >= 0 {
				card, _ := r.Posture[i].Snapshot.Card(first.UUID)
				card.MemoryTotalBytes = cmp.Or(card.MemoryTotalBytes, first.MemoryTotalBytes)
				// What another format never held was not left unread.
				if bar := newMemoryBar(moment.name, card, moment.judged); bar.Text != unread || r.Imported == nil {
					bars.Bars = append(bars.Bars, bar)
				}
			}
		}
		cards = append(cards, bars)
	}
	return cards
}

const unread = "unread"

func newMemoryBar(when string, card residency.Card, judged *residency.Judgement) memoryBar {
	bar := memoryBar{When: when, Used: "0", Own: "0", Text: unread}
	var held int64
	for _, p := range card.Processes {
		held += *cmp.Or(p.Bytes, new(int64))
	}
	switch {
	case card.MemoryUsedBytes != nil:
		bar.Text = plain.Bytes(*card.MemoryUsedBytes)
	case held > 0:
		card.MemoryUsedBytes, bar.Text = &held, "at least "+plain.Bytes(held)
	default:
		return bar
	}
	if card.MemoryTotalBytes == nil {
		return bar
	}
	whole := axis{0, float64(*card.MemoryTotalBytes)}
	bar.Used = percentText(whole.percent(float64(*card.MemoryUsedBytes)))
	if judged != nil {
		for _, use := range judged.Cards {
			if use.UUID == card.UUID && use.OwnBytes != nil {
				bar.Own = percentText(whole.percent(float64(*use.OwnBytes)))
			}
		}
	}
	return bar
}
