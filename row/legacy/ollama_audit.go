package legacy

import (
	"math"
	"regexp"
	"slices"
	"strconv"

	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/row"
)

func (a *auditor) ollama(root node) {
	cards := readRoster(root.peek())
	a.admission(root)
	a.residency(root, cards)
	a.meters(root.get("idle_preload", "board"), root.get("idle_preload", "box"), math.NaN(), cards)
	for _, probe := range root.get("probes").members() {
		a.probe(probe, root.get("tasks_run").members())
		a.meters(probe.get("board"), probe.get("box"), probeSeconds(probe), cards)
	}
	for _, task := range root.get("tasks_run").members() {
		a.taskEnergy(task, cards)
		a.score(task.get("summary"))
	}
}

var (
	headroomRule = regexp.MustCompile(`\+ (\d{1,3}(?:\.\d+)?) GiB`)
	oneCardRule  = regexp.MustCompile(`(?i)\b(none( of it)?|nothing|no memory) on\b`)
)

// demand reads what admission weighed. It is nil if the model's size is not given.
func demand(root node) *residency.Demand {
	weights := root.get("tag", "size").scaled(1)
	if weights == nil {
		return nil
	}
	d := &residency.Demand{
		WeightsBytes: *weights, HeadroomBytes: residency.DefaultHeadroomBytes,
		KV:        residency.KV{Layers: layers(root.peek().get("show", "model_info")), Tokens: orZero(root.get("num_ctx").count())},
		LineBytes: root.get("admission", "line_gib").scaled(gib), DiskFreeBytes: root.get("disk_free_gib").scaled(gib),
		DiskFloorBytes: orZero(root.get("disk_floor_gib").scaled(gib)),
	}
	if m := headroomRule.FindStringSubmatch(root.peek().get("admission", "rule").text()); m != nil {
		size, _ := strconv.ParseFloat(m[1], 64)
		d.HeadroomBytes = int64(size * gib)
	}
	if d.KV.Tokens == 0 {
		d.KV.Layers = nil
	}
	return d
}

// layers reads the shape of the KV cache from a model's GGUF keys, or gives nil.
func layers(info node) []residency.Layer {
	const mostLayers = 4096
	prefix := info.get("general.architecture").text() + "."
	count := func(key string) int { return orZero(info.get(prefix + key).count()) }
	var shape residency.Layer
	if heads := count("attention.head_count"); heads > 0 {
		shape = residency.Layer{KVHeads: heads, KeyLength: count("embedding_length") / heads, ValueLength: count("embedding_length") / heads}
	}
	if n := count("attention.key_length"); n > 0 {
		shape.KeyLength, shape.ValueLength = n, n
	}
	if n := count("attention.value_length"); n > 0 {
		shape.ValueLength = n
	}
	if heads := info.get(prefix + "attention.head_count_kv"); heads.value != nil {
		shape.KVHeads = orZero(heads.count()) // Ollama gives null where it differs by layer
	}
	if shape.KVHeads == 0 || shape.KeyLength == 0 || count("block_count") > mostLayers {
		return nil
	}
	return slices.Repeat([]residency.Layer{shape}, count("block_count"))
}

func (a *auditor) admission(root node) {
	stated := root.get("admission")
	store, kv, growth := math.NaN(), math.NaN(), math.NaN()
	if d := demand(root); d != nil {
		if len(d.KV.Layers) == 0 {
			d.HeadroomBytes += orZero(stated.get("kv_gib").scaled(gib))
		}
		admission := residency.Admit(*d)
		store = float64(d.WeightsBytes) / gib
		if admission.KVBytes != nil {
			kv = float64(*admission.KVBytes) / gib
		}
		if admission.EstimateBytes != nil {
			growth = float64(*admission.EstimateBytes) / gib
		}
		for _, refusal := range admission.Refusals {
			if root.get("pin").present() {
				a.note(row.CodeAdmissionRefused, row.Error, stated.path, "the model was loaded, although %s", refusal.Message)
			}
		}
	}
	a.follows(stated.get("store_gib"), store, "the tag's size")
	a.follows(stated.get("kv_gib"), kv, "the model's shape at num_ctx")
	a.follows(stated.get("predicted_growth_gib"), growth, "store bytes + KV + headroom")
}

// engineClaim reads what /api/ps said.
func engineClaim(pin node) residency.Claim {
	c := residency.Claim{Verdict: residency.Unknown, GPUBytes: pin.get("ps_size_vram").scaled(1), TotalBytes: pin.get("ps_size").scaled(1), Detail: "/api/ps"}
	switch {
	case c.GPUBytes == nil || c.TotalBytes == nil:
	case *c.GPUBytes == 0:
		c.Verdict = residency.CPU
	case *c.GPUBytes < *c.TotalBytes:
		c.Verdict = residency.Partial
	default:
		c.Verdict = residency.Whole
	}
	return c
}

