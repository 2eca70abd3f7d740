package row_test

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/benchrow/benchrow/energy"
	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/test/rowtest"
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/residency/residencytest"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/sandbox"
)

func wantValue(t *testing.T, name string, f row.Figure, want, share float64) {
	t.Helper()
	if got, ok := f.Get(); !ok || math.Abs(got-want) > share*math.Abs(want)+1e-7 {
		t.Errorf("%s is %v, want %g", name, f, want)
	}
}

func wantBar(t *testing.T, name string, f row.Figure, status row.Status, reason row.Code) {
	t.Helper()
	if f.Status != status || f.Reason != reason || f.Value != nil {
		t.Errorf("%s is %v, want %s (%s)", name, f, status, reason)
	}
}

func without(j row.Journal, drop func(row.Event) bool) row.Journal {
	return slices.DeleteFunc(j, drop)
}

// last returns the last event that matches.
func last(j row.Journal, match func(row.Event) bool) *row.Event {
	for i := range slices.Backward(j) {
		if match(j[i]) {
			return &j[i]
		}
	}
	return nil
}

// before adds an event ahead of the journal's end.
func before(j row.Journal, e row.Event) row.Journal {
	i := slices.IndexFunc(j, func(e row.Event) bool { return e.End != nil })
	e.At, e.Time = j[i].At, j[i].Time
	return slices.Insert(j, i, e)
}

func TestHonestRow(t *testing.T) {
	r := rowtest.Derive(t, rowtest.Journal(t, rowtest.Options{NotSimulated: true}))
	if r.Verdict != row.VerdictValid || len(r.Findings) > 0 || r.Residency.Verdict != residency.CPU || !r.Identity.PinsHeld {
		t.Fatalf("verdict %s, residency %s, findings %v", r.Verdict, r.Residency.Verdict, r.Findings)
	}
	if !slices.Equal(r.FencesHeld, []sandbox.Fence{sandbox.NetNS}) || len(r.Runs) != 12 || len(r.Groups) != 2 {
		t.Fatalf("fences %v, %d runs, %d groups", r.FencesHeld, len(r.Runs), len(r.Groups))
	}
	run := r.Runs[0]
	wantValue(t, "decode", run.Decode, 100, 1e-9)
	wantValue(t, "decode_engine", run.DecodeEngine, 100, 1e-9)
	wantValue(t, "prefill", run.Prefill, rowtest.PrefillRate, 1e-4)
	wantValue(t, "ttft", run.TTFT, (64+rowtest.TemplateTokens)/rowtest.PrefillRate, 1e-4)
	if g := r.Groups[1]; g.Verified != 6 || g.Decode.Interval == nil || g.Decode.MoreNeeded != 0 {
		t.Errorf("group %+v", g)
	}
	if r.Energy.Status != row.Unavailable || *r.Load.TemplateTokens != rowtest.TemplateTokens {
		t.Errorf("energy %s, template %d", r.Energy.Status, *r.Load.TemplateTokens)
	}
}

