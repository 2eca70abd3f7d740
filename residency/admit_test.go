package residency_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/residency"
)

func layers(n, heads, length int) []residency.Layer {
	return slices.Repeat([]residency.Layer{{KVHeads: heads, KeyLength: length, ValueLength: length}}, n)
}

func TestKVBytes(t *testing.T) {
	check := func(name string, kv residency.KV, want int64) {
		t.Helper()
		if got, err := kv.Bytes(); got != want || err != nil {
			t.Errorf("%s: got %d, %v; want %d", name, got, err, want)
		}
	}
	check("hybrid", residency.KV{Layers: append(layers(6, 8, 64), layers(10, 0, 64)...), Tokens: 32768}, 384*mib)
	check("four slots", residency.KV{Layers: layers(32, 8, 128), Tokens: 4096, Slots: 4}, 2*gib)
	check("unequal", residency.KV{Layers: []residency.Layer{{KVHeads: 1, KeyLength: 192, ValueLength: 128}}, Tokens: 1, KeyType: residency.Q8_0}, 6*34+128*2)
	for name, bits := range map[residency.CacheType]float64{"f32": 32, "f16": 16, "bf16": 16, "q8_0": 8.5, "q4_0": 4.5, "q4_1": 5, "q5_0": 5.5, "q5_1": 6, "iq4_nl": 4.5} {
		check(string(name), residency.KV{Layers: layers(1, 8, 128), Tokens: 1, KeyType: name, ValueType: name}, int64(2*8*128*bits/8))
	}
}

func TestAdmitReproducesPublishedRow(t *testing.T) {
	a := residency.Admit(residency.Demand{WeightsBytes: 4_109_865_192, KV: residency.KV{Layers: layers(32, 8, 128), Tokens: 4096}, HeadroomBytes: gib, LineBytes: new(int64(25 * gib))})
	if !a.Admitted || float64(*a.KVBytes)/gib != 0.5 || float64(*a.EstimateBytes)/gib != 5.327610231935978 {
		t.Errorf("got %+v", a)
	}
}

func TestAdmitLimits(t *testing.T) {
	for _, tc := range []struct {
		change func(*residency.Demand)
		limit  residency.Limit
		text   string
	}{
		{func(*residency.Demand) {}, "", "no KV cache"},
		{func(d *residency.Demand) { d.LineBytes, d.FreeBytes, d.DiskFreeBytes = nil, nil, nil }, "", "not checked"},
		{func(d *residency.Demand) { *d.LineBytes -= mib }, residency.LimitLine, "1 MiB over the line"},
		{func(d *residency.Demand) { *d.FreeBytes = 0 }, residency.LimitFree, "free memory"},
		{func(d *residency.Demand) { *d.DiskFreeBytes-- }, residency.LimitDisk, "under the floor"},
		{func(d *residency.Demand) { d.WeightsBytes, d.FreeBytes = math.MaxInt64, nil }, residency.LimitLine, ""},
		{func(d *residency.Demand) { d.WeightsBytes = -1 }, residency.LimitInput, "negative"},
		{func(d *residency.Demand) { d.KV = residency.KV{Layers: layers(1, 1, 1), KeyType: "q3"} }, residency.LimitInput, `"q3"`},
		{func(d *residency.Demand) { d.KV = residency.KV{Layers: layers(1, -1, 1)} }, residency.LimitInput, "negative"},
		{func(d *residency.Demand) { d.KV = residency.KV{Layers: layers(4, 1<<30, 1<<30), Tokens: 1 << 30} }, residency.LimitInput, "too large"},
	} {
		d := residency.Demand{
			WeightsBytes: 4 * gib, HeadroomBytes: gib, LineBytes: new(int64(5 * gib)), FreeBytes: new(int64(5 * gib)),
			DiskFreeBytes: new(int64(gib)), DiskFloorBytes: gib,
		}
		tc.change(&d)
		a := residency.Admit(d)
		if a.Admitted != (tc.limit == "") || !strings.Contains(a.Reason, tc.text) || !a.Admitted && (len(a.Refusals) != 1 || a.Refusals[0].Limit != tc.limit) {
			t.Errorf("want %q, %q: got %+v", tc.limit, tc.text, a)
		}
	}
}

func TestFreeBytes(t *testing.T) {
	s := machine(hold(0, stranger, 4*gib), update(2, func(c *residency.Card) { c.MemoryFreeBytes = nil }))
	if got := s.FreeBytes(list(card0, card1)); *got != 68*gib || s.FreeBytes(list(card0, card2)) != nil || s.FreeBytes(nil) != nil {
		t.Errorf("got %d", *got)
	}
}