func (a *auditor) residency(root node, cards roster) {
	pin := root.get("pin")
	if !pin.present() {
		return
	}
	growth := pin.get("bench_growth_per_board_mib").members()
	a.follows(pin.get("bench_growth_mib"), sum(growth), "the sum over the GPUs")
	a.follows(pin.get("store_bytes"), root.get("tag", "size").number(), "the tag's size")

	// The format sums the engine's processes by card, so one process stands for them all.
	const pid = 1
	evidence := residency.Evidence{
		PIDs: []int{pid}, ExpectedBytes: orZero(pin.get("store_bytes").scaled(1)),
		Claim: engineClaim(pin), LeastShare: a.limits.WholeShare,
	}
	var elsewhere float64
	for i, grew := range growth {
		card := cards.find(grew.key, i)
		if bytes := grew.scaled(mib); bytes == nil || *bytes > 0 {
			card.Processes = []residency.Process{{PID: pid, Kind: residency.Compute, Bytes: bytes}}
		}
		evidence.After.Cards = append(evidence.After.Cards, card)
		if card.UUID != cards.main {
			elsewhere += grew.number()
		}
	}
	if len(growth) > 0 {
		a.follows(pin.get("bench_on_othercard_mib"), elsewhere, "the growth on the other GPUs")
	}

	if pin.get("whole").isTrue() {
		a.Recomputed++
		switch j := residency.Judge(evidence); j.Verdict {
		case residency.Whole:
		case residency.Unknown:
			a.note(row.CodeResidencyUnknown, row.Warning, pin.path+"/whole", "whole is true, but %s", j.Reason)
		default:
			a.note(row.CodeResidencyMismatch, row.Error, pin.path+"/whole", "whole is true, but residency is %s: %s", j.Verdict, j.Reason)
		}
	}
	if pin.get("ok").isTrue() && oneCardRule.MatchString(pin.get("rule").text()) {
		evidence.Cards = []string{cards.main}
		if j := residency.Judge(evidence); j.Mismatch != "" {
			a.note(row.CodeResidencyMismatch, row.Error, pin.path, "pin says ok, but its rule allows one GPU, and %s", j.Mismatch)
		}
	}
}

func (a *auditor) score(summary node) {
	a.follows(summary.get("accuracy"), summary.get("correct").number()/summary.get("n_labelled").number(), "correct / n_labelled")
	var scored, least, most float64
	for _, bin := range summary.get("reliability").items() {
		n, right := bin.get("n").number(), bin.get("correct").number()
		if n == 0 {
			continue
		}
		mean := bin.get("sum_p").number() / n
		a.follows(bin.get("mean_p"), mean, "sum_p / n")
		a.follows(bin.get("accuracy"), right/n, "correct / n")
		low, high := brierBounds(right, n-right, bin.get("lo").number(), bin.get("hi").number(), mean)
		scored, least, most = scored+n, least+low, most+high
	}

	brier := summary.get("brier")
	switch stated, low, high := brier.number(), least/scored, most/scored; {
	case low == high || !known(low+high):
		a.follows(brier, low, "the reliability table")
	case stated < low && !near(stated, low), stated > high && !near(stated, high):
		a.note(row.CodeDerivationMismatch, row.Error, brier.path, "brier is %.6g, but the reliability table allows only %.4g to %.4g", stated, low, high)
	}

	unparsed, reached := summary.get("unparsed").number(), summary.get("n_reached").number()
	if !known(reached) {
		reached = summary.get("n").number()
	}
	if unparsed > 0 && (scored > reached-unparsed || unparsed >= reached && brier.stated()) {
		a.note(row.CodeUnparsedScored, row.Error, summary.path, "%g of %g answers are unparsed, yet they enter the Brier score or the reliability table", unparsed, reached)
	}
}

// brierBounds bounds the summed Brier scores of a bin's items, of which only the
// chosen option's probability is known. The bounds meet if that is 1.
func brierBounds(right, wrong, lo, hi, mean float64) (least, most float64) {
	if mean == lo || mean == hi { // then every item lies on that edge
		lo, hi = mean, mean
	}
	square := func(x float64) float64 { return x * x }
	// A wrong item scores worst if the true option has nothing and one other has the rest.
	worst := func(p float64) float64 { return 1 + square(p) + square(1-p) }
	return right*square(1-hi) + wrong*2*square(lo), right*2*square(1-lo) + wrong*max(worst(lo), worst(hi))
}