// Each of these leaves no figure standing.
func TestVoidRows(t *testing.T) {
	hasPins := func(e row.Event) bool { return e.Pins != nil }
	hasFences := func(e row.Event) bool { return e.Fences != nil }
	tree := func(when row.Moment, change func(*row.Source)) row.Event {
		s := &row.Source{When: when, Commit: "abcd", Tree: identity.Tree{Path: "/src", Git: true, Head: "abcd1234"}}
		change(s)
		return row.Event{Source: s}
	}
	same := func(*row.Source) {}
	for name, c := range map[string]struct {
		code row.Code
		edit func(row.Journal) row.Journal
	}{
		"a file changed in mid-row": {row.CodePinMismatch, func(j row.Journal) row.Journal {
			last(j, hasPins).Pins.Files[1].SHA256 = identity.Sum(nil)
			return j
		}},
		"a file is not the expected one": {row.CodePinMismatch, func(j row.Journal) row.Journal {
			j[2].Pins.Files[0].Want = identity.Sum(nil)
			return j
		}},
		"no pins at the close": {row.CodeEvidenceMissing, func(j row.Journal) row.Journal {
			return without(j, func(e row.Event) bool { return e.Pins != nil && e.Pins.When == row.AtClose })
		}},
		"no pins at all":  {row.CodeEvidenceMissing, func(j row.Journal) row.Journal { return without(j, hasPins) }},
		"no fence proofs": {row.CodeFenceOpen, func(j row.Journal) row.Journal { return without(j, hasFences) }},
		"held, with a failed check": {row.CodeFenceOpen, func(j row.Journal) row.Journal {
			last(j, hasFences).Fences.Proofs[0].Checks[0].Passed = false
			return j
		}},
		"a setting was not taken": {row.CodeEnvMismatch, func(j row.Journal) row.Journal {
			last(j, func(e row.Event) bool { return e.Claim != nil }).Claim.Settings[0].Got = new("4096")
			return j
		}},
		"other prompts than the reference's": {row.CodePromptMismatch, func(j row.Journal) row.Journal {
			j[1].Plan.Reference = &row.Reference{ID: "other", Prompts: j[1].Plan.Prompts[:11]}
			return j
		}},
		"whole is required of the CPU": {row.CodeResidencyMismatch, func(j row.Journal) row.Journal {
			j[0].Start.Require = append(j[0].Start.Require, row.RequireWhole)
			return j
		}},
		"the tree was changed at the close": {row.CodeTreeDirty, func(j row.Journal) row.Journal {
			return before(before(j, tree(row.AtStart, same)), tree(row.AtClose, func(s *row.Source) { s.Tree.Changed, s.Tree.ChangedCount = []string{"a.py"}, 1 }))
		}},
		"another commit": {row.CodeTreeDirty, func(j row.Journal) row.Journal {
			return before(j, tree(row.AtStart, func(s *row.Source) { s.Commit = "ffff" }))
		}},
		"built from another tree": {row.CodeBuildMismatch, func(j row.Journal) row.Journal {
			return before(j, tree(row.AtStart, func(s *row.Source) {
				s.Build = &identity.Build{CMakeCache: "/b/CMakeCache.txt", CMakeHome: "/other", Source: "/src"}
			}))
		}},
		"beyond the line": {row.CodeAdmissionRefused, func(j row.Journal) row.Journal {
			last(j, func(e row.Event) bool { return e.Demand != nil }).Demand.LineBytes = new(int64(1 << 30))
			return j
		}},
		"no end": {row.CodeInterrupted, func(j row.Journal) row.Journal {
			return without(j, func(e row.Event) bool { return e.End != nil })
		}},
	} {
		t.Run(name, func(t *testing.T) {
			r := rowtest.Derive(t, c.edit(rowtest.Journal(t, rowtest.Options{})))
			if r.Verdict != row.VerdictVoid || rowtest.Count(r.Findings, c.code) == 0 {
				t.Fatalf("verdict %s, findings %v", r.Verdict, r.Findings)
			}
			for _, run := range r.Runs {
				for _, f := range []row.Figure{run.Decode, run.Prefill, run.TTFT, run.DecodeEngine, r.Groups[0].Decode.Figure} {
					wantBar(t, "a figure", f, row.Void, c.code)
				}
			}
		})
	}
}

func TestDroppingARunShows(t *testing.T) {
	j := rowtest.Journal(t, rowtest.Options{})
	slow := rowtest.Requests(j, row.WorkloadLadder)[11]
	r := rowtest.Derive(t, without(j, func(e row.Event) bool { return e.Request == slow }))
	if r.Verdict != row.VerdictIncomplete || rowtest.Count(r.Findings, row.CodeEvidenceMissing) != 1 {
		t.Errorf("verdict %s, findings %v", r.Verdict, r.Findings)
	}
}

func TestWarningsLeaveARowValid(t *testing.T) {
	for code, edit := range map[row.Code]func(row.Journal) row.Journal{
		row.CodeThresholdLoosened: func(j row.Journal) row.Journal { j[0].Start.Thresholds.OutputCount.Share = 0.5; return j },
		row.CodeClockJumped: func(j row.Journal) row.Journal {
			for i := range j[20:] {
				j[20+i].Time = j[20+i].Time.Add(-time.Hour)
			}
			return j
		},
		row.CodeHostBusy: func(j row.Journal) row.Journal {
			return before(j, row.Event{HostUse: &row.HostUse{OutsideCPUShare: new(0.6)}})
		},
		row.CodeSwapping: func(j row.Journal) row.Journal {
			return before(j, row.Event{HostUse: &row.HostUse{SwappedBytes: new(int64(1 << 30))}})
		},
		row.CodeResidencyMismatch: func(j row.Journal) row.Journal { j[1].Plan.WantsGPU = true; return j },
	} {
		r := rowtest.Derive(t, edit(rowtest.Journal(t, rowtest.Options{})))
		if r.Verdict != row.VerdictValid || rowtest.Count(r.Findings, code) != 1 {
			t.Errorf("%s: verdict %s, findings %v", code, r.Verdict, r.Findings)
		}
		wantValue(t, "decode", r.Runs[5].Decode, 100, 1e-9)
	}
}

