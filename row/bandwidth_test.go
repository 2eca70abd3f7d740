package row_test

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/benchrow/benchrow/internal/test/rowtest"
	"github.com/benchrow/benchrow/internal/test/testenv"
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/row"
)

// bandwidthCase is a model that decodes 100 tok/s, on cards of 1000 GB/s each.
type bandwidthCase struct {
	cards         int
	gb, given     float64 // read for a token, and the spec's bandwidth
	speculation   row.Speculation
	accepted      int // of 64 tokens
	partial       bool
	kv            []residency.Layer
	read, share   float64 // 0 for none
	ceiling, void bool
}

func (c bandwidthCase) journal(t *testing.T) row.Journal {
	j := rowtest.Journal(t, rowtest.Options{Depths: []int{512}, Repeats: 2, Cards: c.cards, Streams: 2})
	for _, e := range j {
		switch {
		case e.Plan != nil:
			e.Plan.Model.BytesPerToken, e.Plan.Ceiling.BandwidthGBPerSecond = int64(c.gb*1e9), c.given
		case e.Demand != nil:
			e.Demand.KV = residency.KV{Layers: c.kv, Tokens: 1024}
		case e.Claim != nil:
			if e.Claim.Ran.Speculation = c.speculation; c.partial {
				e.Claim.Residency.Verdict = residency.Partial
			}
		case e.Request != nil && c.accepted > 0:
			e.Request.Report.DraftsOffered, e.Request.Report.DraftsAccepted = new(64), new(c.accepted)
		case e.Posture != nil:
			for i := range e.Posture.Snapshot.Cards {
				card := &e.Posture.Snapshot.Cards[i]
				card.MaxMemoryClockMHz, card.MemoryBusBits = new(10000), new(400)
			}
		}
	}
	return j
}

func TestCeilingAndBandwidthFromTheModel(t *testing.T) {
	const none = row.SpeculationNone
	windowed := []residency.Layer{{KVHeads: 1000, KeyLength: 2500, ValueLength: 2500, WindowTokens: 100}, {StateBytes: 5e8}}
	for name, c := range map[string]bandwidthCase{
		"one card":                      {cards: 1, gb: 4, speculation: none, read: 400, share: 0.4, ceiling: true},
		"with its cache":                {cards: 1, gb: 4, speculation: none, kv: windowed, read: 600, share: 0.6, ceiling: true},
		"faster than the card":          {cards: 1, gb: 12, speculation: none, ceiling: true, void: true},
		"two cards side by side":        {cards: 2, gb: 12, speculation: none, read: 1200, share: 0.6, ceiling: true},
		"counted drafts":                {cards: 1, gb: 12, speculation: row.SpeculationMTP, accepted: 32, read: 600, share: 0.6, ceiling: true},
		"too few drafts for the rate":   {cards: 1, gb: 24, speculation: row.SpeculationMTP, accepted: 32, ceiling: true, void: true},
		"uncounted drafts":              {cards: 1, gb: 12, speculation: row.SpeculationDraft, ceiling: true},
		"nothing known of drafts":       {cards: 1, gb: 12, ceiling: true},
		"split with the host":           {cards: 1, gb: 12, given: 50, speculation: none, partial: true, read: 1200},
		"a processor":                   {gb: 0.5, speculation: none, read: 50},
		"a processor's caches":          {gb: 0.5, given: 25, speculation: none, read: 50, share: 2},
		"faster than the host's memory": {gb: 4, given: 25, speculation: none, ceiling: true, void: true},
	} {
		t.Run(name, func(t *testing.T) {
			r := rowtest.Derive(t, c.journal(t))
			if void := r.Runs[0].Decode.Reason == row.CodeAboveCeiling; void != c.void || (r.Ceiling != nil) != c.ceiling || !void && r.Verdict != row.VerdictValid {
				t.Errorf("the row is %s, with a decode of %s under the ceiling %+v", r.Verdict, r.Runs[0].Decode, r.Ceiling)
			}
			var read, share float64
			if b := r.Groups[0].Bandwidth; b != nil {
				if read, _ = b.Read.Get(); b.Share != nil {
					share, _ = b.Share.Get()
				}
			}
			if math.Abs(read-c.read) > 1e-6 || math.Abs(share-c.share) > 1e-9 || r.Groups[1].Bandwidth != nil {
				t.Errorf("%g GB/s and a share of %g, want %g and %g; of two streams %+v", read, share, c.read, c.share, r.Groups[1].Bandwidth)
			}
		})
	}
}

func TestALoneRowsShareMustFollowFromItsRate(t *testing.T) {
	r := rowtest.Derive(t, bandwidthCase{cards: 1, gb: 4, speculation: row.SpeculationNone}.journal(t))
	for _, want := range []int{0, 1} {
		data, err := json.Marshal(r)
		testenv.Check(t, err)
		path := filepath.Join(t.TempDir(), "row.json")
		testenv.Check(t, os.WriteFile(path, data, 0o600))
		v, err := row.Verify(t.Context(), path, row.VerifyOptions{})
		testenv.Check(t, err)
		if rowtest.Count(v.Findings, row.CodeDerivationMismatch) != want {
			t.Errorf("findings %v, want %d mismatches", v.Findings, want)
		}
		r.Groups[0].Bandwidth.Share.Value = new(0.9)
	}
}
