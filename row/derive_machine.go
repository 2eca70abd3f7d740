package row

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/sandbox"
)

// fences counts a fence as held if it was proved before the engine started
// and again at the close.
func (d *deriver) fences() {
	for _, fence := range []sandbox.Fence{sandbox.NetNS, sandbox.IPFilter} {
		first, last := d.proof(fence, AtStart), d.proof(fence, AtClose)
		required := d.requires(Requirement(fence))
		var f Finding
		switch {
		case first != nil && first.Holds() && last != nil && last.Holds():
			d.row.FencesHeld = append(d.row.FencesHeld, fence)
			continue
		case first != nil && !first.Holds():
			if !required {
				continue
			}
			f = fenceFinding(first, "is required, but is not held")
		case first != nil && last != nil:
			f = fenceFinding(last, "held at the start, but not at the close")
		case required && d.row.State == Ended:
			f = NewFinding(CodeFenceOpen, Error, "/fences_held", fmt.Sprintf("isolation by %s is required, but was not proved both at the start and at the close", fence))
		default:
			continue
		}
		if !required {
			f.Severity = Warning
		}
		d.add(f)
	}
	switch {
	case d.attached():
		d.note(CodeFenceOpen, Info, "/fences_held", "the server was already running, so it is in no sandbox")
		d.lastCure("Let benchrow launch the engine: leave out --url.")
	case d.launch != nil && d.launch.Unfenced != "":
		d.note(CodeFenceOpen, Warning, "/fences_held", "the engine ran without a sandbox: %s", d.launch.Unfenced)
	}
}

func (d *deriver) lastCure(cure string) { d.row.Findings[len(d.row.Findings)-1].Cure = cure }

func (d *deriver) proof(fence sandbox.Fence, when Moment) *sandbox.Proof {
	var found *sandbox.Proof
	for _, set := range d.proofs {
		for i, p := range set.Proofs {
			if set.When == when && p.Fence == fence && (found == nil || found.Holds()) {
				found = &set.Proofs[i]
			}
		}
	}
	return found
}

func fenceFinding(p *sandbox.Proof, what string) Finding {
	why := cmp.Or(p.Reason, "its checks do not bear the proof out")
	return Finding{Code: CodeFenceOpen, Severity: Error, Path: "/fences_held", Message: fmt.Sprintf("isolation by %s %s: %s", p.Fence, what, why), Cure: p.Cure}
}

func (d *deriver) admission() {
	if d.demand == nil {
		return
	}
	a := residency.Admit(*d.demand)
	d.row.Admission = &a
	if !a.Admitted {
		d.void(CodeAdmissionRefused, "/admission", "%s", a.Reason)
	}
}

func (d *deriver) postureAt(when Moment) *Posture {
	if i := slices.IndexFunc(d.postures, func(p Posture) bool { return p.When == when }); i >= 0 {
		return &d.postures[i]
	}
	return nil
}

// judge weighs the posture and the claim of one moment. It returns nil if either is missing.
func (d *deriver) judge(when Moment) *residency.Judgement {
	before, now := d.postureAt(AtStart), d.postureAt(when)
	i := slices.IndexFunc(d.claims, func(c Claim) bool { return c.When == when })
	if before == nil || now == nil || i < 0 {
		return nil
	}
	claim := d.claims[i]
	claim.Residency.Verdict = cmp.Or(claim.Residency.Verdict, residency.Unknown)
	if len(now.EnginePIDs) == 0 {
		return &residency.Judgement{Verdict: residency.Unknown,
			Reason: fmt.Sprintf("no process on this machine was identified as the engine, which says %s", claim.Residency.Verdict)}
	}
	j := residency.Rules(d.rules).Judge(residency.Evidence{
		Before: before.Snapshot, After: now.Snapshot, PIDs: now.EnginePIDs, Cards: d.cards.Chosen,
		ExpectedBytes: cmp.Or(claim.ExpectedGPUBytes, d.plan.ExpectedGPUBytes),
		Claim:         claim.Residency, LeastShare: d.limits.WholeShare,
	})
	return &j
}