func TestEnergy(t *testing.T) {
	j := rowtest.Journal(t, rowtest.Options{Cards: 2, Answers: "AAAAB"})
	j[0].Start.Require = append(j[0].Start.Require, row.RequireWhole, row.RequireEnergy)
	r := rowtest.Derive(t, j)
	if r.Verdict != row.VerdictValid || r.Residency.Verdict != residency.Whole || r.Energy.Status != row.Verified {
		t.Fatalf("verdict %s, residency %s, findings %v", r.Verdict, r.Residency.Verdict, r.Findings)
	}
	e := r.Energy
	wantValue(t, "idle", e.IdleResident, 2*rowtest.IdleWatts, 0.01)
	wantValue(t, "per output token", e.PerOutputToken.Figure, 2*rowtest.BusyWatts/100, 0.015)
	wantValue(t, "net per output token", e.NetPerOutputToken.Figure, 2*(rowtest.BusyWatts-rowtest.IdleWatts)/100, 0.015)
	wantValue(t, "per prompt token", e.PerPromptToken.Figure, 2*rowtest.BusyWatts/rowtest.PrefillRate, 0.01)
	if e.PerOutputToken.Interval == nil || r.Residency.Release.State != residency.ReleaseFreed {
		t.Errorf("interval %v, release %v", e.PerOutputToken.Interval, r.Residency.Release)
	}
	wantBar(t, "five quick decisions", r.Tasks[0].JoulesPerDecision, row.Withheld, row.CodeWindowShort)
}

func TestEnergyAnswersToItsWork(t *testing.T) {
	j := rowtest.Journal(t, rowtest.Options{Cards: 1})
	*rowtest.Requests(j, row.WorkloadDecode)[0].Report.OutputTokens += 32
	rowtest.Requests(j, row.WorkloadPrefill)[0].Report.CachedTokens = new(2000)
	e := rowtest.Derive(t, j).Energy
	if e.PerOutputToken.N != 5 || e.PerPromptToken.N != 5 || e.PerOutputToken.Of != 6 {
		t.Errorf("%d and %d windows verified, want 5 of 6 each", e.PerOutputToken.N, e.PerPromptToken.N)
	}
}

func TestRequiredEnergyWithoutAMeter(t *testing.T) {
	j := rowtest.Journal(t, rowtest.Options{})
	j[0].Start.Require = append(j[0].Start.Require, row.RequireEnergy)
	r := rowtest.Derive(t, j)
	if r.Verdict != row.VerdictIncomplete || rowtest.Count(r.Findings, row.CodeNoMeter) != 1 {
		t.Errorf("verdict %s, findings %v", r.Verdict, r.Findings)
	}
	wantValue(t, "decode", r.Runs[0].Decode, 100, 1e-9)
}

func TestForeignProcess(t *testing.T) {
	for _, display := range []bool{false, true} {
		j := rowtest.Journal(t, rowtest.Options{Cards: 1, Repeats: 3})
		span := rowtest.Requests(j, row.WorkloadLadder)[1].Span
		r := rowtest.Derive(t, before(j, row.Event{Foreign: &row.Foreign{
			Span:           energy.Span{From: span.From + 1, To: span.To - 1},
			ForeignProcess: residency.ForeignProcess{Card: residencytest.UUID(0), Process: residency.Process{PID: 7, Kind: residency.Compute}, Display: display},
		}}))
		for i, run := range r.Runs {
			if void := run.Decode.Reason == row.CodeForeignProcess; void != (i == 1 && !display) {
				t.Errorf("display %t: run %d has decode %v", display, i, run.Decode)
			}
		}
		if r.State != row.Ended || rowtest.Count(r.Findings, row.CodeForeignProcess) == 0 {
			t.Errorf("state %s, findings %v", r.State, r.Findings)
		}
	}
}
