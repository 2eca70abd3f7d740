package strata

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"

	"github.com/benchrow/benchrow/internal/secret"
)

// health is the reply of /health, which needs no key.
type health struct {
	Service    string          `json:"service"`
	Model      string          `json:"model"`
	MaxContext int             `json:"max_context"`
	Loaded     *bool           `json:"loaded"` // the status is 200 even with a dead engine
	APIKey     json.RawMessage `json:"api_key"`
	StandIn    bool            `json:"stand_in"`
}

func (h health) unloaded() bool { return h.Loaded != nil && !*h.Loaded }

// metrics is the reply of /metrics.
type metrics struct {
	Engine   info     `json:"engine"`
	Requests []record `json:"requests"` // the newest first
	Totals   struct {
		Requests *int `json:"requests"`
	} `json:"totals"`
}

// info is what the engine said of itself as it started. Its keys vary with the version.
type info map[string]json.RawMessage

// text gives a number or a string; it is empty for anything else.
func (i info) text(key string) string {
	var s string
	var n json.Number
	if json.Unmarshal(i[key], &s) != nil && json.Unmarshal(i[key], &n) == nil {
		s = n.String()
	}
	return quote(s)
}

func (i info) count(key string) *int {
	if n, err := strconv.Atoi(i.text(key)); err == nil && n >= 0 {
		return &n
	}
	return nil
}

func (i info) pairs() []string {
	const most = 128
	var list []string
	for _, key := range slices.Sorted(maps.Keys(i)) {
		if value := i.text(key); value != "" && len(list) < most && !secret.IsSetting(key, value) {
			list = append(list, quote(key)+"="+value)
		}
	}
	return list
}

// record is one request in /metrics.
type record struct {
	Finish          string   `json:"finish"`
	PromptTokens    *int     `json:"prompt_tokens"`
	Reused          *int     `json:"reused"`
	OutputTokens    *int     `json:"output_tokens"`
	EngineGenerated *int     `json:"engine_generated"`
	PromptMS        *float64 `json:"prompt_ms"`
	DecodeMS        *float64 `json:"decode_ms"`
	DecodeRate      *float64 `json:"decode_tok_s"`
	HitRate         *float64 `json:"hit_rate"`
	PCIeShare       *float64 `json:"pcie_share"`
	DraftsOffered   *int     `json:"drafts_offered"`
	DraftsAccepted  *int     `json:"drafts_accepted"`
}

func (r record) request() Request {
	return Request{
		Source: FromMetrics, Finish: quote(r.Finish), PromptTokens: r.PromptTokens, Reused: r.Reused,
		Generated:          orZero(cmp.Or(r.EngineGenerated, r.OutputTokens)),
		PromptMilliseconds: r.PromptMS, DecodeMilliseconds: r.DecodeMS, DecodeRate: r.DecodeRate,
		DraftsOffered: r.DraftsOffered, DraftsAccepted: r.DraftsAccepted, HitRate: r.HitRate, PCIeShare: r.PCIeShare,
	}
}
