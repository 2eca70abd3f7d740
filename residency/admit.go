package residency

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/benchrow/benchrow/internal/plain"
)

// DefaultHeadroomBytes is the usual allowance for an engine's context and
// compute buffers. Large batches can need more.
const DefaultHeadroomBytes = gib

// Demand is what a model needs, and the limits to set that against. A nil
// limit is not checked.
type Demand struct {
	// WeightsBytes is the size of the weights that go on the cards.
	WeightsBytes int64 `json:"weights_bytes"`
	// KV is the cache. With no layers it is left out, and the sum says so.
	KV KV `json:"kv"`
	// HeadroomBytes is the allowance for everything else.
	HeadroomBytes int64 `json:"headroom_bytes"`
	// LineBytes is the most that the run may take.
	LineBytes *int64 `json:"line_bytes,omitempty"`
	// FreeBytes is the free memory of the chosen cards. It is given only where
	// the model must be whole on them.
	FreeBytes *int64 `json:"free_bytes,omitempty"`
	// DiskFreeBytes is the free space where the results go.
	DiskFreeBytes *int64 `json:"disk_free_bytes,omitempty"`
	// DiskFloorBytes is the least free space to start with.
	DiskFloorBytes int64 `json:"disk_floor_bytes,omitempty"`
}

// Admission is the decision on a [Demand]. Its sizes are estimates.
type Admission struct {
	// Admitted means that nothing was refused.
	Admitted bool `json:"admitted"`
	// KVBytes is the estimated size of the cache.
	KVBytes *int64 `json:"kv_bytes,omitempty"`
	// EstimateBytes is weights, cache and headroom together.
	EstimateBytes *int64 `json:"estimate_bytes,omitempty"`
	// Reason spells out the sum, and how it stands to each limit.
	Reason string `json:"reason"`
	// Refusals lists the limits that were not met.
	Refusals []Refusal `json:"refusals,omitempty"`
}

// Refusal is one limit that a [Demand] did not meet.
type Refusal struct {
	// Limit is the limit.
	Limit Limit `json:"limit"`
	// Message gives the figures and the cure.
	Message string `json:"message"`
}

// Limit names something that admission checks.
type Limit string

// The limits. LimitInput means that the demand made no sense.
const (
	LimitLine  Limit = "line"
	LimitFree  Limit = "free_memory"
	LimitDisk  Limit = "disk_floor"
	LimitInput Limit = "input"
)

// Admit estimates the memory that a model will take, and sets the estimate
// against the limits. To meet a limit exactly is to pass.
func Admit(d Demand) Admission {
	kv, err := d.KV.Bytes()
	if err == nil && (d.WeightsBytes < 0 || d.HeadroomBytes < 0) {
		err = fmt.Errorf("weights of %d bytes and headroom of %d bytes: neither can be negative", d.WeightsBytes, d.HeadroomBytes)
	}
	if err != nil {
		return Admission{Reason: "no estimate: " + err.Error(), Refusals: []Refusal{{LimitInput, err.Error()}}}
	}
	total := add(add(d.WeightsBytes, kv), d.HeadroomBytes)
	a := Admission{EstimateBytes: &total}
	cache := "no KV cache (its shape is not known)"
	if len(d.KV.Layers) > 0 {
		a.KVBytes = &kv
		cache = fmt.Sprintf("KV cache %s (%s)", plain.Bytes(kv), d.KV.describe())
	}
	clauses := []string{fmt.Sprintf("estimate: weights %s + %s + headroom %s = %s", plain.Bytes(d.WeightsBytes), cache, plain.Bytes(d.HeadroomBytes), plain.Bytes(total))}
	refuse := func(limit Limit, message string) {
		a.Refusals = append(a.Refusals, Refusal{limit, message})
		clauses = append(clauses, message)
	}
	check := func(limit Limit, bytes *int64, what, cure string) {
		switch {
		case bytes == nil:
		case total <= *bytes:
			clauses = append(clauses, fmt.Sprintf("within %s of %s", what, plain.Bytes(*bytes)))
		default:
			refuse(limit, fmt.Sprintf("the estimate is %s over %s of %s: use a smaller model or context, or %s", plain.Bytes(total-*bytes), what, plain.Bytes(*bytes), cure))
		}
	}
	check(LimitLine, d.LineBytes, "the line", "raise the line")
	check(LimitFree, d.FreeBytes, "the GPUs' free memory", "more GPUs")
	switch {
	case d.DiskFloorBytes <= 0:
	case d.DiskFreeBytes == nil:
		clauses = append(clauses, "the disk floor was not checked, as free space is not known")
	case *d.DiskFreeBytes < d.DiskFloorBytes:
		refuse(LimitDisk, fmt.Sprintf("the disk has %s free, under the floor of %s: free some space or write elsewhere", plain.Bytes(*d.DiskFreeBytes), plain.Bytes(d.DiskFloorBytes)))
	default:
		clauses = append(clauses, fmt.Sprintf("the disk has %s free, with a floor of %s", plain.Bytes(*d.DiskFreeBytes), plain.Bytes(d.DiskFloorBytes)))
	}
	a.Admitted = len(a.Refusals) == 0
	a.Reason = strings.Join(clauses, "; ")
	return a
}

func (kv KV) describe() string {
	cached := 0
	for _, l := range kv.Layers {
		if l.KVHeads > 0 {
			cached++
		}
	}
	tokens := fmt.Sprintf("%d tokens", kv.Tokens)
	if kv.Slots > 1 {
		tokens += fmt.Sprintf(" x %d slots", kv.Slots)
	}
	return fmt.Sprintf("%d of %d layers, %s, %s keys, %s values", cached, len(kv.Layers), tokens, cmp.Or(kv.KeyType, F16), cmp.Or(kv.ValueType, F16))
}