func (d *deriver) residency() {
	const path = "/residency"
	r := &d.row.Residency
	r.AtReady, r.AtClose = d.judge(AtReady), d.judge(AtClose)
	if r.AtReady == nil {
		r.Reason = "the model was never seen loaded"
		if d.row.State == Ended {
			d.void(CodeEvidenceMissing, path, "the model's placement was not read after the warm-up")
		}
		return
	}
	r.Verdict, r.Reason, r.GrowthBytes = r.AtReady.Verdict, r.AtReady.Reason, r.AtReady.OwnBytes
	mismatch := r.AtReady.Mismatch
	switch {
	case r.AtClose != nil:
		mismatch = cmp.Or(mismatch, r.AtClose.Mismatch)
		d.joinResidency(r.AtReady, r.AtClose)
	case d.row.State == Ended:
		r.Verdict, r.Reason = residency.Unknown, "the model's placement was not read again at the end"
	}
	if mismatch != "" {
		d.void(CodeResidencyMismatch, path, "%s", mismatch)
	}

	required := d.requires(RequireWhole)
	claimedMore := r.Claim.Verdict == residency.Whole
	switch {
	case r.Verdict == residency.Whole:
	case r.Verdict == residency.Unknown && required:
		d.incomplete = true
		d.note(CodeResidencyUnknown, Error, path, "the whole model must be on the GPU, but that could not be shown: %s", r.Reason)
	case r.Verdict == residency.Unknown:
		d.note(CodeResidencyUnknown, Warning, path, "%s", r.Reason)
		if slices.ContainsFunc(d.postureAt(AtReady).Snapshot.Cards, func(c residency.Card) bool { return c.Unlisted == residency.OnWindows }) {
			d.lastCure("None under WSL2. Set \"Prefer No Sysmem Fallback\" in the driver's control panel on Windows, so that a model which does not fit fails.")
		}
	case required:
		d.void(CodeResidencyMismatch, path, "the whole model must be on the GPU, but its placement is %s: %s", r.Verdict, r.Reason)
	case claimedMore:
		d.note(CodeResidencyMismatch, Warning, path, "the engine claims that the whole model is on the GPU, but its placement is %s: %s", r.Verdict, r.Reason)
	case d.plan.WantsGPU && r.Verdict == residency.CPU:
		d.note(CodeResidencyMismatch, Warning, path, "the engine's flags ask for the GPU, but it serves from the CPU: %s", r.Reason)
	}
	d.release()
}

// joinResidency keeps the lesser of two verdicts: what held for the whole row.
func (d *deriver) joinResidency(first, last *residency.Judgement) {
	r := &d.row.Residency
	order := []residency.Verdict{residency.CPU, residency.Partial, residency.Unknown, residency.Whole}
	if slices.Index(order, last.Verdict) <= slices.Index(order, first.Verdict) {
		r.Verdict, r.Reason = last.Verdict, last.Reason
	}
	if last.OwnBytes != nil && (r.GrowthBytes == nil || *last.OwnBytes > *r.GrowthBytes) {
		r.GrowthBytes = last.OwnBytes
	}
	if first.Verdict != last.Verdict && first.Verdict != residency.Unknown && last.Verdict != residency.Unknown {
		d.note(CodeResidencyMismatch, Warning, "/residency", "the model's placement was %s after the warm-up and %s at the end", first.Verdict, last.Verdict)
	}
}

func (d *deriver) release() {
	after := d.postureAt(AfterUnload)
	if after == nil {
		return
	}
	var pids []int
	for _, p := range d.postures {
		pids = append(pids, p.EnginePIDs...)
	}
	release := residency.Rules(d.rules).Released(d.postureAt(AtStart).Snapshot, after.Snapshot, d.cards.Chosen, pids)
	d.row.Residency.Release = &release
	if release.State == residency.ReleaseHeld {
		d.note(CodeMemoryNotReleased, Warning, "/residency/release", "%s", release.Reason)
	}
}

// servingCards are the chosen cards that hold the model, or might.
func (d *deriver) servingCards() []string {
	r := d.row.Residency
	if r.Verdict == residency.CPU {
		return nil
	}
	var holding []string
	if r.AtReady != nil {
		for _, use := range r.AtReady.Cards {
			if use.OwnBytes != nil && *use.OwnBytes > 0 && use.Allowed {
				holding = append(holding, use.UUID)
			}
		}
	}
	if len(holding) > 0 {
		return holding
	}
	return d.cards.Chosen
}

func (d *deriver) posture() {
	series := make([]residency.Snapshot, len(d.postures))
	for i, p := range d.postures {
		series[i] = p.Snapshot
	}
	serving := d.servingCards()
	for _, f := range residency.Review(series, serving) {
		path := "/posture"
		if len(f.Snapshots) > 0 {
			path = fmt.Sprintf("/posture/%d", f.Snapshots[0])
		}
		d.note(Code(f.Code), Severity(f.Severity), path, "%s", f.Message)
		if d.rules >= 2 && f.Code == residency.PowerLimitChanged && !residency.LimitWasSet(series, f.Card) {
			d.lastCure("Stay on mains power in one power profile, and compare only with rows of this machine; stopping the driver's powerd service turns Dynamic Boost off.")
		}
	}
	d.neighbours(serving)
}

func (d *deriver) hostUse() {
	for _, u := range d.hostUses {
		if u.OutsideCPUShare != nil && *u.OutsideCPUShare > d.limits.OutsideCPUShare {
			d.note(CodeHostBusy, Warning, "/host", "other processes used %.0f%% of the machine's CPU time during the %s workload", *u.OutsideCPUShare*100, u.Workload)
		}
		if u.SwappedBytes != nil && float64(*u.SwappedBytes) > d.limits.SwappedMiB*(1<<20) {
			d.note(CodeSwapping, Warning, "/host", "%d MiB moved to or from swap during the %s workload", *u.SwappedBytes>>20, u.Workload)
		}
	}
}
